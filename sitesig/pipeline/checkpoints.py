"""The step that fits the study's models, as heads or as fine-tunes."""

from collections.abc import Iterator, Sequence

import pandas as pd

from sitesig.lake.records import Record
from sitesig.lake.schema import Table
from sitesig.lake.tables.clinical import FOLD_ASSIGNMENTS
from sitesig.lake.tables.models import MODEL_CHECKPOINTS, SLIDE_EMBEDDINGS, TRAINING_CURVES
from sitesig.lineage.training_sets import models_in
from sitesig.models.prepared import KERAS
from sitesig.pipeline import fine_tunes, heads
from sitesig.pipeline.fan_out import FanOut, Finished, Task
from sitesig.pipeline.scope import Scope


def _plan(scope: Scope) -> list[Task]:
    return (fine_tunes if fine_tunes.fine_tunes(scope) else heads).plan(scope)


def _compute(scope: Scope, tasks: Sequence[Task]) -> Iterator[None]:
    return (fine_tunes if fine_tunes.fine_tunes(scope) else heads).compute(scope, tasks)


def _collect(scope: Scope, finished: list[Finished]) -> Record:
    def make() -> dict[Table, pd.DataFrame]:
        models, points = [], []
        for one in finished:
            record, place = one.stored(), one.task.arguments
            points += [{**place, **point} for point in record.facts.get("curve", ())]
            for model in models_in(record):
                file = record.files[model.get("file", KERAS)]
                stored = {"file": file.path, "sha256": file.sha256, "record": record.name}
                models.append({**place, **model, **stored, "patients": len(model["trained_on"])})
        return {MODEL_CHECKPOINTS: pd.DataFrame(models), TRAINING_CURVES: pd.DataFrame(points)}

    records = [one.stored() for one in finished]
    return scope.derive(
        "collect_models", 2, make, reads=[FOLD_ASSIGNMENTS, SLIDE_EMBEDDINGS], records=records
    )


FIT_MODELS = FanOut("fitting models", _plan, _compute, _collect)
