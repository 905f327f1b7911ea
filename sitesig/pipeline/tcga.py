"""A TCGA cohort's snapshots: into the lake, and from the lake into a cohort."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from sitesig.clinical.cohort import ClinicalCohort
from sitesig.clinical.tcga.cohort import TcgaSources, tcga_cohort
from sitesig.clinical.tcga.fetch import fetch_sources
from sitesig.clinical.tcga.files import RemoteFile
from sitesig.lake.records import StoredFile
from sitesig.lake.tables.clinical import CLINICAL_SOURCES, SLIDE_SOURCES
from sitesig.pipeline.scope import Scope

Rows = list[dict[str, Any]]


def take_snapshots(scope: Scope, tables: Sequence[Path]) -> tuple[Rows, Rows]:
    """The rows of `clinical_sources` and of `slide_sources`."""
    study, cohort = scope.study, scope.cohort
    fetched = fetch_sources(
        cohort.gdc,
        cohort.patient_columns,
        services=study.settings.services,
        folder=scope.lake.folder("snapshots"),
        manifest=study.existing(cohort.manifest, "manifest") if cohort.manifest else None,
        tables=tables,
        relative_to=study.path.parent,
        refresh=not study.settings.offline,
    )
    snapshots = [
        {
            "kind": one.kind,
            "source": one.path.relative_to(scope.lake.root).as_posix(),
            "sha256": one.sha256,
            "release": one.release,
            "fetched": one.fetched,
        }
        for one in fetched.snapshots
    ]
    slides = [
        {"source": one.name, "gdc_id": one.id, "md5": one.md5, "bytes": one.size} for one in fetched.slides
    ]
    return snapshots, slides


def read_snapshots(scope: Scope, snapshots: pd.DataFrame, tables: Sequence[Path]) -> ClinicalCohort:
    files = {
        str(kind): [scope.path(StoredFile(path=row.source, sha256=row.sha256)) for row in rows.itertuples()]
        for kind, rows in snapshots.groupby("kind")
    }
    slides = [
        RemoteFile.checked(row.gdc_id, row.source, row.md5, row.bytes)
        for row in scope.frame(SLIDE_SOURCES).itertuples()
    ]
    cohort = scope.cohort
    return tcga_cohort(
        TcgaSources(files, slides), cohort.patient_columns, tables=tables, columns=cohort.columns
    )


def release_in_lake(scope: Scope) -> str | None:
    """The GDC release of the cohort's current sources."""
    sources = scope.frame(CLINICAL_SOURCES)
    return next(iter(sources.loc[sources["kind"] == "cases", "release"]), None)
