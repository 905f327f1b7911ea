"""An overlapping sliding window over an image that arrives, and leaves, as bands of rows."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from sitesig.parallel import stream_map

# A window, with its left and top edges, to its values; None stands for zeros.
Predict = Callable[[np.ndarray, int, int], np.ndarray | None]


@dataclass(frozen=True)
class Windows:
    """Square windows, whose results have `channels` values for each cell of `cell` pixels a side."""

    side: int
    stride: int
    channels: int
    cell: int = 1

    def starts(self, length: int) -> range:
        return range(0, max(length - self.side, 0) + self.stride, self.stride)

    def weights(self, length: int) -> np.ndarray:
        """(windows, cells) along one axis: tents, scaled so that those over any cell sum to 1."""
        cells, starts = self.side // self.cell, np.array(self.starts(length)) // self.cell
        tent = np.minimum(np.arange(cells), np.arange(cells)[::-1]) + 0.5
        places = starts[:, None] + np.arange(cells)
        return (tent / np.bincount(places.ravel(), np.tile(tent, len(starts)))[places]).astype(np.float32)


def blend(
    bands: Iterable[np.ndarray],
    shape: tuple[int, int],
    windows: Windows,
    predict: Predict,
    *,
    threads: int | None = None,
) -> Iterator[np.ndarray]:
    """The weighted mean of the windows' results, as float32 bands. Only one row of windows is held.

    A window's weight falls to nothing at its edge, where it knows least, so no seam shows.
    """
    (height, width), side, cell = shape, windows.side, windows.cell
    lefts, tops = windows.starts(width), windows.starts(height)
    across, down = windows.weights(width), windows.weights(height)
    total = np.zeros((side // cell, (lefts[-1] + side) // cell, windows.channels), np.float32)
    for row, strip in enumerate(_strips(bands, tops, side, lefts[-1] + side)):

        def weighted(column: int, row: int = row, strip: np.ndarray = strip) -> np.ndarray | None:
            values = predict(strip[:, lefts[column] : lefts[column] + side], lefts[column], tops[row])
            return None if values is None else values * np.outer(down[row], across[column])[..., None]

        for left, values in zip(lefts, stream_map(weighted, range(len(lefts)), threads=threads), strict=True):
            if values is not None:
                total[:, left // cell : (left + side) // cell] += values
        finished = windows.stride // cell if row + 1 < len(tops) else -((tops[row] - height) // cell)
        yield total[:finished, : -(-width // cell)].copy()
        total[:-finished] = total[finished:]
        total[-finished:] = 0


def _strips(bands: Iterable[np.ndarray], tops: range, height: int, width: int) -> Iterator[np.ndarray]:
    """The rows under each row of windows, mirrored where the image ends."""
    bands = iter(bands)
    held = next(bands)
    for _ in tops:
        while len(held) < height and (band := next(bands, None)) is not None:
            held = np.concatenate([held, band])
        strip = held[:height]
        yield np.pad(strip, [(0, height - len(strip)), (0, width - strip.shape[1]), (0, 0)], "symmetric")
        held = held[tops.step :]
