"""The step that looks at a cohort's sources: the user's files, and TCGA's services."""

from pathlib import Path
from typing import Any

import pandas as pd

from sitesig.errors import InputError
from sitesig.lake.fingerprint import digest_value
from sitesig.lake.records import Record
from sitesig.lake.tables.clinical import CLINICAL_SOURCES, SLIDE_SOURCES
from sitesig.pipeline.scope import Scope
from sitesig.slides.files import find_slides

USERS_TABLE = "table"


def observe_sources(scope: Scope) -> Record:
    study, cohort = scope.study, scope.cohort
    tables = [study.existing(table, "tables") for table in cohort.tables]
    sources: list[dict[str, Any]] = [
        {"kind": USERS_TABLE, "source": study.relative(table), "sha256": scope.lake.digest(table)}
        for table in tables
    ]
    folder = study.existing(cohort.slides, "slides", folder=True) if cohort.slides else None
    if cohort.from_tcga:
        from sitesig.pipeline.tcga import take_snapshots

        snapshots, slides = take_snapshots(scope, tables)
        sources += snapshots
    else:
        slides = _list_folder(scope, folder) if folder else []
    return scope.derive(
        "observe_sources",
        1,
        lambda: {
            CLINICAL_SOURCES: pd.DataFrame(sources, columns=CLINICAL_SOURCES.column_names),
            SLIDE_SOURCES: pd.DataFrame(slides, columns=SLIDE_SOURCES.column_names),
        },
        inputs={"clinical files": digest_value(sources), "slide list": digest_value(slides)},
    )


def _list_folder(scope: Scope, folder: Path) -> list[dict[str, Any]]:
    # The lake's thumbnails and overviews are images too.
    files = [file for file in find_slides(folder) if scope.lake.root / "files" not in file.parents]
    if not files:
        raise InputError(f"{scope.study.path}: `slides` names {folder}, which holds no slides or images.")
    return [{"source": scope.study.relative(file)} for file in files]
