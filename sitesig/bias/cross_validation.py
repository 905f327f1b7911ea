"""Out-of-fold scores of ridge heads, for features held in memory."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sitesig.bias.corrections import Correction, corrected
from sitesig.bias.permutation import members
from sitesig.bias.units import codes
from sitesig.errors import InputError
from sitesig.folds.plan import FoldPlan
from sitesig.models.heads import fit_head


def with_folds(units: pd.DataFrame, plan: FoldPlan) -> pd.DataFrame:
    """`units` with the columns `standard_fold` and `preserved_fold`."""
    folds = plan.assignments.pivot(index="patient", columns="scheme", values="fold")
    return units.join(folds.add_suffix("_fold"), on="patient")


def out_of_fold_scores(
    features: np.ndarray,
    units: pd.DataFrame,
    folds: ArrayLike,
    classes: Sequence[str],
    *,
    correction: Correction = "none",
) -> np.ndarray:
    """Scores (N, C), each from a head that never saw its fold. A class absent from training scores 0.

    `units` has the columns `patient`, `site` and `label`.
    """
    fold, site = codes(folds), codes(units["site"])
    if not fold.any():
        raise InputError("Cross-validation needs patients in at least two folds.")
    labels, patients = units["label"].to_numpy(str), units["patient"].to_numpy(str)
    scores = np.zeros((len(units), len(classes)))
    for test in members(fold):
        train = fold != fold[test[0]]
        prepared = corrected(correction, features[train], site[train], features[test], site[test])
        head = fit_head(prepared.train, labels[train], patients[train], weights=prepared.weights)
        scores[np.ix_(test, [list(classes).index(name) for name in head.classes])] = head.predict(
            prepared.test
        )
    return scores
