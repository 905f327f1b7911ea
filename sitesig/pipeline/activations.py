"""The step that maps a sample of tiles by what the last layer makes of them."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from sitesig.lake.fingerprint import Work, digest_rows, digest_value
from sitesig.lake.records import Record, StoredFile
from sitesig.lake.schema import Table, read_frame
from sitesig.lake.store import Draft
from sitesig.lake.tables.models import ACTIVATION_MAPS, EMBEDDING_FILES, MODEL_CHECKPOINTS, MOSAICS
from sitesig.lake.tables.slides import TILE_FILES
from sitesig.pipeline.fan_out import FanOut, Finished, Task
from sitesig.pipeline.fine_tunes import fine_tunes
from sitesig.pipeline.scope import Scope
from sitesig.pipeline.training import open_classifier
from sitesig.pipeline.treatments import stored_tiles, treatments_by_condition

_MOST_TILES = 2000
_MOSAIC = "mosaic.jpg"
_SECONDS = 20


def _plan(scope: Scope) -> list[Task]:
    slides, seed, tasks = scope.frame(TILE_FILES), scope.settings.seed, []
    if slides.empty:
        return []
    treatments = treatments_by_condition(scope, set(slides["site"]))
    for condition in scope.settings.mosaic_conditions:
        inputs = {"slides": digest_rows(slides), "treatments": digest_value(treatments[condition])}
        if fine_tunes(scope):
            # Each fold's network has a space of its own, so one is mapped, on the patients that it never saw.
            models = scope.frame(MODEL_CHECKPOINTS).query("condition == @condition and scheme == 'standard'")
            sources = {
                one.outcome: {"model": one.record} for one in models.drop_duplicates("outcome").itertuples()
            }
        else:
            sources = {None: {"embeddings": digest_rows(_embedding_files(scope, condition))}}
        for outcome, source in sources.items():
            work = Work("map_activations", 2, inputs | source, {"seed": seed})
            tasks.append(Task(work, {"outcome": outcome, "condition": condition}, _SECONDS))
    return tasks


def _embedding_files(scope: Scope, condition: str) -> pd.DataFrame:
    files = scope.frame(EMBEDDING_FILES)
    return files[files["condition"] == condition]


def _sample(slides: pd.DataFrame, seed: int) -> pd.DataFrame:
    """A row per tile, as many from each slide."""
    rng, each = np.random.default_rng(seed), max(_MOST_TILES // len(slides), 1)
    chosen = slides.sample(min(len(slides), _MOST_TILES), random_state=rng).sort_index()
    rows = [np.sort(rng.choice(count, min(each, count), replace=False)) for count in chosen["tiles"]]
    return chosen.assign(tile=rows).explode("tile", ignore_index=True).astype({"tile": int})


def _compute(scope: Scope, tasks: Sequence[Task]) -> Iterator[None]:
    for task in tasks:
        with scope.lake.writing(task.work) as draft:
            _map(scope, task, draft)
        yield None


def _map(scope: Scope, task: Task, draft: Draft) -> None:
    from sitesig.models.activation_map import FEWEST_TILES, draw_mosaic, project
    from sitesig.slides.overview_file import write_thumbnail
    from sitesig.slides.tile_file import decode_tiles, pick_images

    slides, condition, seed = scope.frame(TILE_FILES), task.arguments["condition"], task.work.settings["seed"]
    treatment_of = treatments_by_condition(scope, set(slides["site"]))[condition]
    model = scope.record(task.work.inputs["model"]) if "model" in task.work.inputs else None
    sample = _sample(slides[slides["slide"].isin(model.facts["tested_slides"])] if model else slides, seed)
    if len(sample) < FEWEST_TILES:
        return

    def tile_of(index: int) -> np.ndarray:
        row: Any = sample.iloc[index]
        source = stored_tiles(scope, row, treatment_of[row["site"]])
        [tile] = decode_tiles(pick_images(source.path, np.array([row["tile"]])))
        return source.treat(tile, row["tile"]).tiles

    if model:
        network = open_classifier(scope, model, activations=True)
        activations = network.embed(np.stack([tile_of(index) for index in range(len(sample))]))
    else:
        activations = _stored_embeddings(scope, condition, sample)
    places = project(activations, seed)
    points = sample.assign(outcome=None, condition=None, u=places[:, 0], v=places[:, 1])
    ACTIVATION_MAPS.write(points, draft.file(ACTIVATION_MAPS.file_name))
    write_thumbnail(draft.file(_MOSAIC), draw_mosaic(places, tile_of))


def _stored_embeddings(scope: Scope, condition: str, sample: pd.DataFrame) -> np.ndarray:
    files, parts = _embedding_files(scope, condition).set_index("slide"), []
    for slide, rows in sample.groupby("slide", sort=False):
        file = StoredFile(path=files.at[slide, "file"], sha256=files.at[slide, "sha256"])
        parts.append(np.load(scope.path(file), mmap_mode="r")[rows["tile"]])
    return np.concatenate(parts)


def _collect(scope: Scope, finished: list[Finished]) -> Record:
    def make() -> dict[Table, pd.DataFrame]:
        points, mosaics = [pd.DataFrame()], []
        for one in finished:
            if files := one.stored().files:
                points.append(
                    read_frame(scope.path(files[ACTIVATION_MAPS.file_name])).assign(**one.task.arguments)
                )
                mosaics.append(
                    {**one.task.arguments, "file": files[_MOSAIC].path, "sha256": files[_MOSAIC].sha256}
                )
        return {ACTIVATION_MAPS: pd.concat(points), MOSAICS: pd.DataFrame(mosaics)}

    names = {"maps": [one.task.arguments for one in finished]}
    return scope.derive(
        "activation_maps", 1, make, records=[one.stored() for one in finished], settings=names
    )


MAP_ACTIVATIONS = FanOut("mapping activations", _plan, _compute, _collect)
