"""Ways to take site out of features. Each is fitted on a training fold, and none is given any label."""

from dataclasses import dataclass

import numpy as np

from sitesig.bias.permutation import members
from sitesig.errors import InputError
from sitesig.models.heads import feature_moments, standardise
from sitesig.models.settings import CORRECTIONS, Correction
from sitesig.settings import suggest


@dataclass(frozen=True)
class CorrectedFold:
    train: np.ndarray
    test: np.ndarray
    weights: np.ndarray  # of the training rows


def corrected(
    correction: Correction,
    train: np.ndarray,
    train_sites: np.ndarray,
    test: np.ndarray,
    test_sites: np.ndarray,
) -> CorrectedFold:
    """One fold's features (rows, D) after a correction. Sites are integer codes."""
    if correction not in CORRECTIONS:
        raise InputError(f"There is no correction '{correction}'. {suggest(correction, CORRECTIONS)}")
    weights = np.ones(len(train))
    if correction == "none":
        return CorrectedFold(train, test, weights)
    if correction == "site_balanced":
        return CorrectedFold(train, test, weights / np.bincount(train_sites)[train_sites])

    moments = feature_moments(train)
    train, test = standardise(train, *moments), standardise(test, *moments)
    if correction == "combat":
        return CorrectedFold(*combat(train, train_sites, test, test_sites), weights)
    directions = site_directions(train, train_sites)
    return CorrectedFold(
        train - train @ directions.T @ directions, test - test @ directions.T @ directions, weights
    )


def site_directions(features: np.ndarray, sites: np.ndarray) -> np.ndarray:
    """Orthonormal rows that span the differences between site means.

    The mean of a lone row is that patient rather than their site, so it gives no direction.
    """
    means = np.array([features[rows].mean(axis=0) for rows in members(sites) if len(rows) > 1])
    if len(means) < 2:
        return np.empty((0, features.shape[1]))
    _, lengths, directions = np.linalg.svd(means - means.mean(axis=0), full_matrices=False)
    return directions[lengths > 1e-8 * lengths[0]]


def combat(
    train: np.ndarray, train_sites: np.ndarray, test: np.ndarray, test_sites: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Parametric ComBat (Johnson et al. 2007) with no covariates, fitted on `train` alone.

    Rows of a site with fewer than two training rows, such as every unseen site, are left as they are:
    estimating their shift would mean fitting on test patients. So are features that no site varies in.
    """
    rows_of_site = {site: rows for site, rows in enumerate(members(train_sites)) if len(rows) > 1}
    adjusted = train.copy(), test.copy()
    if not rows_of_site:
        return adjusted
    squares = sum(len(rows) * train[rows].var(axis=0) for rows in rows_of_site.values())
    pooled_spread = np.sqrt(squares / sum(map(len, rows_of_site.values())))
    varying = np.flatnonzero(pooled_spread > 1e-8)
    if not varying.size:
        return adjusted
    centre, spread = train.mean(axis=0)[varying], pooled_spread[varying]
    for site, rows in rows_of_site.items():
        shift, scale = _site_effect((train[np.ix_(rows, varying)] - centre) / spread)
        for features, sites in zip(adjusted, (train_sites, test_sites), strict=True):
            block = np.ix_(sites == site, varying)
            features[block] = (features[block] - centre - shift * spread) / scale + centre
    return adjusted


def _site_effect(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One site's shift and scale for each standardised feature, shrunk towards those of all features."""
    n, features = rows.shape
    means, variances = rows.mean(axis=0), rows.var(axis=0, ddof=1)
    if features < 2 or variances.var() < 1e-12:  # no spread across features to learn a prior from
        return means, np.sqrt(np.where(variances > 1e-12, variances, 1))
    prior_mean, prior_variance = means.mean(), means.var(ddof=1)
    prior_shape = 2 + variances.mean() ** 2 / variances.var(ddof=1)
    prior_scale = variances.mean() * (prior_shape - 1)
    variance = variances
    for _ in range(100):
        shift = (n * prior_variance * means + variance * prior_mean) / (
            n * prior_variance + variance + 1e-300
        )
        squares = (n - 1) * variances + n * (means - shift) ** 2
        previous, variance = variance, (prior_scale + squares / 2) / (n / 2 + prior_shape - 1)
        if np.allclose(previous, variance, rtol=1e-6, atol=0):
            break
    return shift, np.sqrt(variance)
