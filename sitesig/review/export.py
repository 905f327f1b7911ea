"""A bundle for reviewers: a study's results and lineage as plain files, without slides or tiles."""

import base64
import hashlib
import json
import warnings
import zipfile
from collections.abc import Iterator
from functools import cache
from io import BytesIO
from pathlib import Path

import pandas as pd
import yaml
from bs4 import BeautifulSoup, SoupStrainer

from sitesig.atomic import replacing
from sitesig.errors import InputError, RunError
from sitesig.lake.schema import VECTOR, Table
from sitesig.lake.store import Lake
from sitesig.lineage.brief import without_paths
from sitesig.lineage.dossier import REPORT_FILE, Dossier
from sitesig.report import layout_digest
from sitesig.report.page import render_report
from sitesig.review import bundle
from sitesig.review.integrity import damage_to_results
from sitesig.review.opening import locate, report_dossier
from sitesig.review.pseudonyms import Scrubber, assign, names_in
from sitesig.spreadsheet import csv_text, write_csv
from sitesig.study.file import STUDY_FILE

_README = """A sitesig bundle. Open report.html in a browser.

study.yaml   the study's settings, with paths cut to their last part
tables/      each table as Parquet and CSV; slide_embeddings holds the features
figures/     the report's figures, in its order
models/      ridge heads, and fine-tuned networks' scores
lineage/     the lake's manifests and records, under their names there

Check the files with `sha256sum -c SHA256SUMS`, and the results with `sitesig verify`.
"""


def export(
    study: str | Path, out: str | Path, *, keep_names: bool = False, key: str | Path | None = None
) -> Path:
    """Write the current report's bundle to the .zip file `out`, and the pseudonyms to the CSV file `key`."""
    lake, out = locate(study), Path(out).resolve()
    if not isinstance(lake, Lake):
        raise InputError(f"{study} is a bundle already. Give the study that it came from.")
    _refuse_to_overwrite(out)
    if key and Path(key).resolve() == out:
        raise InputError(f"{key} is the bundle itself. Give the key another name.")
    original = report_dossier(lake)
    for problem in damage_to_results(lake, original):
        raise RunError(f"{problem} `sitesig run` makes it again; export after that.")
    if not original.brief.cohorts or original.brief.layout != layout_digest():
        raise InputError("The report has no results, or is from another sitesig. Run the study, then export.")
    frames = {
        (table, cohort): original.frame(table, cohort)
        for cohort in (*original.cohorts(), None)
        for table in original.tables(cohort)
        if table not in bundle.LEFT_OUT
    }
    names = (
        {}
        if keep_names
        else assign(set().union(*(names_in(table, rows) for (table, _), rows in frames.items())))
    )
    if key and keep_names:
        warnings.warn("The key lists nothing, since the names are kept.", stacklevel=2)
    if key:
        _write_key(Path(key), names)
    with (
        replacing(out) as temporary,
        zipfile.ZipFile(temporary, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive,
    ):
        lines = []
        for name, content in _contents(_scrubbed(original, frames, Scrubber(names))):
            archive.writestr(name, content)
            lines.append(f"{hashlib.sha256(content).hexdigest()}  {name}\n")
        archive.writestr(bundle.CHECKSUMS, "".join(lines))
    return out


def _refuse_to_overwrite(out: Path) -> None:
    if out.suffix.lower() != ".zip":
        raise InputError(f"A bundle is a .zip file. Give a name such as {out.name}.zip.")
    if out.exists() and not (
        out.is_file() and zipfile.is_zipfile(out) and bundle.INDEX in bundle.Bundle(out).names()
    ):
        raise InputError(f"{out} exists and is not a bundle. Give another name.")


def _write_key(key: Path, names: dict[str, str]) -> None:
    """Another bundle's key may be the only way back from its pseudonyms."""
    rows = pd.DataFrame(names.items(), columns=["name", "pseudonym"])
    if not key.exists():
        write_csv(key, rows)
    elif not key.is_file() or key.read_bytes() != csv_text(rows).encode():
        raise InputError(f"{key} exists, and is not a key to these pseudonyms. Give the key another name.")


def _scrubbed(
    original: Dossier, frames: dict[tuple[Table, str | None], pd.DataFrame], scrubber: Scrubber
) -> Dossier:
    @cache
    def read_table(table: Table, cohort: str | None) -> bytes:
        table.write(scrubber.table(table, frames[table, cohort]), buffer := BytesIO())
        return buffer.getvalue()

    manifests = {
        version: manifest.model_copy(update={"settings": without_paths(manifest.settings)})
        for version, manifest in original.manifests.items()
    }
    records = {record.name: scrubber.record(record) for record in original.pieces()}
    return Dossier(manifests, records.get, original.read, read_table)


def _contents(dossier: Dossier) -> Iterator[tuple[str, bytes]]:
    page = render_report(dossier, dossier.brief)
    manifests = {version: manifest.model_dump() for version, manifest in dossier.manifests.items()}
    texts = {
        bundle.INDEX: json.dumps({"format": bundle.FORMAT}),
        bundle.README: _README,
        STUDY_FILE: study_text(dossier),
        REPORT_FILE: page,
        bundle.MANIFESTS: json.dumps(manifests, indent=1),
        bundle.RECORDS: "".join(f"{record.model_dump_json()}\n" for record in dossier.pieces()),
    }
    yield from ((name, text.encode()) for name, text in texts.items())
    yield from figures_of(page)
    yield from csv_copies(dossier)
    for cohort, table in _tables(dossier):
        yield f"{bundle.table_stem(dossier.cohorts(), table, cohort)}.parquet", dossier.content(table, cohort)
    for record in dossier.pieces():
        yield from ((bundle.model_name(path), dossier.read(path)) for path in bundle.model_files(record))


def _tables(dossier: Dossier) -> Iterator[tuple[str | None, Table]]:
    for cohort in (*dossier.cohorts(), None):
        yield from ((cohort, table) for table in dossier.tables(cohort) if table not in bundle.LEFT_OUT)


def study_text(dossier: Dossier) -> str:
    return yaml.safe_dump(dossier.brief.study, sort_keys=False, allow_unicode=True)


def csv_copies(dossier: Dossier) -> Iterator[tuple[str, bytes]]:
    for cohort, table in _tables(dossier):
        if all(column.type != VECTOR for column in table.columns) and len(
            rows := dossier.frame(table, cohort)
        ):
            yield f"{bundle.table_stem(dossier.cohorts(), table, cohort)}.csv", csv_text(rows).encode()


def figures_of(page: str) -> Iterator[tuple[str, bytes]]:
    images = BeautifulSoup(page, "html.parser", parse_only=SoupStrainer("figure")).find_all("img")
    for number, image in enumerate(images, start=1):
        kind, _, content = str(image["src"]).partition(",")
        suffix = "svg" if "svg" in kind else "jpg"
        yield f"figures/{number:02d}-{bundle.slug(str(image['alt']))}.{suffix}", base64.b64decode(content)
