"""One state of a study, pinned by its manifests. A report is drawn from it, and a reviewer checks it."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, cached_property
from io import BytesIO

import pandas as pd

from sitesig.errors import RunError
from sitesig.lake.records import Manifest, Record
from sitesig.lake.schema import Table, read_frame
from sitesig.lake.store import Lake
from sitesig.lake.tables import TABLES
from sitesig.lineage.brief import Brief

REPORT_ASSET, REPORT_FILE = "bias_report", "report.html"

Place = tuple[str | None, str]  # cohort, or None for the whole study, and asset


def name_of(cohort: str | None, thing: str) -> str:
    return thing if cohort is None else f"{thing} of {cohort}"


@dataclass(frozen=True)
class Dossier:
    manifests: Mapping[str, Manifest]  # by version
    record: Callable[[str], Record | None]
    read: Callable[[str], bytes]  # a file, by its path in the lake
    read_table: Callable[[Table, str | None], bytes] | None = None  # where a table is not that file

    @classmethod
    def of_lake(cls, lake: Lake, versions: Iterable[str]) -> "Dossier":
        """These manifests and all that is upstream, as far as it can be read."""
        manifests, waiting = dict[str, Manifest](), list(versions)
        while waiting:
            if (version := waiting.pop()) not in manifests and (manifest := lake.stored_manifest(version)):
                manifests[version] = manifest
                waiting += [upstream for _, _, upstream in manifest.upstream]
        return cls(manifests, cache(lake.record), lambda path: lake.path(path).read_bytes())

    @cached_property
    def versions(self) -> dict[Place, str]:
        return {(manifest.cohort, manifest.asset): version for version, manifest in self.manifests.items()}

    def manifest(self, cohort: str | None, asset: str) -> Manifest:
        if (cohort, asset) not in self.versions:
            raise RunError(f"The manifest of {name_of(cohort, asset)} is missing or damaged.")
        return self.manifests[self.versions[cohort, asset]]

    def cohorts(self) -> list[str]:
        return sorted({cohort for cohort, _ in self.versions if cohort is not None})

    def tables(self, cohort: str | None) -> list[Table]:
        return [table for table in TABLES if self.has(table, cohort)]

    def has(self, table: Table, cohort: str | None) -> bool:
        return (cohort, table.asset) in self.versions and table.file_name in self.manifest(
            cohort, table.asset
        ).files

    def content(self, table: Table, cohort: str | None) -> bytes:
        if self.read_table:
            return self.read_table(table, cohort)
        return self.read(self.manifest(cohort, table.asset).files[table.file_name].path)

    def frame(self, table: Table, cohort: str | None, columns: list[str] | None = None) -> pd.DataFrame:
        return read_frame(BytesIO(self.content(table, cohort)), columns)

    def pieces(self, manifest: Manifest | None = None) -> Iterator[Record]:
        """The records of one manifest, or of all."""
        manifests = [manifest] if manifest else self.manifests.values()
        return filter(None, map(self.record, sorted({name for one in manifests for name in one.pieces})))

    @cached_property
    def brief(self) -> Brief:
        record = self.record(f"{REPORT_ASSET}/{self.manifest(None, REPORT_ASSET).fingerprint}")
        if record is None:
            raise RunError("The report's record is missing or damaged.")
        return Brief.model_validate(record.facts)
