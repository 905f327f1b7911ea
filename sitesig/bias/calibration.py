"""Precision-recall and calibration of out-of-fold scores (N, C) against one-hot truth (N, C)."""

import numpy as np

from sitesig.bias.auroc import macro_average
from sitesig.bias.permutation import members

_BINS = 10


def average_precision(scores: np.ndarray, positive: np.ndarray, fold: np.ndarray) -> float:
    """The area under the precision-recall curve, per fold and class, then averaged."""
    areas = np.full((fold.max() + 1, scores.shape[1]), np.nan)
    for index, rows in enumerate(members(fold)):
        for column, (score, is_positive) in enumerate(zip(scores[rows].T, positive[rows].T, strict=True)):
            if is_positive.any() and not is_positive.all():
                thresholds = np.sort(score[is_positive])
                hits = len(thresholds) - np.searchsorted(thresholds, thresholds)
                calls = len(score) - np.searchsorted(np.sort(score), thresholds)
                areas[index, column] = np.mean(hits / calls)
    return macro_average(areas)


def brier_score(scores: np.ndarray, positive: np.ndarray) -> float:
    """The mean squared error of the scores, clipped to 0 to 1 and read as probabilities."""
    return float(np.square(scores.clip(0, 1) - positive).mean())


def calibration_error(scores: np.ndarray, positive: np.ndarray) -> float:
    """The mean distance between predicted and observed rates, in ten bins of equal width."""
    errors = []
    for probability, is_positive in zip(scores.clip(0, 1).T, positive.T, strict=True):
        bins = np.minimum(probability * _BINS, _BINS - 1).astype(int)
        errors.append(np.abs(np.bincount(bins, probability - is_positive)).sum() / len(bins))
    return float(np.mean(errors))
