"""Whether files match their checksums, and the chain from the report to its sources is unbroken."""

import hashlib
from collections.abc import Iterator
from pathlib import PurePosixPath

from sitesig.atomic import read_json
from sitesig.lake.fingerprint import Work, digest_file
from sitesig.lake.query import CATALOG_FILE
from sitesig.lake.records import Manifest, StoredFile
from sitesig.lake.store import Lake
from sitesig.lake.tables import TABLES
from sitesig.lake.tables.clinical import CLINICAL_SOURCES
from sitesig.lineage.dossier import REPORT_ASSET, REPORT_FILE, Dossier, name_of
from sitesig.parallel import stream_map
from sitesig.pipeline import progress
from sitesig.review import bundle

_TABLE_NAMED = {table.file_name: table for table in TABLES}


def breaks_in_chain(dossier: Dossier) -> Iterator[str]:
    for version, manifest in dossier.manifests.items():
        place = name_of(manifest.cohort, manifest.asset)
        if dossier.versions[manifest.cohort, manifest.asset] != version:
            yield f"The report rests on two states of {place}."
        for cohort, asset, upstream in manifest.upstream:
            if upstream not in dossier.manifests:
                yield f"{place} was made from {name_of(cohort, asset)}, whose manifest {upstream} is missing."
        for name in manifest.pieces:
            if dossier.record(name) is None:
                yield f"The record {name}, behind {place}, is missing or damaged."
        yield from (f"{place}: {problem}" for problem in _mislinks(dossier, manifest))


def _mislinks(dossier: Dossier, manifest: Manifest) -> Iterator[str]:
    own = next((one for one in dossier.pieces(manifest) if one.fingerprint == manifest.fingerprint), None)
    if own is None:
        yield f"none of its records has its fingerprint, {manifest.fingerprint}."
        return
    for name, file in manifest.files.items():
        if own.files.get(name) != file:
            yield f"its manifest and its record {own.name} disagree on {name}."
    for name, digest in own.inputs.items():
        table = _TABLE_NAMED.get(name)
        if not table or not dossier.has(table, manifest.cohort):
            continue
        if dossier.manifest(manifest.cohort, table.asset).files[table.file_name].sha256 != digest:
            yield f"it was made from a {name} other than the one that the report pins."


def damage_in_lake(lake: Lake, dossier: Dossier) -> Iterator[str]:
    """Every file is read in full, since the lake's own notes of checksums are not to be trusted."""
    yield from _altered_lineage(dossier)
    files: dict[StoredFile, str] = {}
    for manifest in dossier.manifests.values():
        place = name_of(manifest.cohort, manifest.asset)
        files |= {file: place for record in dossier.pieces(manifest) for file in record.files.values()}
    files |= _result_files(dossier)
    yield from _damaged(lake, files)
    if dossier.versions.get((None, REPORT_ASSET)) == lake.current_version(None, REPORT_ASSET):
        note = read_json(lake.front / "catalog.json")
        copies = {CATALOG_FILE: note.get("sha256") if isinstance(note, dict) else None}
        if dossier.brief.cohorts:  # a report without results does not replace the copy
            copies[REPORT_FILE] = dossier.manifest(None, REPORT_ASSET).files[REPORT_FILE].sha256
        for name, digest in copies.items():
            if (lake.front / name).exists() and digest_file(lake.front / name) != digest:
                yield f"{name}, at the top of the lake, does not match its checksum."


def damage_to_results(lake: Lake, dossier: Dossier) -> Iterator[str]:
    """The quick part of the above, which covers all that a bundle takes."""
    yield from _altered_lineage(dossier)
    yield from breaks_in_chain(dossier)
    models = {
        file: record.name
        for record in dossier.pieces()
        for file in record.files.values()
        if file.path in bundle.model_files(record)
    }
    yield from _damaged(lake, _result_files(dossier) | models)


def _altered_lineage(dossier: Dossier) -> Iterator[str]:
    for version, manifest in dossier.manifests.items():
        place, pieces = name_of(manifest.cohort, manifest.asset), set(manifest.pieces)
        if manifest.version != version:
            yield f"The manifest {version} of {place} has been altered."
        for name in manifest.pieces:
            if not (record := dossier.record(name)):
                continue
            intact = Work(record.operation, record.version, record.inputs, record.settings).name == name
            sources = (
                (dossier.record(key), digest) for key, digest in record.inputs.items() if key in pieces
            )
            altered = [name] * (not intact) + [
                one.name for one, digest in sources if one and one.content_digest != digest
            ]
            yield from (f"The record {one}, behind {place}, has been altered." for one in altered)


def _result_files(dossier: Dossier) -> dict[StoredFile, str]:
    files: dict[StoredFile, str] = {}
    for manifest in dossier.manifests.values():
        files |= {file: name_of(manifest.cohort, name) for name, file in manifest.files.items()}
    return files


def damaged_snapshots(lake: Lake, dossier: Dossier) -> Iterator[str]:
    for cohort in dossier.cohorts():
        rows = dossier.frame(CLINICAL_SOURCES, cohort).dropna(subset="fetched")
        files = {
            StoredFile(path=row.source, sha256=row.sha256): name_of(cohort, row.kind)
            for row in rows.itertuples()
        }
        yield from _damaged(lake, files)


def _damaged(lake: Lake, files: dict[StoredFile, str]) -> Iterator[str]:
    def look(file: StoredFile) -> str | None:
        if not lake.path(file.path).is_file():
            return "is missing"
        return None if digest_file(lake.path(file.path)) == file.sha256 else "does not match its checksum"

    for done, (file, problem) in enumerate(zip(files, stream_map(look, files), strict=True), start=1):
        progress.report("checking files", done, len(files))
        if problem:
            yield f"{file.path} ({files[file]}) {problem}."


def damage_in_bundle(packed: bundle.Bundle, dossier: Dossier) -> Iterator[str]:
    lines = packed.read(bundle.CHECKSUMS).decode(errors="replace").splitlines()
    expected = [line.partition("  ")[::-2] for line in lines]
    listed = {name for name, _ in expected}
    # A model's bytes are the lake's, so its record vouches for it too.
    for record in dossier.pieces():
        kept = bundle.model_files(record)
        expected += [
            (bundle.model_name(one.path), one.sha256) for one in record.files.values() if one.path in kept
        ]
    for name, digest in dict.fromkeys(expected):
        try:
            if hashlib.sha256(packed.read(name)).hexdigest() != digest:
                yield f"{name} does not match its checksum."
        except FileNotFoundError:
            yield f"{name} is missing."
    for name in sorted(set(packed.names()) - listed - {bundle.CHECKSUMS}):
        if not PurePosixPath(name).name.startswith("."):
            yield f"{name} is not in {bundle.CHECKSUMS}."
