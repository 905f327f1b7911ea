"""Out-of-fold scores of the user's own model, and the folds that they were made under."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from sitesig.clinical.cohort import EXCLUSION_COLUMNS, ClinicalCohort, stacked
from sitesig.clinical.columns import unit_of
from sitesig.clinical.records import JoinedTables, join_tables, single_values
from sitesig.clinical.settings import Columns, Scores
from sitesig.clinical.tables import read_table
from sitesig.clinical.values import class_key, listed, numbers, yes_or_no
from sitesig.errors import InputError
from sitesig.settings import suggest


def with_scores(
    cohort: ClinicalCohort, tables: Sequence[Path], columns: Columns, scores: Scores, outcome: str
) -> tuple[ClinicalCohort, pd.DataFrame]:
    """The cohort less the labels that have no score, and the scores."""
    joined = join_tables({str(path): read_table(path) for path in tables}, columns)
    units = cohort.labels[cohort.labels["outcome"] == outcome]
    if units["label"].nunique() < 2:
        return cohort, pd.DataFrame()
    found = _read_scores(joined, scores, units)
    if found.empty:
        raise InputError(
            f"{joined.where(next(iter(scores.columns.values())))} has no score for any labelled row."
        )
    _refuse_equal_schemes(found, scores)
    key = unit_of(units)
    unscored = units[~units[key].isin(found[key])].assign(reason="no score, or no fold")
    exclusions = stacked([cohort.exclusions, unscored], EXCLUSION_COLUMNS)
    return replace(cohort, labels=cohort.labels.drop(unscored.index), exclusions=exclusions), found


def _read_scores(joined: JoinedTables, scores: Scores, units: pd.DataFrame) -> pd.DataFrame:
    """Patient, slide, scheme, fold, class and score, for each labelled unit that has all of its scores.

    A patient's rows are averaged, unless `units` are slides. Fold is NaN if the table does not give it.
    """
    key = unit_of(units)
    classes, parts = sorted(units["label"].unique()), []
    for scheme, column in scores.columns.items():
        wide = _score_columns(joined, column, classes, scores.positive, key).reindex(units[key])
        fold = _folds(joined, scheme, scores).reindex(units["patient"]).to_numpy()
        known = units[["patient", "slide"]].assign(scheme=scheme, fold=fold)
        parts += [known.assign(**{"class": name, "score": wide[name].to_numpy()}) for name in classes]
    long = pd.concat(parts, ignore_index=True)
    no_fold = long["fold"].isna() & long["fold"].notna().groupby(long["scheme"]).transform("any")
    return long[~long[key].isin(long.loc[long["score"].isna() | no_fold, key])]


def _refuse_equal_schemes(found: pd.DataFrame, scores: Scores) -> None:
    by_scheme = [rows.to_numpy() for _, rows in found.groupby("scheme")["score"]]
    if len(by_scheme) == 2 and np.array_equal(*by_scheme):
        raise InputError(
            f"'{scores.standard}' and '{scores.preserved}' are the same scores, which cannot be out-of-fold "
            "under both standard and preserved-site folds. "
            "Give them only for the kind of folds that their model was trained under."
        )


def _score_columns(
    joined: JoinedTables, column: str, classes: list[str], positive: str | None, key: str
) -> pd.DataFrame:
    def mean(name: str) -> pd.Series:
        cells = joined.cells(name)
        return numbers(cells["value"], joined.where(name)).groupby(cells[key]).mean()

    # Beside a column `p`, `p_0` and `p_1` may well be an ensemble's members.
    named_alone = len(classes) == 2 and joined.has(column)
    if not named_alone and all(joined.has(f"{column}_{name}") for name in classes):
        return pd.DataFrame({name: mean(f"{column}_{name}") for name in classes})
    if len(classes) != 2:
        raise InputError(
            f"The outcome has {len(classes)} classes, so its scores need a column for each: "
            f"{listed([f'{column}_{name}' for name in classes])}."
        )
    score, sought = mean(column), _positive_class(classes, positive, column)
    return pd.DataFrame({name: score if name == sought else 1 - score for name in classes})


def _positive_class(classes: list[str], positive: str | None, column: str) -> str:
    if positive is not None:
        matches = [name for name in classes if class_key(name) == class_key(positive)]
        if not matches:
            raise InputError(f"The outcome has no class '{positive}'. {suggest(positive, classes)}")
        return matches[0]
    affirmative = [name for name in classes if yes_or_no(name)]
    # 1 is the positive class beside 0, but beside 2 it may be either.
    if len(affirmative) != 1 or not any(yes_or_no(name) is False or name == "-1" for name in classes):
        raise InputError(
            f"It is unclear whether a high '{column}' means '{classes[0]}' or '{classes[1]}'. "
            "Name that class as `positive` (--positive on the command line)."
        )
    return affirmative[0]


def _folds(joined: JoinedTables, scheme: str, scores: Scores) -> pd.Series:
    """`sitesig folds` writes `fold` for preserved-site folds; with standard scores alone, it is theirs."""
    names = [f"{scheme}_fold", *(["fold"] if scheme == "preserved" or not scores.preserved else [])]
    column = next(filter(joined.has, names), None)
    if column is None:
        return pd.Series(dtype=float)
    folds = single_values(
        joined.cells(column), "patient", f"'{column}'", "Keep a patient's rows in one fold."
    )
    return folds.map(class_key).rank(method="dense")
