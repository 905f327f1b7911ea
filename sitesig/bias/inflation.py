"""Is the standard figure inflated? Do the scores carry each site's prevalence?"""

from functools import reduce

import numpy as np

from sitesig.bias.auroc import Estimate, fold_aurocs, macro_average, ranks_within
from sitesig.bias.permutation import association_moments, site_difference_p, upper_tail
from sitesig.bias.units import Scheme, Units, crossed, group_sums

_SMALLEST_INFLATION = 0.02


def inflation_p(units: Units, standard: Scheme, auroc: float, p_outcome_by_site: float) -> float:
    """Small only if three things hold of the standard scores, whose AUROC is `auroc`.

    Among patients with the same outcome, scores rise with their site's prevalence. Prevalence really
    differs by site, or the first would hold of any chance difference that a model learns. And the AUROC
    falls when only patients of one site are compared.
    """
    if auroc - Estimate.within_sites(units, standard).value <= _SMALLEST_INFLATION:
        return 1.0
    site = units.site[units.first_row]
    sizes = np.bincount(site)
    prevalence = group_sums(units.patient_means(units.positive), site, len(sizes)) / sizes[:, None]
    ranks, stratum = _ranks_given_outcome(units, standard)
    return max(upper_tail(*association_moments(ranks, prevalence[site], stratum)), p_outcome_by_site)


def outcome_by_site_p(units: Units, rng: np.random.Generator) -> float:
    """Pearson's chi-squared with a permutation null, which small sites and repeated patients need."""
    shares = units.patient_means(units.is_class)
    site = units.site[units.first_row]
    return site_difference_p(shares / np.sqrt(shares.mean(axis=0)), site, np.zeros_like(site), rng)


def scores_by_site_p(units: Units, scheme: Scheme, rng: np.random.Generator) -> float:
    """The partial confounder test (Spisak 2022): do scores depend on site, given the outcome?"""
    ranks, stratum = _ranks_given_outcome(units, scheme)
    return site_difference_p(ranks, units.site[units.first_row], stratum, rng)


def site_only_auroc(units: Units, fold: np.ndarray) -> float:
    """Score each row by its site's prevalence in the other folds, or everyone's if its site is not there."""
    scores = np.empty(units.positive.shape)
    sites = units.site.max() + 1
    for held_out in range(fold.max() + 1):
        train = fold != held_out
        sizes = np.bincount(units.site[train], minlength=sites)[:, None]
        positives = group_sums(units.positive[train], units.site[train], sites)
        prevalence = np.where(sizes > 0, positives / np.maximum(sizes, 1), units.positive[train].mean(axis=0))
        scores[~train] = prevalence[units.site[~train]]
    return macro_average(fold_aurocs(scores, units.positive, fold))


def _ranks_given_outcome(units: Units, scheme: Scheme) -> tuple[np.ndarray, np.ndarray]:
    """Each patient's rank (0 to 1) among those of the same fold and labels, and that stratum."""
    label_counts = group_sums(units.is_class, units.patient, len(units.first_row))
    same_labels = reduce(crossed, label_counts.astype(int).T)
    stratum = crossed(scheme.fold[units.first_row], same_labels)
    ranks = np.stack(
        [ranks_within(column, stratum) for column in units.patient_means(scheme.scores).T], axis=1
    )
    return (ranks + 1) / (np.bincount(stratum)[stratum, None] + 1), stratum
