"use strict";

function save(address, name) {
  Object.assign(document.createElement("a"), { href: address, download: name }).click();
}

// A spreadsheet would run a cell that starts like a formula.
function csvCell(cell) {
  const text = cell.textContent.trim().replace(/^(?=[=+@]|-(?![\d.]*( \(.*)?$))/, "'");
  return `"${text.replaceAll('"', '""')}"`;
}

function sortKey(cell) {
  const text = cell.textContent.trim();
  const number = parseFloat(text.replace(/^< /, "").replaceAll(",", ""));
  return cell.classList.contains("n") ? (Number.isNaN(number) ? -Infinity : number) : text;
}

function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.children) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const keyed = [...body.rows].map((row) => [sortKey(row.cells[heading.cellIndex]), row]);
  keyed.sort(([a], [b]) => sign * (typeof a === "string" ? a.localeCompare(b, "en", { numeric: true }) : (a > b) - (a < b)));
  body.append(...keyed.map(([, row]) => row));
}

document.addEventListener("click", ({ target }) => {
  const holder = target.closest("figure, .table");
  const name = () => `${holder.tagName === "FIGURE" ? "figure" : "table"}-${[...document.querySelectorAll(holder.tagName === "FIGURE" ? "figure" : ".table")].indexOf(holder) + 1}`;
  if (target.matches("th button")) sortBy(target.parentNode);
  if (target.matches(".as-svg")) save(holder.querySelector("img").src, `${name()}.svg`);
  if (target.matches(".as-csv")) {
    const lines = [...holder.querySelector("table").rows].map((row) => [...row.cells].map(csvCell).join(","));
    save(URL.createObjectURL(new Blob(["\ufeff", lines.join("\n"), "\n"], { type: "text/csv" })), `${name()}.csv`);
  }
});

window.addEventListener("beforeprint", () => {
  for (const details of document.querySelectorAll("details")) details.open = true;
});
