"""Standard folds: stratified by label and grouped by patient, with no regard to site."""

import numpy as np
import pandas as pd

from sitesig.folds.preserved import check_fold_count


def label_counts(units: pd.DataFrame) -> pd.DataFrame:
    """Rows of `units` per patient (sorted) and label.

    Labels are ordered rarest first, then by which patients have them, and never by name. Whatever is
    built on this order is therefore the same after classes are renamed or rows are shuffled.
    """
    patient, patients = pd.factorize(units["patient"], sort=True)
    label, labels = pd.factorize(units["label"], sort=True)
    counts = np.zeros((len(patients), len(labels)), np.int32)
    np.add.at(counts, (patient, label), 1)
    order = sorted(
        range(len(labels)), key=lambda column: (counts[:, column].sum(), counts[:, column].tobytes())
    )
    return pd.DataFrame(counts[:, order], index=patients.rename("patient"), columns=labels[order])


def standard_folds(units: pd.DataFrame, k: int, seed: int) -> pd.Series:
    """The fold (1 to `k`) of each patient, from the columns `patient` and `label`.

    Patients with the same labels are shuffled and dealt out in turn, so with one row per patient every
    class, and every fold, is even to within one.
    """
    check_fold_count(k)
    counts = label_counts(units)
    shuffle = np.random.default_rng(seed).permutation(len(counts))
    dealing_order = np.lexsort((shuffle, *counts.to_numpy().T[::-1]))
    return pd.Series(dealing_order.argsort() % k + 1, index=counts.index, name="fold")
