"""Figures of training, of the last layer's activations, and of the planted signature."""

from collections.abc import Mapping
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from sitesig.report.canvas import GREY, PALETTE, Picture, as_picture, new_figure, short
from sitesig.report.panels import LEGEND_INCHES, SCHEME_STYLES, legend_below, panel_grid, shared_legend

_MARKS = [(colour, marker) for marker, colour in product("o^sx", PALETTE)]


def training_curves(curves: pd.DataFrame) -> Picture:
    outcomes = dict(list(curves.groupby("outcome", sort=False)))
    figure, panels = panel_grid(list(map(str, outcomes)), gap=0.45, below=0.5, above=LEGEND_INCHES)
    for axes, rows in zip(panels, outcomes.values(), strict=True):
        for (scheme, _), model in rows.groupby(["scheme", "fold"]):
            line = "o--" if scheme == "standard" else "s-"
            axes.plot(
                model["step"], model["loss"], line, markersize=2, linewidth=1, **SCHEME_STYLES[str(scheme)]
            )
        axes.set_xlabel("Step", size=8)
        axes.locator_params(nbins=4)
    panels[0].set_ylabel("Training loss", size=8)
    shared_legend(figure, panels)
    return as_picture(figure)


def map_of_sites(points: pd.DataFrame) -> Picture:
    figure = new_figure(5)
    axes = figure.subplots()
    largest = points["site"].value_counts().index[: len(_MARKS)]
    others = points[~points["site"].isin(largest)]
    axes.plot(others["u"], others["v"], ".", color=GREY, markersize=2, rasterized=True)
    names = _scatter(axes, points.drop(others.index), "site", size=4)
    figure.legend(axes.lines[1:], map(short, names), loc="outside right center", fontsize=8, labelspacing=0.2)
    return as_picture(figure)


def maps_of_classes(points_of: Mapping[str, pd.DataFrame]) -> Picture:
    most = max(points["label"].nunique() for points in points_of.values())
    figure, panels = panel_grid(list(points_of), height=1.8, below=0.12 + 0.14 * most, left=0.1, gap=0.15)
    for axes, points in zip(panels, points_of.values(), strict=True):
        names = _scatter(axes, points, "label", size=1.8)
        legend_below(axes, axes.lines, names)
        for handle in axes.get_legend().legend_handles:  # type: ignore[union-attr]
            handle.set(markersize=5)  # type: ignore[union-attr]
    return as_picture(figure)


def _scatter(axes: Axes, points: pd.DataFrame, column: str, size: float) -> list[str]:
    groups = dict(list(points.groupby(column)))
    for rows, (colour, marker) in zip(groups.values(), _MARKS, strict=False):
        edge = 0.8 if marker == "x" else 0
        axes.plot(rows["u"], rows["v"], marker, color=colour, markersize=size, mew=edge, rasterized=True)
    axes.set(xlim=(-0.02, 1.02), ylim=(1.02, -0.02), aspect="equal")
    axes.set(xticks=[], yticks=[])
    axes.spines[:].set(visible=True, color="#dddddd")
    return list(map(str, groups))


def simulation_grids(cells: pd.DataFrame) -> Picture:
    conditions = dict(list(cells.groupby("condition", sort=False)))
    figure, panels = panel_grid(
        list(map(str, conditions)), across=3, height=1.9, gap=0.6, left=0.6, below=0.5
    )
    for axes, rows in zip(panels, conditions.values(), strict=True):
        grid = rows.pivot(index="confounder_share", columns="artefact_share", values="auroc")
        axes.pcolormesh(grid.to_numpy(), cmap="Blues", vmin=0.5, vmax=1)
        for (row, column), value in np.ndenumerate(grid.to_numpy()):
            colour = "white" if value > 0.8 else "black"
            axes.text(column + 0.5, row + 0.5, f"{value:.2f}", ha="center", va="center", color=colour, size=7)
        for axis, shares, name in (
            (axes.xaxis, grid.columns, "artefact"),
            (axes.yaxis, grid.index, "confounder"),
        ):
            axis.set_ticks(np.arange(len(shares)) + 0.5, [f"{100 * share:.0f}" for share in shares])
            axis.set_label_text(f"Targets with the {name}, %", size=8)
    return as_picture(figure)
