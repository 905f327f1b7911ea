"""A slide's scanned area as one image at a chosen pixel size, read only where there is tissue."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from sitesig.errors import InputError
from sitesig.slides.overview import read_overview, seamless_span
from sitesig.slides.reading.source import DAMAGED, Box, Patch, Source
from sitesig.slides.scale import ScaledSlide
from sitesig.slides.settings import OVERVIEW_MPP
from sitesig.slides.tissue import TISSUE, label_pixels

_BLOCK = 512
_LEAST_TISSUE_MM2 = 0.005  # a few dozen cells; less is dust


def find_tissue(source: Source, mpp: float, threads: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The slide at 5 µm per pixel, and which of those pixels are tissue without pen."""
    overview, gaps = read_overview(source, mpp, threads)
    if gaps.max() == DAMAGED:
        raise InputError(
            "part of the image data is damaged, and a tumour could lie there. Copy or export the slide again."
        )
    tissue = label_pixels(overview, gaps, threads) == TISSUE
    if tissue_mm2(tissue) < _LEAST_TISSUE_MM2:
        raise InputError("no tissue was found: the slide is blank, or nearly. Check the scan.")
    return overview, tissue


def tissue_mm2(tissue: np.ndarray) -> float:
    return float(np.count_nonzero(tissue) * (OVERVIEW_MPP / 1000) ** 2)


@dataclass(frozen=True, eq=False)
class Scan:
    source: Source
    source_mpp: float
    tissue: np.ndarray  # from `find_tissue`
    mpp: float
    threads: int | None = None

    @property
    def downsample(self) -> float:
        return self.mpp / self.source_mpp

    @cached_property
    def shape(self) -> tuple[int, int]:
        bounds = self.source.bounds
        height, width = (max(int(side / self.downsample + 1e-6), 1) for side in (bounds.height, bounds.width))
        return height, width

    def magnified(self, zoom: int) -> "Scan":
        return replace(self, mpp=self.mpp / zoom)

    def has_tissue(self, box: Box, margin: int = 0) -> bool:
        scale = self.mpp / OVERVIEW_MPP
        rows, columns = (
            slice(max(int((start - margin) * scale), 0), math.ceil((start + length + margin) * scale))
            for start, length in ((box.y, box.height), (box.x, box.width))
        )
        return bool(self.tissue[rows, columns].any())

    def tissue_of_cells(self, shape: tuple[int, ...], cell: int) -> np.ndarray:
        """Whether the centre of each cell, of `cell` pixels a side, is on tissue."""
        places = (
            np.minimum((np.arange(count) + 0.5) * cell * self.mpp / OVERVIEW_MPP, limit - 1).astype(int)
            for count, limit in zip(shape, self.tissue.shape, strict=True)
        )
        return self.tissue[np.ix_(*places)]

    def read(self, boxes: Sequence[Box]) -> Iterator[Patch]:
        """Boxes that lie within the image. Give them row by row, to bound memory."""
        scaled, bounds = ScaledSlide(self.source, self.downsample), self.source.bounds
        windows = [
            (
                seamless_span(scaled, bounds.x, box.x, box.width, scaled.level.width),
                seamless_span(scaled, bounds.y, box.y, box.height, scaled.level.height),
            )
            for box in boxes
        ]
        return scaled.map(Patch._make, windows, self.threads)

    def bands(self, margin: int) -> Iterator[np.ndarray]:
        """The image from top to bottom. What lies over `margin` pixels from tissue may be left white."""
        height, width = self.shape
        tops = range(0, height, _BLOCK)
        rows = [
            [Box(x, y, min(_BLOCK, width - x), min(_BLOCK, height - y)) for x in range(0, width, _BLOCK)]
            for y in tops
        ]
        rows = [[box for box in row if self.has_tissue(box, margin)] for row in rows]
        blocks = self.read([box for row in rows for box in row])
        for top, row in zip(tops, rows, strict=True):
            band = np.full((min(_BLOCK, height - top), width, 3), 255, np.uint8)
            for box, block in zip(row, blocks, strict=False):
                if block.gaps is not None and block.gaps.max() == DAMAGED:
                    raise InputError("the image data under the tissue is damaged. Copy or export it again.")
                band[:, box.x : box.x + box.width] = block.rgb
            yield band

    def sample(self, count: int, px: int, seed: int) -> np.ndarray:
        """Tiles (count, px, px, 3) around seeded places in the tissue."""
        places = np.flatnonzero(self.tissue)
        return self._tiles_around(np.sort(np.random.default_rng(seed).choice(places, count)), px)

    def central_tile(self, px: int) -> np.ndarray:
        """The tissue nearest its centre of mass, which is about the same place in every scan of a slide."""
        rows, columns = np.nonzero(self.tissue)
        nearest = np.hypot(rows - rows.mean(), columns - columns.mean()).argmin()
        return self._tiles_around([rows[nearest] * self.tissue.shape[1] + columns[nearest]], px)[0]

    def _tiles_around(self, places: Sequence[int] | np.ndarray, px: int) -> np.ndarray:
        size = np.minimum(self.shape, px)
        centres = (np.stack(np.divmod(places, self.tissue.shape[1]), axis=1) + 0.5) * OVERVIEW_MPP / self.mpp
        corners = np.clip(centres - px / 2, 0, self.shape - size).astype(int).tolist()
        patches = self.read([Box(x, y, int(size[1]), int(size[0])) for y, x in corners])
        below, beside = (px - size).tolist()
        return np.stack(
            [cv2.copyMakeBorder(one.rgb, 0, below, 0, beside, cv2.BORDER_REFLECT) for one in patches]
        )
