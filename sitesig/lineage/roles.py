"""Every fitted thing behind a result, with the patients that it was trained and tested on."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from sitesig.lake.tables.clinical import FOLD_ASSIGNMENTS
from sitesig.lake.tables.models import MODEL_CHECKPOINTS
from sitesig.lake.tables.results import CLINICAL_BASELINE, CLINICAL_BASELINE_SCORES, SIMULATION_SCORES
from sitesig.lake.tables.slides import TILE_FILES
from sitesig.lineage.dossier import Dossier
from sitesig.lineage.training_sets import models_in, trained_on


@dataclass(frozen=True)
class FittedModel:
    cohort: str
    asset: str
    what: str
    scheme: str | None
    fold: int | None
    record: str | None
    trained_on: frozenset[str]
    tested_on: frozenset[str]

    def __str__(self) -> str:
        place = [
            self.what,
            *([self.scheme] if self.scheme else []),
            *([f"fold {self.fold}"] if self.fold else []),
        ]
        return f"The model ({', '.join(place)}) in {self.asset} of {self.cohort}"


def fitted_models(dossier: Dossier) -> Iterator[FittedModel]:
    for cohort in dossier.cohorts():
        if dossier.has(MODEL_CHECKPOINTS, cohort):
            yield from _checkpoints(dossier, cohort)
        if dossier.has(CLINICAL_BASELINE, cohort):
            yield from _baselines(dossier, cohort)
        if dossier.has(SIMULATION_SCORES, cohort):
            yield from _simulations(dossier, cohort)


def _patients_by(rows: pd.DataFrame, keys: list[str]) -> dict[tuple, frozenset[str]]:
    return {key: frozenset(patients) for key, patients in rows.groupby(keys)["patient"]}


def _checkpoints(dossier: Dossier, cohort: str) -> Iterator[FittedModel]:
    held_out = _patients_by(dossier.frame(FOLD_ASSIGNMENTS, cohort), ["outcome", "scheme", "fold"])
    for row in dossier.frame(MODEL_CHECKPOINTS, cohort).itertuples():
        record = dossier.record(row.record)
        trained = frozenset(trained_on(record, row.scheme, row.fold) if record else ())
        tested = held_out.get((row.outcome, row.scheme, row.fold), frozenset())
        what = f"{row.outcome}, {row.condition}"
        yield FittedModel(
            cohort, MODEL_CHECKPOINTS.asset, what, row.scheme, row.fold, row.record, trained, tested
        )


def _baselines(dossier: Dossier, cohort: str) -> Iterator[FittedModel]:
    scored, asset = (
        _patients_by(dossier.frame(CLINICAL_BASELINE_SCORES, cohort), ["fold"]),
        CLINICAL_BASELINE.asset,
    )
    for record in dossier.pieces(dossier.manifest(cohort, asset)):
        for model in models_in(record):
            sides = frozenset(model["trained_on"]), scored.get((model["fold"],), frozenset())
            yield FittedModel(cohort, asset, "site", model["scheme"], model["fold"], record.name, *sides)


def _simulations(dossier: Dossier, cohort: str) -> Iterator[FittedModel]:
    """Its networks. Its heads are not kept: each is fitted to the other folds of `simulation_scores`."""
    owner, asset = dossier.frame(TILE_FILES, cohort).set_index("slide")["patient"], SIMULATION_SCORES.asset
    for record in dossier.pieces(dossier.manifest(cohort, asset)):
        for model in models_in(record):
            sides = frozenset(model["trained_on"]), frozenset(owner[model["tested_slides"]])
            yield FittedModel(cohort, asset, "planted signature", None, None, record.name, *sides)
