"""Fitting a ridge head for every outcome, condition, scheme and fold."""

from collections.abc import Iterator, Sequence

from sitesig.lake.fingerprint import Work
from sitesig.models.heads import fit_head
from sitesig.parallel import map_linear_algebra
from sitesig.pipeline.datasets import Datasets
from sitesig.pipeline.fan_out import Task
from sitesig.pipeline.scope import Scope

_PATIENTS_PER_SECOND = 1000


def plan(scope: Scope) -> list[Task]:
    datasets = scope.recall(Datasets)
    return [
        Task(
            Work("fit_heads", 1, datasets.digests(outcome, condition)),
            {"outcome": outcome, "condition": condition},
            datasets.size(outcome) / _PATIENTS_PER_SECOND,
        )
        for outcome, condition in datasets.pairs
    ]


def compute(scope: Scope, tasks: Sequence[Task]) -> Iterator[None]:
    datasets = scope.recall(Datasets)

    def fit(task: Task) -> None:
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

    return map_linear_algebra(fit, tasks)
