"""How often a model errs in each site or subgroup, such as ancestry (Howard et al. 2021, Fig. 6c)."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sitesig.bias.auroc import score_interval
from sitesig.bias.units import codes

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
    group = pd.Series(np.asarray(groups, dtype=object)).fillna(_UNKNOWN_GROUP).astype(str).to_numpy()
    patient = units["patient"].to_numpy()
    tables = []
    for scheme, values in scores.items():
        called = _calls(np.asarray(values), truth, codes(units[f"{scheme}_fold"]))
        for column, name in enumerate(classes):
            positive, call = truth[:, column], called[:, column]
            rates = pd.concat(
                [
                    _rate(call, ~positive, group, patient, "negatives", "false_positive_rate"),
                    _rate(~call, positive, group, patient, "positives", "false_negative_rate"),
                    _rate(~positive, call, group, patient, "called", "false_discovery_rate"),
                ],
                axis=1,
            )
            tables.append(rates.reset_index(names="group").assign(scheme=scheme, positive_class=name))
    return pd.concat(tables).set_index(["scheme", "group", "positive_class"]).sort_index().reset_index()


def _calls(scores: np.ndarray, truth: np.ndarray, fold: np.ndarray) -> np.ndarray:
    """One class at a time: in a contest of all, a very rare one's noise would take the others' calls."""
    called = np.empty(scores.shape, bool)
    for held_out in range(fold.max() + 1):
        test = fold == held_out
        shares = truth[~test if fold.any() else test].mean(axis=0)
        called[test] = (shares > 0) & (scores[test] > shares * scores[test].sum(axis=1, keepdims=True))
    return called


def _rate(
    wrong: np.ndarray, eligible: np.ndarray, group: np.ndarray, patient: np.ndarray, count: str, rate: str
) -> pd.DataFrame:
    """Per group, the eligible patients and the mean of each one's share of wrong calls."""
    by_group = pd.Series(np.where(eligible, wrong, np.nan)).groupby([group, patient]).mean().groupby(level=0)
    table = pd.DataFrame({count: by_group.count(), rate: by_group.mean()})
    table[[f"{rate}_low", f"{rate}_high"]] = [
        score_interval(share, 1.96**2 / patients) if patients else (np.nan, np.nan)
        for patients, share in table.itertuples(index=False)
    ]
    return table
