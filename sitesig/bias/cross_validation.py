"""Out-of-fold scores of ridge heads, for features held in memory."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from sitesig.bias.corrections import Correction, corrected
from sitesig.bias.permutation import members
from sitesig.bias.results import SitePrediction
from sitesig.bias.site_prediction import assess_site_prediction
from sitesig.bias.units import codes
from sitesig.errors import InputError
from sitesig.folds.standard import standard_folds
from sitesig.models.heads import fit_head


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
        scores[np.ix_(test, pd.Index(classes).get_indexer(head.classes))] = head.predict(prepared.test)
    return scores


def predict_sites(
    features: np.ndarray,
    units: pd.DataFrame,
    *,
    k: int = 3,
    min_site_patients: int = 10,
    correction: Correction = "none",
    seed: int = 0,
) -> SitePrediction:
    """Cross-validate a head that names the site from each patient's mean features, among the larger sites.

    `units` has the columns `patient` and `site`. With fewer than two such sites every figure is NaN.
    """
    patients = units.groupby("patient", as_index=False)["site"].first()
    large = (patients.groupby("site")["site"].transform("size") >= min_site_patients).to_numpy()
    patients = patients[large].assign(label=lambda table: table["site"])
    sites = sorted(patients["site"].unique())
    if len(sites) < 2:
        return SitePrediction()
    means = pd.DataFrame(features).groupby(codes(units["patient"])).mean().to_numpy()[large]
    folds = patients["patient"].map(standard_folds(patients, k, seed))
    scores = out_of_fold_scores(means, patients, folds, sites, correction=correction)
    return assess_site_prediction(patients["site"], folds, scores, sites)
