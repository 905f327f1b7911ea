"""The report as one HTML file that needs no network."""

import io
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from sitesig.report import accuracy_figures, site_figures, wording
from sitesig.report.canvas import Picture, styled
from sitesig.report.contents import CohortResults, StudyResults
from sitesig.report.detection import detection_view

_TILE_PIXELS = 160
_THUMBNAIL_PIXELS = 320


def render_report(results: StudyResults) -> str:
    environment = Environment(
        loader=PackageLoader("sitesig.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "decimal": wording.decimal,
        "probability": wording.probability,
        "number": wording.count,
        "some": wording.some,
        "rows": lambda frame: frame.to_dict("records"),
    }
    environment.tests["missing"] = wording.is_missing
    with styled():
        cohorts = [_cohort_view(cohort) for cohort in results.cohorts]
        detection = detection_view(results)
    template = environment.get_template("report.html")
    return template.render(
        study=results,
        settings=results.settings,
        cohorts=cohorts,
        detection=detection,
        verdicts=wording.VERDICTS,
    )


def _cohort_view(cohort: CohortResults) -> dict[str, Any]:
    tables, headline = cohort.tables, cohort.condition
    outcomes = tables["outcome_bias"][tables["outcome_bias"]["condition"] == headline]
    slides = tables["slides"]
    return {
        **vars(cohort),
        "headline": outcomes,
        "figures": _figures(cohort, outcomes),
        "sites": tables["sites"].merge(tables["site_yield"].drop(columns="slides"), on="site", how="left"),
        "comparison": _beside_published(cohort, outcomes, headline),
        "snapshots": tables["clinical_sources"].dropna(subset="release").drop_duplicates(["kind", "release"]),
        "changes": _changes(tables["cohort_changes"]),
        "errors": _errors(tables["error_rates"], headline),
        "kept_slides": int(slides["excluded_reason"].isna().sum()),
        "slide_exclusions": _by_reason(slides, ["excluded_reason"], "slide"),
        "slide_warnings": _by_reason(slides, ["warning"], "slide"),
        "label_exclusions": _by_reason(
            tables["exclusions"].fillna({"outcome": ""}), ["outcome", "reason"], "patient"
        ),
        "example_tiles": {
            site: {condition: _jpeg(tile, _TILE_PIXELS) for condition, tile in tiles.items()}
            for site, tiles in cohort.example_tiles.items()
        },
        "thumbnails": {
            site: (slide, _jpeg(np.asarray(Image.open(io.BytesIO(jpeg))), _THUMBNAIL_PIXELS))
            for site, (slide, jpeg) in cohort.thumbnails.items()
        },
    }


def _figures(cohort: CohortResults, outcomes: pd.DataFrame) -> dict[str, Picture | None]:
    tables = cohort.tables
    large = tables["sites"].loc[tables["sites"]["large"], "site"]
    labels, statistics = (
        tables[name][tables[name]["site"].isin(large)] for name in ("labels", "image_statistics")
    )
    first_condition = statistics[statistics["condition"].isin(statistics["condition"].head(1))]
    order = statistics[["condition", "statistic"]].drop_duplicates()
    drawings = {
        "outcomes": (accuracy_figures.outcome_aurocs, outcomes[outcomes["verdict"] != "not_assessable"]),
        "sites": (accuracy_figures.site_aurocs, tables["site_prediction"]),
        "classes": (site_figures.classes_by_site, labels),
        "statistics": (site_figures.statistics_by_site, first_condition),
        "anova": (site_figures.anova_grid, order.merge(tables["image_heterogeneity"])),
    }
    return {name: draw(rows) if len(rows) else None for name, (draw, rows) in drawings.items()}


def _beside_published(cohort: CohortResults, outcomes: pd.DataFrame, headline: str) -> list[dict[str, Any]]:
    sites = cohort.tables["site_prediction"]
    site = (
        sites[sites["condition"] == headline]
        .assign(outcome="site")
        .rename(columns={"auroc": "auroc_standard"})
    )
    ours = pd.concat([outcomes, site]).set_index("outcome").reindex(list(cohort.published))
    return [{"outcome": name, **row, **cohort.published[name]} for name, row in ours.to_dict("index").items()]


def _errors(rates: pd.DataFrame, headline: str) -> dict[str, pd.DataFrame]:
    """Each outcome's rates; of two classes, only for the rarer, since the other's mirror them."""
    tables = {}
    for outcome, rows in rates[rates["condition"] == headline].groupby("outcome", sort=False):
        sizes = rows.groupby("positive_class")["positives"].sum()
        shown = rows[rows["positive_class"] == sizes[::-1].idxmin()] if len(sizes) == 2 else rows
        order = ["grouped_by", "subgroup", "positive_class", "scheme"]
        tables[str(outcome)] = shown.sort_values(order, ascending=[True, True, True, False])
    return tables


def _changes(changes: pd.DataFrame) -> dict[str, pd.DataFrame]:
    is_verdict = changes["kind"] == "verdict"
    others = (
        changes[~is_verdict].fillna({"outcome": ""}).groupby(["kind", "change", "outcome"], as_index=False)
    )
    return {
        "verdicts": changes[is_verdict & (changes["change"] == "changed")],
        "others": others.agg(names=("name", list)),
    }


def _by_reason(rows: pd.DataFrame, reason: list[str], name: str) -> pd.DataFrame:
    """A row per reason, with the names of all that it applies to."""
    named = rows.assign(names=rows[name].fillna(rows["slide"]).fillna(wording.MISSING))
    return named.groupby(reason, as_index=False).agg(names=("names", list))


def _jpeg(rgb: np.ndarray, longest_side: int) -> Picture:
    image, buffer = Image.fromarray(rgb), io.BytesIO()
    image.thumbnail((longest_side, longest_side))
    image.save(buffer, "JPEG", quality=85)
    return Picture(buffer.getvalue(), "image/jpeg")
