"""The steps that fit a head for every outcome, condition and fold, and score its held-out patients."""

from collections.abc import Iterator, Sequence

import pandas as pd

from sitesig.lake.fingerprint import Work, digest_value
from sitesig.lake.records import Record, StoredFile
from sitesig.lake.schema import Table
from sitesig.lake.tables.clinical import FOLD_ASSIGNMENTS, LABELS
from sitesig.lake.tables.models import GIVEN_SCORES, MODEL_CHECKPOINTS, PREDICTIONS, SLIDE_EMBEDDINGS
from sitesig.models.heads import RidgeHead, fit_head
from sitesig.pipeline.datasets import Dataset, Datasets
from sitesig.pipeline.fan_out import FanOut, Finished, Task
from sitesig.pipeline.scope import Scope

_PATIENTS_PER_SECOND = 1000


def _plan(scope: Scope) -> list[Task]:
    datasets = Datasets(scope)
    return [
        Task(
            Work("fit_heads", 1, datasets.digests(outcome, condition)),
            {"outcome": outcome, "condition": condition},
            datasets.size(outcome) / _PATIENTS_PER_SECOND,
        )
        for outcome, condition in datasets.pairs
    ]


def _compute(scope: Scope, tasks: Sequence[Task]) -> Iterator[None]:
    datasets = Datasets(scope)
    for task in tasks:
        data, heads = datasets.for_task(task), []
        with scope.lake.writing(task.work) as draft:
            for scheme, fold, held_out in data.splits():
                training, name = data.units[~held_out], f"{scheme}-{fold}.npz"
                fit_head(data.features[~held_out], training["label"], training["patient"]).save(
                    draft.file(name)
                )
                patients = sorted(set(training["patient"]))
                heads.append({"scheme": scheme, "fold": fold, "file": name, "trained_on": patients})
            draft.facts = {"heads": heads}
        yield None


def _collect(scope: Scope, finished: list[Finished]) -> Record:
    def make() -> dict[Table, pd.DataFrame]:
        rows = []
        for one in finished:
            for head in one.stored().facts["heads"]:
                file = one.stored().files[head["file"]]
                place = {"file": file.path, "sha256": file.sha256, "patients": len(head["trained_on"])}
                rows.append({**one.task.arguments, **head, **place})
        return {MODEL_CHECKPOINTS: pd.DataFrame(rows)}

    records = [one.stored() for one in finished]
    return scope.derive("collect_heads", 1, make, reads=[FOLD_ASSIGNMENTS, SLIDE_EMBEDDINGS], records=records)


FIT_HEADS = FanOut("fitting heads", _plan, _compute, _collect)


def predict(scope: Scope) -> Record:
    datasets = Datasets(scope)
    if scope.cohort.scores.columns:
        reads = [GIVEN_SCORES, FOLD_ASSIGNMENTS, LABELS, MODEL_CHECKPOINTS]
        return scope.derive("adopt_scores", 1, lambda: {PREDICTIONS: _given_scores(scope)}, reads=reads)

    def make() -> dict[Table, pd.DataFrame]:
        parts = []
        checkpoints = scope.frame(MODEL_CHECKPOINTS).groupby(["outcome", "condition"], sort=False)
        for (outcome, condition), heads in checkpoints:
            scored = _score(scope, datasets.get(str(outcome), str(condition)), heads)
            parts.append(scored.assign(outcome=outcome, condition=condition))
        return {PREDICTIONS: pd.concat(parts) if parts else pd.DataFrame()}

    inputs = {"datasets": digest_value([datasets.digests(*pair) for pair in datasets.pairs])}
    return scope.derive("predictions", 1, make, reads=[MODEL_CHECKPOINTS], inputs=inputs)


def _given_scores(scope: Scope) -> pd.DataFrame:
    folds = scope.frame(FOLD_ASSIGNMENTS).merge(scope.frame(LABELS), on=["outcome", "patient"])
    scores = scope.frame(GIVEN_SCORES).drop(columns="fold")
    return scores.merge(folds, on=["patient", "slide", "scheme"]).assign(condition=scope.conditions[0])


def _score(scope: Scope, data: Dataset, checkpoints: pd.DataFrame) -> pd.DataFrame:
    parts, classes = [], sorted(set(data.units["label"]))
    for checkpoint in checkpoints.itertuples():
        head = RidgeHead.load(scope.path(StoredFile(path=checkpoint.file, sha256=checkpoint.sha256)))
        held_out = (data.units[f"{checkpoint.scheme}_fold"] == checkpoint.fold).to_numpy()
        scores = pd.DataFrame(head.predict(data.features[held_out]), data.units.index[held_out], head.classes)
        # A class that no training patient had is regressed on a column of zeros.
        scores = scores.reindex(columns=classes, fill_value=0.0).rename_axis(columns="class")
        long = scores.stack().rename("score").reset_index("class")
        parts.append(long.join(data.units).assign(scheme=checkpoint.scheme, fold=checkpoint.fold))
    return pd.concat(parts)
