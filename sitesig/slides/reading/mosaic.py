"""Boxes put together from stored tiles, each of which is decoded once."""

from collections.abc import Sequence
from threading import Lock

import numpy as np

from sitesig.slides.reading.source import Box, Patch
from sitesig.slides.reading.tiff_page import StoredPage

_LOCKS = 61


class Mosaic:
    """Knows every box in advance, so a stored tile is held from its first use to its last and no longer.

    Boxes read in rows therefore cost about one row of stored tiles. Given `kept`, tiles stay there for good.
    """

    def __init__(
        self, page: StoredPage, shrink: int, boxes: Sequence[Box], kept: dict[int, Patch | int] | None
    ) -> None:
        self._page, self._shrink = page, shrink
        self._width, self._height = page.piece_width // shrink, page.piece_height // shrink
        self._held = {} if kept is None else kept
        self._locks = [Lock() for _ in range(_LOCKS)]
        uses = np.full((page.down, page.across), kept is not None, np.int32)
        for box in boxes:
            rows, columns = self._pieces_under(box)
            uses[rows.start : rows.stop, columns.start : columns.stop] += 1
        self._uses_left: list[int] = uses.ravel().tolist()

    def read(self, box: Box) -> Patch:
        rgb = np.empty((box.height, box.width, 3), np.uint8)
        gaps = None
        rows, columns = self._pieces_under(box)
        across = [(column, *_overlap(box.x, box.width, column, self._width)) for column in columns]
        for row in rows:
            to_rows, from_rows = _overlap(box.y, box.height, row, self._height)
            for column, to_columns, from_columns in across:
                piece = self._take(row * self._page.across + column)
                missing: np.ndarray | int | None
                if isinstance(piece, int):
                    rgb[to_rows, to_columns], missing = 255, piece
                else:
                    rgb[to_rows, to_columns] = piece.rgb[from_rows, from_columns]
                    missing = None if piece.gaps is None else piece.gaps[from_rows, from_columns]
                if missing is not None:
                    gaps = np.zeros(rgb.shape[:2], np.uint8) if gaps is None else gaps
                    gaps[to_rows, to_columns] = missing
        return Patch(rgb, gaps)

    def _pieces_under(self, box: Box) -> tuple[range, range]:
        return (
            range(box.y // self._height, (box.y + box.height - 1) // self._height + 1),
            range(box.x // self._width, (box.x + box.width - 1) // self._width + 1),
        )

    def _take(self, index: int) -> Patch | int:
        with self._locks[index % _LOCKS]:
            piece = self._held.pop(index, None) or self._page.piece(index, self._shrink)
            self._uses_left[index] -= 1
            if self._uses_left[index]:
                self._held[index] = piece
            return piece


def _overlap(start: int, length: int, piece: int, piece_length: int) -> tuple[slice, slice]:
    """The stretch that a box and a stored tile share, counted from the start of each."""
    origin = piece * piece_length
    low, high = max(start, origin), min(start + length, origin + piece_length)
    return slice(low - start, high - start), slice(low - origin, high - origin)
