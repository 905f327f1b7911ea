"""A small picture of a slide with its tile grid."""

import cv2
import numpy as np

from sitesig.slides.grid import Fate, Grid

# Drawn in this order. Glass and cells outside the outline are left bare.
FATE_COLOURS = {
    Fate.UNSAMPLED: (150, 150, 150),
    Fate.PEN: (230, 159, 0),
    Fate.BLURRED: (0, 114, 178),
    Fate.DAMAGED: (213, 0, 0),
    Fate.KEPT: (0, 130, 60),
}
_SHORTEST, _LONGEST = 128, 768


def draw_thumbnail(overview: np.ndarray, grid: Grid, fates: np.ndarray) -> np.ndarray:
    height, width = overview.shape[:2]
    scale = min(max(height, width, _SHORTEST), _LONGEST) / max(height, width)
    size = max(round(width * scale), 1), max(round(height * scale), 1)
    # Averaging every pixel of a large overview would cost more than finding its tissue.
    doubled = cv2.resize(overview, (2 * size[0], 2 * size[1])) if scale < 0.5 else overview
    picture = cv2.resize(doubled, size, interpolation=cv2.INTER_AREA)
    across, down = (
        np.rint(axis.edges * scale).astype(np.int32) - [0, 1] for axis in (grid.columns, grid.rows)
    )
    for fate, colour in FATE_COLOURS.items():
        rows, columns = np.nonzero(fates == fate)
        if len(rows):
            corners = np.stack([across[columns][:, [0, 1, 1, 0]], down[rows][:, [0, 0, 1, 1]]], axis=-1)
            cv2.polylines(picture, np.ascontiguousarray(corners, np.int32), True, colour)
    return picture
