"""The whole-slide image colour standardiser (Ehteshami Bejnordi et al., IEEE TMI 35, 404, 2016)."""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageFilter
from scipy.special import softmax

from sitesig.stain.hsd import channel_densities, from_hsd, to_hsd
from sitesig.stain.normalizer import MAX_GAIN, Normalizer

_STAINS, _GLASS = (0, 1), 2  # haematoxylin, eosin, background
_LANDMARKS = (0, 1, 25, 50, 75, 99, 100)
_GLASS_DENSITY = 0.22
_FEWEST_PIXELS = 3
_LEAST_DEVIATION = 0.01
# In one colour and its noise, the two classes differ by less than this in red density.
_LEAST_SEPARATION = 0.05
_TABLE_SIDE = 33


class _Staining(NamedTuple):
    """An estimate, unpacked."""

    medians: np.ndarray  # (stain, 2)
    angles: np.ndarray  # (stain,) of the principal axis
    landmarks: np.ndarray  # (stain, axis, landmark)
    deviations: np.ndarray  # (class, 3) of cx, cy and D
    means: np.ndarray  # (class, 3)


def _unpack(estimate: np.ndarray) -> _Staining:
    medians, angles, landmarks, deviations, glass, chroma, densities = np.split(
        estimate, np.cumsum([len(field) for field in WSICS.REFERENCE[:-1]])
    )
    means = np.vstack([np.column_stack([chroma.reshape(2, 2), densities]), glass])
    return _Staining(
        medians.reshape(2, 2), angles, landmarks.reshape(2, 2, -1), deviations.reshape(3, 3), means
    )


class WSICS(Normalizer):
    """Aligns the chroma and density of haematoxylin, eosin and glass with the target's, each on its own."""

    FIELDS = ("medians", "angles", "landmarks", "deviations", "glass", "chroma", "densities")
    # Fitted to NuCLS fields (Amgad et al. 2022) in the colours of Macenko's reference, on clear glass.
    # fmt: off
    REFERENCE = (
        (-0.170, 0.306, -0.338, 0.289),
        (0.092, 0.093),
        (-0.343, -0.160, -0.049, -0.000, 0.053, 0.171, 0.178,
         -0.008, -0.006, -0.002, -0.000, 0.002, 0.006, 0.023,
         -0.257, -0.249, -0.084, -0.000, 0.081, 0.296, 0.352,
         -0.021, -0.011, -0.003, -0.000, 0.003, 0.008, 0.016),
        (0.075, 0.010, 0.218, 0.120, 0.012, 0.153, 0.300, 0.300, 0.050),
        (0.000, 0.000, 0.040),
        (-0.167, 0.306, -0.339, 0.289),
        (0.958, 0.450),
    )
    # fmt: on
    TILE_PIXELS = 2**15

    def _estimate(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        estimates, found = np.zeros((len(samples), len(self._target))), np.zeros(len(samples), bool)
        for index, sample in enumerate(samples):
            if classes := _class_samples(channel_densities(sample)):
                estimates[index], found[index] = _describe(classes, _unpack(self._target)), True
        return estimates, found

    def _render(self, tiles: np.ndarray, sources: np.ndarray, chosen: np.ndarray, out: np.ndarray) -> None:
        for index in np.flatnonzero(chosen):
            table = _colour_table(sources[index].tobytes(), self._target.tobytes())
            out[index] = np.asarray(Image.fromarray(tiles[index].reshape(1, -1, 3)).filter(table)).ravel()


def _class_samples(densities: np.ndarray) -> list[np.ndarray] | None:
    """The HSD of haematoxylin, eosin and glass; None unless both stains are there."""
    is_glass = densities.max(axis=1) <= _GLASS_DENSITY
    tissue = densities[~is_glass]
    if len(tissue) < 2 * _FEWEST_PIXELS:
        return None
    # Only haematoxylin absorbs much red. The paper's ellipses need nuclei that are tens of pixels wide.
    red = np.minimum(tissue[:, 0] * 100, 255).astype(np.uint8)
    in_nucleus = red > cv2.threshold(red, 0, 1, cv2.THRESH_OTSU)[0]
    nuclei, eosin = tissue[in_nucleus], tissue[~in_nucleus]
    if min(len(nuclei), len(eosin)) < _FEWEST_PIXELS:
        return None
    if nuclei[:, 0].mean() - eosin[:, 0].mean() < _LEAST_SEPARATION:
        return None
    return [to_hsd(nuclei), to_hsd(eosin), to_hsd(densities[is_glass])]


def _describe(classes: list[np.ndarray], target: _Staining) -> np.ndarray:
    # Glass that is not seen is taken to be the target's, and so is left as it is.
    means, deviations = target.means.copy(), target.deviations.copy()
    for index, pixels in enumerate(classes):
        if index != _GLASS or len(pixels) >= _FEWEST_PIXELS:
            means[index], deviations[index] = pixels.mean(0), np.maximum(pixels.std(0), _LEAST_DEVIATION)
    medians, angles, landmarks = [], [], []
    for stain in _STAINS:
        chroma = classes[stain][:, :2]
        (xx, xy), (_, yy) = np.cov(chroma.T, bias=True)
        # An axis has two directions: take the one nearer the target's, or the colours would be mirrored.
        turn = np.arctan2(2 * xy, xx - yy) / 2 - target.angles[stain]
        angles.append(target.angles[stain] + (turn + np.pi / 2) % np.pi - np.pi / 2)
        medians.append(np.median(chroma, axis=0))
        landmarks.append(np.percentile((chroma - medians[-1]) @ _axes(angles[-1]), _LANDMARKS, axis=0).T)
    parts = medians, angles, landmarks, deviations, means[_GLASS], means[:_GLASS, :2], means[:_GLASS, 2]
    return np.concatenate([np.ravel(part) for part in parts])


def _axes(angle: float) -> np.ndarray:
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


@lru_cache(maxsize=16)
def _colour_table(source: bytes, target: bytes) -> ImageFilter.Color3DLUT:
    """The result depends on a pixel's colour alone, so a slide's transform is worked out once."""
    levels = np.linspace(0, 255, _TABLE_SIDE)
    colours = np.stack(np.meshgrid(levels, levels, levels, indexing="ij")[::-1], axis=-1).reshape(-1, 3)
    stainings = (_unpack(np.frombuffer(estimate)) for estimate in (source, target))
    mapped = from_hsd(_standardise(to_hsd(channel_densities(colours)), *stainings))
    return ImageFilter.Color3DLUT(_TABLE_SIDE, (mapped / 255).astype(np.float32))


def _standardise(hsd: np.ndarray, source: _Staining, target: _Staining) -> np.ndarray:
    """Each class's transform of every pixel, weighted by the naive Bayes posterior of that class."""
    shifted_as_glass = hsd + target.means[_GLASS] - source.means[_GLASS]
    results = np.stack([*(_as_stain(hsd, stain, source, target) for stain in _STAINS), shifted_as_glass])
    distances = np.square((hsd - source.means[:, None]) / source.deviations[:, None]).sum(axis=2)
    posteriors = softmax(-distances / 2 - np.log(source.deviations).sum(axis=1, keepdims=True), axis=0)
    return (posteriors[..., None] * results).sum(axis=0)


def _as_stain(hsd: np.ndarray, stain: int, source: _Staining, target: _Staining) -> np.ndarray:
    along = (hsd[:, :2] - source.medians[stain]) @ _axes(source.angles[stain])
    for axis, (own, wanted) in enumerate(zip(source.landmarks[stain], target.landmarks[stain], strict=True)):
        # Interpolating the shift keeps colours beyond the last landmark apart.
        along[:, axis] += np.interp(along[:, axis], own, wanted - own)
    gain = min(target.deviations[stain, 2] / source.deviations[stain, 2], MAX_GAIN)
    density = (hsd[:, 2] - source.means[stain, 2]) * gain + target.means[stain, 2]
    return np.column_stack([along @ _axes(target.angles[stain]).T + target.medians[stain], density])
