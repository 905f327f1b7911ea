"""The input of a fine-tune: class-balanced, shuffled, treated and rotated tiles, the same on every run."""

from collections.abc import Generator, Iterator, Sequence

import cv2
import numpy as np

from sitesig.models.streaming import SlideTiles
from sitesig.parallel import stream_map
from sitesig.slides.tile_file import ROW_GROUP, decode_tiles, pick_images

# Tiles are mixed within a window that is drawn from many row groups, so the disk is read in whole groups.
_WINDOW = 2048
_TURNS = (cv2.ROTATE_90_CLOCKWISE, cv2.ROTATE_180, cv2.ROTATE_90_COUNTERCLOCKWISE)


class TrainingTiles:
    def __init__(self, slides: Sequence[SlideTiles], labels: np.ndarray, batch_size: int, seed: int) -> None:
        """`labels` numbers each slide's class from 0."""
        self._slides, self._labels, self._seed = slides, labels, seed
        self._batch_size = batch_size
        self._window = max(_WINDOW // batch_size, 1)  # in batches
        counts = np.array([slide.count for slide in slides])
        self._slide = np.repeat(np.arange(len(slides)), counts)
        self._row = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts)
        self._by_class = [np.flatnonzero(labels[self._slide] == label) for label in np.unique(labels)]
        self.steps = -(-min(map(len, self._by_class)) * len(self._by_class) // batch_size)

    def order(self, epoch: int) -> np.ndarray:
        """(steps, batch size) tile numbers. Each class is cut down to the smallest, anew in each epoch."""
        rng, fewest = np.random.default_rng([self._seed, epoch]), min(map(len, self._by_class))
        tiles = np.concatenate([rng.choice(of_class, fewest, replace=False) for of_class in self._by_class])
        group = np.cumsum(self._row % ROW_GROUP == 0) - 1
        tiles = tiles[np.argsort(rng.permutation(group[-1] + 1)[group[tiles]], kind="stable")]
        window = np.arange(len(tiles)) // (self._window * self._batch_size)
        # The last batch is filled from the first, so that there is one shape to compile.
        return np.resize(tiles[np.lexsort((rng.random(len(tiles)), window))], (self.steps, self._batch_size))

    def batches(self, epoch: int, start: int, stop: int) -> Generator[tuple[np.ndarray, np.ndarray]]:
        """uint8 tiles and their labels, for these steps of the epoch."""

        def prepare(batch: tuple[np.ndarray, list[bytes]]) -> tuple[np.ndarray, np.ndarray]:
            numbers, images = batch
            tiles = decode_tiles(images)
            turns = np.random.default_rng([self._seed, epoch, *numbers]).integers(4, size=len(tiles))
            for number, tile, turn in zip(numbers, tiles, turns, strict=True):
                treated = self._slides[self._slide[number]].treat(tile, self._row[number], epoch + 1).tiles
                tile[:] = cv2.rotate(treated, _TURNS[turn - 1]) if turn else treated
            return tiles, self._labels[self._slide[numbers]]

        return stream_map(prepare, self._read(self.order(epoch)[start:stop]))

    def _read(self, order: np.ndarray) -> Iterator[tuple[np.ndarray, list[bytes]]]:
        for start in range(0, len(order), self._window):
            window, images = order[start : start + self._window], dict[int, bytes]()
            for slide in np.unique(self._slide[window]):
                numbers = window[self._slide[window] == slide]
                picked = pick_images(self._slides[slide].path, self._row[numbers])
                images.update(zip(numbers, picked, strict=True))
            yield from ((numbers, [images[number] for number in numbers]) for numbers in window)
