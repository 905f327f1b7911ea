"""The verdict on a user's own features or predictions, as a one-cohort study."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from math import nan
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import yaml
from filelock import FileLock

from sitesig.arrays import write_array
from sitesig.atomic import replacing
from sitesig.bias.results import OutcomeEvidence
from sitesig.errors import InputError
from sitesig.features.frames import identifier_text
from sitesig.lake.tables.clinical import EXCLUSIONS, PATIENT_SLIDES
from sitesig.lake.tables.models import FEATURE_COLUMNS
from sitesig.lake.tables.results import MITIGATIONS, OUTCOME_BIAS, SITE_PREDICTION
from sitesig.models.settings import CORRECTIONS
from sitesig.pipeline.graph import select_assets
from sitesig.pipeline.local import run_locally
from sitesig.pipeline.report import current_report
from sitesig.pipeline.scope import Scope
from sitesig.study.file import STUDY_FILE, Study, load_study

Source: TypeAlias = pd.DataFrame | np.ndarray | str | Path

_COHORT = "audit"
_SAVED = "audited_"
_RESULTS = (OUTCOME_BIAS, SITE_PREDICTION, MITIGATIONS)
_FIRST_LINE = "# Written by `sitesig audit`, which replaces this file each time.\n"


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
    with TemporaryDirectory() as scratch, _claim(folder := Path(out or scratch).resolve()), _undoing(folder):
        cohort: dict[str, Any] = {
            "tables": [_as_file(table, folder, "table")],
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
                else _as_file(features, folder, "features"),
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
        text = _FIRST_LINE + yaml.safe_dump(settings, sort_keys=False, allow_unicode=True)
        with replacing(folder / STUDY_FILE) as temporary:
            temporary.write_text(text, encoding="utf-8")
        study = load_study(folder)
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


def _claim(folder: Path) -> FileLock:
    """A lock, so that audits which share the folder take turns."""
    study = folder / STUDY_FILE
    if folder.is_file() or (
        study.exists() and not study.read_bytes().startswith(_FIRST_LINE.strip().encode())
    ):
        raise InputError(f"{folder} is a file, or holds a study of yours. Give the audit another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    return FileLock(folder / ".audit.lock")


@contextmanager
def _undoing(folder: Path) -> Iterator[None]:
    """After an audit that fails, the folder's study is still the one that its report is of."""
    with TemporaryDirectory(prefix=".", dir=folder) as aside:
        for file in (*folder.glob(STUDY_FILE), *folder.glob(f"{_SAVED}*")):
            if file.is_file():
                shutil.copy2(file, aside)
        try:
            yield
        except BaseException:
            for file in Path(aside).iterdir():
                file.replace(folder / file.name)
            raise


def _as_file(source: Source, folder: Path, role: str) -> str:
    """The source's path from the study file. What is only in memory is saved beside that file."""
    if isinstance(source, str | Path):
        path = Path(source).expanduser().absolute()
        if not path.exists():
            raise InputError(f"There is no {role} at {path}. Check the path.")
        return Path(os.path.relpath(path.parent.resolve() / path.name, folder)).as_posix()
    stem = folder / f"{_SAVED}{role}"
    if not isinstance(source, pd.DataFrame):
        write_array(path := stem.with_suffix(".npy"), np.asarray(source))
        return path.name
    frame = source.rename(columns=str)
    if frame.columns.has_duplicates:
        raise InputError(f"Two columns of the {role} have one name. Rename one.")
    if frame.index.names == [None] and not pd.api.types.is_integer_dtype(frame.index):
        frame = frame.rename_axis("patient")
    frame = frame.reset_index([name for name in frame.index.names if name and name not in frame])
    if role == "features":
        mixed = frame.select_dtypes(object, exclude="str")
        frame.astype(dict.fromkeys(mixed, "str")).to_parquet(
            path := stem.with_suffix(".parquet"), index=False
        )
    else:
        frame.apply(identifier_text).to_csv(path := stem.with_suffix(".csv"), index=False)
    return path.name


def _count(kind: str, reasons: pd.Series) -> dict[str, int]:
    return {f"{kind}: {reason}": int(count) for reason, count in reasons.value_counts().items()}


def _result(study: Study, report: Path | None) -> Audit:
    scope = Scope(study, _COHORT)
    [row] = scope.frame(OUTCOME_BIAS).to_dict("records")
    reasons = scope.frame(FEATURE_COLUMNS).set_index("name")["excluded_reason"]
    excluded = scope.frame(EXCLUSIONS)
    known = {field.name for field in fields(Audit)}
    return Audit(
        **{name: value for name, value in row.items() if name in known},
        site_auroc=next(iter(scope.frame(SITE_PREDICTION)["auroc"]), nan),
        feature_columns=tuple(reasons.index[reasons.isna()]),
        columns_left_out=reasons.dropna().to_dict(),
        left_out={
            **_count("slides", scope.frame(PATIENT_SLIDES)["excluded_reason"]),
            **_count(
                "patients or labels",
                excluded.loc[excluded["outcome"].isna() | (excluded["outcome"] == row["outcome"]), "reason"],
            ),
        },
        corrections=scope.frame(MITIGATIONS).to_dict("records"),
        report=report,
    )
