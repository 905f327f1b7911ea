"""What all stain normalisers share: fitting a target, and deciding which estimate a tile is given."""

from abc import ABC, abstractmethod
from typing import ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from sitesig.errors import InputError
from sitesig.stain.arrays import Applied, as_image, as_tiles, map_tiles
from sitesig.stain.sampling import sample_each, sample_inside, sample_together, screen

# No stain or contrast is amplified more than this: beyond it, noise would pass for tissue.
MAX_GAIN = 6.0
_TARGET_PIXELS = 2**20


class Normalizer(ABC):
    """Maps the colours of H&E tiles onto those of a target. Until `fit`, that is the built-in reference.

    An *estimate* describes one image's staining as one vector, whose parts `FIELDS` names. The last
    part is the strength that normalising scales to the target's.
    """

    FIELDS: ClassVar[tuple[str, ...]]
    REFERENCE: ClassVar[tuple[tuple[float, ...], ...]]
    TILE_PIXELS: ClassVar[int]
    SLIDE_PIXELS: ClassVar[int] = 2**18

    def __init__(self, parameters: dict[str, list[float]] | None = None) -> None:
        """`parameters` restores a fitted normaliser from the property of that name."""
        fields = self.REFERENCE if parameters is None else [parameters[name] for name in self.FIELDS]
        self._target = np.concatenate(fields, dtype=float)

    @property
    def parameters(self) -> dict[str, list[float]]:
        """The target, as plain numbers."""
        fields = np.split(self._target, np.cumsum([len(field) for field in self.REFERENCE[:-1]]))
        return {name: field.tolist() for name, field in zip(self.FIELDS, fields, strict=True)}

    def fit(self, target: ArrayLike) -> Self:
        """Take the staining of `target`, uint8 (H, W, 3) or (N, H, W, 3), as the one to match."""
        estimate = self._estimate_if_stained(sample_together(as_tiles(target), _TARGET_PIXELS))
        if estimate is None:
            raise InputError(
                "The stain target shows too little haematoxylin and eosin to be measured. "
                "Choose an image that is mostly well-stained tissue."
            )
        self._target = estimate
        return self

    def transform(self, tiles: ArrayLike, *, threads: int | None = None) -> np.ndarray:
        """Normalised copies of uint8 (N, H, W, 3) or (H, W, 3), each from its own estimate.

        A tile that gives no estimate (blank, grey, faint or eosin alone) comes back unchanged.
        """
        return self.normalize(tiles, threads=threads).tiles

    def normalize(
        self,
        tiles: ArrayLike,
        *,
        slide: np.ndarray | None = None,
        per_tile: bool = True,
        threads: int | None = None,
    ) -> Applied:
        """`transform`, counting the fallbacks.

        `slide`, from `estimate_slide`, serves the tiles that give no estimate, or all if not `per_tile`.
        """

        def recolour(run: np.ndarray, _: slice, out: np.ndarray) -> int:
            has_colour, has_both_stains = screen(run)
            pixels = self._convert(run, spare=out)
            sources = np.zeros((len(run), len(self._target)))
            own = np.zeros(len(run), bool)
            if per_tile:
                sources, found = self._estimate(sample_each(pixels, self.TILE_PIXELS))
                own = found & has_both_stains & ~self._is_weak(sources)
            # The slide's stains would tint a tile that has no colour at all.
            borrowed = ~own & has_colour & (slide is not None)
            if slide is not None:
                sources[borrowed] = slide
            changed = own | borrowed
            self._render(pixels.reshape(len(run), -1), sources, changed, out.reshape(len(run), -1))
            out[~changed] = run[~changed]
            return int(np.count_nonzero(~(own if per_tile else borrowed)))

        return map_tiles(recolour, tiles, threads)

    def estimate_slide(self, tiles: ArrayLike) -> np.ndarray | None:
        """One estimate from some tiles of a slide, or None if they give none."""
        return self._estimate_if_stained(sample_together(as_tiles(tiles), self.SLIDE_PIXELS))

    def normalize_image(self, rgb: ArrayLike, mask: ArrayLike | None) -> np.ndarray:
        """A whole image under one estimate, made inside `mask`; unchanged if that gives none."""
        image, inside = as_image(rgb, mask)
        sample = sample_inside(image, inside, self.SLIDE_PIXELS)
        # Nuclei blend into their surroundings in an overview, so it need not show haematoxylin.
        has_colour, _ = screen(sample[None])
        sources, found = self._estimate(self._convert(sample, spare=np.empty_like(sample)))
        if not (found[0] and has_colour[0]):
            return image.copy()
        out = np.empty_like(image)
        self._render(self._convert(image, spare=out).reshape(1, -1), sources, found, out.reshape(1, -1))
        return out

    def _estimate_if_stained(self, sample: np.ndarray) -> np.ndarray | None:
        _, has_both_stains = screen(sample[None])
        estimates, found = self._estimate(self._convert(sample, spare=np.empty_like(sample)))
        return estimates[0] if found[0] and has_both_stains[0] else None

    def _is_weak(self, sources: np.ndarray) -> np.ndarray:
        """Which tiles' estimates would turn noise into tissue."""
        strength = slice(-len(self.REFERENCE[-1]), None)
        return (sources[:, strength] * MAX_GAIN < self._target[strength]).any(axis=1)

    def _convert(self, rgb: np.ndarray, spare: np.ndarray) -> np.ndarray:
        """The pixels in the colour space that the next two methods read; `spare` may hold them."""
        return rgb

    @abstractmethod
    def _estimate(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """An estimate for each of (N, pixels, 3), and whether one was found."""

    @abstractmethod
    def _render(self, tiles: np.ndarray, sources: np.ndarray, chosen: np.ndarray, out: np.ndarray) -> None:
        """Write the `chosen` rows of `tiles`, flat bytes, to `out` as RGB in the target's colours."""
