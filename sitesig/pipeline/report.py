"""The step that gathers every cohort's results into the report."""

import shutil
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sitesig.atomic import replacing
from sitesig.lake.fingerprint import Work, digest_file, digest_value, plain
from sitesig.lake.records import Record, StoredFile, library_versions
from sitesig.lake.store import Draft
from sitesig.lake.tables import TABLES
from sitesig.lake.tables.models import GIVEN_SCORES, PREDICTIONS, SLIDE_EMBEDDINGS, USER_FEATURES
from sitesig.lake.tables.results import COHORT_STATUS, OUTCOME_BIAS
from sitesig.lake.tables.slides import TILES
from sitesig.pipeline.checks import CHECKS
from sitesig.pipeline.scope import Scope
from sitesig.pipeline.stains import example_tiles
from sitesig.report.contents import CohortResults, StudyResults
from sitesig.study.file import Study

REPORT_FILE = "report.html"
_ASSET = "bias_report"
_NOT_SHOWN = (TILES, SLIDE_EMBEDDINGS, PREDICTIONS, USER_FEATURES, GIVEN_SCORES)
_SHOWN_SETTINGS = ("title", "generated", "tiles", "conditions", "folds", "min_site_size", "count", "seed")
_MOST_EXAMPLE_SITES = 12


def write_report(scope: Scope) -> Record:
    status = scope.frame(COHORT_STATUS).set_index("cohort")["missing_reason"]
    complete = list(status.index[status.isna()])
    pinned = {
        cohort: {
            table.asset: scope.manifest(table.asset, cohort).version
            for table in TABLES
            if scope.why_outdated(cohort, table.asset) is None
        }
        for cohort in complete
    }
    spanning = [table for table in TABLES if scope.why_outdated(None, table.asset) is None]
    settings = {key: plain(getattr(scope.settings, key)) for key in _SHOWN_SETTINGS}
    settings["published"] = plain([scope.settings.cohorts[cohort].published for cohort in complete])

    def make(draft: Draft) -> None:
        from sitesig.report.page import render_report

        results = StudyResults(
            settings=settings,
            cohorts=[_gather(Scope(scope.study, cohort), pinned[cohort]) for cohort in complete],
            missing=status.dropna().to_dict(),
            tables={table.name: scope.frame(table) for table in spanning},
            read=lambda path: scope.lake.path(path).read_bytes(),
            libraries=library_versions(),
        )
        draft.file(REPORT_FILE).write_text(render_report(results), encoding="utf-8")
        draft.facts = {"manifests": pinned}

    inputs = {
        "manifests": digest_value(pinned),
        **{table.name: scope.file(table).sha256 for table in spanning},
        "layout": _layout(),
    }
    record = scope.once(Work(_ASSET, 1, inputs, settings), make)
    if complete and not scope.dry:
        with replacing(scope.lake.front / REPORT_FILE) as latest:
            shutil.copyfile(scope.path(record.files[REPORT_FILE]), latest)
    return record


def _layout() -> str:
    """A digest of the report's code and templates, since any edit to them changes the page."""
    sources = sorted(Path(str(files("sitesig.report"))).rglob("*"))
    return digest_value([digest_file(path) for path in sources if path.suffix in (".py", ".html", ".css")])


def _gather(scope: Scope, manifests: dict[str, str]) -> CohortResults:
    tables = {
        table.name: scope.frame(table)
        for table in TABLES
        if table.asset in manifests and table not in _NOT_SHOWN
    }
    tiles: dict[str, dict[str, np.ndarray]] = {}
    thumbnails = {}
    for slide in _typical_slides(tables).itertuples():
        tiles[slide.site] = example_tiles(scope, StoredFile(path=slide.file, sha256=slide.sha256))
        thumbnails[slide.site] = (slide.slide, scope.lake.path(slide.thumbnail).read_bytes())
    failed = [(check, check.find_offenders(scope)) for check in CHECKS if check.asset in manifests]
    return CohortResults(
        name=str(scope.cohort_name),
        condition=scope.conditions[0],
        tables=tables,
        example_tiles=tiles,
        thumbnails=thumbnails,
        outlined=bool(tables["slide_manifest"]["regions"].notna().any()),
        published=plain(scope.cohort.published),
        warnings=[check.describe(offenders) for check, offenders in failed if offenders],
        manifests=manifests,
    )


def _typical_slides(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """From each of the largest sites, the slide of median yield."""
    kept = tables["tile_files"].merge(tables["slides"][["slide", "thumbnail"]], on="slide")
    by_site = kept.sort_values(["site", "tiles", "slide"]).groupby("site")
    middle = by_site.cumcount() == by_site["slide"].transform("size") // 2
    largest = by_site.size().nlargest(_MOST_EXAMPLE_SITES).index
    return kept[middle.sort_index() & kept["site"].isin(largest)].sort_values("site")


def current_report(study: Study) -> tuple[Path | None, list[dict[str, Any]]]:
    """The current report's path, if any cohort is in it, and the headline rows of `outcome_bias`."""
    scope = Scope(study, None)
    status = scope.frame(COHORT_STATUS)
    complete, rows = status.loc[status["missing_reason"].isna(), "cohort"], []
    for cohort in complete:
        outcomes = scope.frame(OUTCOME_BIAS, cohort)
        headline = outcomes[outcomes["condition"] == Scope(study, cohort).conditions[0]]
        rows += [{"cohort": cohort, **row} for row in headline.to_dict("records")]
    return scope.path(scope.manifest(_ASSET).files[REPORT_FILE]) if len(complete) else None, rows
