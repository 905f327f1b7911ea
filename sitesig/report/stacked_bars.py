"""A panel of stacked bars for each outcome."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.collections import PolyCollection

from sitesig.report.canvas import Picture, as_picture, short
from sitesig.report.panels import class_style, legend_below, panel_grid

_ACROSS, _INCHES_PER_BAR, _INCHES_PER_CLASS, _INCHES_PER_LETTER = 4, 0.16, 0.14, 0.07


def stacked_bars(panels: Mapping[str, pd.DataFrame]) -> Picture:
    """Each frame has the same rows, which are the bars, and a column for each class."""
    names = [short(name) for name in next(iter(panels.values())).index]
    figure, grid = panel_grid(
        list(panels),
        across=_ACROSS,
        height=_INCHES_PER_BAR * len(names),
        below=0.12 + _INCHES_PER_CLASS * max(table.shape[1] for table in panels.values()),
        left=0.2 + _INCHES_PER_LETTER * max(map(len, names)),
        gap=0.15,
    )
    for number, (axes, table) in enumerate(zip(grid, panels.values(), strict=True)):
        ends, rows = table.cumsum(axis=1).to_numpy(float), np.arange(len(table))
        for index, end in enumerate(ends.T):
            start = end - table.iloc[:, index].to_numpy(float)
            corners = np.array(
                [(start, rows - 0.4), (end, rows - 0.4), (end, rows + 0.4), (start, rows + 0.4)]
            )
            axes.add_collection(PolyCollection(list(corners.transpose(2, 0, 1)), **class_style(index)))
        axes.set(xlim=(0, ends.max()), ylim=(len(names) - 0.5, -0.5), xticks=[])
        labels = [] if number % _ACROSS else names
        axes.set_yticks(range(len(labels)), labels)
        axes.spines["bottom"].set_visible(False)
        legend_below(axes, axes.collections, table.columns)
    return as_picture(figure)
