"""One fine-tune as a piece of work: train on some slides, score the others, and store both."""

import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from sitesig.arrays import write_array
from sitesig.lake.fingerprint import Work
from sitesig.lake.records import Record
from sitesig.models.prepared import KERAS
from sitesig.pipeline.datasets import pool_slides
from sitesig.pipeline.encoder import encoders_of, open_network, pin_encoder
from sitesig.pipeline.fan_out import Task
from sitesig.pipeline.scope import Scope
from sitesig.pipeline.treatments import stored_tiles

if TYPE_CHECKING:
    from sitesig.models.encoders import Encoder
    from sitesig.models.fine_tuning import FineTuner

_SCORES = "scores.npy"
_PIXELS_PER_SECOND = 20e6


def tile_counts(slides: pd.DataFrame) -> dict[str, int]:
    """The tiles in one balanced epoch, and those that are held out."""
    of_class = slides[~slides["held_out"]].groupby("label")["tiles"].sum()
    return {
        "trained": int(of_class.min()) * len(of_class),
        "tested": int(slides["tiles"][slides["held_out"]].sum()),
    }


def fine_tune_task(
    scope: Scope,
    pinned: Record,
    inputs: Mapping[str, str],
    arguments: Mapping[str, Any],
    tiles: Mapping[str, int],
) -> Task:
    """`inputs` must decide the slides that `fine_tune` is given, and `tiles` is their `tile_counts`."""
    recipe, px = scope.settings.model.finetune, scope.settings.tiles.px
    settings = {
        "finetune": recipe,
        "encoder": {**pinned.settings["model"], "precision": pinned.facts["precision"]},
        "seed": scope.settings.seed,
    }
    work = Work("fine_tune", 2, {**inputs, "weights": pinned.facts["weights"]}, settings)
    return Task(work, {**arguments, **tiles}, recipe.epochs * tiles["trained"] * px**2 / _PIXELS_PER_SECOND)


def fine_tune(
    scope: Scope, tasks: Sequence[Task], slides_of: Callable[[Task], pd.DataFrame]
) -> Iterator[None]:
    """Each task's slides are rows of `tile_files`, with a `label`, a `treatment` and `held_out`."""

    @lru_cache(maxsize=1)
    def tuner(other: str | None, classes: int) -> "FineTuner":
        from sitesig.models.fine_tuning import FineTuner

        pinned, settings = pin_encoder(scope, encoders_of(scope)[other]), scope.settings
        return FineTuner(
            partial(open_network, scope, pinned),
            settings.model.finetune,
            px=settings.tiles.px,
            classes=classes,
            precision=pinned.facts["precision"],
            seed=settings.seed,
        )

    for task in tasks:
        # Another run that is at this network would share its checkpoint, and repeat hours of work.
        with scope.lake.lock(task.work.fingerprint) as lock:
            if not scope.lake.find(task.work):
                slides, other = slides_of(task), task.arguments.get("other_encoder")
                classes = sorted(set(slides.loc[~slides["held_out"], "label"]))
                _train(scope, task, slides, classes, tuner(other, len(classes)))
        Path(lock.lock_file).unlink(missing_ok=True)  # safe now that the network is stored
        yield None


def _train(scope: Scope, task: Task, slides: pd.DataFrame, classes: list[str], tuner: "FineTuner") -> None:
    from sitesig.models.encoders import KerasEncoder
    from sitesig.models.streaming import embed_slides
    from sitesig.models.training_tiles import TrainingTiles

    settings, training, tested = task.work.settings, slides[~slides["held_out"]], slides[slides["held_out"]]
    seen, unseen = (
        [stored_tiles(scope, row, row["treatment"]) for row in part.to_dict("records")]
        for part in (training, tested)
    )
    labels = pd.Index(classes).get_indexer(training["label"]).astype(np.int32)
    tiles = TrainingTiles(seen, labels, settings["finetune"].batch_size, settings["seed"])
    partial_work = scope.lake.folder("partial", task.work.fingerprint)
    curve = tuner.train(
        tiles, partial_work / "checkpoint.npz", partial(scope.report_progress, "this model's steps")
    )
    scorer = KerasEncoder(tuner.network, settings["encoder"]["precision"])
    with scope.lake.writing(task.work) as draft:
        tuner.network.save(draft.file(KERAS))
        means = [scores.mean(axis=0, dtype=float) for scores, _ in embed_slides(scorer, unseen)]
        write_array(draft.file(_SCORES), np.stack(means))
        draft.device = scorer.device
        draft.facts = {
            "classes": classes,
            "trained_on": sorted(set(training["patient"])),
            "tested_slides": list(tested["slide"]),
            "curve": curve,
        }
    shutil.rmtree(partial_work, ignore_errors=True)


def open_classifier(scope: Scope, record: Record, *, activations: bool = False) -> "Encoder":
    from sitesig.models.classifier import load_classifier

    precision = record.settings["encoder"]["precision"]
    return load_classifier(scope.path(record.files[KERAS]), precision, activations=activations)


def held_out_scores(scope: Scope, record: Record, slides: pd.DataFrame, unit: str) -> pd.DataFrame:
    """The mean probability over each patient's or slide's tiles, a column per class."""
    tested = slides.set_index("slide", drop=False).loc[record.facts["tested_slides"]]
    means = pd.DataFrame(np.load(scope.path(record.files[_SCORES])), columns=record.facts["classes"])
    return pool_slides(means, tested["tiles"].to_numpy(), tested[unit].to_numpy())
