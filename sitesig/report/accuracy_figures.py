"""Figures of AUROCs with their intervals."""

from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from sitesig.bias.results import FALSE_DISCOVERY_RATE
from sitesig.report.canvas import GREY, PALETTE, Picture, as_picture, new_figure, short

_MEASURES = (
    ("auroc_standard", "Standard folds", PALETTE[1], "o"),
    ("auroc_preserved", "Unseen sites", PALETTE[0], "s"),
    ("auroc_within_site", "Within unseen sites", PALETTE[2], "D"),
)


def outcome_aurocs(outcomes: pd.DataFrame) -> Picture:
    """One condition's three AUROCs for each outcome."""
    figure = new_figure(1.0 + 0.5 * len(outcomes))
    axes, rows = figure.subplots(), np.arange(len(outcomes))
    for offset, (name, label, colour, marker) in zip((-0.22, 0, 0.22), _MEASURES, strict=True):
        axes.hlines(rows + offset, outcomes[f"{name}_low"], outcomes[f"{name}_high"], colour)
        axes.plot(outcomes[name], rows + offset, marker, color=colour, label=label, markersize=5)
    axes.plot(outcomes["auroc_site_only"], rows - 0.22, "x", color="black", label="Site alone", markersize=5)
    _label(axes, outcomes["outcome"])
    figure.legend(loc="outside upper center", ncols=4)
    return as_picture(figure)


def site_aurocs(prediction: pd.DataFrame) -> Picture:
    figure = new_figure(0.8 + 0.28 * len(prediction))
    axes, rows = figure.subplots(), np.arange(len(prediction))
    axes.hlines(rows, prediction["ci_low"], prediction["ci_high"], PALETTE[0])
    axes.plot(prediction["auroc"], rows, "o", color=PALETTE[0], markersize=5)
    _label(axes, prediction["condition"])
    return as_picture(figure)


def drops(outcomes: pd.DataFrame) -> Picture:
    """Each outcome's fall in AUROC against the paper's test of it (Howard et al., Fig. 6a and b)."""
    figure, cohorts = new_figure(3.2), list(outcomes["cohort"].unique())
    conditions = dict(list(outcomes.groupby("condition", sort=False))[:2])
    panels = figure.subplots(1, len(conditions), sharex=True, sharey=True, squeeze=False)[0]
    marks = dict(zip(cohorts, zip(cycle(PALETTE), cycle("os^Dv")), strict=False))
    for axes, (condition, rows) in zip(panels, conditions.items(), strict=True):
        for cohort, own in rows.groupby("cohort", sort=False):
            colour, marker = marks[cohort]
            fall, q = own["auroc_standard"] - own["auroc_preserved"], own["q_paper_drop"].clip(lower=1e-6)
            axes.plot(fall, -np.log10(q), marker, color=colour, markersize=5)
        axes.axvline(0, color=GREY, linestyle=":", linewidth=1)
        axes.axhline(-np.log10(FALSE_DISCOVERY_RATE), color=GREY, linestyle=":", linewidth=1)
        axes.set(title=short(condition), xlabel="Standard minus unseen-site AUROC")
    panels[0].set_ylabel("−log₁₀ q")
    handles = [Line2D([], [], color=colour, marker=marker, linestyle="") for colour, marker in marks.values()]
    figure.legend(handles, map(short, cohorts), loc="outside right upper")
    return as_picture(figure)


def _label(axes: Axes, names: pd.Series) -> None:
    axes.axvline(0.5, color=GREY, linestyle=":", linewidth=1)
    axes.set_yticks(range(len(names)), [short(name) for name in names])
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.set_xlim(min(axes.get_xlim()[0], 0.4), 1.01)
    axes.set_xlabel("AUROC, with 95% interval (0.5 is chance)")
    axes.grid(axis="x", color="#eeeeee")
