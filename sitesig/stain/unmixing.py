"""Kernels that split pixels into two stains' concentrations, and mix them again.

An estimate is 8 numbers: the unit optical-density vectors of haematoxylin and of eosin, then the 99th
percentile of each one's concentration. Conventions are those of StainTools.
"""

import numpy as np

from sitesig.stain.blocks import (
    BLOCK,
    OPTICAL_DENSITY,
    SECOND,
    THIRD,
    evaluate,
    f32,
    kernel,
    merge_planes,
    polynomial_for,
)
from sitesig.stain.normalizer import MAX_GAIN

BINS = 4096
_LASSO_PENALTY = f32(0.01)
# A black pixel has a density of 5.55 in each channel, and so 9.6 along any direction at most.
_MOST_CONCENTRATION = 10.0
_MOST_DENSITY = 5.55
# exp(-d) = (1 + d p(d))^4, a form that keeps white exactly white.
_FOURTH_ROOT_OF_EXP = polynomial_for(lambda d: np.expm1(-d / 4) / d, 0, _MOST_DENSITY, degree=3)


@kernel
def percentile(counts: np.ndarray, total: int, share: float) -> float:
    """NumPy's interpolated percentile of a histogram, in bins from its start."""
    rank = share * (total - 1)
    low = int(rank)
    value, passed, at = 0.0, 0, 0
    for order, weight in ((low, 1 - (rank - low)), (min(low + 1, total - 1), rank - low)):
        while passed + counts[at] <= order:
            passed += counts[at]
            at += 1
        value += weight * (at + (order - passed + 0.5) / counts[at])
    return value


@kernel
def to_density(pixels: np.ndarray, planes: np.ndarray) -> None:
    """Up to one block of flat RGB bytes, as planes of optical density."""
    for i in range(len(pixels) // 3):
        planes[i] = OPTICAL_DENSITY[pixels[3 * i]]
        planes[SECOND + i] = OPTICAL_DENSITY[pixels[3 * i + 1]]
        planes[THIRD + i] = OPTICAL_DENSITY[pixels[3 * i + 2]]


@kernel
def sample_density(sample: np.ndarray) -> np.ndarray:
    """Pixels (n, 3) as blocks of optical density. The last block is padded with zeros."""
    blocks = np.zeros(((len(sample) + BLOCK - 1) // BLOCK, 3 * BLOCK), f32)
    for b in range(len(blocks)):
        to_density(sample[b * BLOCK : (b + 1) * BLOCK].reshape(-1), blocks[b])
    return blocks


@kernel
def measure_strength(density: np.ndarray, pixels: int, estimate: np.ndarray) -> None:
    """Complete an estimate that has its stain vectors. This uses up `density`."""
    counts = np.zeros((2, BINS), np.int32)
    bins = np.empty(2 * BLOCK, np.uint16)
    for b in range(len(density)):
        planes = density[b]
        _unmix(planes, estimate)
        for i in range(2 * BLOCK):
            bins[i] = np.int32(min(planes[i] * f32(BINS / _MOST_CONCENTRATION), f32(BINS - 1)))
        for i in range(min(BLOCK, pixels - b * BLOCK)):
            counts[0, bins[i]] += 1
            counts[1, bins[SECOND + i]] += 1
    for stain in range(2):
        estimate[6 + stain] = percentile(counts[stain], pixels, 0.99) * _MOST_CONCENTRATION / BINS


@kernel
def restain(
    tiles: np.ndarray, sources: np.ndarray, chosen: np.ndarray, target: np.ndarray, out: np.ndarray
) -> None:
    planes, levels = np.zeros(3 * BLOCK, f32), np.empty(3 * BLOCK, np.uint8)
    for t in range(len(tiles)):
        if not chosen[t]:
            continue
        source, tile, result = sources[t], tiles[t], out[t]
        gains = f32(min(target[6] / source[6], MAX_GAIN)), f32(min(target[7] / source[7], MAX_GAIN))
        for start in range(0, len(tile), 3 * BLOCK):
            to_density(tile[start : start + 3 * BLOCK], planes)
            _unmix(planes, source)
            _mix(planes, target, gains)
            _to_levels(planes, levels)
            merge_planes(levels, result[start : start + 3 * BLOCK])


@kernel
def _unmix(planes: np.ndarray, estimate: np.ndarray) -> None:
    """Densities to concentrations, in the first two planes: the non-negative lasso in closed form."""
    h0, h1, h2 = f32(estimate[0]), f32(estimate[1]), f32(estimate[2])
    e0, e1, e2 = f32(estimate[3]), f32(estimate[4]), f32(estimate[5])
    overlap = h0 * e0 + h1 * e1 + h2 * e2
    scale = f32(1) / (f32(1) - overlap * overlap)
    for i in range(BLOCK):
        red, green, blue = planes[i], planes[SECOND + i], planes[THIRD + i]
        h_alone = h0 * red + h1 * green + h2 * blue - _LASSO_PENALTY
        e_alone = e0 * red + e1 * green + e2 * blue - _LASSO_PENALTY
        # A stain's joint solution exceeds its lone one exactly when the other stain's is negative.
        planes[i] = max(min((h_alone - overlap * e_alone) * scale, h_alone), f32(0))
        planes[SECOND + i] = max(min((e_alone - overlap * h_alone) * scale, e_alone), f32(0))


@kernel
def _mix(planes: np.ndarray, target: np.ndarray, gains: tuple[np.float32, np.float32]) -> None:
    h0, h1, h2 = f32(target[0]) * gains[0], f32(target[1]) * gains[0], f32(target[2]) * gains[0]
    e0, e1, e2 = f32(target[3]) * gains[1], f32(target[4]) * gains[1], f32(target[5]) * gains[1]
    for i in range(BLOCK):
        haematoxylin, eosin = planes[i], planes[SECOND + i]
        planes[i] = h0 * haematoxylin + e0 * eosin
        planes[SECOND + i] = h1 * haematoxylin + e1 * eosin
        planes[THIRD + i] = h2 * haematoxylin + e2 * eosin


@kernel
def _to_levels(planes: np.ndarray, levels: np.ndarray) -> None:
    for i in range(3 * BLOCK):
        density = min(max(planes[i], f32(0)), f32(_MOST_DENSITY))
        root = f32(1) + density * evaluate(_FOURTH_ROOT_OF_EXP, density)
        square = root * root
        levels[i] = np.int32(f32(255.001) * square * square)
