"""AUROC as a count of well-ordered pairs, with jackknife intervals over patients and over sites."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import stdtrit

from sitesig.bias.units import Scheme, Units, crossed

# Each fold trains the models that score the others. For a linear model this can double the variance
# of a cross-validated statistic, since a chance pattern shared by two folds is counted in both.
FOLD_DEPENDENCE = 2.0


def midranks(values: np.ndarray) -> np.ndarray:
    """Ranks from 0 along the last axis; ties share their mean."""
    order = values.argsort(axis=-1)
    ordered = np.take_along_axis(values, order, axis=-1)
    ranks = np.empty(values.shape)
    np.put_along_axis(ranks, order, _mean_positions(ordered[..., 1:] != ordered[..., :-1]), axis=-1)
    return ranks


def ranks_within(values: np.ndarray, group: np.ndarray) -> np.ndarray:
    """Midranks from 0 of each value (N,) among those of its group."""
    order = np.lexsort((values, group))
    ranks = np.empty(len(values))
    ranks[order] = _mean_positions((np.diff(values[order]) != 0) | (np.diff(group[order]) != 0))
    sizes = np.bincount(group)
    return ranks - (sizes.cumsum() - sizes)[group]


def _mean_positions(changes: np.ndarray) -> np.ndarray:
    """The middle of the run that each place belongs to, given where neighbours differ."""
    length = changes.shape[-1] + 1
    places = np.arange(length)
    if changes.all():
        return places
    edge = np.ones((*changes.shape[:-1], 1), bool)
    first = np.maximum.accumulate(np.concatenate([edge, changes], axis=-1) * places, axis=-1)
    from_end = np.maximum.accumulate(np.concatenate([edge, changes[..., ::-1]], axis=-1) * places, axis=-1)
    return (first + length - 1 - from_end[..., ::-1]) / 2


def pair_counts(score: np.ndarray, positive: np.ndarray, group: np.ndarray) -> np.ndarray:
    """(2, N): of the positive-negative pairs within a row's group that hold it, the well ordered and all."""
    side = 2 * group + positive
    opponents = np.bincount(side, minlength=2 * group.max() + 2)[side ^ 1]
    if not opponents.any():
        return np.zeros((2, len(score)))
    opponents_below = ranks_within(score, group) - ranks_within(score, side)
    return np.stack([np.where(positive, opponents_below, opponents - opponents_below), opponents])


def fold_aurocs(scores: np.ndarray, positive: np.ndarray, fold: np.ndarray) -> np.ndarray:
    """(folds, C) one-versus-rest AUROCs; NaN where a fold lacks the class, or holds nothing else."""
    columns = []
    for score, is_positive in zip(scores.T, positive.T, strict=True):
        wins, pairs = pair_counts(score, is_positive, fold)
        columns.append(ratio(np.bincount(fold, wins), np.bincount(fold, pairs)))
    return np.stack(columns, axis=1)


def macro_average(by_fold_and_class: np.ndarray) -> float:
    """The mean over folds, then over classes."""
    return float(known_mean(known_mean(by_fold_and_class, axis=0), axis=0))


def ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """NaN where the denominator is 0."""
    return numerator / np.where(denominator > 0, denominator, np.nan)


def known_mean(values: np.ndarray, axis: int) -> np.ndarray:
    """`nanmean`, without its warning when nothing is known."""
    return ratio(np.nansum(values, axis=axis), (~np.isnan(values)).sum(axis=axis))


@dataclass(frozen=True)
class Estimate:
    """A statistic, and its value with each patient, and each site, left out in turn."""

    value: float
    without_patient: np.ndarray
    without_site: np.ndarray

    @classmethod
    def across_sites(cls, units: Units, scheme: Scheme) -> Self:
        """AUROC over all pairs of a fold, averaged over folds."""
        return cls._of(units, scheme.scores, paired_within=scheme.fold, averaged_over=scheme.fold)

    @classmethod
    def within_sites(cls, units: Units, scheme: Scheme) -> Self:
        """AUROC over the pairs that share a site and a fold."""
        cells = crossed(units.site, scheme.fold)
        return cls._of(units, scheme.scores, paired_within=cells, averaged_over=np.zeros_like(cells))

    @classmethod
    def _of(
        cls, units: Units, scores: np.ndarray, paired_within: np.ndarray, averaged_over: np.ndarray
    ) -> Self:
        parts = averaged_over.max() + 1
        values = []
        left_out: tuple[list[np.ndarray], list[np.ndarray]] = [], []
        clusters = [(cluster, crossed(paired_within, cluster)) for cluster in (units.patient, units.site)]
        for score, positive in zip(scores.T, units.positive.T, strict=True):
            counts = pair_counts(score, positive, paired_within)
            # A pair is counted at both its rows.
            totals = np.stack([np.bincount(averaged_over, row) for row in counts]) / 2
            values.append(known_mean(ratio(*totals), axis=0))
            for (cluster, cells), results in zip(clusters, left_out, strict=True):
                touched = counts - pair_counts(score, positive, cells) / 2
                place, places = cluster * parts + averaged_over, (cluster.max() + 1) * parts
                lost = np.stack([np.bincount(place, row, places).reshape(-1, parts) for row in touched])
                results.append(known_mean(ratio(*(totals[:, None] - lost)), axis=1))
        without_patient, without_site = (known_mean(np.array(results), axis=0) for results in left_out)
        return cls(float(known_mean(np.array(values), axis=0)), without_patient, without_site)

    def interval(self, fewest_patients: int) -> tuple[float, float]:
        """95% limits for an AUROC: the wider of what patients and what sites allow.

        A perfect score has no jackknife spread, so it is taken as `fewest_patients` successes in a row.
        """
        margin = max(_margin(self.without_patient) * FOLD_DEPENDENCE**0.5, _margin(self.without_site))
        spread = self.value * (1 - self.value)
        return score_interval(self.value, margin**2 / spread if spread > 0 else 1.96**2 / fewest_patients)

    def excess_over(self, other: Self) -> tuple[float, float, float]:
        """The difference, with 95% limits for these sites and these fitted models."""
        difference, margin = self.value - other.value, _margin(self.without_patient - other.without_patient)
        return difference, max(difference - margin, -1.0), min(difference + margin, 1.0)


def score_interval(value: float, width: float) -> tuple[float, float]:
    """Wilson's interval: every θ with (value − θ)² ≤ width × θ(1 − θ)."""
    centre = (value + width / 2) / (1 + width)
    margin = (width * value * (1 - value) + width**2 / 4) ** 0.5 / (1 + width)
    return float(np.clip(centre - margin, 0, value)), float(np.clip(centre + margin, value, 1))


def _margin(left_out: np.ndarray) -> float:
    """Half the width of a 95% jackknife interval; everything, if the figure rests on one patient or site."""
    if np.isnan(left_out).any():
        return 1.0
    freedom = len(left_out) - 1
    return float(stdtrit(freedom, 0.975) * np.sqrt(freedom * left_out.var()))
