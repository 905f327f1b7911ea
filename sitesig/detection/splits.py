"""The paper's sets, split by patient and stratified by their slides' labels."""

import numpy as np
import pandas as pd

from sitesig.errors import InputError
from sitesig.folds.standard import standard_folds

TRAINING, TUNING, POST_PROCESSING, TEST, NORMALIZER = (
    "training",
    "tuning",
    "post_processing",
    "test",
    "normalizer",
)
_ONE_IN = 6  # the paper kept 96 of 582 slides for post-processing, and 84 of 486 for tuning


def split_development(slides: pd.DataFrame, folds: int, seed: int) -> pd.DataFrame:
    """`fold`, `patient` and `subset`, from `patient` and `cancer`. The final network's fold is null."""
    units = slides[["patient"]].assign(label=slides["cancer"].astype(bool))

    def part(patients: pd.Index, k: int) -> pd.Series:
        return standard_folds(units[units["patient"].isin(patients)], k, seed)

    everyone = part(pd.Index(units["patient"]), _ONE_IN)
    rest = everyone.index[everyone != 1]
    fold_of, parts = part(rest, folds), []
    for fold in (*range(1, folds + 1), None):
        subset = pd.Series(POST_PROCESSING, everyone.index, name="subset")
        subset[rest] = TEST
        fitted = part(rest[fold_of != fold], _ONE_IN)
        subset[fitted.index] = np.where(fitted == 1, TUNING, TRAINING)
        classes = units.groupby(units["patient"].map(subset))["label"].nunique()
        if len(classes) < 3 + (fold is not None) or classes.min() < 2:
            patients = units.groupby("patient")["label"].any()
            raise InputError(
                f"The development cohort has {patients.sum()} patients with cancer and {(~patients).sum()} "
                "without, too few for both classes in every training, tuning, post-processing and test set. "
                "Add patients (12 of each are enough for 3 folds), or lower `folds`."
            )
        parts.append(subset.reset_index().assign(fold=fold))
    return pd.concat(parts, ignore_index=True)


def choose_slides(slides: pd.DataFrame, count: int, seed: int) -> pd.DataFrame:
    """Up to `count` slides, without regard to labels: one from each patient before any gives a second."""
    shuffled = slides.sort_values("slide").sample(frac=1, random_state=seed)
    return shuffled.iloc[np.argsort(shuffled.groupby("patient").cumcount().to_numpy(), kind="stable")[:count]]
