"""The detection experiments' curves and confusion matrices."""

from collections.abc import Callable, Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from sklearn.metrics import average_precision_score, precision_recall_curve, roc_curve

from sitesig.report.canvas import GREY, PALETTE, Picture, as_picture, new_figure, short
from sitesig.report.wording import decimal

NAMES = {
    "unet": "U-Net",
    "densenet_fcn": "DenseNetFCN",
    "efficientnet_b0": "EfficientNetB0",
    "original": "Original",
    "rescanned": "Rescanned",
    "wsics": "WSICS",
    "cyclegan": "CycleGAN",
    "t07": "T07",
    "mrmr_feature": "mRMR's first feature",
    "svm": "SVM",
    "random_forest": "Random forest",
    "boosted_trees": "Boosted trees",
}
# Perfect curves lie on one another, so each has a width and dashes of its own.
_LINES = (("-", 3.2), ("--", 2.4), ("-.", 1.7), (":", 1.4))
_FALSE_POSITIVE_RATES = np.linspace(0, 1, 201)
_ACROSS = 2

# Panel -> curve -> its slides, with the columns cancer, score, fold, and their AUROC with its interval.
Panels = Mapping[str, Mapping[str, pd.DataFrame]]


def roc_curves(panels: Panels) -> Picture:
    def curve(slides: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, str]:
        # The mean of the folds' curves, as the AUROC is the mean of theirs.
        heights = [
            np.interp(_FALSE_POSITIVE_RATES, *roc_curve(rows["cancer"], rows["score"])[:2])
            for _, rows in slides.groupby("fold", dropna=False)
            if rows["cancer"].nunique() == 2
        ]
        auroc, low, high = (decimal(slides[name].iloc[0]) for name in ("auroc", "ci_low", "ci_high"))
        return (
            np.r_[0, _FALSE_POSITIVE_RATES],
            np.r_[0, np.mean(heights, axis=0)],
            f"{auroc} ({low} to {high})",
        )

    return _draw(panels, curve, "1 − specificity", "Sensitivity", chance=True)


def precision_recall_curves(panels: Panels) -> Picture:
    def curve(slides: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, str]:
        precision, recall, _ = precision_recall_curve(slides["cancer"], slides["score"])
        average = average_precision_score(slides["cancer"], slides["score"])
        # Steps, since precision does not run straight between two thresholds.
        return np.repeat(recall, 2)[1:], np.repeat(precision, 2)[:-1], decimal(average)

    return _draw(panels, curve, "Recall", "Precision", chance=False)


def _draw(
    panels: Panels,
    curve: Callable[[pd.DataFrame], tuple[np.ndarray, np.ndarray, str]],
    x_label: str,
    y_label: str,
    *,
    chance: bool,
) -> Picture:
    rows = -(-len(panels) // _ACROSS)
    figure = new_figure(3.3 * rows)
    for place, (title, curves) in enumerate(panels.items(), start=1):
        axes = figure.add_subplot(rows, _ACROSS, place)
        for index, (name, slides) in enumerate(curves.items()):
            x, y, figures = curve(slides)
            style, width = _LINES[index % len(_LINES)]
            colour = PALETTE[index % len(PALETTE)]
            axes.plot(x, y, linestyle=style, linewidth=width, color=colour, label=f"{short(name)}: {figures}")
        if chance:
            axes.plot([0, 1], [0, 1], color=GREY, linestyle=":", linewidth=0.8)
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), xlabel=x_label, ylabel=y_label, title=short(title))
        axes.legend(loc="lower right" if chance else "lower left", fontsize=8, handlelength=3)
    return as_picture(figure)


def confusion_matrices(points: pd.DataFrame) -> Picture:
    """A row of matrices for each cohort, with a column for each variant."""
    cohorts, variants = list(points["cohort"].unique()), list(points["variant"].unique())
    figure = new_figure(1.9 * len(cohorts))
    for row in points.itertuples():
        place = cohorts.index(row.cohort) * len(variants) + variants.index(row.variant) + 1
        axes = figure.add_subplot(len(cohorts), len(variants), place)
        _matrix(
            axes,
            np.array([[row.true_positives, row.false_negatives], [row.false_positives, row.true_negatives]]),
        )
        axes.set_title(f"{short(row.cohort)}\n{NAMES[row.variant]}")
    return as_picture(figure)


def _matrix(axes: Axes, counts: np.ndarray) -> None:
    shares = counts / counts.sum(axis=1, keepdims=True)
    axes.pcolormesh(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if shares[row, column] > 0.6 else "black"
        axes.text(column + 0.5, row + 0.5, str(count), ha="center", va="center", color=colour)
    axes.set_xticks([0.5, 1.5], ["cancer", "none"])
    axes.set_yticks([0.5, 1.5], ["cancer", "none"], rotation=90, va="center")
    axes.set(xlabel="Called", ylabel="Truth", ylim=(2, 0), aspect="equal")
