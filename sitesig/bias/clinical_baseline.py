"""Predicting site from clinical variables alone: the baseline of Howard et al. 2021."""

import warnings

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

_HIDDEN, _EPOCHS, _BATCH = 500, 30, 32


def site_scores(training: pd.DataFrame, sites: pd.Series, tested: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Each tested row's probability of each site. Columns hold classes; a missing one is a class too."""
    network = MLPClassifier(
        _HIDDEN, alpha=0, batch_size=min(_BATCH, len(training)), max_iter=_EPOCHS, random_state=seed
    )
    model = make_pipeline(
        OneHotEncoder(handle_unknown="ignore", sparse_output=False, dtype=np.float32), network
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(training.fillna("").to_numpy(str), sites.to_numpy(str))
    scores = model.predict_proba(tested.fillna("").to_numpy(str))
    # Patients with the same variables must tie, whatever the rounding of their row in a matrix product.
    return pd.DataFrame(scores.astype(float).round(5), tested.index, model.classes_)
