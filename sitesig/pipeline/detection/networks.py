"""The steps that train each network on each fold, and the best of them once more on all folds."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from functools import lru_cache, partial
from itertools import groupby
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from sitesig.detection.roc import auroc
from sitesig.detection.splits import TEST, TRAINING, TUNING
from sitesig.errors import InputError
from sitesig.lake.fingerprint import Work, digest_rows
from sitesig.lake.records import Record, StoredFile, file_columns
from sitesig.lake.schema import Table
from sitesig.lake.tables.detection import (
    DETECTION_PATCHES,
    DETECTION_SLIDES,
    FINAL_NETWORK,
    FOLD_MAPS,
    FOLD_NETWORKS,
)
from sitesig.models.prepared import KERAS
from sitesig.pipeline.detection.sets import scored_maps, with_subsets
from sitesig.pipeline.detection.settings import detection_of
from sitesig.pipeline.detection.stored_networks import store_network
from sitesig.pipeline.detection.weights import open_weights, pin_weights
from sitesig.pipeline.fan_out import FanOut, Finished, Task
from sitesig.pipeline.scope import Scope
from sitesig.settings import suggest

if TYPE_CHECKING:
    from sitesig.detection.training import Patches

_PIXELS_PER_SECOND = 1e6
_CACHED_BYTES = 2**29


def _classes(scope: Scope) -> dict[str, list[Any]]:
    """The names of the classes that gave patches, and the places of the cancer classes among them."""
    from sitesig.slides.outlines.selection import class_key

    patches, wanted = scope.frame(DETECTION_PATCHES), detection_of(scope).cancer_classes
    names = sorted(set(patches.loc[patches["patches"] > 0, "label"]))
    for name in wanted:
        if class_key(name) not in names:
            own = patches[patches["label"] == class_key(name)] if names else patches
            why = f"In {own['slide'].iloc[0]}, {own['excluded_reason'].iloc[0]}" if len(own) else None
            raise InputError(
                f"No annotation gave a patch of the cancer class '{name}'. {why or suggest(name, names)}"
            )
    _refuse_reversed_labels(
        scope, patches[(patches["patches"] > 0) & patches["label"].isin(map(class_key, wanted))]
    )
    cancer = sorted({names.index(class_key(name)) for name in wanted})
    if len(cancer) == len(names):
        raise InputError("Only cancer is annotated. Annotate benign tissue too, under a class of its own.")
    return {"classes": names, "cancer": cancer}


def _refuse_reversed_labels(scope: Scope, with_cancer: pd.DataFrame) -> None:
    slides = scope.frame(DETECTION_SLIDES).merge(with_cancer[["cohort", "slide"]].drop_duplicates())
    benign = list(slides.loc[slides["cancer"].isin([False]), "slide"])
    if 2 * len(benign) > len(slides):
        raise InputError(
            f"Most slides with annotated cancer are labelled as having none, such as {benign[0]}. "
            "Check `detection.positive` and `detection.cancer_classes`."
        )


def _patches(scope: Scope, fold: int | None) -> pd.DataFrame:
    patches = with_subsets(scope, scope.frame(DETECTION_PATCHES), fold)
    patches = patches[(patches["patches"] > 0) & patches["subset"].isin([TRAINING, TUNING])]
    return patches.sort_values(["patient", "sha256"])


def _task(scope: Scope, network: str, fold: int | None) -> Task:
    detection, classes, patches = detection_of(scope), _classes(scope), _patches(scope, fold)
    is_cancer = patches["label"].map(classes["classes"].index).isin(classes["cancer"])
    if is_cancer[patches["subset"] == TRAINING].nunique() < 2 or not (patches["subset"] == TUNING).any():
        raise InputError(
            f"Too few slides of {detection.development} are annotated: a training set lacks patches with or "
            "without cancer, or a tuning set has none. Annotate more patients' slides."
        )
    inputs = {"patches": digest_rows(patches[["patient", "subset", "label", "sha256"]])}
    weights = detection.architecture.classifier_weights if network == "efficientnet_b0" else None
    if weights:
        inputs["weights"] = pin_weights(scope, weights)[1]
    training = detection.training
    settings = {
        "cohort": detection.development,
        "network": network,
        **classes,
        "architecture": detection.architecture.model_copy(update={"classifier_weights": weights}),
        "training": training,
        "seed": scope.settings.seed,
    }
    seconds = training.epochs * training.steps * training.batch * detection.patches.px**2 / _PIXELS_PER_SECOND
    return Task(Work("train_detector", 1, inputs, settings), {"fold": fold}, seconds)


def _plan_folds(scope: Scope) -> list[Task]:
    folds = range(1, scope.settings.folds + 1)
    return [_task(scope, network, fold) for network in detection_of(scope).networks for fold in folds]


def _plan_final(scope: Scope) -> list[Task]:
    detection, scored = detection_of(scope), scored_maps(scope.frame(FOLD_MAPS), TEST)
    # Of equals, the first that the study lists.
    best = max(detection.networks, key=lambda name: round(auroc(scored[scored["network"] == name]), 9))
    return [_task(scope, detection.final_network or best, None)]


def _compute(scope: Scope, tasks: Sequence[Task]) -> Iterator[None]:
    from sitesig.detection.networks.building import build_network
    from sitesig.detection.training import Trainer

    for settings, run in groupby(tasks, lambda task: task.work.settings):
        classes, architecture, seed = settings["classes"], settings["architecture"], settings["seed"]
        weights, folder = open_weights(scope, architecture.classifier_weights)
        network = build_network(settings["network"], len(classes), architecture, seed=seed, weights=folder)
        trainer = Trainer(network, settings["training"])
        for task in run:
            rows = _patches(scope, task.arguments["fold"])
            training, tuning = (
                _read(scope, rows[rows["subset"] == name], classes) for name in (TRAINING, TUNING)
            )
            trained = asdict(trainer.train(training, tuning, settings["cancer"], seed=seed))
            with scope.lake.writing(task.work) as draft:
                draft.facts = {
                    "cohort": settings["cohort"],
                    "trained_on": sorted(set(rows["patient"])),
                    "weights": weights,
                    "parameters": network.count_params(),
                    "training_patches": len(training.labels),
                    "tuning_patches": len(tuning.labels),
                    **trained.pop("tuning"),
                    **trained,
                }
                store_network(draft, network)
            yield None


def _read(scope: Scope, rows: pd.DataFrame, classes: list[str]) -> "Patches":
    """Patches are decoded as they are drawn, since the paper's million would not fit in memory."""
    from sitesig.detection.training import Patches
    from sitesig.slides.tile_file import decode_tiles, pick_images

    paths = [scope.path(StoredFile(path=row.file, sha256=row.sha256)) for row in rows.itertuples()]
    counts = rows["patches"].to_numpy()
    file_of, firsts = np.repeat(np.arange(len(rows)), counts), counts.cumsum() - counts

    @lru_cache(_CACHED_BYTES // (3 * detection_of(scope).patches.px ** 2))
    def read(index: int) -> np.ndarray:
        file = file_of[index]
        return decode_tiles(pick_images(paths[file], np.array([index - firsts[file]])))[0]

    return Patches(rows["label"].map(classes.index).to_numpy()[file_of], read)


def _collect(table: Table, scope: Scope, finished: list[Finished]) -> Record:
    records = [one.stored() for one in finished]
    rows = [
        {
            **one.task.arguments,
            **record.facts,
            "network": record.settings["network"],
            "record": record.name,
            **file_columns(record.files[KERAS]),
        }
        for one, record in zip(finished, records, strict=True)
    ]
    return scope.derive(table.name, 1, lambda: {table: pd.DataFrame(rows)}, records=records)


TRAIN_FOLDS = FanOut("training networks", _plan_folds, _compute, partial(_collect, FOLD_NETWORKS))
TRAIN_FINAL = FanOut("training the final network", _plan_final, _compute, partial(_collect, FINAL_NETWORK))
