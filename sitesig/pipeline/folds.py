"""The step that assigns patients to folds."""

import json
from functools import partial

import pandas as pd

from sitesig.errors import InputError
from sitesig.lake.fingerprint import Work, digest_rows
from sitesig.lake.records import Record
from sitesig.lake.schema import Table, read_frame
from sitesig.lake.store import Draft
from sitesig.lake.tables.clinical import FOLD_ASSIGNMENTS, FOLD_QUALITY, LABELS, PATIENTS
from sitesig.lake.tables.models import GIVEN_SCORES
from sitesig.pipeline.patients import in_large_sites, with_slides
from sitesig.pipeline.scope import Scope
from sitesig.study.settings import SITE


def labelled_units(scope: Scope) -> dict[str, pd.DataFrame]:
    """For each outcome, and for site: the patient, slide, site and label of all that can be modelled."""
    labels = with_slides(scope, scope.frame(LABELS))
    units = {name: labels[labels["outcome"] == name] for name in scope.cohort.outcome_names}
    patients = in_large_sites(scope, with_slides(scope, scope.frame(PATIENTS)))
    # A site must have a patient for every fold to be told from the others.
    patients = patients[patients.groupby("site")["patient"].transform("size") >= scope.settings.folds]
    units[SITE] = patients.assign(slide=None, label=patients["site"])
    return {
        name: rows[["patient", "slide", "site", "label"]].reset_index(drop=True)
        for name, rows in units.items()
    }


def assign_folds(scope: Scope) -> Record:
    k, seed = scope.settings.folds, scope.settings.seed
    given = scope.frame(GIVEN_SCORES, columns=["patient", "scheme", "fold"]).drop_duplicates()
    records = []
    for outcome, units in labelled_units(scope).items():
        inputs, settings = {"labels": digest_rows(units)}, {"outcome": outcome, "folds": k, "seed": seed}
        if outcome == SITE:
            split = partial(_split_sites, units, k, seed)
        else:
            inputs["given folds"] = digest_rows(given)
            split = partial(_split_outcome, outcome, units, given, k, seed)
        records.append(scope.once(Work("split", 1, inputs, settings), split))

    def gather() -> dict[Table, pd.DataFrame]:
        files = [scope.path(record.files[FOLD_ASSIGNMENTS.file_name]) for record in records]
        return {
            FOLD_ASSIGNMENTS: pd.concat(map(read_frame, files)),
            FOLD_QUALITY: pd.DataFrame([record.facts for record in records if record.facts]),
        }

    return scope.derive("fold_assignments", 1, gather, records=records)


def _split_outcome(
    outcome: str, units: pd.DataFrame, given: pd.DataFrame, k: int, seed: int, draft: Draft
) -> None:
    """Folds that come with the user's scores take the place of ours."""
    from sitesig.folds.plan import FoldPlan, plan_folds

    stated, unstated = given.dropna(), set(given.loc[given["fold"].isna(), "scheme"])
    _refuse_divided_sites(stated.merge(units, on="patient") if len(stated) else stated)
    if given.empty or "preserved" in unstated:
        plan = plan_folds(units, k, seed)
    else:
        plan = FoldPlan(_standard_only(units, k, seed))
    rows = plan.assignments
    if len(given) and not plan.reason:
        rows = pd.concat([stated, rows[rows["scheme"].isin(unstated)]])
    FOLD_ASSIGNMENTS.write(rows.assign(outcome=outcome), draft.file(FOLD_ASSIGNMENTS.file_name))
    draft.facts = {
        "outcome": outcome,
        "objective": plan.objective,
        "proved_optimal": plan.proved_optimal,
        "gap": plan.gap,
        "largest_deviation": plan.largest_deviation,
        "unscored_classes": json.dumps(list(plan.unscored_classes), ensure_ascii=False),
        "reason": plan.reason,
    }


def _refuse_divided_sites(folds: pd.DataFrame) -> None:
    preserved = folds[folds["scheme"] == "preserved"]
    if len(preserved) and (spread := preserved.groupby("site")["fold"].nunique()).max() > 1:
        raise InputError(
            f"The table's `fold` or `preserved_fold` divides the site '{spread.idxmax()}', so no score is "
            "from an unseen site. Give them as standard scores, with their folds in `standard_fold`."
        )


def _standard_only(units: pd.DataFrame, k: int, seed: int) -> pd.DataFrame:
    from sitesig.folds.standard import standard_folds

    folds = standard_folds(units, k, seed)
    return pd.DataFrame({"scheme": "standard", "patient": folds.index, "fold": folds.array})


def _split_sites(units: pd.DataFrame, k: int, seed: int, draft: Draft) -> None:
    rows = _standard_only(units, k, seed) if units["site"].nunique() > 1 else pd.DataFrame()
    FOLD_ASSIGNMENTS.write(rows.assign(outcome=SITE), draft.file(FOLD_ASSIGNMENTS.file_name))
