"""Macenko et al. (2009): the two stains are the extreme directions of a tile's optical densities."""

import numpy as np

from sitesig.stain.blocks import BLOCK, LINEAR_LIGHT, SECOND, THIRD, f32, kernel
from sitesig.stain.normalizer import Normalizer
from sitesig.stain.unmixing import BINS, measure_strength, percentile, restain, sample_density

# StainTools' tissue is 8-bit CIELAB lightness under 204, which is this luminance.
_TISSUE_LUMINANCE = f32(((203.5 / 2.55 + 16) / 116) ** 3)
_LEAST_TISSUE_PIXELS = 16
# Stains under 1 degree apart cannot be unmixed. In real tiles they are 10 or more apart; under 7, the
# two directions are one colour and its noise.
MOST_OVERLAP = float(np.cos(np.radians(1)))
_MOST_TRUSTED_OVERLAP = np.cos(np.radians(7))


class Macenko(Normalizer):
    """Macenko normalisation, as StainTools computes it.

    >>> normalized = Macenko().fit(target).transform(tiles)  # uint8 (N, H, W, 3)
    """

    FIELDS = ("haematoxylin", "eosin", "concentrations")
    # The default target of torchstain and most other implementations.
    REFERENCE = ((0.5626, 0.7201, 0.4062), (0.2159, 0.8012, 0.5581), (1.9705, 1.0308))
    TILE_PIXELS = 2**15

    def _estimate(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return _estimate_each(samples)

    def _is_weak(self, sources: np.ndarray) -> np.ndarray:
        overlap = (sources[:, :3] * sources[:, 3:6]).sum(axis=1)
        return super()._is_weak(sources) | (overlap > _MOST_TRUSTED_OVERLAP)

    def _render(self, tiles: np.ndarray, sources: np.ndarray, chosen: np.ndarray, out: np.ndarray) -> None:
        restain(tiles, sources, chosen, self._target, out)


@kernel
def _estimate_each(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    estimates, found = np.zeros((len(samples), 8)), np.zeros(len(samples), np.bool_)
    for t in range(len(samples)):
        is_tissue, tissue_pixels = _find_tissue(samples[t])
        if tissue_pixels < _LEAST_TISSUE_PIXELS:
            continue
        density = sample_density(samples[t])
        axes = _principal_axes(density, is_tissue, tissue_pixels)
        counts = _count_angles(density, is_tissue, axes)
        first = _direction(percentile(counts, tissue_pixels, 0.01), axes)
        second = _direction(percentile(counts, tissue_pixels, 0.99), axes)
        haematoxylin, eosin = (first, second) if first[0] > second[0] else (second, first)
        overlap = 0.0
        for channel in range(3):
            estimates[t, channel], estimates[t, 3 + channel] = haematoxylin[channel], eosin[channel]
            overlap += haematoxylin[channel] * eosin[channel]
        if 0 <= overlap <= MOST_OVERLAP:
            measure_strength(density, samples.shape[1], estimates[t])
            found[t] = True
    return estimates, found


@kernel
def _find_tissue(sample: np.ndarray) -> tuple[np.ndarray, int]:
    """1 for tissue and 0 for glass, padded to whole blocks, and the number of ones."""
    is_tissue = np.zeros(len(sample) + BLOCK, np.uint8)
    pixels, count = sample.reshape(-1), 0
    for i in range(len(sample)):
        luminance = (
            f32(0.212671) * LINEAR_LIGHT[pixels[3 * i]]
            + f32(0.715160) * LINEAR_LIGHT[pixels[3 * i + 1]]
            + f32(0.072169) * LINEAR_LIGHT[pixels[3 * i + 2]]
        )
        is_tissue[i] = luminance < _TISSUE_LUMINANCE
        count += luminance < _TISSUE_LUMINANCE
    return is_tissue, count


@kernel
def _principal_axes(density: np.ndarray, is_tissue: np.ndarray, tissue_pixels: int) -> np.ndarray:
    """The two leading eigenvectors (2, 3) of the covariance of tissue, each with positive red."""
    sums, products = np.zeros(3), np.zeros((3, 3))
    for block in range(len(density)):
        planes, weights = density[block], is_tissue[block * BLOCK :]
        r = g = b = rr = gr = br = gg = bg = bb = f32(0)
        for i in range(BLOCK):
            weight = f32(weights[i])
            red, green, blue = weight * planes[i], weight * planes[SECOND + i], weight * planes[THIRD + i]
            r, g, b = r + red, g + green, b + blue
            rr, gg, bb = rr + red * red, gg + green * green, bb + blue * blue
            gr, br, bg = gr + green * red, br + blue * red, bg + blue * green
        for row, total in enumerate((r, g, b)):
            sums[row] += total
        for cell, total in enumerate((rr, gr, br, gr, gg, bg, br, bg, bb)):
            products[cell // 3, cell % 3] += total
    for row in range(3):
        for column in range(3):
            products[row, column] -= sums[row] * sums[column] / tissue_pixels
    vectors = np.linalg.eigh(products)[1]
    axes = np.empty((2, 3), f32)
    for axis in range(2):
        for channel in range(3):
            axes[axis, channel] = vectors[channel, 2 - axis] * (-1 if vectors[0, 2 - axis] < 0 else 1)
    return axes


@kernel
def _count_angles(density: np.ndarray, is_tissue: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """A histogram of the directions of tissue in the plane of `axes`.

    A direction is measured by where it crosses the diamond |x| + |y| = 1, from -2 to 2. That sorts like
    the angle, which is all that a percentile needs, and takes no arctangent.
    """
    counts, bins = np.zeros(BINS, np.int32), np.empty(BLOCK, np.uint16)
    x0, x1, x2, y0, y1, y2 = axes[0, 0], axes[0, 1], axes[0, 2], axes[1, 0], axes[1, 1], axes[1, 2]
    for block in range(len(density)):
        planes, weights = density[block], is_tissue[block * BLOCK :]
        for i in range(BLOCK):
            red, green, blue = planes[i], planes[SECOND + i], planes[THIRD + i]
            x, y = x0 * red + x1 * green + x2 * blue, y0 * red + y1 * green + y2 * blue
            turn = y / (abs(x) + abs(y) + f32(1e-12))
            behind = (f32(2) if y >= f32(0) else f32(-2)) - turn
            place = ((turn if x >= f32(0) else behind) + f32(2)) * f32(BINS / 4)
            bins[i] = np.int32(min(max(place, f32(0)), f32(BINS - 1)))
        for i in range(BLOCK):
            counts[bins[i]] += weights[i]
    return counts


@kernel
def _direction(place: float, axes: np.ndarray) -> np.ndarray:
    """The unit density vector at a place in the histogram of `_count_angles`."""
    turn = place * 4 / BINS - 2
    x = 1 - abs(turn)
    y = turn if x >= 0 else np.copysign(2.0, turn) - turn
    vector = np.empty(3)
    for channel in range(3):
        vector[channel] = (x * axes[0, channel] + y * axes[1, channel]) / np.sqrt(x * x + y * y)
    return vector
