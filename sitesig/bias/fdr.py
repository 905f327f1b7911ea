"""False discovery rate control."""

import numpy as np
from numpy.typing import ArrayLike


def benjamini_hochberg(p: ArrayLike) -> np.ndarray:
    """The q-value of each p-value. A NaN stays NaN and does not count as a test."""
    p_values = np.asarray(p, dtype=float)
    tests = np.count_nonzero(~np.isnan(p_values))
    largest_first = np.argsort(p_values)[:tests][::-1]
    q_values = np.full(p_values.shape, np.nan)
    q_values[largest_first] = np.minimum.accumulate(p_values[largest_first] * tests / np.arange(tests, 0, -1))
    return q_values
