"""Minimum-redundancy maximum-relevance ranking of features (Peng et al. 2005)."""

import numpy as np
import pandas as pd
from sklearn.metrics import mutual_info_score

_BINS = 4


def rank_features(features: pd.DataFrame, labels: np.ndarray) -> pd.DataFrame:
    """`feature`, `relevance` and `redundancy` (nats), in the order of choice. Ties go to the first column.

    Features are cut at their quartiles. Each choice has the most mutual information with the labels, less
    its mean mutual information with the features chosen before.
    """
    quantiles = np.arange(1, _BINS) / _BINS
    coded = {
        name: np.searchsorted(np.quantile(values, quantiles), values) for name, values in features.items()
    }
    relevance = {name: mutual_info_score(labels, codes) for name, codes in coded.items()}
    shared, rows = dict.fromkeys(coded, 0.0), []
    for chosen in range(len(coded)):
        redundancy = {name: total / max(chosen, 1) for name, total in shared.items()}
        # A constant is redundant with nothing, and would otherwise come second.
        best = max(
            shared, key=lambda name: (np.ptp(coded[name]) > 0, round(relevance[name] - redundancy[name], 12))
        )
        rows.append((best, relevance[best], redundancy[best]))
        del shared[best]
        for name in shared:
            shared[name] += mutual_info_score(coded[name], coded[best])
    return pd.DataFrame(rows, columns=["feature", "relevance", "redundancy"])
