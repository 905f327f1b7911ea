"""The step that plants a confounder and a staining artefact within one site, and sees what is learnt."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from sitesig.bias.simulation import CELL, NEGATIVES_PER_TARGET, draw_experiments, score_experiments
from sitesig.errors import InputError
from sitesig.lake.fingerprint import digest_rows, digest_value
from sitesig.lake.records import Record
from sitesig.lake.schema import Table
from sitesig.lake.tables.clinical import LABELS
from sitesig.lake.tables.results import SIMULATION, SIMULATION_SCORES
from sitesig.lake.tables.slides import TILE_FILES
from sitesig.pipeline.checks import SLIDES_ACCOUNTED_FOR
from sitesig.pipeline.datasets import pool_slides
from sitesig.pipeline.embeddings import embed, embedding_task, mean_embedding
from sitesig.pipeline.encoder import encoders_of, pin_encoder
from sitesig.pipeline.fan_out import FanOut, Finished, Task
from sitesig.pipeline.fine_tunes import fine_tunes
from sitesig.pipeline.scope import Scope
from sitesig.pipeline.training import fine_tune, fine_tune_task, held_out_scores, tile_counts
from sitesig.pipeline.treatments import treatments_by_condition
from sitesig.settings import suggest
from sitesig.stain.names import AUGMENTATIONS
from sitesig.study.settings import Simulation, StudySettings

_DRAWS_FOR_HEADS = 10
_EXPERIMENT = ["draw", *CELL]


def draws_of(asked: Simulation, settings: StudySettings) -> int:
    return asked.draws or (1 if settings.model.fine_tunes else _DRAWS_FOR_HEADS)


def simulated_conditions(conditions: Sequence[str]) -> list[str]:
    return [name for name in conditions if name not in AUGMENTATIONS] or list(conditions)


class _Design:
    def __init__(self, scope: Scope, asked: Simulation) -> None:
        SLIDES_ACCOUNTED_FOR.enforce(scope)
        self._scope, self._asked, self._seed = scope, asked, scope.settings.seed
        slides, labels = scope.frame(TILE_FILES), scope.frame(LABELS)
        labels = labels[(labels["outcome"] == asked.outcome) & labels["patient"].isin(slides["patient"])]
        site, positive = _choose(labels, asked, scope.settings.folds)
        here = labels[labels["site"] == site]
        self.described = {
            "site": site,
            "confounder": f"{asked.outcome}: {positive}",
            "targets": asked.targets,
        }
        self.roles = draw_experiments(
            *(sorted(here.loc[(here["label"] == positive) == side, "patient"]) for side in (True, False)),
            targets=asked.targets,
            shares=sorted(set(asked.shares)),
            draws=draws_of(asked, scope.settings),
            folds=scope.settings.folds,
            seed=self._seed,
        )
        self.slides = slides[slides["patient"].isin(self.roles["patient"])]
        treatments = treatments_by_condition(scope, [site])
        self._treatments = {
            name: treatments[name][site] for name in simulated_conditions(scope.settings.conditions)
        }

    def _treatment(self, condition: str, slide: Any) -> dict[str, Any]:
        if not slide["altered"]:
            return self._treatments[condition]
        rises = np.random.default_rng([self._seed, int(slide["sha256"][:16], 16)]).uniform(
            0, self._asked.artefact, 3
        )
        return {**self._treatments[condition], "artefact": (1 + rises).tolist()}

    def tasks(self) -> Iterator[Task]:
        scope = self._scope
        pinned = pin_encoder(scope, encoders_of(scope)[None])
        for condition in self._treatments:
            if fine_tunes(scope):
                yield from self._fine_tunes(pinned, condition)
                continue
            needed = self.slides.merge(self.roles[["patient", "altered"]].drop_duplicates())
            for slide in needed.to_dict("records"):
                yield embedding_task(scope, pinned, slide, self._treatment(condition, slide))

    def _fine_tunes(self, pinned: Record, condition: str) -> Iterator[Task]:
        for _, roles in self.roles.groupby(_EXPERIMENT, sort=False):
            for fold in sorted(set(roles["fold"])):
                slides = self.slides.merge(roles).assign(label=lambda rows: rows["target"].astype("str"))
                slides["held_out"] = slides["fold"] == fold
                rows = [
                    {**row, "treatment": self._treatment(condition, row)} for row in slides.to_dict("records")
                ]
                keys = ("slide", "patient", "sha256", "label", "held_out", "treatment")
                inputs = {"slides": digest_value([[row[key] for key in keys] for row in rows])}
                arguments = {"condition": condition, "slides": rows}
                yield fine_tune_task(self._scope, pinned, inputs, arguments, tile_counts(slides))


def _choose(labels: pd.DataFrame, asked: Simulation, folds: int) -> tuple[str, str]:
    """The site and the class that allow the most targets, among those that were asked for."""
    counts = pd.crosstab(labels["site"], labels["label"])
    room = np.minimum(counts, counts.rsub(counts.sum(axis=1), axis=0) // NEGATIVES_PER_TARGET)
    for key, name, names in (
        ("site", asked.site, counts.index),
        ("positive", asked.positive, counts.columns),
    ):
        if name is not None and name not in names:
            raise InputError(f"`simulation.{key}` is '{name}', which no patient has. {suggest(name, names)}")
    room = room.loc[
        [asked.site] if asked.site else slice(None), [asked.positive] if asked.positive else slice(None)
    ]
    most = int(room.to_numpy().max(initial=0))
    if not folds <= asked.targets <= most:
        raise InputError(
            f"`simulation.targets` is {asked.targets}, but must be from {folds}, the number of folds, "
            f"to {most}: one site needs as many patients with the class, and three times as many without."
        )
    return room.stack().idxmax()


def _plan(scope: Scope) -> list[Task]:
    asked = scope.cohort.simulation
    return list(_Design(scope, asked).tasks()) if asked else []


def _slides_of(task: Task) -> pd.DataFrame:
    return pd.DataFrame(task.arguments["slides"])


def _compute(scope: Scope, tasks: Sequence[Task]) -> Iterator[None]:
    return fine_tune(scope, tasks, _slides_of) if fine_tunes(scope) else embed(scope, tasks)


def _scores_of_fine_tunes(scope: Scope, design: _Design, finished: list[Finished]) -> Iterator[pd.DataFrame]:
    for one in finished:
        slides = _slides_of(one.task)
        scores = held_out_scores(scope, one.stored(), slides, "patient")["True"].rename("score")
        tested = slides[slides["held_out"]].drop_duplicates("patient")
        yield tested.join(scores, on="patient").assign(condition=one.task.arguments["condition"])


def _scores_of_heads(scope: Scope, design: _Design, finished: list[Finished]) -> Iterator[pd.DataFrame]:
    from sitesig.bias.cross_validation import out_of_fold_scores

    slides = pd.DataFrame(
        [{**one.task.arguments, "mean": mean_embedding(scope, one.stored())} for one in finished]
    )
    for condition, rows in slides.groupby("condition", sort=False):
        owners = [rows["patient"].to_numpy(), rows["altered"].to_numpy()]
        features = pool_slides(
            pd.DataFrame(np.stack(rows["mean"].to_list())), rows["tiles"].to_numpy(), owners
        )
        for _, roles in design.roles.groupby(_EXPERIMENT, sort=False):
            values = features.loc[list(zip(roles["patient"], roles["altered"], strict=True))].to_numpy()
            units = roles.assign(label=roles["target"], site=design.described["site"])
            scores = out_of_fold_scores(values, units, roles["fold"], ["False", "True"])
            yield roles.assign(condition=condition, score=scores[:, 1])


def _collect(scope: Scope, finished: list[Finished]) -> Record:
    asked = scope.cohort.simulation
    design = _Design(scope, asked) if asked else None

    def make() -> dict[Table, pd.DataFrame]:
        if design is None:
            return {SIMULATION: pd.DataFrame(), SIMULATION_SCORES: pd.DataFrame()}
        score = _scores_of_fine_tunes if fine_tunes(scope) else _scores_of_heads
        scores = pd.concat(score(scope, design, finished), ignore_index=True)
        return {SIMULATION: score_experiments(scores).assign(**design.described), SIMULATION_SCORES: scores}

    inputs = {"roles": digest_rows(design.roles), "slides": digest_rows(design.slides)} if design else {}
    records = [one.stored() for one in finished]
    return scope.derive(
        "simulation", 1, make, records=records, inputs=inputs, settings=design.described if design else {}
    )


SIMULATE = FanOut("simulating a signature", _plan, _compute, _collect)
