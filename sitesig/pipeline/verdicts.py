"""The step that weighs each outcome's evidence and gives its verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from math import nan
from typing import Any

import pandas as pd

from sitesig.bias.results import SCHEMES, OutcomeEvidence
from sitesig.lake.fingerprint import Work, digest_rows
from sitesig.lake.records import Record
from sitesig.lake.schema import Table
from sitesig.lake.tables.clinical import FOLD_QUALITY
from sitesig.lake.tables.models import PREDICTIONS
from sitesig.lake.tables.results import OUTCOME_BIAS, PAPER_TESTS
from sitesig.parallel import map_linear_algebra
from sitesig.pipeline.datasets import Dataset, Datasets
from sitesig.pipeline.fan_out import FanOut, Finished, Task
from sitesig.pipeline.fine_tunes import fine_tunes
from sitesig.pipeline.scope import Scope
from sitesig.pipeline.scored import Scored, outcome_predictions, widen
from sitesig.stain.names import CYCLEGAN

_PATIENTS_PER_SECOND = 300
_TOO_FEW = (
    "Too few of its patients have usable slides for two classes in every fold. Mend or remove those left out."
)
_SAW_TEST_SITES = " This normaliser saw slides of the test sites, without their labels."


def _digests(scope: Scope) -> dict[tuple[str, str], str]:
    return {
        (outcome, condition): digest_rows(rows.drop(columns=["outcome", "condition"]))
        for outcome, condition, rows in outcome_predictions(scope.frame(PREDICTIONS))
    }


def _plan(scope: Scope) -> list[Task]:
    datasets, tasks = scope.recall(Datasets), []
    for (outcome, condition), digest in scope.recall(_digests).items():
        inputs = {"predictions": digest}
        if (outcome, condition) in datasets.pairs:
            inputs |= datasets.digests(outcome, condition)
        work = Work(
            "weigh_evidence", 2, inputs, {"seed": scope.settings.seed, "refit": not fine_tunes(scope)}
        )
        arguments = {"outcome": outcome, "condition": condition}
        tasks.append(Task(work, arguments, datasets.size(outcome) / _PATIENTS_PER_SECOND))
    return tasks


def _compute(scope: Scope, tasks: Sequence[Task]) -> Iterator[None]:
    datasets = scope.recall(Datasets)
    predictions = {
        (outcome, condition): rows
        for outcome, condition, rows in outcome_predictions(scope.frame(PREDICTIONS))
    }

    def judge(task: Task) -> None:
        scored = widen(predictions[task.arguments["outcome"], task.arguments["condition"]])
        data = datasets.for_task(task) if "embeddings" in task.work.inputs else None
        with scope.lake.writing(task.work) as draft:
            draft.facts = asdict(weigh(scored, data, **task.work.settings))

    return map_linear_algebra(judge, tasks)


def weigh(scored: Scored, data: Dataset | None, *, seed: int, refit: bool) -> OutcomeEvidence:
    """Without `data` the scores are the user's. Neither those nor fine-tunes can be refitted."""
    from sitesig.bias.evidence import assess_outcome

    if data and not data.fills_every_fold:
        return OutcomeEvidence.not_assessable(len(scored.units), _TOO_FEW)
    features = None
    if data and refit:
        features = data.features[pd.Index(data.units[data.unit]).get_indexer(scored.units[data.unit])]
    evidence = assess_outcome(scored.units, scored.scores, scored.classes, features=features, seed=seed)
    if data or scored.are_probabilities:
        return evidence
    # Logits or percentages rank patients as well, but say nothing of calibration.
    undefined: dict[str, Any] = {
        f"{name}_{scheme}": nan for name in ("brier", "calibration_error") for scheme in SCHEMES
    }
    return replace(evidence, **undefined)


def _collect(scope: Scope, finished: list[Finished]) -> Record:
    outcomes, conditions = scope.cohort.outcome_names, scope.conditions
    has_input = scope.cohort.has_slides or scope.cohort.features
    no_tiles = _TOO_FEW if has_input else "The cohort has no slides, features or scores."

    def make() -> dict[Table, pd.DataFrame]:
        from sitesig.bias.fdr import benjamini_hochberg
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
        table = pd.DataFrame(rows, columns=OUTCOME_BIAS.column_names)
        if CYCLEGAN in conditions and rows:
            table.loc[table["condition"] == CYCLEGAN, "reason"] += _SAW_TEST_SITES
        for test in PAPER_TESTS if rows else ():
            table[f"q_paper_{test}"] = table.groupby("outcome")[f"p_paper_{test}"].transform(
                benjamini_hochberg
            )
        return {OUTCOME_BIAS: table}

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
