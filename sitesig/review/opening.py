"""Finding the lake or bundle that a reviewer points at."""

from pathlib import Path

from sitesig.errors import InputError
from sitesig.lake.records import Record
from sitesig.lake.store import Lake
from sitesig.lineage.dossier import REPORT_ASSET, Dossier
from sitesig.review.bundle import CHECKSUMS, INDEX, Bundle
from sitesig.study.file import load_study


def locate(given: str | Path) -> Lake | Bundle:
    """A study or its folder, a lake's own folder, or a bundle, zipped or not."""
    path = Path(given).expanduser().resolve()
    if not path.exists():
        raise InputError(f"There is no study, lake or bundle at {path}. Check the path.")
    if path.suffix.lower() == ".zip" or (path / INDEX).exists() or (path / CHECKSUMS).exists():
        return Bundle(path)
    return Lake(path) if (path / "format.json").exists() else load_study(path).open_lake()


def reports_in(lake: Lake) -> dict[str, Record]:
    """Every report's record by the version of its manifest, oldest first."""
    manifests = {
        file.stem: lake.stored_manifest(file.stem) for file in sorted(lake.root.glob("manifests/[!.]*.json"))
    }
    records = {
        version: record
        for version, one in manifests.items()
        if one and one.asset == REPORT_ASSET and (record := lake.record(f"{REPORT_ASSET}/{one.fingerprint}"))
    }
    return dict(sorted(records.items(), key=lambda item: item[1].created))


def report_dossier(lake: Lake, report: str | None = None) -> Dossier:
    """Of the current report, or of the one whose file name starts with `report`."""
    version = lake.current_version(None, REPORT_ASSET)
    if report:
        start = Path(report).name.partition(".")[0]
        version = next(
            (key for key, one in reports_in(lake).items() if one.fingerprint.startswith(start)), None
        )
    if version is None:
        raise InputError(
            f"The lake {lake.root} has no {f'report {report}' if report else 'report yet. Run the study'}."
        )
    return Dossier.of_lake(lake, [version])
