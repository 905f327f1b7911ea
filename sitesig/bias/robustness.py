"""The robustness index (PathoROB): are an embedding's neighbours alike in biology, or in site?"""

from dataclasses import dataclass
from math import nan

import numpy as np
import pandas as pd

from sitesig.bias.auroc import ratio
from sitesig.bias.units import codes
from sitesig.folds.standard import label_counts
from sitesig.models.heads import feature_moments, standardise

_PERMUTATIONS = 99
_MOST_PATIENTS = 4_000  # a seeded sample of larger cohorts, since every pair of rows is compared
_ROWS_AT_ONCE = 1_000  # within one block the product is symmetric, which halves its cost


@dataclass(frozen=True)
class Robustness:
    # Of neighbours that share just one of class and site, the share with the class. 1 is best.
    index: float = nan
    # What the index is by chance, given how classes and sites are mixed, with its central 95%.
    baseline: float = nan
    baseline_low: float = nan
    baseline_high: float = nan
    knn_accuracy: float = nan  # balanced accuracy of the neighbours' vote on the class


def robustness_index(
    features: np.ndarray, units: pd.DataFrame, *, neighbours: int = 20, seed: int = 0
) -> Robustness:
    """The index over each row's nearest rows by cosine, leaving out those of its own patient.

    `units` has the columns `patient`, `site` and `label`. Features are standardised first, as a head
    sees them, so that no column leads because of its unit.
    """
    rng = np.random.default_rng(seed)
    patient = codes(units["patient"])
    label = label_counts(units).columns.get_indexer(units["label"])
    rows = np.lexsort((np.nansum(features, axis=1), label, patient))
    rows = rows[rng.permutation(patient.max() + 1)[patient[rows]] < _MOST_PATIENTS]
    patient, site, label = codes(patient[rows]), codes(units["site"])[rows], label[rows]
    neighbours = min(neighbours, len(rows) - np.bincount(patient).max())
    if neighbours < 1:
        return Robustness()
    nearest = _nearest(standardise(features[rows], *feature_moments(features[rows])), patient, neighbours)

    # Each patient's embeddings take the classes and site of another patient, slide by slide.
    slides = np.bincount(patient)
    first_row = slides.cumsum() - slides
    donor_rows, repeated = [np.arange(len(rows))], len(slides) < len(rows)
    for _ in range(_PERMUTATIONS):
        donor = rng.permutation(len(slides))[patient]
        donor_rows.append(first_row[donor] + rng.integers(slides[donor]) if repeated else donor)
    taken = np.stack(donor_rows, axis=1)
    index, *null = _indices(label.astype(np.int32)[taken], site.astype(np.int32)[taken], nearest).tolist()
    low, high = np.quantile(null, [0.025, 0.975]).tolist()
    return Robustness(index, float(np.mean(null)), low, high, _vote_accuracy(label, nearest))


def _indices(label: np.ndarray, site: np.ndarray, nearest: np.ndarray) -> np.ndarray:
    """The index under each of B assignments (N, B) of classes and sites."""
    only_class, only_site = np.zeros((2, *label.shape), np.int32)
    for neighbour in nearest.T:
        same_class, same_site = label[neighbour] == label, site[neighbour] == site
        only_class += same_class > same_site
        only_site += same_site > same_class
    return ratio(only_class.sum(axis=0), (only_class + only_site).sum(axis=0))


def _nearest(features: np.ndarray, patient: np.ndarray, neighbours: int) -> np.ndarray:
    directions = features / np.maximum(np.linalg.norm(features, axis=1, keepdims=True), 1e-12)
    nearest = np.empty((len(features), neighbours), int)
    for start in range(0, len(features), _ROWS_AT_ONCE):
        block = slice(start, start + _ROWS_AT_ONCE)
        distances = directions[block] @ directions.T
        distances *= -1
        distances[patient[block, None] == patient] = np.inf
        nearest[block] = distances.argpartition(neighbours - 1, axis=1)[:, :neighbours]
    return nearest


def _vote_accuracy(label: np.ndarray, nearest: np.ndarray) -> float:
    """A tied vote gives each winning class an equal share of the credit."""
    votes = (label[nearest][:, :, None] == np.arange(label.max() + 1)).sum(axis=1)
    winners = votes == votes.max(axis=1, keepdims=True)
    credit = winners[np.arange(len(label)), label] / winners.sum(axis=1)
    return float(np.nanmean(ratio(np.bincount(label, credit), np.bincount(label))))
