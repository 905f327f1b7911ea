"""The step that ranks conditions, encoders and corrections by what they do for each outcome."""

from collections.abc import Hashable, Iterator, Sequence

import pandas as pd

from sitesig.lake.fingerprint import Work
from sitesig.lake.records import Record
from sitesig.lake.schema import Table
from sitesig.lake.tables.clinical import FOLD_ASSIGNMENTS
from sitesig.lake.tables.models import SLIDE_EMBEDDINGS
from sitesig.lake.tables.results import MITIGATIONS
from sitesig.parallel import map_linear_algebra
from sitesig.pipeline.datasets import Datasets
from sitesig.pipeline.fan_out import FanOut, Finished, Task
from sitesig.pipeline.scope import Scope
from sitesig.study.settings import SITE

_PATIENTS_PER_SECOND = 400


def _plan(scope: Scope) -> list[Task]:
    datasets, settings = scope.recall(Datasets), scope.settings
    # A batch then holds the outcomes that can share their site heads.
    by_condition = sorted(datasets.pairs, key=lambda pair: datasets.conditions.index(pair[1]))
    return [
        Task(
            Work(
                "try_correction",
                1,
                datasets.digests(outcome, condition),
                {"correction": name, "seed": settings.seed},
            ),
            {"outcome": outcome, "condition": condition},
            datasets.size(outcome) / _PATIENTS_PER_SECOND,
        )
        for outcome, condition in by_condition
        for name in settings.corrections
        if outcome != SITE
    ]


def _compute(scope: Scope, tasks: Sequence[Task]) -> Iterator[None]:
    from sitesig.bias.mitigations import biology_kept, site_signal_left

    datasets, site_signals = scope.recall(Datasets), dict[Hashable, dict[str, float]]()

    def assess(task: Task) -> None:
        data, settings = datasets.for_task(task), task.work.settings
        with scope.lake.writing(task.work) as draft:
            if data.fills_every_fold:
                rows, folds = tuple(data.units[data.unit].tolist()), data.units["standard_fold"].nunique()
                key = task.arguments["condition"], *settings.values(), data.unit, rows, folds
                if key not in site_signals:
                    site_signals[key] = site_signal_left(data.units, data.features, **settings)
                draft.facts = site_signals[key] | biology_kept(data.units, data.features, **settings)

    return map_linear_algebra(assess, tasks)


def _collect(scope: Scope, finished: list[Finished]) -> Record:
    outcomes = list(dict.fromkeys(one.task.arguments["outcome"] for one in finished))
    finished = sorted(finished, key=lambda one: outcomes.index(one.task.arguments["outcome"]))

    def make() -> dict[Table, pd.DataFrame]:
        rows = [
            {**one.task.arguments, **one.task.work.settings, **one.stored().facts}
            for one in finished
            if one.stored().facts
        ]
        if not rows:
            return {MITIGATIONS: pd.DataFrame()}
        from sitesig.bias.mitigations import rank_mitigations

        by_outcome = pd.DataFrame(rows).fillna(float("nan")).infer_objects().groupby("outcome", sort=False)
        return {MITIGATIONS: pd.concat(rank_mitigations(table) for _, table in by_outcome)}

    records = [one.stored() for one in finished]
    return scope.derive("mitigations", 1, make, reads=[FOLD_ASSIGNMENTS, SLIDE_EMBEDDINGS], records=records)


TRY_CORRECTIONS = FanOut("trying corrections", _plan, _compute, _collect)
