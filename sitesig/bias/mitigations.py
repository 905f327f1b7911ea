"""What helps: embeddings and corrections, compared by the site signal left and the biological signal kept."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from sitesig.bias.corrections import CORRECTIONS, Correction, corrected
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


def compare_mitigations(
    units: pd.DataFrame,
    embeddings: Mapping[str, np.ndarray],
    *,
    corrections: Sequence[Correction] = CORRECTIONS,
    min_site_patients: int = 10,
    seed: int = 0,
) -> pd.DataFrame:
    """A row for each embedding (a stain condition, an encoder) under each correction, best first.

    `units` is as for `assess_outcome`, with both kinds of fold, and each embedding is (N, D) in its order.
    Rows are ranked by `auroc_within_site` less any `inflation`: the accuracy kept at unseen sites, less
    what site still adds to the standard figure. The ranking describes this cohort and is not a test.
    """
    rows = [
        {"embedding": name, "correction": correction}
        | _assess(units, features, correction, min_site_patients, seed)
        for name, features in embeddings.items()
        for correction in corrections
    ]
    table = pd.DataFrame(rows)
    merit = table["auroc_within_site"] - table["inflation"].clip(lower=0)
    table.insert(0, "rank", merit.rank(method="min", ascending=False, na_option="bottom").astype(int))
    return table.sort_values(["rank", "site_auroc"], kind="stable", ignore_index=True)


def _assess(
    units: pd.DataFrame, features: np.ndarray, correction: Correction, min_site_patients: int, seed: int
) -> dict[str, float]:
    classes = sorted(units["label"].unique())
    scores = {
        scheme: out_of_fold_scores(features, units, units[f"{scheme}_fold"], classes, correction=correction)
        for scheme in SCHEMES
    }
    evidence = assess_outcome(units, scores, classes, seed=seed)
    site = predict_sites(
        features,
        units,
        k=units["standard_fold"].nunique(),
        min_site_patients=min_site_patients,
        correction=correction,
        seed=seed,
    )
    robustness = robustness_index(_held_out(features, units, correction), units, seed=seed)
    return {
        "site_auroc": site.auroc,
        "site_auroc_low": site.ci_low,
        "site_auroc_high": site.ci_high,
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
