"""Finding, and removing, what no kept report and no current asset rests on."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from sitesig.errors import InputError, RunError
from sitesig.lake.records import Record
from sitesig.lake.store import Lake
from sitesig.lineage.dossier import Dossier
from sitesig.review.opening import locate, reports_in


@dataclass(frozen=True)
class Leftovers:
    lake: Path
    reports_kept: int
    reports_dropped: int
    sizes: dict[Path, int]  # in bytes


def clean(study: str | Path, *, keep_reports: int | None = None, remove: bool = False) -> Leftovers:
    """Work since a study was last complete is spared, since a run may yet need it. So is all from TCGA."""
    lake = locate(study)
    if not isinstance(lake, Lake):
        raise InputError(f"{study} is a bundle. Give a study or a lake.")
    reports, current = reports_in(lake), lake.current_versions(of_all_studies=True)
    complete = [
        version for version, record in reports.items() if set(record.facts["cohorts"]) == _cohorts(record)
    ]
    # Studies that share the lake are told apart by their cohorts.
    last_complete = [
        max(
            (
                reports[one].created
                for one in complete
                if _cohorts(reports[one]) == _cohorts(reports[version])
            ),
            default="",
        )
        for version in reports.keys() & current
    ]
    if not (since := min(last_complete, default="")):
        return Leftovers(lake.root, len(reports), 0, {})
    oldest = reports[complete[-keep_reports:][0]].created if keep_reports else ""
    kept = [
        version
        for version, record in reports.items()
        if record.created >= min(oldest, since) or version in current
    ]
    dossier = Dossier.of_lake(lake, [*kept, *current])
    # Behind a break, nothing can tell what is needed.
    for version in current:
        if (manifest := lake.manifest(version)) is None or not all(map(dossier.record, manifest.pieces)):
            raise RunError(f"The manifest {version} or a record of it is damaged. Run the study, then clean.")
    needed = {lake.path(path) for path in _needed(dossier)}
    files = [
        file
        for pattern in ("files/*/*", "manifests/*", "partial/*/*")
        for file in sorted(lake.root.glob(pattern))
    ]
    # A link could lead to files that are not the lake's.
    own = [file for file in files if file.resolve().is_relative_to(lake.root.resolve()) and file.is_file()]
    sizes = {file: file.stat().st_size for file in own if file not in needed and _made(lake, file) < since}
    # Records go first, so that an interruption leaves no work that passes for whole.
    for file in sorted(sizes, key=lambda file: file.suffix != ".json") if remove else ():
        file.unlink(missing_ok=True)
    return Leftovers(lake.root, len(kept), len(reports) - len(kept), sizes)


def _cohorts(report: Record) -> set[str]:
    return set(report.facts["study"]["cohorts"])


def _made(lake: Lake, file: Path) -> str:
    """By its record where it has one, since copying a lake may change its files' times."""
    if record := lake.record(f"{file.parent.name}/{file.name.partition('.')[0]}"):
        return record.created
    if file.parent.name == "manifests" and not file.name.startswith("."):
        return ""  # one that is not current is of no use to a run
    return datetime.fromtimestamp(file.stat().st_mtime, UTC).isoformat(timespec="seconds")


def _needed(dossier: Dossier) -> Iterator[str]:
    yield from (f"manifests/{version}.json" for version in dossier.manifests)
    for record in dossier.pieces():
        yield f"files/{record.name}.json"
        yield from _files_named_in(record.model_dump(include={"files", "facts"}))


def _files_named_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict) and value.keys() == {"path", "sha256"}:
        yield value["path"]
    elif isinstance(value, dict):
        for inner in value.values():
            yield from _files_named_in(inner)
