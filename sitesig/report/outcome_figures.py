"""A small panel for each outcome: its folds, its curves and its errors."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd

from sitesig.report.canvas import GREY, Picture, as_picture, short
from sitesig.report.panels import LEGEND_INCHES, SCHEME_STYLES, panel_grid, shared_legend
from sitesig.report.stacked_bars import stacked_bars

_GRID = np.linspace(0, 1, 101)
_CALIBRATION_BINS, _MOST_GROUPS = 5, 8

Curve = Callable[[pd.DataFrame], tuple[np.ndarray, np.ndarray]]


def fold_balance(folds: pd.DataFrame) -> Picture:
    """Each fold's patients by class, under both schemes (Howard et al., Fig. 5)."""
    named = folds.assign(bar=folds["scheme"] + " " + folds["fold"].astype("str"))
    bars = named.sort_values(["scheme", "fold"], ascending=[False, True])["bar"].unique()
    return stacked_bars(
        {
            str(outcome): pd.crosstab(rows["bar"], rows["label"]).reindex(bars, fill_value=0)
            for outcome, rows in named.groupby("outcome", sort=False)
        }
    )


def roc_curves(predictions: pd.DataFrame) -> Picture:
    def curve(rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        return np.append(0, _GRID), np.append(0, _mean_curve(rows, _sensitivity))

    return _curves(predictions, curve, "False positive rate", "True positive rate", diagonal=True)


def precision_curves(predictions: pd.DataFrame) -> Picture:
    return _curves(predictions, lambda rows: (_GRID, _mean_curve(rows, _precision)), "Recall", "Precision")


def calibration_curves(predictions: pd.DataFrame) -> Picture:
    def curve(rows: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        rows = rows.assign(score=rows["score"].clip(0, 1))
        bins = rows.groupby(np.ceil(_CALIBRATION_BINS * rows["score"].rank(pct=True)))[
            ["score", "is_class"]
        ].mean()
        return bins["score"].to_numpy(), bins["is_class"].to_numpy()

    return _curves(predictions, curve, "Predicted", "Observed", diagonal=True, marker="o")


def _curves(
    predictions: pd.DataFrame, curve: Curve, x: str, y: str, *, diagonal: bool = False, marker: str = ""
) -> Picture:
    outcomes = dict(list(predictions.groupby("outcome", sort=False)))
    figure, panels = panel_grid(list(map(str, outcomes)), above=LEGEND_INCHES)
    for axes, rows in zip(panels, outcomes.values(), strict=True):
        rows = rows.assign(is_class=rows["label"] == rows["class"])
        sizes = rows.groupby("class")["is_class"].sum()
        shown = rows[rows["class"] == sizes[::-1].idxmin()] if len(sizes) == 2 else rows
        if diagonal:
            axes.plot([0, 1], [0, 1], ":", color=GREY, linewidth=1)
        for scheme, scores in shown.groupby("scheme"):
            line = "--" if scheme == "standard" else "-"
            axes.plot(*curve(scores), line, marker=marker, markersize=3, **SCHEME_STYLES[str(scheme)])
        axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03), xticks=[0, 1], yticks=[0, 1])
        axes.set_xlabel(x, labelpad=-6, size=8)
        axes.set_ylabel(y, labelpad=-4, size=8)
    shared_legend(figure, panels)
    return as_picture(figure)


def _mean_curve(rows: pd.DataFrame, height: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
    """Averaged over folds and classes, as the AUROC is."""
    curves = []
    for _, part in rows.groupby(["fold", "class"]):
        order = np.argsort(-part["score"].to_numpy(), kind="stable")
        hits, last_of_tie = (
            part["is_class"].to_numpy()[order],
            np.diff(part["score"].to_numpy()[order], append=-np.inf) != 0,
        )
        if hits.any() and not hits.all():
            curves.append(height(hits.cumsum()[last_of_tie], (~hits).cumsum()[last_of_tie]))
    return np.mean(curves, axis=0) if curves else np.full(len(_GRID), np.nan)


def _sensitivity(right: np.ndarray, wrong: np.ndarray) -> np.ndarray:
    return np.interp(_GRID, np.append(0, wrong) / wrong[-1], np.append(0, right) / right[-1])


def _precision(right: np.ndarray, wrong: np.ndarray) -> np.ndarray:
    return (right / (right + wrong))[np.searchsorted(right / right[-1], np.maximum(_GRID, 1e-9))]


def false_positives(rates_of: Mapping[str, pd.DataFrame]) -> Picture:
    """For each outcome's rarest class, by the first subgroup or else by site (Howard et al., Fig. 6c)."""
    shown = {}
    for outcome, rates in rates_of.items():
        rarest = rates.groupby("positive_class")["positives"].sum().idxmin()
        grouping = min(rates["grouped_by"].unique(), key=lambda name: (name == "site", name == outcome))
        rows = rates[(rates["positive_class"] == rarest) & (rates["grouped_by"] == grouping)]
        largest = rows.groupby("subgroup")["negatives"].max().nlargest(_MOST_GROUPS).index
        shown[f"{short(outcome, 20)}: {rarest}"] = rows[rows["subgroup"].isin(largest)]
    figure, panels = panel_grid(list(shown), across=3, left=1.1, gap=1.1, below=0.3, above=LEGEND_INCHES)
    for axes, rows in zip(panels, shown.values(), strict=True):
        groups = pd.Index(rows["subgroup"].unique())
        for scheme, own in rows.groupby("scheme"):
            style, standard = SCHEME_STYLES[str(scheme)], scheme == "standard"
            places = groups.get_indexer(own["subgroup"]) + (-0.17 if standard else 0.17)
            axes.hlines(
                places, own["false_positive_rate_low"], own["false_positive_rate_high"], style["color"], lw=1
            )
            axes.plot(own["false_positive_rate"], places, "o" if standard else "s", markersize=3, **style)
        axes.set(xlim=(-0.03, 1.03), xticks=[0, 0.5, 1], ylim=(len(groups) - 0.5, -0.5))
        axes.set_yticks(range(len(groups)), [short(name, 16) for name in groups])
    shared_legend(figure, panels)
    return as_picture(figure)
