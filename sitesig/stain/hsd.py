"""The hue-saturation-density model: a colour's overall density, and a chroma that does not depend on it."""

import numpy as np

_ROOT_3 = 3**0.5


def channel_densities(rgb: np.ndarray) -> np.ndarray:
    # Pure white would have no chroma, and pure black no finite density.
    return -np.log(np.clip(rgb, 1, 254) / 255)


def to_hsd(densities: np.ndarray) -> np.ndarray:
    """Red, green and blue densities (N, 3) as cx, cy and their mean D."""
    red, green, blue = densities.T
    mean = (red + green + blue) / 3
    return np.stack([red / mean - 1, (green - blue) / (_ROOT_3 * mean), mean], axis=1)


def from_hsd(hsd: np.ndarray) -> np.ndarray:
    """cx, cy and D (N, 3) as levels from 0 to 255, not rounded."""
    cx, cy, mean = hsd.T
    shares = np.stack([cx + 1, (2 - cx + _ROOT_3 * cy) / 2, (2 - cx - _ROOT_3 * cy) / 2], axis=1)
    return 255 * np.exp(-np.maximum(np.maximum(mean, 0)[:, None] * shares, 0))
