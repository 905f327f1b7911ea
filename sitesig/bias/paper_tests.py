"""The t-tests of Howard et al. 2021. They treat folds as independent, so they decide nothing."""

import numpy as np
from scipy.special import stdtr

from sitesig.bias.auroc import fold_aurocs, known_mean
from sitesig.bias.permutation import members
from sitesig.bias.units import Scheme, Units

_RESAMPLES = 10


def bootstrapped_fold_aurocs(units: Units, scheme: Scheme, rng: np.random.Generator) -> np.ndarray:
    """Each fold's AUROC, averaged over ten resamples of its patients. Folds that have none are left out."""
    aurocs = []
    for patients in members(scheme.fold[units.first_row]):
        drawn = rng.choice(patients, (_RESAMPLES, len(patients))).ravel()
        slides = units.rows_of_patient[drawn]
        rows = np.arange(slides.sum()) + np.repeat(
            units.first_row[drawn] - (slides.cumsum() - slides), slides
        )
        resample = np.repeat(np.arange(len(drawn)) // len(patients), slides)
        by_resample = known_mean(fold_aurocs(scheme.scores[rows], units.positive[rows], resample), axis=1)
        aurocs.append(known_mean(by_resample, axis=0))
    return np.array([auroc for auroc in aurocs if not np.isnan(auroc)])


def above_chance_p(aurocs: np.ndarray) -> float:
    """One-sided, one-sample: two degrees of freedom for three folds."""
    if len(aurocs) < 2:
        return np.nan
    return _upper_t(aurocs.mean() - 0.5, aurocs.var(ddof=1) / len(aurocs), len(aurocs) - 1)


def drop_p(standard: np.ndarray, preserved: np.ndarray) -> float:
    """One-sided, two-sample with pooled variance: four degrees of freedom for three folds."""
    if min(len(standard), len(preserved)) < 2:
        return np.nan
    freedom = len(standard) + len(preserved) - 2
    pooled = (len(standard) * standard.var() + len(preserved) * preserved.var()) / freedom
    return _upper_t(
        standard.mean() - preserved.mean(), pooled * (1 / len(standard) + 1 / len(preserved)), freedom
    )


def difference_p(first: np.ndarray, second: np.ndarray) -> float:
    """Two-sided, paired by fold: two degrees of freedom for three folds."""
    differences = first - second
    if len(differences) < 2:
        return np.nan
    variance = differences.var(ddof=1) / len(differences)
    return min(2 * _upper_t(abs(differences.mean()), variance, len(differences) - 1), 1.0)


def _upper_t(difference: float, variance: float, freedom: int) -> float:
    if variance == 0:
        return float(difference <= 0)
    return float(stdtr(freedom, -difference / variance**0.5))
