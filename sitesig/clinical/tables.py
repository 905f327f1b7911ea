"""A table as people save it, or as it was published, read into a frame of text."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path
from statistics import median_low

import numpy as np
import pandas as pd

from sitesig.clinical.columns import BARCODE_NAMES, PATIENT_NAMES, column_key, find_column
from sitesig.clinical.grids import Grid, read_grids
from sitesig.clinical.values import clean_cells, listed, tidy
from sitesig.errors import InputError

_ROWS_SEARCHED_FOR_HEADER = 60
_MOST_CBIOPORTAL_COMMENT_ROWS = 5
_FOOTERS = ("", "total", "totals", "grand total", "```")
_GDC_CASE_NAMES = ("cases.submitter_id", "case_submitter_id", "submitter_id")


def read_table(path: Path) -> pd.DataFrame:
    """CSV, TSV or a workbook, plain or gzipped, with every cell as text and missing ones as NA.

    The text `NA` stays, since it is a real site code; `values` reads it as missing in labels and numbers.
    Of a workbook's sheets, the first that names patients or slides is read.
    """
    path = Path(path)
    chosen: tuple[Grid, int] | None = None
    sheets = ((grid, header) for grid in read_grids(path) if (header := _header_row(grid)) is not None)
    for grid, header in sheets:
        chosen = chosen or (grid, header)
        if _names_patients(grid[header]):
            chosen = (grid, header)
            break
    if chosen is None:
        raise InputError(f"{path} is empty. Export the table again.")
    table = _frame(path, *chosen)
    if others := _patients_on_other_sheets(path, chosen[0][chosen[1]], table, sheets):
        raise InputError(
            f"{path} has several sheets with the same columns, and the first lacks {listed(others)}. "
            "Put all patients on one sheet, or hide the sheets that are not wanted."
        )
    table = _primary_diagnoses(table)
    if table.empty:
        raise InputError(f"{path} has a header but no rows. Export the table again.")
    return table.reset_index(drop=True)


def _patients_on_other_sheets(
    path: Path, names: list[str], table: pd.DataFrame, sheets: Iterable[tuple[Grid, int]]
) -> list[str]:
    """Such a sheet may hold the next batch, or those whom the study excluded, so neither reading is safe."""
    key, found = find_column(table.columns, *PATIENT_NAMES, *BARCODE_NAMES), set[str]()
    # A sheet that cannot be read as a table is none of these.
    with suppress(InputError):
        for grid, header in sheets:
            if key and set(map(column_key, grid[header])) - {""} == set(map(column_key, names)) - {""}:
                other = _frame(path, grid, header)
                found |= set(other[find_column(other.columns, key)].dropna()) - set(table[key])
    return sorted(found)


def _filled(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _header_row(grid: Grid) -> int | None:
    """The first row as full as the table's usual one; titles and export details above it are sparser."""
    rows = list(islice((at for at, row in enumerate(grid) if _filled(row)), _ROWS_SEARCHED_FOR_HEADER))
    if not rows:
        return None
    counts = [_filled(grid[at]) for at in rows]
    usual = median_low(counts[len(counts) // 2 :])
    fewest = min(2, max(counts))
    comments = next((n for n, at in enumerate(rows) if not grid[at][0].startswith("#")), 0)
    # One such row is a header whose first column is called "#".
    skipped = comments if 1 < comments <= _MOST_CBIOPORTAL_COMMENT_ROWS else 0
    above = []
    for at, count in zip(rows[skipped:], counts[skipped:], strict=True):
        if count >= fewest and _names_patients(grid[at]):
            above.append(at)
        unnamed_index = not grid[at][0].strip()
        if count >= fewest and count + unnamed_index >= usual:
            # A header that leaves columns unnamed is sparser than its data, but still names the patient.
            return above[-1] if above else at
    return rows[skipped]


def _names_patients(row: list[str]) -> bool:
    return find_column(row, *PATIENT_NAMES, *BARCODE_NAMES) is not None


def _frame(path: Path, grid: Grid, header: int) -> pd.DataFrame:
    names = [tidy(cell) for cell in grid[header]]
    width = len(names)
    first = header + 1
    if len(grid) > header + 2 and any(cell.startswith("CDE_ID:") for cell in grid[header + 2]):
        first += 2  # Biotab's other names and element ids
    rows = []
    for number, row in enumerate(grid[first:], first + 1):
        if len(row) > width and _filled(row[width:]):
            raise InputError(
                f"{path}, row {number} has {len(row)} cells, but the header (row {header + 1}) has {width}. "
                "Name every column (in R, `row.names = FALSE`), "
                "and put quotation marks around values that hold the separator."
            )
        # Files joined end to end repeat their header.
        if any(row) and row != grid[header]:
            rows.append(row if len(row) == width else (row + [""] * width)[:width])
    while rows and _is_footer(rows[-1]):
        rows.pop()
    cells = clean_cells(pd.Series(list(chain.from_iterable(rows)), dtype="str")).array
    starts = np.arange(len(rows)) * width
    columns = [pd.Series(cells.take(starts + at)) for at in range(width)]
    return pd.DataFrame(_named(names, columns)).dropna(how="all")


def _is_footer(row: list[str]) -> bool:
    first = next((cell.strip() for cell in row if cell.strip()), "")
    return first.lower().removesuffix(":") in _FOOTERS


def _named(names: list[str], columns: list[pd.Series]) -> dict[str, pd.Series]:
    """Columns that share a name but differ are all numbered, so that the bare name picks neither."""
    kept: list[tuple[str, pd.Series]] = []
    first_of: dict[str, pd.Series] = {}
    for position, (name, column) in enumerate(zip(names, columns, strict=True), 1):
        if not name and column.isna().all():
            continue
        name = name or f"unnamed column {position}"
        if first_of.setdefault(name, column) is column or not first_of[name].equals(column):
            kept.append((name, column))
    uses, seen = Counter(name for name, _ in kept), Counter[str]()
    named = {}
    for name, column in kept:
        seen[name] += 1
        named[name if uses[name] == 1 else f"{name} ({seen[name]})"] = column
    return named


def _primary_diagnoses(table: pd.DataFrame) -> pd.DataFrame:
    """The GDC's exports have rows for every diagnosis of a case, and the first need not be the primary."""
    case = find_column(table.columns, *_GDC_CASE_NAMES)
    if case is None:
        return table
    rank = pd.Series(0, index=table.index)
    for field, primary, weight in (
        ("diagnosis_is_primary_disease", "true", 2),
        ("classification_of_tumor", "primary", 1),
    ):
        if column := find_column(table.columns, field, f"diagnoses.{field}"):
            rank = np.maximum(rank, weight * table[column].str.lower().eq(primary))
    return table[rank == rank.groupby(table[case], dropna=False).transform("max")]
