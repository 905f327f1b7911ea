"""How many networks a study has yet to fine-tune, and how long that takes on this machine."""

import time
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from sitesig.errors import InputError, RunError
from sitesig.lake.tables.clinical import PATIENT_SLIDES
from sitesig.lake.tables.slides import TILE_FILES
from sitesig.models.prepared import GRAPH, KERAS
from sitesig.models.runtime import keras_device
from sitesig.pipeline.checkpoints import FIT_MODELS
from sitesig.pipeline.encoder import encoder_source
from sitesig.pipeline.scope import NotComputed, Scope
from sitesig.pipeline.simulation import SIMULATE, draws_of, simulated_conditions
from sitesig.slides.files import find_slides
from sitesig.study.file import Study

_USUAL_TCGA_SLIDES, _USUAL_TILES_PER_SLIDE = 600, 2700
_SLIDES_LOOKED_AT, _TIMED_STEPS = 10, 2
_SCORING_SPEED_UP = 3  # a forward pass against a training step


@dataclass(frozen=True)
class TrainingEstimate:
    models: int
    hours: float
    tiles_per_second: float
    device: str
    upper_bound: bool  # the tiles are not cut yet, so their number is assumed


def estimate_training(study: Study, cohorts: Sequence[str]) -> TrainingEstimate | None:
    """None if there is nothing to fine-tune."""
    scopes = [Scope(study, name, dry=True) for name in cohorts if study.settings.cohorts[name].has_slides]
    counted = [_count(scope) for scope in scopes if study.settings.model.fine_tunes]
    if not (models := sum(count for count, _, _ in counted)):
        return None
    rate, device = _measure(scopes[0])
    hours = sum(tiles for _, tiles, _ in counted) / rate / 3600
    return TrainingEstimate(models, hours, rate, device, any(assumed for _, _, assumed in counted))


def _count(scope: Scope) -> tuple[int, float, bool]:
    """Models, the tiles that they go through, and whether those are assumed."""
    settings, cohort = scope.settings, scope.cohort
    epochs, k = settings.model.finetune.epochs, settings.folds
    with suppress(RunError, NotComputed):
        tasks = [
            task
            for step in (FIT_MODELS, SIMULATE)
            for batch in step.missing_batches(scope)
            for task in batch.tasks
        ]
        tiles = sum(
            epochs * one.arguments["trained"] + one.arguments["tested"] / _SCORING_SPEED_UP for one in tasks
        )
        return len(tasks), tiles, False
    slides, per_slide = _assume_size(scope)
    passes = per_slide * (epochs * (k - 1) + 1 / _SCORING_SPEED_UP) / k
    models = (2 * len(cohort.outcome_names) + 1) * k * len(scope.conditions)
    tiles = models * slides * passes
    if asked := cohort.simulation:
        more = (
            len(set(asked.shares)) ** 2
            * k
            * draws_of(asked, settings)
            * len(simulated_conditions(settings.conditions))
        )
        models, tiles = models + more, tiles + more * 3 * asked.targets * passes
    return models, tiles, True


def _assume_size(scope: Scope) -> tuple[int, float]:
    """Slides, and tiles to a slide, from as much as the lake already knows."""
    with suppress(RunError):
        tiles = scope.frame(TILE_FILES)["tiles"]
        return len(tiles), tiles.sum() / max(len(tiles), 1)
    cohort, most = scope.cohort, scope.settings.tiles.max_per_slide or np.inf
    if cohort.from_tcga or not cohort.slides:
        with suppress(RunError):
            return int(scope.frame(PATIENT_SLIDES)["excluded_reason"].isna().sum()), min(
                most, _USUAL_TILES_PER_SLIDE
            )
        return _USUAL_TCGA_SLIDES, min(most, _USUAL_TILES_PER_SLIDE)
    files = find_slides(scope.study.existing(cohort.slides, "slides", folder=True))
    sampled = files[:: max(len(files) // _SLIDES_LOOKED_AT, 1)]
    return len(files), float(np.mean([min(most, _room_for_tiles(scope, file)) for file in sampled] or 0))


def _room_for_tiles(scope: Scope, slide: Path) -> float:
    from sitesig.slides.reading.opening import open_slide
    from sitesig.slides.resolution import choose_resolution

    with suppress(InputError, OSError), closing(open_slide(slide)) as source:
        side = scope.settings.tiles.um / choose_resolution(source.description, None, scope.cohort.mpp).mpp
        return source.levels[0].width * source.levels[0].height / side**2
    return _USUAL_TILES_PER_SLIDE


def _measure(scope: Scope) -> tuple[float, str]:
    from sitesig.models.encoders import fastest_precision
    from sitesig.models.fine_tuning import FineTuner
    from sitesig.models.networks import converts_to_openvino, keras_network

    model, px = scope.settings.model, scope.settings.tiles.px
    scope.announce("timing a few training steps")
    precision = model.precision or fastest_precision([KERAS, GRAPH] if converts_to_openvino() else [KERAS])
    tuner = FineTuner(
        lambda: keras_network(encoder_source(scope, model), model.pixels),
        model.finetune,
        px=px,
        classes=2,
        precision=precision,
        seed=0,
    )
    size = model.finetune.batch_size
    batch = (
        np.random.default_rng(0).integers(256, size=(size, px, px, 3), dtype=np.uint8),
        np.arange(size) % 2,
    )

    def seconds_for(steps: int) -> float:
        start = time.perf_counter()
        tuner.fit((batch for _ in range(steps)), steps)
        return time.perf_counter() - start

    seconds_for(1)  # compiles
    steps = _TIMED_STEPS
    while (seconds := seconds_for(steps)) < 1:
        steps *= 4
    return steps * size / seconds, keras_device(precision)
