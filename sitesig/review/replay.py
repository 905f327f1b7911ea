"""Computing the reported figures again: each step runs in a scratch lake, on the stored tables before it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from sitesig.atomic import replacing
from sitesig.bias.simulation import score_experiments
from sitesig.bias.site_prediction import compare_site_predictions
from sitesig.lake.fingerprint import Work
from sitesig.lake.records import Manifest, Record
from sitesig.lake.schema import Table, read_frame
from sitesig.lake.sealed import write_sealed
from sitesig.lake.tables import tables_of
from sitesig.lake.tables.models import MODEL_CHECKPOINTS, PREDICTIONS
from sitesig.lake.tables.results import (
    CLINICAL_BASELINE,
    CLINICAL_BASELINE_SCORES,
    COHORT_STATUS,
    SIMULATION,
    SIMULATION_SCORES,
)
from sitesig.lineage.dossier import Dossier, name_of
from sitesig.pipeline.graph import steps_of
from sitesig.pipeline.local import run_step
from sitesig.pipeline.scope import Scope, freeing_recalled
from sitesig.review import bundle
from sitesig.review.differences import first_difference
from sitesig.study.file import STUDY_FILE, Study
from sitesig.study.settings import StudySettings

_REPLAYED = (
    "clinical_heterogeneity",
    "fold_assignments",
    "image_heterogeneity",
    PREDICTIONS.asset,  # from the stored heads, before refitting replaces them in the scratch lake
    MODEL_CHECKPOINTS.asset,
    "site_prediction",
    "outcome_bias",
    "error_rates",
    "mitigations",
    "detection_results",
    "study_summary",
)
# Their models need pixels, or a long fit, but their figures follow from the stored scores.
_RESCORED = {
    CLINICAL_BASELINE: (CLINICAL_BASELINE_SCORES, compare_site_predictions),
    SIMULATION: (SIMULATION_SCORES, score_experiments),
}
_NAME_THE_LAKE = ["file", "sha256", "record"]


@dataclass
class Replay:
    dossier: Dossier
    tables: int = 0
    skipped: list[str] = field(default_factory=list)

    def differences(self) -> Iterator[str]:
        dossier = self.dossier
        with TemporaryDirectory() as scratch, freeing_recalled():
            study = Study(
                Path(scratch, STUDY_FILE),
                StudySettings.model_validate(dossier.brief.study | {"lake": "lake"}),
            )
            self._fill(study)
            for cohort in (*dossier.brief.cohorts, None):
                tuned = (
                    cohort and study.settings.model.fine_tunes and study.settings.cohorts[cohort].has_slides
                )
                for step in (step for name in _REPLAYED for step in steps_of(study) if step.name == name):
                    wanted = not (tuned and step.name == MODEL_CHECKPOINTS.asset)
                    if wanted and (cohort, step.name) in dossier.versions:
                        scope = Scope(study, cohort)
                        try:
                            yield from self._compare(scope, step.name, run_step(step, scope))
                        except Exception as error:  # noqa: BLE001 (altered tables can break a step in any way)
                            yield f"{name_of(cohort, step.name)} cannot be computed again: {error}"
                yield from self._rescore(cohort)

    def _fill(self, study: Study) -> None:
        lake, dossier = study.open_lake(), self.dossier
        for (cohort, asset), version in dossier.versions.items():
            work = Work("given", 1, {"manifest": version})
            with lake.writing(work) as draft:
                for table in tables_of(asset):
                    if table not in bundle.LEFT_OUT and dossier.has(table, cohort):
                        draft.file(table.file_name).write_bytes(dossier.content(table, cohort))
            files = Scope(study, cohort).record(work.name).files
            lake.publish(
                Manifest(
                    asset=asset,
                    cohort=cohort,
                    fingerprint="",
                    files=files,
                    pieces=[],
                    upstream=[],
                    settings={},
                )
            )
            for record in (
                dossier.pieces(dossier.manifests[version]) if asset == MODEL_CHECKPOINTS.asset else ()
            ):
                for path in bundle.model_files(record):
                    with replacing(lake.path(path)) as temporary:
                        temporary.write_bytes(dossier.read(path))
                if record.operation == "fine_tune":
                    write_sealed(lake.path(f"files/{record.name}.json"), record.model_dump())

    def _compare(self, scope: Scope, asset: str, record: Record) -> Iterator[str]:
        cohort, stored = (
            scope.cohort_name,
            self.dossier.pieces(self.dossier.manifest(scope.cohort_name, asset)),
        )
        version_of = {one.operation: one.version for one in map(scope.record, scope.pieces)}
        if any(version_of.get(one.operation, one.version) != one.version for one in stored):
            self.skipped.append(
                f"Another version of its code made {name_of(cohort, asset)}. "
                "Verify with that version of sitesig, or run the study again."
            )
            return
        # Why a cohort is missing depends on the lake as it then was.
        for table in (one for one in tables_of(asset) if one is not COHORT_STATUS):
            again = read_frame(scope.path(record.files[table.file_name]))
            yield from self._differ(table, cohort, again.drop(columns=_NAME_THE_LAKE, errors="ignore"))
            if table is MODEL_CHECKPOINTS:
                yield from self._other_heads(scope, again)

    def _other_heads(self, scope: Scope, refitted: pd.DataFrame) -> Iterator[str]:
        stored = self.dossier.frame(MODEL_CHECKPOINTS, scope.cohort_name)
        for row in stored.merge(refitted, on=["outcome", "condition", "scheme", "fold"]).itertuples():
            with (
                np.load(BytesIO(self.dossier.read(row.file_x))) as theirs,
                np.load(scope.lake.path(row.file_y)) as ours,
            ):
                shapes = theirs["coefficients"].shape == ours["coefficients"].shape
                if not (shapes and np.allclose(theirs["coefficients"], ours["coefficients"], atol=1e-6)):
                    what = f"{row.outcome}, {row.condition}, {row.scheme}, fold {row.fold}"
                    yield f"{row.file_x} is not the head that its training patients give ({what})."

    def _rescore(self, cohort: str | None) -> Iterator[str]:
        for table, (scores, tabulate) in _RESCORED.items():
            if self.dossier.has(table, cohort) and len(self.dossier.frame(table, cohort)):
                again = tabulate(self.dossier.frame(scores, cohort))
                yield from self._differ(table, cohort, again.filter(table.column_names))

    def _differ(self, table: Table, cohort: str | None, again: pd.DataFrame) -> Iterator[str]:
        self.tables += 1
        if difference := first_difference(self.dossier.frame(table, cohort), again):
            yield f"{name_of(cohort, table.name)} {difference}."
