"""Slide-level accuracy. `slides` has the columns patient, cancer (bool), score, and fold (null if none)."""

from dataclasses import dataclass
from math import nan

import numpy as np
import pandas as pd

from sitesig.bias.auroc import fold_aurocs, known_mean, macro_average, ratio, score_interval

POINTS = {"P1": "sensitivity 1", "P2": "specificity 1", "P3": "best accuracy"}


@dataclass(frozen=True)
class Auroc:
    auroc: float = nan
    ci_low: float = nan
    ci_high: float = nan


@dataclass(frozen=True)
class Difference:
    difference: float = nan
    ci_low: float = nan
    ci_high: float = nan
    p_value: float = nan


def auroc(slides: pd.DataFrame) -> float:
    """The mean over folds; NaN without slides of both classes."""
    if slides.empty:
        return nan
    scores, cancer = slides[["score"]].to_numpy(float), slides[["cancer"]].to_numpy(bool)
    return macro_average(fold_aurocs(scores, cancer, _folds(slides)))


def estimate_auroc(slides: pd.DataFrame, *, bootstraps: int, seed: int) -> Auroc:
    """With the percentile interval of a bootstrap over patients."""
    if np.isnan(value := auroc(slides)):
        return Auroc()
    low, high = np.nanpercentile(_resampled(slides, _draw(slides, bootstraps, seed)), [2.5, 97.5])
    if low == high:
        # Every resample of a perfect score is perfect, which says nothing of the next patient.
        low, high = score_interval(value, 1.96**2 / slides.groupby("cancer")["patient"].nunique().min())
    return Auroc(value, float(low), float(high))


def compare_aurocs(first: pd.DataFrame, second: pd.DataFrame, *, bootstraps: int, seed: int) -> Difference:
    """`second` less `first`, which hold the same slides in the same order, under one paired bootstrap."""
    if np.isnan(difference := auroc(second) - auroc(first)):
        return Difference()
    weights = _draw(first, bootstraps, seed)
    differences = (_resampled(second, weights) - _resampled(first, weights)).round(12)
    differences = differences[~np.isnan(differences)]
    tail = 1 + min(np.sum(differences <= 0), np.sum(differences >= 0))
    # Resamples that all agree, as between two perfect scores, give no measure of the uncertainty.
    low, high = np.percentile(differences, [2.5, 97.5]) if np.ptp(differences) else (nan, nan)
    return Difference(difference, float(low), float(high), min(2 * float(tail) / (1 + len(differences)), 1))


def shown_fall(first: pd.DataFrame, second: pd.DataFrame, *, bootstraps: int, seed: int) -> float:
    """How far the AUROC falls from one set of patients to another; NaN unless its 95% interval is above 0."""
    if np.isnan(fall := auroc(first) - auroc(second)):
        return nan
    before, after = (
        _resampled(slides, _draw(slides, bootstraps, seed + n)) for n, slides in enumerate((first, second))
    )
    return fall if np.nanpercentile(before - after, 2.5) > 1e-9 else nan


def _folds(slides: pd.DataFrame) -> np.ndarray:
    return pd.factorize(slides["fold"], use_na_sentinel=False)[0]


def _draw(slides: pd.DataFrame, bootstraps: int, seed: int) -> np.ndarray:
    """(bootstraps, slides): how often each slide's patient is drawn."""
    patient, patients = pd.factorize(slides["patient"], sort=True)
    chances = np.full(len(patients), 1 / len(patients))
    return (
        np.random.default_rng(seed).multinomial(len(patients), chances, bootstraps)[:, patient].astype(float)
    )


def _resampled(slides: pd.DataFrame, weights: np.ndarray) -> np.ndarray:
    score, cancer, fold = slides["score"].to_numpy(float), slides["cancer"].to_numpy(bool), _folds(slides)
    by_fold = []
    for index in np.unique(fold):
        positive, negative = (fold == index) & cancer, (fold == index) & ~cancer
        wins = (np.sign(score[positive, None] - score[negative]) + 1) / 2
        of_positive, of_negative = weights[:, positive], weights[:, negative]
        pairs = of_positive.sum(axis=1) * of_negative.sum(axis=1)
        by_fold.append(ratio((of_positive @ wins * of_negative).sum(axis=1), pairs))
    return known_mean(np.array(by_fold), axis=0)


def choose_thresholds(score: np.ndarray, cancer: np.ndarray) -> dict[str, float]:
    """For each of `POINTS`, the score from which a slide is called cancer. Needs both classes.

    A threshold lies midway between two scores, which matters when it is carried to other slides. Of equally
    accurate ones, P3 takes the most sensitive.
    """
    levels = np.unique(score)
    between = np.maximum((levels[:-1] + levels[1:]) / 2, np.nextafter(levels[:-1], np.inf))
    cuts = np.concatenate([levels[:1], between, np.nextafter(levels[-1:], np.inf)])
    missed = np.searchsorted(np.sort(score[cancer]), cuts)
    false_alarms = np.sum(~cancer) - np.searchsorted(np.sort(score[~cancer]), cuts)
    chosen = cuts[missed == 0][-1], cuts[false_alarms == 0][0], cuts[np.argmin(missed + false_alarms)]
    return dict(zip(POINTS, map(float, chosen), strict=True))


def confusion(called: np.ndarray, cancer: np.ndarray) -> dict[str, float]:
    true_negatives, false_positives, false_negatives, true_positives = np.bincount(
        2 * cancer + called, minlength=4
    ).tolist()
    return {
        "true_positives": true_positives,
        "false_negatives": false_negatives,
        "false_positives": false_positives,
        "true_negatives": true_negatives,
        "sensitivity": true_positives / (true_positives + false_negatives),
        "specificity": true_negatives / (true_negatives + false_positives),
        "accuracy": (true_positives + true_negatives) / len(cancer),
    }
