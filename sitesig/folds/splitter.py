"""Preserved-site cross-validation as a scikit-learn splitter."""

from collections.abc import Iterator
from typing import Any, ClassVar, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.model_selection import BaseCrossValidator
from sklearn.utils import check_consistent_length

from sitesig.errors import InputError
from sitesig.folds.preserved import Solver, check_fold_count, preserved_site_folds
from sitesig.folds.strata import site_counts


class PreservedSiteKFold(BaseCrossValidator):
    """K-fold splits that keep each site whole and balance `y` as well as any such split can.

    `groups` are the sites. `y` may be classes, a continuous outcome, several outcomes as columns, or
    None. `n_splits="sites"` leaves one site out at a time.

    >>> cross_validate(model, X, y, groups=sites, cv=PreservedSiteKFold(3))  # doctest: +SKIP
    """

    # With metadata routing switched on, scikit-learn passes `groups` only to splitters that ask.
    __metadata_request__split: ClassVar = {"groups": True}

    def __init__(self, n_splits: int | Literal["sites"] = 3, *, solver: Solver = "branch_and_bound") -> None:
        if n_splits != "sites":
            check_fold_count(n_splits)
        self.n_splits = n_splits
        self.solver = solver

    def get_n_splits(self, X: Any = None, y: Any = None, groups: ArrayLike | None = None) -> int:
        return _sites(groups).nunique() if self.n_splits == "sites" else self.n_splits

    def split(
        self, X: Any, y: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The training and test rows of each fold."""
        sites = _sites(groups)
        check_consistent_length(X, sites)
        counts = site_counts(sites, y)
        if self.n_splits == "sites":
            if len(counts) < 2:
                raise InputError("Leaving one site out needs at least two sites.")
            fold_of_site = np.arange(len(counts))
        else:
            fold_of_site = preserved_site_folds(counts, self.n_splits, solver=self.solver).fold_of_site
        folds = fold_of_site[counts.index.get_indexer(sites)]
        for fold in range(folds.max() + 1):
            yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)


def _sites(groups: ArrayLike | None) -> pd.Series:
    if groups is None:
        raise InputError("PreservedSiteKFold needs each row's site. Pass them as `groups`.")
    return pd.Series(np.asarray(groups, dtype=object).ravel())
