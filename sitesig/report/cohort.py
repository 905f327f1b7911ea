"""What the report shows of one cohort."""

from typing import Any

import pandas as pd

from sitesig.clinical.columns import unit_of
from sitesig.lineage.brief import CohortBrief
from sitesig.report import accuracy_figures, experiment_figures, outcome_figures, site_figures, wording
from sitesig.report.canvas import Picture
from sitesig.report.contents import Results
from sitesig.study.settings import SITE, StudySettings


def cohort_view(name: str, results: Results, brief: CohortBrief, settings: StudySettings) -> dict[str, Any]:
    tables, headline, own = results.tables, brief.conditions[0], settings.cohorts[name]
    outcomes = tables["outcome_bias"][tables["outcome_bias"]["condition"] == headline]
    slides, errors = tables["slides"], _errors(tables["error_rates"], headline)
    examples: dict[str, list[tuple[Any, Picture]]] = {}
    for example in brief.examples:
        examples.setdefault(example.site, []).append((example, results.jpeg(example.file)))
    return {
        "name": name,
        "condition": headline,
        "tables": tables,
        "own": own,
        "is_centre": settings.is_centre(name, len(tables["sites"])),
        "fine_tuned": own.has_slides and settings.model.fine_tunes,
        "warnings": brief.warnings,
        "outlined": bool(tables["slide_manifest"]["regions"].notna().any()),
        "headline": outcomes,
        "figures": _figures(results, outcomes, headline, errors),
        "maps": _maps(results),
        "sites": tables["sites"].merge(tables["site_yield"].drop(columns="slides"), on="site", how="left"),
        "site_aurocs": _site_aurocs(results),
        "comparison": _beside_published(results, outcomes, headline, own.published),
        "releases": tables["clinical_sources"].dropna(subset="release").drop_duplicates("release"),
        "changes": _changes(tables["cohort_changes"]),
        "errors": errors,
        "simulation": results.table("simulation"),
        "kept_slides": int(slides["excluded_reason"].isna().sum()),
        "slide_exclusions": _by_reason(slides, ["excluded_reason"], "slide"),
        "slide_warnings": _by_reason(slides, ["warning"], "slide"),
        "label_exclusions": _by_reason(
            tables["exclusions"].fillna({"outcome": ""}), ["outcome", "reason"], "patient"
        ),
        "examples": examples,
    }


def _site_aurocs(results: Results) -> pd.DataFrame:
    return pd.concat([results.tables["site_prediction"], results.table("clinical_baseline")])


def _figures(
    results: Results, outcomes: pd.DataFrame, headline: str, errors: dict[str, pd.DataFrame]
) -> dict[str, Picture | None]:
    tables, draw = results.tables, results.draw
    large = tables["sites"].loc[tables["sites"]["large"], "site"]
    labels, statistics = (
        tables[name][tables[name]["site"].isin(large)] for name in ("labels", "image_statistics")
    )
    first_condition = statistics[statistics["condition"].isin(statistics["condition"].head(1))]
    order = statistics[["condition", "statistic"]].drop_duplicates()
    assessed = outcomes[outcomes["verdict"] != "not_assessable"]
    scores = tables["predictions"]
    scores = scores[(scores["condition"] == headline) & scores["outcome"].isin(assessed["outcome"])]
    calibrated = assessed.dropna(subset=["brier_standard", "brier_preserved"], how="all")["outcome"]
    folds = tables["fold_assignments"].merge(tables["labels"], on=["outcome", "patient"])
    curves = tables["training_curves"]
    return {
        "outcomes": draw(accuracy_figures.outcome_aurocs, assessed),
        "sites": draw(accuracy_figures.site_aurocs, _site_aurocs(results)),
        "classes": draw(site_figures.classes_by_site, labels),
        "statistics": draw(site_figures.statistics_by_site, first_condition),
        "anova": draw(site_figures.anova_grid, order.merge(tables["image_heterogeneity"])),
        "balance": draw(outcome_figures.fold_balance, folds),
        "roc": draw(outcome_figures.roc_curves, scores),
        "precision": draw(outcome_figures.precision_curves, scores),
        "calibration": draw(outcome_figures.calibration_curves, scores[scores["outcome"].isin(calibrated)]),
        "errors": draw(outcome_figures.false_positives, errors),
        "training": draw(experiment_figures.training_curves, curves[curves["condition"] == headline]),
        "simulation": draw(experiment_figures.simulation_grids, results.table("simulation")),
    }


def _maps(results: Results) -> list[dict[str, Any]]:
    """For each condition, the mosaic of the encoder or of the site's network, and its tiles by class."""
    points, mosaics, maps = results.table("activation_maps"), results.table("mosaics"), []
    for row in mosaics[mosaics["outcome"].fillna(SITE) == SITE].itertuples() if len(mosaics) else ():
        own = points[points["condition"] == row.condition]
        of_site = own[own["outcome"].fillna(SITE) == SITE]
        maps.append(
            {
                "condition": row.condition,
                "mosaic": results.jpeg(row.file),
                "sites": results.draw(experiment_figures.map_of_sites, of_site),
                "outcomes": results.draw(
                    experiment_figures.maps_of_classes, _labelled(own, results.tables["labels"])
                ),
            }
        )
    return maps


def _labelled(points: pd.DataFrame, labels: pd.DataFrame) -> dict[str, pd.DataFrame]:
    found = {}
    for outcome, rows in labels.groupby("outcome", sort=False):
        unit = unit_of(rows)
        own = points[points["outcome"].fillna(str(outcome)) == outcome].merge(rows[[unit, "label"]], on=unit)
        if len(own):
            found[str(outcome)] = own
    return found


def _beside_published(
    results: Results, outcomes: pd.DataFrame, headline: str, published: Any
) -> list[dict[str, Any]]:
    sites = results.tables["site_prediction"]
    site = (
        sites[sites["condition"] == headline].assign(outcome=SITE).rename(columns={"auroc": "auroc_standard"})
    )
    ours = pd.concat([outcomes, site]).set_index("outcome").reindex(list(published))
    return [{"outcome": name, **row, **dict(published[name])} for name, row in ours.to_dict("index").items()]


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
