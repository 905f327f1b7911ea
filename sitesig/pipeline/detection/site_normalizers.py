"""The step that trains the site audit's CycleGANs: one for each site, towards the largest."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from sitesig.detection.splits import choose_slides
from sitesig.lake.fingerprint import Work, digest_rows, digest_value
from sitesig.lake.records import Record, StoredFile, file_columns
from sitesig.lake.schema import rows_of
from sitesig.lake.tables.detection import SITE_NORMALIZERS
from sitesig.lake.tables.slides import TILE_FILES
from sitesig.models.prepared import KERAS
from sitesig.pipeline.detection.stored_networks import store_network
from sitesig.pipeline.fan_out import FanOut, Finished, Task
from sitesig.pipeline.scope import Scope
from sitesig.stain.names import CYCLEGAN

_CHECKED_TILES = 16


def _plan(scope: Scope) -> list[Task]:
    slides, cyclegan, seed = scope.frame(TILE_FILES), scope.settings.cyclegan, scope.settings.seed
    chosen = {site: choose_slides(rows, cyclegan.slides, seed) for site, rows in slides.groupby("site")}
    if len(chosen) < 2:
        return []
    largest = slides.groupby("site").size().idxmax()
    settings, tasks = {"cohort": scope.cohort_name, "cyclegan": cyclegan, "seed": seed}, []
    for site in sorted(chosen.keys() - {largest}):
        domains = {"source": chosen[site], "target": chosen[largest]}
        inputs = {name: digest_rows(rows[["patient", "sha256"]]) for name, rows in domains.items()}
        arguments = {"site": site, "target_site": largest} | {
            name: rows_of(rows) for name, rows in domains.items()
        }
        tasks.append(Task(Work("fit_site_cyclegan", 1, inputs, settings), arguments, cyclegan.rough_seconds))
    return tasks


def _compute(scope: Scope, tasks: Sequence[Task]) -> Iterator[None]:
    from sitesig.detection.cyclegan.training import TILES_PER_SLIDE, train_cyclegan
    from sitesig.detection.cyclegan.translator import Translator
    from sitesig.models.encoders import KerasEncoder
    from sitesig.slides.tile_file import sample_tiles
    from sitesig.stain.structure import changed_share

    def tiles_of(slides: list[dict[str, Any]]) -> np.ndarray:
        paths = [scope.path(StoredFile(path=slide["file"], sha256=slide["sha256"])) for slide in slides]
        return np.concatenate([sample_tiles(path, TILES_PER_SLIDE) for path in paths])

    for task in tasks:
        settings, source, target = task.work.settings, task.arguments["source"], task.arguments["target"]
        tiles = tiles_of(source)
        generator = train_cyclegan(tiles, tiles_of(target), settings["cyclegan"], seed=settings["seed"])
        checked = tiles[:: -(-len(tiles) // _CHECKED_TILES)]
        translator = Translator(KerasEncoder(generator, "float32"), settings["cyclegan"].window)
        with scope.lake.writing(task.work) as draft:
            draft.facts = {
                "cohort": settings["cohort"],
                "trained_on": sorted({slide["patient"] for slide in (*source, *target)}),
                "saw_test_site": True,
                "changed_share": changed_share(checked, translator.apply(checked, seed=0).tiles),
            }
            store_network(draft, generator)
        yield None


def _collect(scope: Scope, finished: list[Finished]) -> Record:
    rows = [
        {
            **one.task.arguments,
            **one.stored().facts,
            "condition": CYCLEGAN,
            "record": one.task.work.name,
            **file_columns(one.stored().files[KERAS]),
        }
        for one in finished
    ]
    inputs = {"normalizers": digest_value(rows)}
    return scope.derive("site_normalizers", 1, lambda: {SITE_NORMALIZERS: pd.DataFrame(rows)}, inputs=inputs)


FIT_SITE_CYCLEGANS = FanOut("training CycleGANs", _plan, _compute, _collect)
