"""Fine-tuning a network for every outcome, condition, scheme and fold."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from sitesig.errors import RunError
from sitesig.lake.fingerprint import digest_rows, digest_value
from sitesig.lake.tables.slides import TILE_FILES
from sitesig.pipeline.datasets import Datasets
from sitesig.pipeline.encoder import encoders_of, pin_encoder
from sitesig.pipeline.fan_out import Task
from sitesig.pipeline.scope import Scope
from sitesig.pipeline.training import fine_tune, fine_tune_task, tile_counts
from sitesig.pipeline.treatments import treatments_by_condition


def fine_tunes(scope: Scope) -> bool:
    """A cohort of features or scores has no tiles to train on."""
    return scope.cohort.has_slides and scope.settings.model.fine_tunes


class _Splits:
    """Each task, and the slides that it trains and tests on."""

    def __init__(self, scope: Scope) -> None:
        datasets, files = scope.recall(Datasets), scope.frame(TILE_FILES)
        self._treatments = treatments_by_condition(scope, set(files["site"]))
        self._slides: dict[str, pd.DataFrame] = {}
        self.tasks: list[Task] = []
        pinned = {name: pin_encoder(scope, model) for name, model in encoders_of(scope).items() if len(files)}
        for outcome, condition in datasets.pairs:
            if outcome not in self._slides:
                data = datasets.get(outcome, condition)
                columns = [data.unit, "label", *data.units.filter(like="_fold")]
                self._slides[outcome] = slides = files.merge(data.units[columns], on=data.unit)
                splits = {
                    split: _split_digest(slides, *split) for split in (one[:2] for one in data.splits())
                }
            other = condition if condition in pinned else None
            for (scheme, fold), (digest, tiles) in splits.items():
                inputs = {"slides": digest, "treatments": digest_value(self._treatments[condition])}
                place = {"outcome": outcome, "condition": condition, "scheme": scheme, "fold": fold}
                self.tasks.append(
                    fine_tune_task(scope, pinned[other], inputs, {**place, "other_encoder": other}, tiles)
                )

    def slides_of(self, task: Task) -> pd.DataFrame:
        if task.work not in (one.work for one in self.tasks):
            raise RunError("Another run changed this cohort's labels or tiles meanwhile. Run again.")
        place: Any = task.arguments
        slides = self._slides[place["outcome"]]
        treatments = [self._treatments[place["condition"]][site] for site in slides["site"]]
        return slides.assign(
            held_out=slides[f"{place['scheme']}_fold"] == place["fold"], treatment=treatments
        )


def _split_digest(slides: pd.DataFrame, scheme: str, fold: int) -> tuple[str, dict[str, int]]:
    split = slides.assign(held_out=slides[f"{scheme}_fold"] == fold)
    return digest_rows(split[["slide", "patient", "site", "sha256", "label", "held_out"]]), tile_counts(split)


def plan(scope: Scope) -> list[Task]:
    return _Splits(scope).tasks


def compute(scope: Scope, tasks: Sequence[Task]) -> Iterator[None]:
    return fine_tune(scope, tasks, _Splits(scope).slides_of)
