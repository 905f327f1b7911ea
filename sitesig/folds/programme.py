"""Preserved-site folds as the paper's mixed-integer quadratic programme, solved through CVXPY by SCIP."""

import warnings

import numpy as np

from sitesig.errors import InputError, RunError
from sitesig.folds import search

try:
    import cvxpy
    import pyscipopt  # noqa: F401
except ImportError as error:
    raise InputError(
        "The cvxpy solver is not installed. Install it with: pip install 'sitesig[cvxpy]'"
    ) from error

_MOST_NODES = 20_000


def formulate(
    counts: np.ndarray, k: int, *, classes_excused: int = 0
) -> tuple[cvxpy.Problem, cvxpy.Variable]:
    """The programme, and its variable: whether each site (row) is in each fold (column).

    To equations 9 and 10 it adds that no fold is empty, and that the classes found at `k` or more sites
    are in every fold, all but `classes_excused` of them.
    """
    member = cvxpy.Variable((len(counts), k), boolean=True)
    constraints = [cvxpy.sum(member, axis=1) == 1, cvxpy.sum(member, axis=0) >= 1]
    present = counts[:, search.coverable(counts, k)].T > 0
    if len(present):
        excused = cvxpy.Variable((len(present), 1), boolean=True)
        constraints += [
            present @ member + excused @ np.ones((1, k)) >= 1,
            cvxpy.sum(excused) <= classes_excused,
        ]
    error = cvxpy.sum_squares(k * counts.T @ member - np.tile(counts.sum(axis=0)[:, None], k))
    return cvxpy.Problem(cvxpy.Minimize(error), constraints), member


def solve_programme(counts: np.ndarray, k: int) -> tuple[np.ndarray, int]:
    """The best split found and a lower bound on the cost of any split, as `search.search` gives them."""
    for excused in range(counts.shape[1] + 1):
        problem, member = formulate(counts, k, classes_excused=excused)
        try:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Solution may be inaccurate")  # the gap says so
                problem.solve(solver="SCIP", scip_params={"limits/totalnodes": _MOST_NODES})
        except cvxpy.SolverError:
            break
        if member.value is not None:
            folds = member.value.argmax(axis=1)
            objective = search.objective(counts, folds, k)
            proved = problem.status == cvxpy.OPTIMAL
            dual_bound = problem.solver_stats.extra_stats["model"].getDualbound()
            bound = objective if proved else int(np.clip(dual_bound, 0, objective))
            return folds, bound + excused * search.penalty(counts, k)
    raise RunError("SCIP found no split within its limit. Use the default solver, branch_and_bound.")
