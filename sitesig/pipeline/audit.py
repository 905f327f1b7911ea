"""The verdict on a user's own features or predictions, as a one-cohort study."""

import os
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, fields
from math import nan
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from sitesig.bias.results import OutcomeEvidence
from sitesig.errors import InputError
from sitesig.lake.tables.clinical import EXCLUSIONS, PATIENT_SLIDES
from sitesig.lake.tables.models import FEATURE_COLUMNS, PREDICTIONS
from sitesig.lake.tables.results import MITIGATIONS, OUTCOME_BIAS, SITE_PREDICTION
from sitesig.models.settings import CORRECTIONS
from sitesig.pipeline.audit_folder import Source, as_file, claimed, write_study
from sitesig.pipeline.graph import select_assets
from sitesig.pipeline.local import run_locally
from sitesig.pipeline.report import current_report
from sitesig.pipeline.scope import Scope
from sitesig.pipeline.scored import outcome_predictions, widen
from sitesig.study.file import Study
from sitesig.study.settings import SITE

_COHORT = "audit"
_RESULTS = (OUTCOME_BIAS, SITE_PREDICTION, MITIGATIONS)


@dataclass(frozen=True, kw_only=True)
class Audit(OutcomeEvidence):
    """A row of `outcome_bias`, with how well the features reveal the site and which columns they were."""

    outcome: str
    condition: str
    verdict: str
    q_signal: float
    q_inflation: float
    site_auroc: float
    feature_columns: tuple[str, ...]
    columns_left_out: dict[str, str]
    unscored_classes: tuple[str, ...]  # at too few sites; their patients count against the other classes
    left_out: dict[str, int]  # patients and slides, by reason
    corrections: list[dict[str, Any]]  # the rows of `mitigations`, best first
    report: Path | None

    def __repr__(self) -> str:
        return f"Audit({self.outcome}: {self.verdict}. {self.reason})"


def audit(
    table: Source,
    outcome: str,
    *,
    features: Source | None = None,
    score: str | None = None,
    score_preserved: str | None = None,
    positive: str | int | None = None,
    patient: str | None = None,
    site: str | None = None,
    slide: str | None = None,
    per_slide: bool = False,
    feature_columns: Sequence[str] = (),
    subgroups: Sequence[str] = (),
    corrections: bool = False,
    k: int = 3,
    min_site_size: int = 10,
    seed: int = 0,
    out: str | Path | None = None,
) -> Audit:
    """Say how much of an outcome's accuracy survives at unseen sites.

    `table` has patients, sites and the outcome. Give either `features`, with a patient or slide column,
    or the table's columns of out-of-fold scores: `score` from standard folds, `score_preserved` from
    preserved-site folds, or both. With `out`, that folder becomes a study with a report.
    """
    if (features is None) == (score is None and score_preserved is None):
        raise InputError("Give either features, or a column of out-of-fold scores, but not both.")
    if corrections and features is None:
        raise InputError("Corrections change features, so they cannot be tried on scores.")
    if outcome == SITE:
        raise InputError(
            "Every audit of features says how well they tell the site. Give another outcome, or rename "
            "the column if it means something else, such as the tumour's site."
        )
    if positive is not None and features is not None:
        warnings.warn("The positive class is ignored: it says only what a high score means.", stacklevel=2)
    with TemporaryDirectory() as scratch, claimed(folder := Path(out or scratch).resolve()):
        cohort: dict[str, Any] = {
            "tables": [as_file(table, folder, "table")],
            "columns": _given(patient=patient, site=site, slide=slide),
            "slide_outcomes" if per_slide else "outcomes": [outcome],
            "subgroups": _listed(subgroups),
        }
        if features is None:
            cohort["scores"] = _given(standard=score, preserved=score_preserved, positive=positive)
        else:
            cohort |= {
                "features": cohort["tables"][0]
                if features is table
                else as_file(features, folder, "features"),
                "feature_columns": _listed(feature_columns),
            }
        settings = {
            "title": f"Site audit of {outcome}",
            "cohorts": {_COHORT: {key: value for key, value in cohort.items() if value}},
            "corrections": list(CORRECTIONS) if corrections else [],
            "folds": k,
            "min_site_size": min_site_size,
            "seed": seed,
        }
        study = write_study(folder, settings)
        try:
            run_locally(study, select_assets(study, [] if out else [table.asset for table in _RESULTS]))
        except InputError as error:
            # The scratch folder's files are gone by the time that the message is read.
            raise InputError(str(error).replace(f"{Path(scratch).resolve()}{os.sep}", "")) from None
        return _result(study, current_report(study)[0] if out else None)


def _listed(names: Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)


def _given(**values: object) -> dict[str, str]:
    return {key: str(value) for key, value in values.items() if value is not None}


def _count(kind: str, reasons: pd.Series) -> dict[str, int]:
    return {f"{kind}: {reason}": int(count) for reason, count in reasons.value_counts().items()}


def _result(study: Study, report: Path | None) -> Audit:
    scope = Scope(study, _COHORT)
    [row] = scope.frame(OUTCOME_BIAS).to_dict("records")
    reasons = scope.frame(FEATURE_COLUMNS).set_index("name")["excluded_reason"]
    excluded = scope.frame(EXCLUSIONS)
    wholly = excluded["outcome"].isna()
    also = (excluded["outcome"] == row["outcome"]) & ~excluded["patient"].isin(excluded["patient"][wholly])
    predictions = outcome_predictions(scope.frame(PREDICTIONS))
    unscored = [name for *_, rows in predictions for name in widen(rows).unscored_classes]
    known = {field.name for field in fields(Audit)}
    return Audit(
        **{name: value for name, value in row.items() if name in known},
        site_auroc=next(iter(scope.frame(SITE_PREDICTION)["auroc"]), nan),
        feature_columns=tuple(reasons.index[reasons.isna()]),
        columns_left_out=reasons.dropna().to_dict(),
        unscored_classes=tuple(unscored),
        left_out={
            **_count("slides", scope.frame(PATIENT_SLIDES)["excluded_reason"]),
            **_count("patients or labels", excluded.loc[wholly | also, "reason"]),
        },
        corrections=scope.frame(MITIGATIONS).to_dict("records"),
        report=report,
    )
