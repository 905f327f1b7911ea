"""The step that weighs each outcome's evidence and gives its verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict

import pandas as pd

from sitesig.bias.results import OutcomeEvidence
from sitesig.lake.fingerprint import Work, digest_value
from sitesig.lake.records import Record
from sitesig.lake.schema import Table
from sitesig.lake.tables.clinical import FOLD_QUALITY
from sitesig.lake.tables.models import MODEL_CHECKPOINTS, PREDICTIONS
from sitesig.lake.tables.results import OUTCOME_BIAS
from sitesig.pipeline.datasets import SCHEMES, Dataset, Datasets
from sitesig.pipeline.fan_out import FanOut, Finished, Task
from sitesig.pipeline.scope import Scope
from sitesig.study.settings import SITE

_PATIENTS_PER_SECOND = 300


def _plan(scope: Scope) -> list[Task]:
    datasets = Datasets(scope)
    scope.manifest(PREDICTIONS.asset)
    # The checkpoints and the dataset decide the predictions, and cost far less to digest.
    heads = scope.frame(MODEL_CHECKPOINTS).groupby(["outcome", "condition"])["sha256"].agg(list).to_dict()
    return [
        Task(
            Work(
                "weigh_evidence",
                1,
                {**datasets.digests(*pair), "checkpoints": digest_value(heads.get(pair))},
                {"seed": scope.settings.seed},
            ),
            {"outcome": pair[0], "condition": pair[1]},
            datasets.size(pair[0]) / _PATIENTS_PER_SECOND,
        )
        for pair in datasets.pairs
        if pair[0] != SITE
    ]


def _compute(scope: Scope, tasks: Sequence[Task]) -> Iterator[None]:
    datasets, predictions = Datasets(scope), scope.frame(PREDICTIONS)
    for task in tasks:
        outcome, condition = task.arguments["outcome"], task.arguments["condition"]
        own = predictions[(predictions["outcome"] == outcome) & (predictions["condition"] == condition)]
        with scope.lake.writing(task.work) as draft:
            draft.facts = asdict(_weigh(datasets.for_task(task), own, task.work.settings["seed"]))
        yield None


def _weigh(data: Dataset, predictions: pd.DataFrame, seed: int) -> OutcomeEvidence:
    from sitesig.bias.evidence import assess_outcome

    units, classes = data.units, sorted(set(data.units["label"]))
    if predictions.empty or len(predictions) < len(SCHEMES) * len(units) * len(classes):
        reason = "Too few of its patients have usable slides to train on two classes in every fold."
        return OutcomeEvidence.not_assessable(len(units), reason)
    wide = predictions.pivot(index=["scheme", data.unit], columns="class", values="score")
    scores = {scheme: wide.loc[scheme].loc[units[data.unit], classes].to_numpy() for scheme in SCHEMES}
    return assess_outcome(units, scores, classes, features=data.features, seed=seed)


def _collect(scope: Scope, finished: list[Finished]) -> Record:
    outcomes, conditions = scope.cohort.outcome_names, scope.settings.conditions
    no_tiles = "No slide gave any tiles." if scope.cohort.has_slides else "The cohort has no slides."

    def make() -> dict[Table, pd.DataFrame]:
        from sitesig.bias.verdicts import decide_verdicts

        weighed = {
            (one.task.arguments["outcome"], one.task.arguments["condition"]): _evidence(one.stored())
            for one in finished
        }
        no_folds = scope.frame(FOLD_QUALITY).dropna(subset="reason").set_index("outcome")["reason"]
        rows = []
        for condition in conditions:
            evidence = [
                weighed.get((name, condition))
                or OutcomeEvidence.not_assessable(0, no_folds.get(name, no_tiles))
                for name in outcomes
            ]
            for name, figures, verdict in zip(outcomes, evidence, decide_verdicts(evidence), strict=True):
                rows.append({"outcome": name, "condition": condition, **asdict(figures), **asdict(verdict)})
        return {OUTCOME_BIAS: pd.DataFrame(rows)}

    return scope.derive(
        "outcome_bias",
        1,
        make,
        reads=[FOLD_QUALITY, PREDICTIONS],
        records=[one.stored() for one in finished],
        settings={"outcomes": outcomes, "conditions": conditions, "no_tiles": no_tiles},
    )


def _evidence(record: Record) -> OutcomeEvidence:
    """JSON has no NaN, so a figure that could not be computed was stored as null; NaN is its default."""
    return OutcomeEvidence(**{name: value for name, value in record.facts.items() if value is not None})


JUDGE_OUTCOMES = FanOut("testing outcomes", _plan, _compute, _collect)
