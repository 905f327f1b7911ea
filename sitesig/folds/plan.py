"""Both kinds of fold for one outcome, or the reason why the cohort cannot have them."""

from dataclasses import dataclass

import pandas as pd

from sitesig.errors import InputError
from sitesig.folds.preserved import Solver, check_fold_count, preserved_site_folds
from sitesig.folds.search import coverable
from sitesig.folds.standard import label_counts, standard_folds
from sitesig.folds.strata import MOST_CLASSES

_LARGEST_SITE_SHARE = 0.85


@dataclass(frozen=True)
class FoldPlan:
    """The folds of one outcome. With a `reason` there are none, and the solver's figures are None."""

    assignments: pd.DataFrame  # patient, scheme ("standard" or "preserved"), fold (1 to k)
    objective: int | None = None
    proved_optimal: bool = False
    gap: int | None = None
    largest_deviation: int | None = None
    unscored_classes: tuple[str, ...] = ()  # too confined to be in every preserved fold
    reason: str | None = None


def with_folds(units: pd.DataFrame, plan: FoldPlan) -> pd.DataFrame:
    """`units` with the columns `standard_fold` and `preserved_fold`."""
    folds = plan.assignments.pivot(index="patient", columns="scheme", values="fold")
    return units.join(folds.add_suffix("_fold"), on="patient")


def plan_folds(
    units: pd.DataFrame,
    k: int,
    seed: int,
    *,
    solver: Solver = "branch_and_bound",
) -> FoldPlan:
    """Plan folds from the columns `patient`, `site` and `label`: a row per patient, or per slide."""
    check_fold_count(k)
    site_of_patient = _site_of_patient(units)
    if reason := _cohort_obstacle(site_of_patient, units["label"].nunique(), k):
        return _no_plan(reason)
    counts = label_counts(units).groupby(site_of_patient).sum()
    if (spread := coverable(counts.to_numpy(), k)).sum() < 2:
        return _no_plan(_confinement(counts.loc[:, ~spread], k))

    split = preserved_site_folds(counts, k, solver=solver)
    unscored = tuple(sorted(counts.columns[(split.fold_counts == 0).any(axis=0)]))
    if counts.shape[1] - len(unscored) < 2:
        return _no_plan(f"No split of the sites was found that puts two classes in each of {k} folds.")
    folds = {
        "standard": standard_folds(units, k, seed),
        "preserved": site_of_patient.map(pd.Series(split.fold_of_site + 1, index=counts.index)),
    }
    assignments = pd.concat(folds, names=["scheme", "patient"]).rename("fold").reset_index()
    return FoldPlan(
        assignments[["patient", "scheme", "fold"]],
        split.objective,
        split.proved_optimal,
        split.gap,
        split.largest_deviation,
        unscored,
    )


def _site_of_patient(units: pd.DataFrame) -> pd.Series:
    if units[["patient", "site", "label"]].isna().any(axis=None):
        raise InputError("Every row needs a patient, a site and a label. Leave out the rows that lack one.")
    sites = units[["patient", "site"]].drop_duplicates().set_index("patient")["site"].sort_index()
    if sites.index.has_duplicates:
        patient = sites.index[sites.index.duplicated()][0]
        raise InputError(f"Patient '{patient}' is listed at more than one site. Give each patient one site.")
    return sites


def _cohort_obstacle(site_of_patient: pd.Series, classes: int, k: int) -> str | None:
    shares = site_of_patient.value_counts(normalize=True)
    if classes == 0:
        return "No patient has a value for this outcome."
    if classes == 1:
        return "Every patient is in the same class, so there is nothing to predict."
    if classes > MOST_CLASSES:
        return f"The outcome has {classes} different values. Group them into at most {MOST_CLASSES} classes."
    if len(shares) < k:
        return (
            f"The patients come from {_sites(len(shares))}, and {k} preserved-site folds need at least {k}."
        )
    if shares.iloc[0] >= _LARGEST_SITE_SHARE:
        return (
            f"Site '{shares.index[0]}' holds {shares.iloc[0]:.0%} of the patients, "
            "which leaves too few elsewhere to train or test on."
        )
    return None


def _confinement(confined: pd.DataFrame, k: int) -> str:
    spread = (confined > 0).sum().sort_index()
    named = " and ".join(f"class '{name}' is found at only {_sites(sites)}" for name, sites in spread.items())
    return f"Two classes must be in each of the {k} preserved-site folds, but {named}."


def _sites(count: int) -> str:
    return "one site" if count == 1 else f"{count} sites"


def _no_plan(reason: str) -> FoldPlan:
    columns = {"patient": "str", "scheme": "str", "fold": "int64"}
    return FoldPlan(pd.DataFrame(columns=list(columns)).astype(columns), reason=reason)
