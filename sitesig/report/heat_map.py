"""A slide redrawn from its tiles, with each tile's score laid over it."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from sitesig.report.canvas import short, styled

_LONGEST_SIDE, _LARGEST_CELL = 1200, 96
_PANELS_ACROSS, _PANEL_INCHES = 3, 4.5


def draw_heat_map(
    path: Path, title: str, cells: np.ndarray, tiles: Iterable[np.ndarray], scores: Mapping[str, np.ndarray]
) -> None:
    """`cells` holds each tile's column and row, and `scores` a value for each tile under each heading."""
    cells = cells - cells.min(axis=0)
    across, down = cells.max(axis=0) + 1
    side = int(np.clip(_LONGEST_SIDE // max(across, down), 1, _LARGEST_CELL))
    tissue = Image.new("RGB", (across * side, down * side), "white")
    for (column, row), tile in zip(cells.tolist(), tiles, strict=True):
        tissue.paste(
            Image.fromarray(tile).resize((side, side), Image.Resampling.BOX), (column * side, row * side)
        )

    columns = min(_PANELS_ACROSS, len(scores) + 1)
    rows = -(-(len(scores) + 1) // columns)
    with styled():
        height = _PANEL_INCHES * np.clip(down / across, 0.3, 1.5) + 0.4
        figure = Figure((_PANEL_INCHES * columns, height * rows + 0.7), layout="constrained")
        panels, extent = figure.subplots(rows, columns, squeeze=False).ravel(), (0, across, down, 0)
        panels[0].imshow(tissue, extent=extent)
        panels[0].set_title(short(title, 60))
        for axes, (heading, values) in zip(panels[1:], scores.items(), strict=False):
            grid = np.full((down, across), np.nan)
            grid[cells[:, 1], cells[:, 0]] = values
            axes.imshow(tissue.convert("L"), cmap="gray", vmin=0, vmax=255, extent=extent)
            shown = axes.imshow(
                grid, "viridis", vmin=0, vmax=1, alpha=0.75, extent=extent, interpolation="none"
            )
            axes.set_title(short(heading, 60))
        for axes in panels:
            axes.set_axis_off()
        figure.colorbar(shown, ax=panels, location="bottom", shrink=0.3, aspect=30, label="The tile's score")
        figure.savefig(path, format="png", dpi=110)
