"""The scanned area at 5 µm per pixel, read in blocks that join without a seam."""

import math
from itertools import product

import numpy as np

from sitesig.errors import InputError
from sitesig.slides.reading.source import Patch, Source
from sitesig.slides.scale import ScaledSlide, Span
from sitesig.slides.settings import OVERVIEW_MPP

_LONGEST_SIDE_MM, _LARGEST_AREA_MM2 = 200, 10_000
_BLOCK_INPUT_SIDE = 1024


def read_overview(source: Source, mpp: float, threads: int | None) -> tuple[np.ndarray, np.ndarray]:
    """uint8 RGB, and for each pixel 0, UNSCANNED or DAMAGED."""
    bounds, downsample = source.bounds, OVERVIEW_MPP / mpp
    width_mm, height_mm = bounds.width * mpp / 1000, bounds.height * mpp / 1000
    if max(width_mm, height_mm) > _LONGEST_SIDE_MM or width_mm * height_mm > _LARGEST_AREA_MM2:
        raise InputError(
            f"at {mpp:.4g} µm/px the scan would measure {width_mm:.0f} by {height_mm:.0f} mm, which is "
            "larger than any slide. Give this slide's true `mpp`."
        )
    width, height = (max(int(side / downsample + 1e-6), 1) for side in (bounds.width, bounds.height))
    scaled = ScaledSlide(source, downsample, draft=True)
    side = max(int(_BLOCK_INPUT_SIDE * scaled.shrink / max(scaled.step, 1)), 16)
    across = _spans(scaled, bounds.x, width, side, scaled.level.width)
    down = _spans(scaled, bounds.y, height, side, scaled.level.height)

    rgb, gaps = np.empty((height, width, 3), np.uint8), np.zeros((height, width), np.uint8)
    blocks = scaled.map(Patch._make, [(x, y) for y in down for x in across], threads)
    for (y, x), block in zip(product(range(0, height, side), range(0, width, side)), blocks, strict=True):
        rgb[y : y + side, x : x + side] = block.rgb
        if block.gaps is not None:
            gaps[y : y + side, x : x + side] = block.gaps
    return rgb, gaps


def _spans(scaled: ScaledSlide, origin: int, length: int, side: int, limit: int) -> list[Span]:
    firsts = range(0, length, side)
    return [seamless_span(scaled, origin, first, min(side, length - first), limit) for first in firsts]


def seamless_span(scaled: ScaledSlide, origin: int, first: int, count: int, limit: int) -> Span:
    """`count` output pixels from `first`, read with enough around them to join their neighbours."""
    step = scaled.step
    reach = 3 * max(step, 1) + scaled.shrink
    start = origin / scaled.level.downsample + first * step
    # A level's rounded size can fall a pixel or two short of the slide's.
    start = min(start, max(limit - count * step, 0))
    low, high = max(math.floor(start - reach), 0), min(math.ceil(start + count * step + reach), limit)
    return scaled.span(low, high, start, step, count)
