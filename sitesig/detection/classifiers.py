"""The paper's alternatives to T07, fitted on the features of the post-processing set."""

import numpy as np
import pandas as pd
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC


def alternative_scores(
    known: pd.DataFrame, labels: np.ndarray, unknown: pd.DataFrame, *, first: str, seed: int
) -> dict[str, np.ndarray]:
    """Each classifier's scores for the rows of `unknown`. `first` is the feature that mRMR chose first."""
    if unknown.empty:
        return {}
    direction = 1 if known[first][labels].mean() >= known[first][~labels].mean() else -1
    svm = make_pipeline(StandardScaler(), SVC(class_weight="balanced")).fit(known, labels)
    forest = RandomForestClassifier(random_state=seed).fit(known, labels)
    boosted = GradientBoostingClassifier(random_state=seed).fit(known, labels)
    return {
        "mrmr_feature": direction * unknown[first].to_numpy(),
        "svm": svm.decision_function(unknown),
        "random_forest": forest.predict_proba(unknown)[:, 1],
        "boosted_trees": boosted.predict_proba(unknown)[:, 1],
    }
