"""The steps that span cohorts: the summary and the catalog."""

import pandas as pd

from sitesig.bias.drops import summarise_drops
from sitesig.lake.catalog import publish_catalog
from sitesig.lake.fingerprint import Work, digest_value
from sitesig.lake.records import Record, StoredFile
from sitesig.lake.schema import Table
from sitesig.lake.tables import TABLES
from sitesig.lake.tables.clinical import CLINICAL_HETEROGENEITY
from sitesig.lake.tables.models import SLIDE_EMBEDDINGS, USER_FEATURES
from sitesig.lake.tables.results import (
    COHORT_CHANGES,
    COHORT_STATUS,
    ERROR_RATES,
    MITIGATIONS,
    OUTCOME_BIAS,
    POOLED_SUMMARY,
    SITE_PREDICTION,
    STUDY_SUMMARY,
)
from sitesig.lake.tables.slides import IMAGE_HETEROGENEITY
from sitesig.pipeline.scope import Scope

RESULT_ASSETS = tuple(
    table.asset
    for table in (
        COHORT_CHANGES,
        ERROR_RATES,
        MITIGATIONS,
        OUTCOME_BIAS,
        SITE_PREDICTION,
        IMAGE_HETEROGENEITY,
        CLINICAL_HETEROGENEITY,
    )
)
CATALOGUED = [table for table in TABLES if table not in (SLIDE_EMBEDDINGS, USER_FEATURES)]
# Asked first, so that the reason names the step at which a run stopped.
_ON_THE_WAY = (
    "clinical_sources",
    "patients",
    "fold_assignments",
    "tile_store",
    "tile_embeddings",
    "model_checkpoints",
)


def why_incomplete(scope: Scope, cohort: str) -> str | None:
    return next(
        filter(None, (scope.why_outdated(cohort, asset) for asset in (*_ON_THE_WAY, *RESULT_ASSETS))), None
    )


def summarise(scope: Scope) -> Record:
    missing = {cohort: why_incomplete(scope, cohort) for cohort in scope.cohort_names}
    complete = [cohort for cohort, reason in missing.items() if reason is None]
    inputs = {f"{cohort}/{OUTCOME_BIAS.name}": scope.file(OUTCOME_BIAS, cohort).sha256 for cohort in complete}

    def make() -> dict[Table, pd.DataFrame]:
        by_cohort, pooled = summarise_drops(
            {cohort: scope.frame(OUTCOME_BIAS, cohort) for cohort in complete}
        )
        return {
            STUDY_SUMMARY: by_cohort,
            POOLED_SUMMARY: pooled,
            COHORT_STATUS: pd.DataFrame(missing.items(), columns=COHORT_STATUS.column_names),
        }

    return scope.derive("study_summary", 2, make, inputs=inputs, settings={"missing": list(missing.items())})


def build_catalog(scope: Scope) -> Record:
    """Every current table, of finished cohorts and of unfinished ones, but not the bulky embeddings."""
    contents: dict[Table, dict[str | None, StoredFile]] = {
        table: {
            cohort: scope.file(table, cohort)
            for cohort in (*scope.cohort_names, None)
            if scope.why_outdated(cohort, table.asset) is None
        }
        for table in CATALOGUED
    }
    inputs = {table.name: digest_value(list(files.items())) for table, files in contents.items()}
    work = Work("catalog", 1, inputs)
    # The database is replaced in place, not kept per fingerprint, so its record names no file.
    record = scope.once(work, lambda draft: None)
    if not scope.dry:
        scope.pieces[work.name] = publish_catalog(scope.lake, work.fingerprint, contents)
    return record
