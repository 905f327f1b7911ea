"""Reading a slide at a chosen scale: which level, how far the decoder shrinks it, and with what weights."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import cv2
import numpy as np

from sitesig.parallel import core_count, stream_map
from sitesig.slides.reading.source import Box, Patch, Source
from sitesig.slides.resample import Weights, lanczos_weights, resample

Result = TypeVar("Result")

# 40x slides run from 0.23 to 0.264 µm/px; all of them should give 1 µm/px tiles from their second level.
_LEVEL_TOLERANCE = 1.05
# A decoder's shrinking aliases, by 2 to 4 grey levels unless Lanczos has a factor of two left to remove it.
_LEAST_LEFT_TO_RESAMPLE = 1.9
_MOST_WINDOWS_PER_TASK = 8


class Span(NamedTuple):
    """A stretch of one axis of the decoded level, and how it becomes output pixels."""

    start: int
    length: int
    weights: Weights


class ScaledSlide:
    """`source` at `downsample` level-0 pixels to the pixel.

    With `draft`, the decoder may do part of the shrinking. That is close enough for an overview, but a
    classifier can tell it on tiles.
    """

    def __init__(self, source: Source, downsample: float, *, draft: bool = False) -> None:
        self._source = source
        fine_enough = [
            i for i, level in enumerate(source.levels) if level.downsample <= downsample * _LEVEL_TOLERANCE
        ]
        self._index = max(fine_enough, default=0)
        self.level = source.levels[self._index]
        self.shrink, most_shrink = 1, self.level.most_shrink if draft else 1
        self.step = downsample / self.level.downsample  # level pixels to an output pixel
        while self.shrink < most_shrink and self.step / (2 * self.shrink) >= _LEAST_LEFT_TO_RESAMPLE:
            self.shrink *= 2

    def span(self, low: int, high: int, start: float, step: float, count: int) -> Span:
        """`count` output pixels from `start`, reading only `low` to `high`; all in pixels of the level."""
        shrink, downsample = self.shrink, self.level.downsample
        # A level-0 corner falls between this level's pixels, where OpenSlide interpolates. So do all paths.
        shift = round((round(low * downsample) / downsample - low) * 128) / 128
        sharpen = 0.0
        if self.level.shrinks_to_mean:
            sharpen = (1 - shrink**-2) / 24  # undoes the blur of a block's mean, to second order
        else:
            start += (shrink - 1) / 2
        if self._source.interpolates:
            shift = 0.0
        first = low // shrink
        length = math.ceil(high / shrink) - first
        weights = lanczos_weights(
            length, count, start / shrink - first, step / shrink, shift / shrink, sharpen
        )
        return Span(first, length, weights)

    def map(
        self,
        function: Callable[[Patch], Result],
        windows: Sequence[tuple[Span, Span]],
        threads: int | None,
    ) -> Iterator[Result]:
        """`function` of each (across, down) window, in order. Give windows row by row, to bound memory."""
        boxes = [Box(across.start, down.start, across.length, down.length) for across, down in windows]
        read = self._source.reader(self._index, self.shrink, boxes)
        threads = min(threads or core_count(), max(len(boxes), 1))
        size = min(_MOST_WINDOWS_PER_TASK, len(boxes) // (4 * threads) + 1)

        def task(first: int) -> list[Result]:
            indices = range(first, min(first + size, len(boxes)))
            return [function(_resampled(read(boxes[i]), *windows[i])) for i in indices]

        for results in stream_map(task, range(0, len(boxes), size), threads=threads):
            yield from results


def _resampled(patch: Patch, across: Span, down: Span) -> Patch:
    rgb = resample(patch.rgb, across.weights, down.weights)
    if patch.gaps is None:
        return Patch(rgb)
    # An output pixel inherits the gaps that it covers.
    rows, columns = (span.weights.pixels[:, span.weights.pixels.shape[1] // 2] for span in (down, across))
    side = 2 * math.ceil(down.length / len(rows) / 2) + 1
    gaps = cv2.dilate(np.ascontiguousarray(patch.gaps), np.ones((side, side), np.uint8))
    return Patch(rgb, gaps[np.ix_(rows, columns)])
