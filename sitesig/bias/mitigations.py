"""What helps: embeddings and corrections, compared by the site signal left and the biological signal kept."""

import numpy as np
import pandas as pd

from sitesig.bias.corrections import Correction, corrected
from sitesig.bias.cross_validation import out_of_fold_scores, predict_sites
from sitesig.bias.evidence import SCHEMES, assess_outcome
from sitesig.bias.robustness import robustness_index
from sitesig.bias.units import codes

_OUTCOME_COLUMNS = (
    "auroc_standard",
    "auroc_preserved",
    "auroc_within_site",
    "auroc_within_site_low",
    "auroc_within_site_high",
    "inflation",
)


def rank_mitigations(table: pd.DataFrame) -> pd.DataFrame:
    """Rows of `site_signal_left` with `biology_kept`, best first, with their `rank`.

    They are ranked by `auroc_within_site` less any `inflation`: the accuracy kept at unseen sites, less
    what site still adds to the standard figure. The ranking describes this cohort and is not a test.
    """
    merit = table["auroc_within_site"] - table["inflation"].clip(lower=0)
    ranked = table.assign(rank=merit.rank(method="min", ascending=False, na_option="bottom").astype(int))
    return ranked.sort_values(["rank", "site_auroc"], kind="stable", ignore_index=True)


def site_signal_left(
    units: pd.DataFrame, features: np.ndarray, correction: Correction, seed: int = 0
) -> dict[str, float]:
    """As `biology_kept`, but it reads no label, and of the folds only their number."""
    site = predict_sites(
        features, units, k=units["standard_fold"].nunique(), correction=correction, seed=seed
    )
    return {"site_auroc": site.auroc, "site_auroc_low": site.ci_low, "site_auroc_high": site.ci_high}


def biology_kept(
    units: pd.DataFrame, features: np.ndarray, correction: Correction, seed: int = 0
) -> dict[str, float]:
    """One embedding (N, D) under one correction. `units` has both kinds of fold."""
    classes = sorted(units["label"].unique())
    scores = {
        scheme: out_of_fold_scores(features, units, units[f"{scheme}_fold"], classes, correction=correction)
        for scheme in SCHEMES
    }
    evidence = assess_outcome(units, scores, classes, tests=False)
    robustness = robustness_index(_held_out(features, units, correction), units, seed=seed)
    return {
        **{column: getattr(evidence, column) for column in _OUTCOME_COLUMNS},
        "robustness_index": robustness.index,
        "robustness_baseline": robustness.baseline,
        "knn_accuracy": robustness.knn_accuracy,
    }


def _held_out(features: np.ndarray, units: pd.DataFrame, correction: Correction) -> np.ndarray:
    """Each row as corrected by a fit to the other standard folds."""
    site, fold = codes(units["site"]), codes(units["standard_fold"])
    result = np.empty(features.shape)
    for held_out in range(fold.max() + 1):
        test = fold == held_out
        result[test] = corrected(correction, features[~test], site[~test], features[test], site[test]).test
    return result
