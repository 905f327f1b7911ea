"""The step that embeds every tile once under each condition."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from sitesig.arrays import write_array
from sitesig.errors import InputError
from sitesig.lake.fingerprint import Work
from sitesig.lake.records import Record
from sitesig.lake.schema import Table
from sitesig.lake.store import Draft
from sitesig.lake.tables.clinical import PATIENT_SLIDES
from sitesig.lake.tables.models import EMBEDDING_FILES, ENCODER, SLIDE_EMBEDDINGS, USER_FEATURES
from sitesig.lake.tables.slides import STAIN_NORMALIZERS, TILE_FILES
from sitesig.pipeline.checks import SLIDES_ACCOUNTED_FOR
from sitesig.pipeline.encoder import encoders_of, open_encoder, pin_encoder
from sitesig.pipeline.fan_out import FanOut, Finished, Task
from sitesig.pipeline.scope import Scope
from sitesig.pipeline.treatments import stored_tiles, treatments_by_condition

_EMBEDDINGS, _MEAN = "embeddings.npy", "mean.npy"
_PIXELS_PER_SECOND = 4e6


def embedding_task(
    scope: Scope,
    pinned: Record,
    slide: Mapping[str, Any],
    treatment: Mapping[str, Any],
    other: str | None = None,
) -> Task:
    """`slide` is a row of `tile_files`, and `other` names an encoder that is not the study's own."""
    pixels = pinned.settings["model"]["pixels"]
    encoder = {"precision": pinned.facts["precision"], "pixels": pixels, "version": pinned.version}
    inputs = {"tiles": slide["sha256"], "weights": pinned.facts["weights"]}
    work = Work("embed_slide", 1, inputs, {**treatment, "encoder": encoder})
    arguments = {**slide, "condition": other or treatment["condition"], "other_encoder": other}
    return Task(work, arguments, slide["tiles"] * scope.study.settings.tiles.px**2 / _PIXELS_PER_SECOND)


def mean_embedding(scope: Scope, record: Record) -> np.ndarray:
    return np.load(scope.path(record.files[_MEAN]))


def _plan(scope: Scope) -> list[Task]:
    SLIDES_ACCOUNTED_FOR.enforce(scope)
    slides = scope.frame(TILE_FILES).to_dict("records")
    if not slides:
        return []
    treatments = treatments_by_condition(scope, {slide["site"] for slide in slides})
    pinned = {other: pin_encoder(scope, model) for other, model in encoders_of(scope).items()}
    return [
        embedding_task(scope, record, slide, treatments[name][slide["site"]], other)
        for other, record in pinned.items()
        for slide in slides
        for name in ([other] if other else scope.study.settings.conditions)
    ]


def embed(scope: Scope, tasks: Sequence[Task]) -> Iterator[None]:
    from sitesig.models.streaming import embed_slides

    for other, group in groupby(tasks, lambda task: task.arguments["other_encoder"]):
        encoder, run = open_encoder(scope, pin_encoder(scope, encoders_of(scope)[other])), list(group)
        slides = (stored_tiles(scope, task.arguments, task.work.settings) for task in run)
        with closing(embed_slides(encoder, slides)) as embedded:
            for _, of_slide in groupby(run, lambda task: task.arguments["file"]):
                views = list(of_slide)
                with scope.lake.writing_all([task.work for task in views]) as drafts:
                    for task, draft in zip(views, drafts, strict=True):
                        embeddings, fallbacks = next(embedded)
                        _write(draft, task.arguments["slide"], embeddings)
                        draft.facts, draft.device = {"fallbacks": fallbacks}, encoder.device
                yield from [None] * len(views)


def _write(draft: Draft, slide: str, embeddings: np.ndarray) -> None:
    if not np.isfinite(embeddings).all():
        raise InputError(
            f"The encoder gives values that are not finite for {slide}. "
            "Check its weights, and that `model.pixels` says what it expects."
        )
    write_array(draft.file(_EMBEDDINGS), embeddings)
    write_array(draft.file(_MEAN), embeddings.mean(axis=0, dtype=np.float64).astype(np.float32))


def _collect(scope: Scope, finished: list[Finished]) -> Record:
    if scope.cohort.features:
        reads = [USER_FEATURES, PATIENT_SLIDES]
        return scope.derive("adopt_features", 1, lambda: _adopt_features(scope), reads=reads)
    pinned = [pin_encoder(scope, model) for model in encoders_of(scope).values()] if finished else []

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
        "embedding": mean_embedding(scope, record),
    }


EMBED_TILES = FanOut("embedding slides", _plan, embed, _collect)
