"""A focus score that depends on neither stain strength nor the scan's resolution."""

import numba
import numpy as np

# Scanners and sites differ in detail finer than this, so finer detail must not decide which tiles are kept.
_FINE_UM = 2.0
_COARSE_FACTOR = 3
_SAMPLES_PER_SIDE = 48


def focus_score(tile: np.ndarray, mpp: float) -> float:
    """Curvature of the green channel over 2 µm, relative to that over 6 µm.

    Near 0.7 for sharp tissue, falling towards 1/9 with blur; 0 for a flat tile.
    """
    side = len(tile)
    lag = max(min(round(_FINE_UM / mpp), side // (4 * _COARSE_FACTOR)), 1)
    stride = max(side // _SAMPLES_PER_SIDE, 1)
    reach = _COARSE_FACTOR * lag
    return _curvature(tile, lag, reach, stride) / max(_curvature(tile, reach, reach, stride), 1)


@numba.njit(cache=True, nogil=True)
def _curvature(tile: np.ndarray, lag: int, margin: int, stride: int) -> int:
    total = 0
    for y in range(margin, tile.shape[0] - margin, stride):
        for x in range(margin, tile.shape[1] - margin, stride):
            twice = 2 * np.int64(tile[y, x, 1])
            total += abs(twice - tile[y, x - lag, 1] - tile[y, x + lag, 1])
            total += abs(twice - tile[y - lag, x, 1] - tile[y + lag, x, 1])
    return total
