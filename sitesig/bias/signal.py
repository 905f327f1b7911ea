"""Is there signal? Do scores tell the classes apart among patients of one site?"""

import numpy as np

from sitesig.bias.auroc import FOLD_DEPENDENCE, midranks
from sitesig.bias.corrections import Correction, corrected
from sitesig.bias.permutation import label_shuffles, members, sequential_p, upper_tail
from sitesig.bias.units import Scheme, Units, crossed
from sitesig.models.heads import Ridge

_BATCHES_FOR_MOMENTS = 4


def refitted_signal_p(
    units: Units, fold: np.ndarray, features: np.ndarray, correction: Correction, rng: np.random.Generator
) -> float:
    """The exact test: permute labels within each site, and fit every fold's head again."""
    fits = []
    for test in members(fold):
        train = np.flatnonzero(fold != fold[test[0]])
        prepared = corrected(correction, features[train], units.site[train], features[test], units.site[test])
        ridge = Ridge(prepared.train, units.patient[train], prepared.weights)
        fits.append((ridge, train, test, ridge.project(prepared.test)))
    # The second of two classes mirrors the first, in its fit and in its ranks.
    fitted, scored = (1, np.array([0])) if units.is_class.shape[1] == 2 else (None, units.scored)
    is_class = units.is_class[:, :fitted]
    sites = members(units.site)

    def statistic(label_rows: np.ndarray) -> np.ndarray:
        targets = is_class[label_rows.T]
        scores = np.empty((*targets.shape[:2], len(scored)))
        for ridge, train, test, projected in fits:
            solution = ridge.solve(targets[train].astype(float))[0]
            scores[test] = np.tensordot(projected, solution[:, :, scored], axes=1)
        return _rank_sum(_site_ranks(scores.T, sites), targets[:, :, scored].T)

    observed = statistic(np.arange(len(fold))[None])[0]
    return sequential_p(observed, lambda: statistic(label_shuffles(units, units.site, rng)))


def fixed_scores_signal_p(units: Units, scheme: Scheme, rng: np.random.Generator) -> float:
    """The test for scores that cannot be refitted.

    Permuting labels against fixed scores misses the dependence between folds, so the variance that it
    gives is widened by the most that this dependence can add.
    """
    cells = crossed(units.site, scheme.fold)
    ranks = _site_ranks(scheme.scores.T[:, None, :], members(cells))
    positive = units.positive.T
    null = np.concatenate(
        [
            _rank_sum(ranks, positive[:, label_shuffles(units, cells, rng)])
            for _ in range(_BATCHES_FOR_MOMENTS)
        ]
    )
    observed = _rank_sum(ranks, positive[:, None, :])[0]
    return upper_tail(observed - null.mean(), FOLD_DEPENDENCE * null.var(ddof=1))


def _site_ranks(scores: np.ndarray, sites: list[np.ndarray]) -> np.ndarray:
    """Centred ranks within each site, along the last axis.

    Scaled by the site's size (van Elteren's weights): a site then counts by its patients, not its pairs.
    """
    ranks = np.empty(scores.shape)
    for rows in sites:
        ranks[..., rows] = (midranks(np.ascontiguousarray(scores[..., rows])) + 1) / (len(rows) + 1) - 0.5
    return ranks


def _rank_sum(ranks: np.ndarray, positive: np.ndarray) -> np.ndarray:
    """For each of B labellings (C, B, N), the sum of each class's ranks over its own rows."""
    return (ranks * positive).sum(axis=(0, 2))
