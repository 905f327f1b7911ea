"""Whether a normaliser changed what the tissue shows, and not only its colour and sharpness."""

import cv2
import numpy as np
from numpy.typing import ArrayLike

from sitesig.errors import InputError
from sitesig.stain.arrays import as_tiles

_SHARPNESS_SIGMA, _WINDOW_SIGMA = 1.0, 3.0
# Local variances are counted in units of the image's own. Below this, a place is flat.
_FLAT = 0.05
_LEAST_SPREAD = 5.0  # grey levels; scaling up less than this would make structure of noise
_LEAST_SIMILARITY = 0.5


def changed_share(before: ArrayLike, after: ArrayLike) -> float:
    """Of the pixels with structure in either image, the share where it was erased, invented or moved.

    Takes uint8 (N, H, W, 3) or (H, W, 3). It is the contrast-structure term of SSIM (Wang et al. 2004)
    on grey images that are smoothed and standardised, so that sharpening and recolouring do not count.
    """
    source, result = as_tiles(before), as_tiles(after)
    if source.shape != result.shape:
        raise InputError(f"The images before and after differ in shape: {source.shape}, {result.shape}.")
    structured = changed = 0
    for first, second in zip(_standardised(source), _standardised(result), strict=True):
        variances = _covariance(first, first) + _covariance(second, second)
        has_structure = variances > 2 * _FLAT
        structured += int(has_structure.sum())
        differs = 2 * _covariance(first, second) < _LEAST_SIMILARITY * variances
        changed += int((has_structure & differs).sum())
    return float(changed / max(structured, 1))


def _standardised(tiles: np.ndarray) -> np.ndarray:
    grey = np.stack([_blur(cv2.cvtColor(tile, cv2.COLOR_RGB2GRAY), _SHARPNESS_SIGMA) for tile in tiles])
    return (grey - grey.mean()) / max(grey.std(), _LEAST_SPREAD)


def _covariance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return _blur(first * second, _WINDOW_SIGMA) - _blur(first, _WINDOW_SIGMA) * _blur(second, _WINDOW_SIGMA)


def _blur(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image.astype(np.float32), (0, 0), sigma)
