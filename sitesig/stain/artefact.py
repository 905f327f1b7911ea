"""A planted staining artefact, which comes before any condition as a real one would."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from sitesig.stain.arrays import Applied, as_tiles
from sitesig.stain.conditions import Condition
from sitesig.stain.hsv import scale_hsv


@dataclass(frozen=True)
class WithArtefact(Condition):
    then: Condition
    factors: Sequence[float]  # of hue, saturation and value

    def for_slide(self, sample_tiles: ArrayLike) -> Condition:
        return replace(self, then=self.then.for_slide(self._plant(sample_tiles)))

    def for_stored_slide(self, read_sample: Callable[[], ArrayLike]) -> Condition:
        return replace(self, then=self.then.for_stored_slide(lambda: self._plant(read_sample())))

    def apply(self, tiles: ArrayLike, *, seed: Any, threads: int | None = None) -> Applied:
        return self.then.apply(self._plant(tiles), seed=seed, threads=threads)

    def _plant(self, tiles: ArrayLike) -> np.ndarray:
        return np.stack([scale_hsv(tile, self.factors) for tile in as_tiles(tiles)]).reshape(np.shape(tiles))
