"""Every colour condition behind one interface. A condition never changes, so threads can share it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike

from sitesig.errors import InputError
from sitesig.settings import suggest
from sitesig.stain.arrays import Applied, as_image, as_tiles, map_tiles
from sitesig.stain.hsv import scale_hsv
from sitesig.stain.macenko import Macenko
from sitesig.stain.names import CONDITIONS
from sitesig.stain.normalizer import Normalizer
from sitesig.stain.reinhard import Reinhard
from sitesig.stain.vahadane import Vahadane
from sitesig.stain.wsics import WSICS

# Equalising stretches any image to a standard deviation of 74 levels; under this, that is mostly noise.
_LEAST_GREY_SPREAD = 5.0


class Condition:
    """A way to recolour tiles. This base is the condition `none`."""

    def for_slide(self, sample_tiles: ArrayLike) -> "Condition":
        """This condition for the slide that `sample_tiles`, uint8 (N, H, W, 3), were taken from."""
        return self

    def for_stored_slide(self, read_sample: Callable[[], ArrayLike]) -> "Condition":
        """`for_slide`, reading the sample only if a tile turns out to need it."""
        return self

    def apply(self, tiles: ArrayLike, *, seed: Any, threads: int | None = None) -> Applied:
        """Recolour uint8 (N, H, W, 3) or (H, W, 3). Only augmentations draw on `seed`."""
        return Applied(as_tiles(tiles).reshape(np.shape(tiles)).copy(), 0)

    def apply_to_image(self, rgb: ArrayLike, mask: ArrayLike | None) -> np.ndarray:
        """Normalise a whole image (H, W, 3) by what lies inside `mask`. Augmentations leave it as it is."""
        return as_image(rgb, mask)[0].copy()


@dataclass(frozen=True, eq=False)
class _Normalized(Condition):
    normalizer: Normalizer
    per_tile: bool
    slide: np.ndarray | None = None
    estimate_slide: Callable[[], np.ndarray | None] | None = None  # in place of `slide`

    def for_slide(self, sample_tiles: ArrayLike) -> Condition:
        return replace(self, slide=self.normalizer.estimate_slide(sample_tiles), estimate_slide=None)

    def for_stored_slide(self, read_sample: Callable[[], ArrayLike]) -> Condition:
        return replace(self, estimate_slide=cache(lambda: self.normalizer.estimate_slide(read_sample())))

    def apply(self, tiles: ArrayLike, *, seed: Any, threads: int | None = None) -> Applied:
        slide = self.slide
        if self.estimate_slide:
            if self.per_tile and not (own := self.normalizer.normalize(tiles, threads=threads)).fallbacks:
                return own
            slide = self.estimate_slide()
        return self.normalizer.normalize(tiles, slide=slide, per_tile=self.per_tile, threads=threads)

    def apply_to_image(self, rgb: ArrayLike, mask: ArrayLike | None) -> np.ndarray:
        return self.normalizer.normalize_image(rgb, mask)


@dataclass(frozen=True)
class _Grayscale(Condition):
    equalized: bool

    def apply(self, tiles: ArrayLike, *, seed: Any, threads: int | None = None) -> Applied:
        def recolour(run: np.ndarray, _: slice, out: np.ndarray) -> int:
            return sum(self._convert(tile, None, result) for tile, result in zip(run, out, strict=True))

        return map_tiles(recolour, tiles, threads)

    def apply_to_image(self, rgb: ArrayLike, mask: ArrayLike | None) -> np.ndarray:
        image, inside = as_image(rgb, mask)
        out = np.empty_like(image)
        self._convert(image, inside.view(np.uint8), out)
        return out

    def _convert(self, image: np.ndarray, mask: np.ndarray | None, out: np.ndarray) -> bool:
        """Returns whether the image was too flat to equalise."""
        grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
        too_flat = self.equalized and cv2.meanStdDev(grey, mask=mask)[1].item() < _LEAST_GREY_SPREAD
        if self.equalized and not too_flat:
            counts = cv2.calcHist([grey], [0], mask, [256], [0, 256]).ravel()
            # As in cv2.equalizeHist, which takes no mask: the darkest level present becomes black.
            above_darkest = np.maximum(counts.cumsum(dtype=float) - counts[counts > 0][0], 0)
            grey = cv2.LUT(grey, np.rint(255 * above_darkest / above_darkest[-1]).astype(np.uint8))
        cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB, dst=out)
        return too_flat


@dataclass(frozen=True)
class _HsvJitter(Condition):
    """Multiplies each tile's hue, saturation and value by factors drawn from 1 ± `reach`."""

    reach: tuple[float, float, float]

    def apply(self, tiles: ArrayLike, *, seed: Any, threads: int | None = None) -> Applied:
        factors = 1 + np.random.default_rng(seed).uniform(-1, 1, (len(as_tiles(tiles)), 3)) * self.reach

        def recolour(run: np.ndarray, place: slice, out: np.ndarray) -> int:
            for tile, tile_factors, result in zip(run, factors[place], out, strict=True):
                scale_hsv(tile, tile_factors, result)
            return 0

        return map_tiles(recolour, tiles, threads)


_FIXED = {
    "none": Condition(),
    "grayscale": _Grayscale(equalized=False),
    "grayscale_equalized": _Grayscale(equalized=True),
    "hsv_light": _HsvJitter((0.1, 0.1, 0.1)),
    "hsv_heavy": _HsvJitter((0.3, 0.3, 0.0)),
}
_PER_TILE = ("macenko", "reinhard")
_NORMALIZERS: dict[str, type[Macenko | Reinhard | WSICS]] = {
    "macenko": Macenko,
    "macenko_slide": Macenko,
    "reinhard": Reinhard,
    "reinhard_slide": Reinhard,
    "vahadane": Vahadane,
    "wsics": WSICS,
}


def fit_condition(name: str, target: np.ndarray | None) -> dict[str, list[float]]:
    """A condition's parameters: the staining of `target`, or with None the built-in reference."""
    _check_name(name)
    if name in _FIXED:
        return {}
    normalizer = _NORMALIZERS[name]()
    return (normalizer if target is None else normalizer.fit(target)).parameters


def load_condition(name: str, parameters: dict[str, list[float]]) -> Condition:
    """The condition that `fit_condition` described."""
    _check_name(name)
    if name in _FIXED:
        return _FIXED[name]
    return _Normalized(_NORMALIZERS[name](parameters), per_tile=name in _PER_TILE)


def _check_name(name: str) -> None:
    if name not in CONDITIONS:
        raise InputError(f"There is no condition '{name}'. {suggest(name, CONDITIONS)}")
