"""Every fitted thing behind a result, with the patients that it was trained and tested on."""

from collections.abc import Iterator
from dataclasses import dataclass

import pandas as pd

from sitesig.lake.schema import Table
from sitesig.lake.tables.clinical import FOLD_ASSIGNMENTS
from sitesig.lake.tables.detection import (
    CENTRE_NORMALIZERS,
    DETECTION_RESULTS,
    FINAL_MAPS,
    FINAL_NETWORK,
    FOLD_MAPS,
    FOLD_NETWORKS,
    SITE_NORMALIZERS,
)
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
        if dossier.has(SITE_NORMALIZERS, cohort):
            yield from _fitted_on(dossier, SITE_NORMALIZERS.asset, cohort)
    for networks, maps in ((FOLD_NETWORKS, FOLD_MAPS), (FINAL_NETWORK, FINAL_MAPS)):
        if dossier.has(networks, None):
            yield from _detectors(dossier, networks, maps)
    for table in (CENTRE_NORMALIZERS, DETECTION_RESULTS):
        if dossier.has(table, None):
            yield from _fitted_on(dossier, table.asset, None)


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


def _detectors(dossier: Dossier, networks: Table, maps: Table) -> Iterator[FittedModel]:
    """A network once for each cohort that it met, since a patient's name holds only within a cohort."""
    mapped = dossier.frame(maps, None).fillna({"fold": 0})
    for row in dossier.frame(networks, None).fillna({"fold": 0}).itertuples():
        record, own = (
            dossier.record(row.record),
            mapped[(mapped["network"] == row.network) & (mapped["fold"] == row.fold)],
        )
        trained = frozenset(record.facts["trained_on"] if record else ())
        for cohort, scored in own.groupby("cohort"):
            sides = trained if cohort == row.cohort else frozenset(), frozenset(scored["patient"])
            yield FittedModel(
                str(cohort), networks.asset, row.network, None, int(row.fold) or None, row.record, *sides
            )


def _fitted_on(dossier: Dossier, asset: str, cohort: str | None) -> Iterator[FittedModel]:
    """Normalisers and slide classifiers, of which the records give only the training side."""
    for record in dossier.pieces(dossier.manifest(cohort, asset)):
        for side in (record.facts, record.facts.get("target")):
            if isinstance(side, dict) and "trained_on" in side:
                owner, trained = str(side.get("cohort", cohort)), frozenset(side["trained_on"])
                yield FittedModel(
                    owner, asset, record.operation, None, None, record.name, trained, frozenset()
                )
