"""A trained generator as a condition, applied by an overlapping sliding window."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sitesig.detection.sliding import Windows, blend
from sitesig.models.encoders import Encoder
from sitesig.slides.reading.source import Box
from sitesig.stain.arrays import Applied, as_image, map_tiles
from sitesig.stain.conditions import Condition


@dataclass(frozen=True, eq=False)
class Translator(Condition):
    generator: Encoder
    px: int

    def translate(
        self,
        bands: Iterable[np.ndarray],
        shape: tuple[int, int],
        wanted: Callable[[Box], bool] = lambda box: True,
        threads: int | None = None,
    ) -> Iterator[np.ndarray]:
        """An image of `shape`, band by band. A window that is not `wanted` stays as it is."""

        def predict(window: np.ndarray, x: int, y: int) -> np.ndarray:
            if not wanted(Box(x, y, self.px, self.px)):
                return window
            return window + self.generator.embed_window(window)

        for band in blend(bands, shape, Windows(self.px, self.px // 2, 3), predict, threads=threads):
            yield np.clip(band + 0.5, 0, 255).astype(np.uint8)

    def apply(self, tiles: ArrayLike, *, seed: Any, threads: int | None = None) -> Applied:
        def recolour(run: np.ndarray, _: slice, out: np.ndarray) -> int:
            for tile, result in zip(run, out, strict=True):
                np.concatenate(list(self.translate([tile], tile.shape[:2], threads=1)), out=result)
            return 0

        return map_tiles(recolour, tiles, threads)

    def apply_to_image(self, rgb: ArrayLike, mask: ArrayLike | None) -> np.ndarray:
        return self.apply(as_image(rgb, mask)[0], seed=0).tiles
