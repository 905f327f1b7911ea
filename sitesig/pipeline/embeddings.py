"""The step that embeds every tile once under each condition."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from sitesig.errors import InputError
from sitesig.lake.fingerprint import Work
from sitesig.lake.records import Record, StoredFile
from sitesig.lake.schema import Table
from sitesig.lake.tables.clinical import PATIENT_SLIDES
from sitesig.lake.tables.models import EMBEDDING_FILES, ENCODER, SLIDE_EMBEDDINGS, USER_FEATURES
from sitesig.lake.tables.slides import STAIN_NORMALIZERS, TILE_FILES
from sitesig.models.settings import ModelSettings
from sitesig.parallel import stream_map
from sitesig.pipeline.checks import SLIDES_ACCOUNTED_FOR
from sitesig.pipeline.encoder import open_encoder, pin_encoder
from sitesig.pipeline.fan_out import FanOut, Finished, Task
from sitesig.pipeline.scope import Scope
from sitesig.pipeline.stains import conditions_by_site, slide_condition
from sitesig.stain.names import AUGMENTATIONS

if TYPE_CHECKING:
    from sitesig.models.encoders import Encoder
    from sitesig.stain.conditions import Condition

_EMBEDDINGS, _MEAN = "embeddings.npy", "mean.npy"
_PIXELS_PER_SECOND = 4e6


@dataclass(frozen=True)
class _Chunk:
    task: Task
    condition: "Condition"
    tiles: np.ndarray
    start: int


def _models(scope: Scope) -> dict[str | None, ModelSettings]:
    """The study's encoder, under None, and those that it is compared with."""
    return dict([(None, scope.settings.model), *scope.settings.other_encoders.items()])


def _plan(scope: Scope) -> list[Task]:
    SLIDES_ACCOUNTED_FOR.enforce(scope)
    slides, tasks = scope.frame(TILE_FILES), []
    if slides.empty:
        return []
    conditions, seed = conditions_by_site(scope, slides["site"].unique()), scope.settings.seed
    seconds_per_tile = scope.settings.tiles.px**2 / _PIXELS_PER_SECOND
    for other, model in _models(scope).items():
        pinned = pin_encoder(scope, model)
        encoder = {"precision": pinned.facts["precision"], "pixels": model.pixels, "version": pinned.version}
        pairs = (
            (slide, one)
            for slide in slides.itertuples()
            for one in conditions[slide.site][: 1 if other else None]
        )
        for slide, one in pairs:
            settings = {**one, "encoder": encoder, "seed": seed if one["condition"] in AUGMENTATIONS else 0}
            work = Work(
                "embed_slide", 1, {"tiles": slide.sha256, "weights": pinned.facts["weights"]}, settings
            )
            arguments = {"condition": other or one["condition"], "other_encoder": other, **slide._asdict()}
            tasks.append(Task(work, arguments, slide.tiles * seconds_per_tile))
    return tasks


def _chunks(scope: Scope, tasks: Sequence[Task], size: int) -> Iterator[_Chunk]:
    from sitesig.slides.tile_file import read_tiles

    for task in tasks:
        path = scope.path(StoredFile(path=task.arguments["file"], sha256=task.work.inputs["tiles"]))
        condition = slide_condition(scope, task.work.settings, path)
        for index, tiles in enumerate(read_tiles(path, size)):
            yield _Chunk(task, condition, tiles, index * size)


def _compute(scope: Scope, tasks: Sequence[Task]) -> Iterator[None]:
    for other, run in groupby(tasks, lambda task: task.arguments["other_encoder"]):
        yield from _embed(scope, open_encoder(scope, pin_encoder(scope, _models(scope)[other])), list(run))


def _embed(scope: Scope, encoder: "Encoder", tasks: Sequence[Task]) -> Iterator[None]:
    def embed(chunk: _Chunk) -> tuple[Task, np.ndarray, int]:
        work = chunk.task.work
        # A seed per tile keeps an augmentation the same whatever the device's batch size.
        applied = [
            chunk.condition.apply(
                tile[None], seed=[work.settings["seed"], int(work.inputs["tiles"][:16], 16), index], threads=1
            )
            for index, tile in enumerate(chunk.tiles, chunk.start)
        ]
        embeddings = encoder.embed_batch(np.concatenate([one.tiles for one in applied]))
        return chunk.task, embeddings, sum(one.fallbacks for one in applied)

    embedded = stream_map(embed, _chunks(scope, tasks, encoder.batch_size))
    for task, group in groupby(embedded, key=lambda result: result[0]):
        _, parts, fallbacks = zip(*group, strict=True)
        embeddings = np.concatenate(parts)
        if not np.isfinite(embeddings).all():
            raise InputError(
                f"The encoder gives values that are not finite for {task.arguments['slide']}. "
                "Check its weights, and that `model.pixels` says what it expects."
            )
        with scope.lake.writing(task.work) as draft:
            np.save(draft.file(_EMBEDDINGS), embeddings)
            np.save(draft.file(_MEAN), embeddings.mean(axis=0, dtype=np.float64).astype(np.float32))
            draft.facts, draft.device = {"fallbacks": sum(fallbacks)}, encoder.device
        yield None


def _collect(scope: Scope, finished: list[Finished]) -> Record:
    if scope.cohort.features:
        reads = [USER_FEATURES, PATIENT_SLIDES]
        return scope.derive("adopt_features", 1, lambda: _adopt_features(scope), reads=reads)
    pinned = [pin_encoder(scope, model) for model in _models(scope).values()] if finished else []

    def make() -> dict[Table, pd.DataFrame]:
        rows = pd.DataFrame([_describe(scope, one) for one in finished])
        encoder = [{"name": record.settings["model"]["encoder"], **record.facts} for record in pinned]
        return {ENCODER: pd.DataFrame(encoder), EMBEDDING_FILES: rows, SLIDE_EMBEDDINGS: rows}

    records = [*pinned, *(one.stored() for one in finished)]
    return scope.derive(
        "collect_embeddings",
        1,
        make,
        reads=[TILE_FILES, STAIN_NORMALIZERS],
        records=records,
        settings={"conditions": scope.conditions},
    )


def _adopt_features(scope: Scope) -> dict[Table, pd.DataFrame]:
    slides = scope.frame(PATIENT_SLIDES)
    owners = slides.loc[slides["excluded_reason"].isna(), ["slide", "patient"]]
    rows = scope.frame(USER_FEATURES).drop(columns="patient").merge(owners, on="slide")
    in_order = pd.concat(part.sort_values("slide") for _, part in rows.groupby("condition", sort=False))
    return {ENCODER: pd.DataFrame(), EMBEDDING_FILES: pd.DataFrame(), SLIDE_EMBEDDINGS: in_order}


def _describe(scope: Scope, finished: Finished) -> dict[str, object]:
    record = finished.stored()
    return {
        **finished.task.arguments,
        **record.facts,
        "file": record.files[_EMBEDDINGS].path,
        "sha256": record.files[_EMBEDDINGS].sha256,
        "embedding": np.load(scope.path(record.files[_MEAN])),
    }


EMBED_TILES = FanOut("embedding slides", _plan, _compute, _collect)
