"""The scored rows of an outcome as integer codes, in an order that owes nothing to names or row order."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike


def codes(values: ArrayLike) -> np.ndarray:
    """0, 1, 2, ... for the distinct values, in sorted order."""
    return np.asarray(pd.factorize(np.asarray(values), sort=True)[0], dtype=np.int64)


def crossed(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A code for each combination of two codes."""
    return np.unique(first * (second.max() + 1) + second, return_inverse=True)[1]


def group_sums(values: np.ndarray, group: np.ndarray, groups: int) -> np.ndarray:
    """Sums (groups, C) of the rows of `values` (N, C)."""
    return np.stack([np.bincount(group, column, groups) for column in values.T], axis=1)


def scored_classes(is_class: np.ndarray, site: np.ndarray, preserved_fold: np.ndarray | None) -> np.ndarray:
    """Classes found at two or more sites, and in each preserved-site fold that has classes to compare."""
    scored = np.count_nonzero(group_sums(is_class, site, site.max() + 1), axis=0) > 1
    if preserved_fold is not None:
        in_fold = group_sums(is_class, preserved_fold, preserved_fold.max() + 1) > 0
        comparable = in_fold[in_fold.sum(axis=1) > 1]
        scored &= comparable.all(axis=0) & comparable.any(axis=0)
    return np.flatnonzero(scored)


@dataclass(frozen=True)
class Units:
    """Rows (patients, or slides), sorted by patient."""

    patient: np.ndarray
    site: np.ndarray
    is_class: np.ndarray  # (N, C) of bool
    scored: np.ndarray  # the columns that scoring averages over

    @cached_property
    def first_row(self) -> np.ndarray:
        """Of each patient."""
        return np.flatnonzero(np.diff(self.patient, prepend=-1))

    @cached_property
    def rows_of_patient(self) -> np.ndarray:
        return np.bincount(self.patient)

    @cached_property
    def positive(self) -> np.ndarray:
        """(N, scored classes) of bool."""
        return self.is_class[:, self.scored]

    def patient_means(self, values: np.ndarray) -> np.ndarray:
        return group_sums(values, self.patient, len(self.first_row)) / self.rows_of_patient[:, None]


@dataclass(frozen=True)
class Scheme:
    """Out-of-fold scores under one kind of fold."""

    fold: np.ndarray
    scores: np.ndarray  # (N, scored classes)
