"""What the report shows of the detection experiments."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from sitesig.detection.settings import ORIGINAL
from sitesig.detection.splits import POST_PROCESSING, TEST
from sitesig.report.canvas import Picture
from sitesig.report.contents import Results
from sitesig.stain.names import MOST_CHANGED

_EXPERIMENT = ["cohort", "network", "variant"]


def detection_view(results: Results) -> dict[str, Any] | None:
    tables = results.tables
    if not len(results.table("detection_results")):
        return None
    from sitesig.report.detection_figures import NAMES

    final = tables["final_network"].iloc[0]
    aurocs, maps = tables["detection_results"], tables["final_maps"]
    developed = aurocs["cohort"] == final["cohort"]
    tests = aurocs[~developed].sort_values("cohort", kind="stable")
    points = tables["operating_points"]
    own, fixed = (points[points["chosen_on"] == name] for name in (TEST, POST_PROCESSING))
    comparisons = tables["detection_comparisons"]
    changed = maps.dropna(subset="changed_share").groupby(["cohort", "variant"], as_index=False)[
        "changed_share"
    ]
    left_out = pd.concat([tables["detection_slides"], tables["fold_maps"], maps])
    patches = tables["detection_patches"]
    return {
        "names": NAMES,
        "tables": tables,
        "final": final,
        "networks": pd.concat([tables["fold_networks"], tables["final_network"]]),
        "cross_validated": aurocs[developed & (aurocs["network"] == final["network"])].iloc[0],
        "tests": tests.merge(
            comparisons.drop(columns="n"), on=_EXPERIMENT, how="left", suffixes=("", "_paired")
        ).merge(fixed.loc[fixed["point"] == "P3", [*_EXPERIMENT, "sensitivity", "specificity"]], how="left"),
        "network_pairs": comparisons[comparisons["cohort"] == final["cohort"]],
        "points": pd.concat([aurocs[developed], tests])
        .merge(own, on=_EXPERIMENT)
        .merge(fixed, on=[*_EXPERIMENT, "point"], suffixes=("", "_fixed")),
        "classifiers": _side_by_side(pd.concat([aurocs[developed], tests]), tables["slide_classifiers"]),
        "ranks": tables["feature_ranks"][tables["feature_ranks"]["fold"].isna()],
        "structure": changed.agg(slides="size", median="median", worst="max"),
        "most_changed": MOST_CHANGED,
        "sets": _sets(tables["detection_sets"], tables["detection_slides"]),
        "patches": patches[patches["patches"] > 0]
        .groupby("label", as_index=False)["patches"]
        .agg(["size", "sum"]),
        "left_out": _by_reason(left_out),
        "no_patches": _by_reason(patches),
        "figures": _figures(results, fixed[(fixed["cohort"] != final["cohort"]) & (fixed["point"] == "P3")]),
        "variants": list(maps["variant"].unique()),
        "tiles": list(_tiles(results)),
        "overlays": list(_overlays(results)),
    }


def _figures(results: Results, points: pd.DataFrame) -> dict[str, Picture | None]:
    from sitesig.report import detection_figures as figures

    tables, names = results.tables, figures.NAMES
    development, network = tables["final_network"].iloc[0][["cohort", "network"]]
    scores = tables["detection_scores"].dropna(subset="cancer").astype({"cancer": bool})
    scores = scores[scores["scorer"] == "t07"].merge(tables["detection_results"].dropna(subset="auroc"))
    folds, tests = scores[scores["cohort"] == development], scores[scores["cohort"] != development]
    originals = scores[(scores["network"] == network) & (scores["variant"] == ORIGINAL)]
    overview = {
        "Cross-validation": {names[name]: rows for name, rows in folds.groupby("network", sort=False)},
        f"{names[network]} at each centre": dict(list(originals.groupby("cohort", sort=False))),
    }
    by_centre = {
        cohort: {names[name]: rows for name, rows in slides.groupby("variant", sort=False)}
        for cohort, slides in tests.groupby("cohort", sort=False)
    }
    return {
        "overview": results.draw(figures.roc_curves, overview),
        "roc": results.draw(figures.roc_curves, by_centre),
        "precision_recall": results.draw(figures.precision_recall_curves, by_centre),
        "confusion": results.draw(figures.confusion_matrices, points),
    }


def _side_by_side(aurocs: pd.DataFrame, others: pd.DataFrame) -> pd.DataFrame:
    wide = others.pivot(index=_EXPERIMENT, columns="scorer", values="auroc").reset_index()
    return aurocs.rename(columns={"auroc": "t07"}).merge(wide, on=_EXPERIMENT)


def _sets(sets: pd.DataFrame, slides: pd.DataFrame) -> pd.DataFrame:
    """The final network's sets."""
    members = sets[sets["fold"].isna()].merge(
        slides[slides["excluded_reason"].isna()], on=["cohort", "patient"]
    )
    return members.groupby(["cohort", "subset"], sort=False, as_index=False).agg(
        patients=("patient", "nunique"), slides=("slide", "size"), cancer=("cancer", "sum")
    )


def _by_reason(rows: pd.DataFrame) -> pd.DataFrame:
    distinct = rows.drop_duplicates(["cohort", "slide", "excluded_reason"])
    return distinct.groupby(["cohort", "excluded_reason"], as_index=False).agg(names=("slide", list))


def _tiles(results: Results) -> Iterator[dict[str, Any]]:
    """From each cohort, the slide that has the most variants."""
    for cohort, tiles in results.tables["variant_tiles"].groupby("cohort", sort=False):
        slide = tiles.groupby("slide").size().idxmax()
        rows = tiles[tiles["slide"] == slide].itertuples()
        pictures = {row.variant: results.jpeg(row.file) for row in rows}
        yield {"cohort": cohort, "slide": slide, "pictures": pictures}


def _overlays(results: Results) -> Iterator[dict[str, Any]]:
    """From each cohort, the clearest cancer and the likeliest errors of each kind, on the original slides."""
    from sitesig.report.detection_overlays import overlay

    maps = results.tables["final_maps"].dropna(subset="file")
    overviews = (
        results.tables["detection_slides"].dropna(subset="file").set_index(["cohort", "slide"])["file"]
    )
    for cohort, own in maps.groupby("cohort", sort=False):
        ranked = own[own["variant"] == ORIGINAL].sort_values(["t07", "tumour_mm2"])
        cancer, benign = (ranked[ranked["cancer"].isin([value])] for value in (True, False))
        chosen = {
            "Cancer, highest score": cancer.tail(1),
            "Cancer, lowest score": cancer.head(1),
            "No cancer, highest score": benign.tail(1),
            "No label, highest score": ranked[ranked["cancer"].isna()].tail(1),
        }
        for kind, slide in ((kind, rows["slide"].iloc[0]) for kind, rows in chosen.items() if len(rows)):
            pictures = {
                row.variant: (
                    results.draw(overlay, row.file, overviews[row.scanned_in, slide], results.read),
                    row.t07,
                )
                for row in own[own["slide"] == slide].itertuples()
            }
            yield {"cohort": cohort, "kind": kind, "slide": slide, "pictures": pictures}
