"""Folds that keep each site whole and each class as even as possible (Howard et al. 2021, eq. 9 and 10)."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from sitesig.errors import InputError
from sitesig.folds import search

Solver = Literal["branch_and_bound", "cvxpy"]

DEFAULT_BUDGET = 1_000_000_000
_MOST_SITES = 20_000
_MOST_FOLDS = 50
_MOST_PATIENTS = 2_000_000  # keeps every cost within 64 bits


@dataclass(frozen=True)
class SiteFolds:
    """A split of sites into folds."""

    fold_of_site: np.ndarray  # 0 to k − 1, numbered in order of first appearance
    fold_counts: np.ndarray  # folds × classes
    objective: int  # Σ over folds and classes of (k × count − class total)²
    proved_optimal: bool
    gap: int  # the most by which a better split could lower the objective

    @property
    def largest_deviation(self) -> int:
        """The most patients by which a class in a fold misses perfect stratification; 0 is perfect."""
        share = self.fold_counts.mean(axis=0)
        return int(np.maximum(self.fold_counts - np.ceil(share), np.floor(share) - self.fold_counts).max())


def preserved_site_folds(
    counts: ArrayLike,
    k: int = 3,
    *,
    solver: Solver = "branch_and_bound",
    budget: int = DEFAULT_BUDGET,
) -> SiteFolds:
    """Split sites into `k` folds, given patient counts of shape sites × classes.

    No fold is empty, and as many classes as any split allows are in every fold. Among such splits the
    objective is minimised. `budget` limits the branch and bound by work rather than by time, so the
    answer is the same on every machine. To balance several outcomes, put their counts side by side.

    >>> preserved_site_folds([[10, 2], [6, 1], [4, 1], [9, 3]], k=3).fold_of_site
    array([0, 1, 1, 2])
    """
    table = _checked(counts, k)
    occupied = table.any(axis=1)
    folds = np.zeros(len(table), int)
    if solver == "branch_and_bound":
        folds[occupied], bound = search.search(table[occupied], k, budget)
    elif solver == "cvxpy":
        from sitesig.folds.programme import solve_programme

        folds[occupied], bound = solve_programme(table[occupied], k)
    else:
        raise InputError(f"There is no solver '{solver}'. Choose from: branch_and_bound, cvxpy.")

    first_site_of_fold = np.unique(folds, return_index=True)[1]
    folds = first_site_of_fold.argsort().argsort()[folds]
    objective = search.objective(table, folds, k)
    shortfall = search.cost(table, folds, k) - bound
    return SiteFolds(
        folds, search.fold_counts(table, folds, k), objective, shortfall == 0, min(shortfall, objective)
    )


def check_fold_count(k: int) -> None:
    if not isinstance(k, int | np.integer) or not 2 <= k <= _MOST_FOLDS:
        raise InputError(f"The number of folds must be a whole number from 2 to {_MOST_FOLDS}, not {k!r}.")


def _checked(counts: ArrayLike, k: int) -> np.ndarray:
    check_fold_count(k)
    expected = "Counts must be a table of sites × classes that holds whole numbers, none negative."
    try:
        table = np.asarray(counts, dtype=float)
    except (TypeError, ValueError) as error:
        raise InputError(expected) from error
    if table.ndim != 2 or not ((table >= 0) & (table == table.round())).all():
        raise InputError(expected)
    if len(table) > _MOST_SITES or table.sum() > _MOST_PATIENTS:
        raise InputError(
            f"Folds can be made for up to {_MOST_SITES:,} sites and {_MOST_PATIENTS:,} patients. "
            "Check that the sites are not identifiers."
        )
    if (sites := int(table.any(axis=1).sum())) < k:
        raise InputError(f"{k} folds need at least {k} sites with patients, not {sites}. Use fewer folds.")
    return table.astype(np.int64)
