"""Figures of how sites differ."""

import numpy as np
import pandas as pd
from matplotlib.colors import LogNorm

from sitesig.report.canvas import PALETTE, Picture, as_picture, new_figure, short
from sitesig.report.stacked_bars import stacked_bars

_SHOWN_STATISTICS = {
    "red_mean": PALETTE[5],
    "green_mean": PALETTE[2],
    "blue_mean": PALETTE[0],
    "contrast": PALETTE[7],
    "asm": PALETTE[7],
}


def classes_by_site(labels: pd.DataFrame) -> Picture:
    """Each outcome's mix of classes at each site (Howard et al., Fig. 2)."""
    sites = sorted(set(labels["site"]))
    return stacked_bars(
        {
            str(outcome): pd.crosstab(rows["site"], rows["label"], normalize="index").reindex(
                sites, fill_value=0
            )
            for outcome, rows in labels.groupby("outcome", sort=False)
        }
    )


def statistics_by_site(statistics: pd.DataFrame) -> Picture:
    """One condition's colour and texture at each site (Howard et al., Fig. 3)."""
    sites = sorted(set(statistics["site"]))
    figure = new_figure(0.8 + 0.22 * len(sites))
    panels = figure.subplots(1, len(_SHOWN_STATISTICS), sharey=True)
    for axes, (name, colour) in zip(panels, _SHOWN_STATISTICS.items(), strict=True):
        values = statistics[statistics["statistic"] == name].dropna(subset="value")
        axes.boxplot(
            [values.loc[values["site"] == site, "value"] for site in sites],
            orientation="horizontal",
            manage_ticks=False,
            widths=0.6,
            patch_artist=True,
            boxprops={"facecolor": colour, "linewidth": 0, "alpha": 0.7},
            medianprops={"color": "black"},
            showcaps=False,
            showfliers=False,
        )
        axes.set_title(name)
        axes.locator_params(axis="x", nbins=3)
    panels[0].set_yticks(range(1, len(sites) + 1), map(short, sites))
    panels[0].set_ylim(len(sites) + 0.5, 0.5)
    return as_picture(figure)


def anova_grid(heterogeneity: pd.DataFrame) -> Picture:
    """ANOVA F for every statistic under every normalisation (Howard et al., Fig. 4)."""
    rows, columns = (heterogeneity[name].unique() for name in ("statistic", "condition"))
    grid = heterogeneity.pivot(index="statistic", columns="condition").loc[rows]
    f, q = grid["f"][columns].to_numpy(float), grid["q_value"][columns].to_numpy(float)
    figure = new_figure(0.6 + 0.2 * len(rows))
    axes = figure.subplots()
    scale = LogNorm(1, f[np.isfinite(f)].max(initial=10), clip=True)
    axes.pcolormesh(np.maximum(f, 1), cmap="Blues", norm=scale)
    for (row, column), value in np.ndenumerate(f):
        if np.isfinite(value):
            colour = "white" if scale(max(value, 1)) > 0.6 else "black"
            mark = "*" if q[row, column] <= 0.05 else ""
            axes.text(
                column + 0.5, row + 0.5, f"{value:.1f}{mark}", ha="center", va="center", color=colour, size=8
            )
    axes.set_xticks(np.arange(len(columns)) + 0.5, columns, size=8)
    axes.set_yticks(np.arange(len(rows)) + 0.5, rows, size=8)
    axes.invert_yaxis()
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.spines[:].set_visible(False)
    return as_picture(figure)
