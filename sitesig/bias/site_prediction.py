"""How well out-of-fold scores name each patient's site."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sitesig.bias.auroc import (
    FOLD_DEPENDENCE,
    fold_aurocs,
    known_mean,
    macro_average,
    ranks_within,
    score_interval,
)
from sitesig.bias.fdr import benjamini_hochberg
from sitesig.bias.paper_tests import above_chance_p, difference_p
from sitesig.bias.permutation import association_moments, upper_tail
from sitesig.bias.results import SitePrediction
from sitesig.bias.units import codes, group_sums


def assess_site_prediction(
    sites: ArrayLike, folds: ArrayLike, scores: np.ndarray, classes: Sequence[str]
) -> SitePrediction:
    """Assess scores (patients, C), whose columns are ordered as `classes`.

    The interval and the test rest on the AUROC's exact variance when sites are shuffled within folds,
    widened for the dependence between folds. Unlike a bootstrap, that holds with two patients to a site
    and fold.
    """
    fold, scores = codes(folds), np.asarray(scores, dtype=float)
    if not len(fold):
        return SitePrediction()
    at_site = np.asarray(sites, dtype=str)[:, None] == np.asarray(classes, dtype=str)
    aurocs = fold_aurocs(scores, at_site, fold)
    auroc = macro_average(aurocs)
    if np.isnan(auroc):
        return SitePrediction()

    # The AUROC is a weighted sum of each patient's rank for their own site.
    known = ~np.isnan(aurocs)
    share_of_mean = known / np.maximum(known.sum(axis=0), 1) / known.any(axis=0).sum()
    sizes = group_sums(at_site, fold, len(aurocs))
    pairs = sizes * (np.bincount(fold)[:, None] - sizes)
    weights = at_site * (share_of_mean / np.maximum(pairs, 1))[fold]
    ranks = np.stack([ranks_within(column, fold) for column in scores.T], axis=1)
    excess, variance = association_moments(ranks, weights, fold)
    variance *= FOLD_DEPENDENCE
    return SitePrediction(
        auroc, *score_interval(auroc, 1.96**2 * variance / 0.25), upper_tail(excess, variance)
    )


def compare_site_predictions(predictions: pd.DataFrame) -> pd.DataFrame:
    """A row per condition, from out-of-fold scores of site. The paper's tests compare each with the first."""
    rows, first = [], None
    for condition, long in predictions.groupby("condition", sort=False):
        wide = long.pivot(index=["patient", "site", "fold"], columns="class", values="score")
        units, scores = wide.index.to_frame(index=False), wide.to_numpy()
        at_site = units["site"].to_numpy(str)[:, None] == wide.columns.to_numpy(str)
        by_fold = known_mean(fold_aurocs(scores, at_site, codes(units["fold"])), axis=1)
        rows.append(
            {
                "condition": condition,
                "n": len(units),
                "sites": scores.shape[1],
                **asdict(assess_site_prediction(units["site"], units["fold"], scores, list(wide))),
                "p_paper_chance": above_chance_p(by_fold),
                "p_paper_change": np.nan if first is None else difference_p(by_fold, first),
            }
        )
        first = by_fold if first is None else first
    table = pd.DataFrame(rows)
    for name in [name for name in table if name.startswith("p_")]:
        table[f"q{name[1:]}"] = benjamini_hochberg(table[name])
    return table
