"""The grid of tiles on a slide, and the fate of each cell as far as the overview can tell."""

from enum import IntEnum
from typing import NamedTuple

import numba
import numpy as np

from sitesig.errors import InputError
from sitesig.slides.reading.source import DAMAGED, Source
from sitesig.slides.scale import ScaledSlide, Span
from sitesig.slides.settings import OVERVIEW_MPP, TileSettings
from sitesig.slides.tissue import LABEL_COUNT, PEN, TISSUE

_MOST_CELLS = 20_000_000


class Fate(IntEnum):
    KEPT = 0
    GLASS = 1
    PEN = 2
    BLURRED = 3
    OUTSIDE_REGION = 4
    DAMAGED = 5
    UNSAMPLED = 6


class Axis(NamedTuple):
    """The grid's columns, or its rows."""

    spans: list[Span]
    corners: list[int]  # in level-0 pixels
    edges: np.ndarray  # (n, 2): from and to, in pixels of the overview


class Grid:
    """Whole tiles side by side from the corner of the scanned area, stepped in µm so that none drifts."""

    def __init__(self, source: Source, mpp: float, settings: TileSettings) -> None:
        self.settings = settings
        self.slide = ScaledSlide(source, settings.mpp / mpp)
        bounds, level = source.bounds, self.slide.level
        if bounds.width * bounds.height * (mpp / settings.um) ** 2 > _MOST_CELLS:
            raise InputError(f"the slide would have over {_MOST_CELLS:,} tiles. Raise `um`, or check `mpp`.")
        self.columns = self._axis(bounds.x, bounds.width, level.width, mpp)
        self.rows = self._axis(bounds.y, bounds.height, level.height, mpp)
        if not (self.columns.spans and self.rows.spans):
            raise InputError(
                f"the image measures {bounds.width * mpp:.0f} by {bounds.height * mpp:.0f} µm, which is "
                f"smaller than one tile of {settings.um:g} µm. Lower `um`, or check `mpp`."
            )

    def screen(self, labels: np.ndarray, inside: np.ndarray | None) -> np.ndarray:
        """Each cell's Fate, as (rows, columns). Those worth reading are UNSAMPLED until they are read."""
        settings = self.settings
        rows, columns = (
            np.minimum(axis.edges, [limit - 1, limit])
            for axis, limit in zip((self.rows, self.columns), labels.shape, strict=True)
        )
        shares = _shares(labels, rows, columns)
        fates = np.full(shares.shape[:2], Fate.UNSAMPLED, np.uint8)
        fates[shares[..., TISSUE] < settings.min_tissue] = Fate.GLASS
        fates[shares[..., PEN] > settings.max_pen] = Fate.PEN
        # The overview's damage may spare the tile itself, unless it hides too much to judge by.
        hidden = shares[..., TISSUE] + shares[..., DAMAGED] >= settings.min_tissue
        fates[(fates == Fate.GLASS) & hidden] = Fate.DAMAGED
        if inside is not None:
            covered = _shares(inside.view(np.uint8), rows, columns)[..., 1] >= settings.min_inside
            centred = inside[np.ix_(rows.sum(axis=1) // 2, columns.sum(axis=1) // 2)]
            fates[~(covered & centred)] = Fate.OUTSIDE_REGION
        return fates

    def _axis(self, origin: int, length: int, limit: int, mpp: float) -> Axis:
        px, downsample = self.settings.px, self.slide.level.downsample
        pitch = self.settings.um / (mpp * downsample)
        side = round(pitch)
        end = min(round((origin + length) / downsample), limit)
        starts = [round(origin / downsample + i * pitch) for i in range(int(length / downsample / pitch) + 1)]
        starts = [start for start in starts if start + side <= end]
        corners = [round(start * downsample) for start in starts]
        near = (np.array(corners) - origin) * mpp
        edges = np.rint(np.stack([near, near + self.settings.um], axis=1) / OVERVIEW_MPP).astype(np.int64)
        spans = [self.slide.span(start, start + side, start, side / px, px) for start in starts]
        return Axis(spans, corners, edges.clip(0))


@numba.njit(cache=True, nogil=True)
def _shares(labels: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    shares = np.empty((len(rows), len(columns), LABEL_COUNT), np.float32)
    counts = np.empty(LABEL_COUNT, np.int64)
    for row in range(len(rows)):
        for column in range(len(columns)):
            counts[:] = 0
            for y in range(rows[row, 0], rows[row, 1]):
                line = labels[y, columns[column, 0] : columns[column, 1]]
                for x in range(len(line)):
                    counts[line[x]] += 1
            area = counts.sum()
            for label in range(LABEL_COUNT):
                shares[row, column, label] = counts[label] / area
    return shares
