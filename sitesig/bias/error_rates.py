"""How often a model errs in each site or subgroup, such as ancestry (Howard et al. 2021, Fig. 6c)."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sitesig.bias.auroc import ratio, score_interval
from sitesig.bias.units import codes, crossed, group_sums

_UNKNOWN_GROUP = "(unknown)"


def error_rates(
    units: pd.DataFrame, scores: Mapping[str, np.ndarray], classes: Sequence[str], groups: ArrayLike
) -> pd.DataFrame:
    """A row for each scheme, group and class, with that class taken as positive.

    `units` and `scores` are as for `assess_outcome`; `groups` names each row's site or subgroup. A row is
    called for each class whose score exceeds the class's share of the other folds, which is what training
    that class against the rest, balanced, gives. Rates count patients, not slides or tiles:
    `false_positive_rate` of the `negatives`, and `false_negative_rate` of the `positives`, each with a
    95% Wilson interval (`_low`, `_high`). `false_discovery_rate`, the share of positive calls that are
    wrong, is the quantity that the paper plots.
    """
    truth = units["label"].to_numpy(str)[:, None] == np.asarray(classes, dtype=str)
    named = pd.Series(np.asarray(groups, dtype=object)).fillna(_UNKNOWN_GROUP).astype(str)
    group, names = pd.factorize(named, sort=True)
    patient, rows = crossed(group, codes(units["patient"])), []
    for scheme, values in sorted(scores.items()):
        call = _calls(np.asarray(values), truth, codes(units[f"{scheme}_fold"]))
        columns = {
            **_rate(call, ~truth, group, patient, "negatives", "false_positive_rate"),
            **_rate(~call, truth, group, patient, "positives", "false_negative_rate"),
            **_rate(~truth, call, group, patient, "called", "false_discovery_rate"),
        }
        rows += [
            {"scheme": scheme, "group": name, "positive_class": classes[column]}
            | {key: table[at, column] for key, table in columns.items()}
            for at, name in enumerate(names)
            for column in np.argsort(classes)
        ]
    return pd.DataFrame(rows)


def _calls(scores: np.ndarray, truth: np.ndarray, fold: np.ndarray) -> np.ndarray:
    """One class at a time: in a contest of all, a very rare one's noise would take the others' calls."""
    called = np.empty(scores.shape, bool)
    for held_out in range(fold.max() + 1):
        test = fold == held_out
        shares = truth[~test if fold.any() else test].mean(axis=0)
        called[test] = (shares > 0) & (scores[test] > shares * scores[test].sum(axis=1, keepdims=True))
        if len(shares) == 2:  # a score on the cut goes to the first, so that their rates mirror each other
            called[test, 0] = (shares[0] > 0) & ~called[test, 1]
    return called


def _rate(
    wrong: np.ndarray, eligible: np.ndarray, group: np.ndarray, patient: np.ndarray, count: str, rate: str
) -> dict[str, np.ndarray]:
    """By group and class, the eligible patients and the mean of each one's share of wrong calls."""
    group_of_patient = group[np.unique(patient, return_index=True)[1]]
    errors, chances = (group_sums(rows, patient, patient.max() + 1) for rows in (wrong & eligible, eligible))
    shares, patients = (
        group_sums(rows, group_of_patient, group.max() + 1)
        for rows in (errors / np.maximum(chances, 1), chances > 0)
    )
    mean, (low, high) = ratio(shares, patients), np.full((2, *patients.shape), np.nan)
    for at in zip(*patients.nonzero(), strict=True):
        low[at], high[at] = score_interval(mean[at], 1.96**2 / patients[at])
    return {count: patients.astype(int), rate: mean, f"{rate}_low": low, f"{rate}_high": high}
