"""Permutation tests in which the patient is the unit."""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtr

from sitesig.bias.units import Units, crossed, group_sums

BATCH = 111
_MOST_PERMUTATIONS = 18 * BATCH
_ENOUGH_EXCEEDANCES = 25


def sequential_p(observed: float, null_batch: Callable[[], np.ndarray]) -> float:
    """An exact Monte Carlo p-value that stops as soon as it is clearly large (Besag and Clifford's rule)."""
    exceeds = np.empty(0, bool)
    while len(exceeds) < _MOST_PERMUTATIONS:
        exceeds = np.append(exceeds, null_batch() >= observed - 1e-9 * abs(observed))
        if exceeds.sum() >= _ENOUGH_EXCEEDANCES:
            return _ENOUGH_EXCEEDANCES / int(np.flatnonzero(exceeds)[_ENOUGH_EXCEEDANCES - 1] + 1)
    return (int(exceeds.sum()) + 1) / (len(exceeds) + 1)


def shuffles_within(stratum: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(BATCH, N) permutations that move each item only within its stratum."""
    shuffles = np.empty((BATCH, len(stratum)), np.intp)
    shuffles[:, stratum.argsort(kind="stable")] = (stratum + rng.random(shuffles.shape)).argsort(axis=1)
    return shuffles


def label_shuffles(units: Units, group: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(BATCH, N) rows to take labels from, within `group`.

    A patient takes all the labels of another who has as many slides, in random order. That keeps
    whatever likeness there is among one patient's slides.
    """
    donors = shuffles_within(crossed(group[units.first_row], units.rows_of_patient), rng)
    if len(units.first_row) == len(units.patient):
        return donors
    place_in_patient = shuffles_within(units.patient, rng) - units.first_row[units.patient]
    return units.first_row[donors][:, units.patient] + place_in_patient


def site_difference_p(
    values: np.ndarray, site: np.ndarray, stratum: np.ndarray, rng: np.random.Generator
) -> float:
    """Do the means of `values` (patients, C) differ by site, more than by shuffling within strata?"""
    by_site = site.argsort(kind="stable")
    sizes = np.bincount(site)
    starts = sizes.cumsum() - sizes
    centred = _centred(values, stratum).T

    def between_sites(rows: np.ndarray) -> np.ndarray:
        rows = rows[:, by_site]
        return np.sum(
            [np.add.reduceat(column[rows], starts, axis=1) ** 2 @ (1 / sizes) for column in centred], 0
        )

    observed = between_sites(np.arange(len(site))[None])[0]
    return sequential_p(observed, lambda: between_sites(shuffles_within(stratum, rng)))


def association_moments(first: np.ndarray, second: np.ndarray, stratum: np.ndarray) -> tuple[float, float]:
    """Σ first × second, less its mean, and its exact variance, when rows are shuffled within strata."""
    first, second = _centred(first, stratum), _centred(second, stratum)
    variance = 0.0
    for rows in members(stratum):
        if len(rows) > 1:
            variance += np.vdot(first[rows].T @ first[rows], second[rows].T @ second[rows]) / (len(rows) - 1)
    return float(np.vdot(first, second)), float(variance)


def upper_tail(excess: float, variance: float) -> float:
    """The normal p-value of an excess over the null mean; 1 if the statistic cannot vary."""
    return float(ndtr(-excess / variance**0.5)) if variance > 1e-18 else 1.0


def members(group: np.ndarray) -> list[np.ndarray]:
    """The rows of each group."""
    return np.split(group.argsort(kind="stable"), np.bincount(group).cumsum()[:-1])


def _centred(values: np.ndarray, stratum: np.ndarray) -> np.ndarray:
    sizes = np.bincount(stratum)
    return values - group_sums(values, stratum, len(sizes))[stratum] / sizes[stratum, None]
