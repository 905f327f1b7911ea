"""The step that fits what maps each test centre's slides to the look of the development cohort."""

import json
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from sitesig.detection.settings import CycleGanSettings
from sitesig.detection.splits import TRAINING, choose_slides
from sitesig.errors import InputError
from sitesig.lake.fingerprint import Work, digest_value
from sitesig.lake.records import Record, file_columns
from sitesig.lake.schema import rows_of
from sitesig.lake.store import Draft
from sitesig.lake.tables.detection import CENTRE_NORMALIZERS
from sitesig.models.prepared import KERAS
from sitesig.models.settings import Precision
from sitesig.pipeline.detection.scans import Slide, open_scan, scan_digest, usable_slides
from sitesig.pipeline.detection.sets import with_subsets
from sitesig.pipeline.detection.settings import detection_of
from sitesig.pipeline.detection.stored_networks import open_stored, store_network
from sitesig.pipeline.fan_out import FanOut, Finished, Task
from sitesig.pipeline.scope import Scope
from sitesig.stain.names import CODE_VERSION, CYCLEGAN

if TYPE_CHECKING:
    from sitesig.stain.conditions import Condition

_TEMPLATE = "template.json"
SAMPLE_TILES, SAMPLE_PX = 16, 128  # what a slide's staining is estimated from
_TEMPLATE_SLIDES = 10


def _plan(scope: Scope) -> list[Task]:
    detection, cyclegan, seed = detection_of(scope), scope.settings.cyclegan, scope.settings.seed
    slides = with_subsets(scope, usable_slides(scope), None)
    training, tasks = slides[slides["subset"] == TRAINING], []
    for cohort in detection.tests:
        for variant in detection.normalizers:
            settings: dict[str, Any] = {"mpp": detection.normalizer_mpp, "seed": seed}
            if variant == CYCLEGAN:
                chosen = {
                    "source": choose_slides(slides[slides["cohort"] == cohort], cyclegan.slides, seed),
                    "target": choose_slides(training, cyclegan.slides, seed),
                }
                settings, seconds = settings | {"cyclegan": cyclegan}, cyclegan.rough_seconds
            else:
                chosen = {"target": choose_slides(training, _TEMPLATE_SLIDES, seed)}
                settings, seconds = settings | {"stain_version": CODE_VERSION}, 5.0
            domains = {name: rows_of(rows) for name, rows in chosen.items()}
            inputs = {
                name: digest_value([(row["cohort"], row["patient"], scan_digest(row)) for row in rows])
                for name, rows in domains.items()
            }
            work = Work(f"fit_centre_{variant}", 1, inputs, settings)
            tasks.append(Task(work, {"cohort": cohort, "variant": variant, **domains}, seconds))
    return tasks


def _compute(scope: Scope, tasks: Sequence[Task]) -> Iterator[None]:
    for task in tasks:
        with scope.lake.writing(task.work) as draft:
            (_fit_cyclegan if task.arguments["variant"] == CYCLEGAN else _fit_wsics)(scope, task, draft)
        yield None


def _sample(scope: Scope, task: Task, domain: str, count: int, px: int) -> np.ndarray:
    def of_slide(slide: Slide) -> np.ndarray:
        with open_scan(scope, slide, task.work.settings["mpp"]) as scan:
            return scan.sample(count, px, task.work.settings["seed"])

    return np.concatenate([of_slide(slide) for slide in task.arguments[domain]])


def _fitted_on(slides: list[Slide]) -> dict[str, Any]:
    return {"cohort": slides[0]["cohort"], "trained_on": sorted({slide["patient"] for slide in slides})}


def _fit_wsics(scope: Scope, task: Task, draft: Draft) -> None:
    from sitesig.stain.conditions import fit_condition

    try:
        template = fit_condition("wsics", _sample(scope, task, "target", SAMPLE_TILES, SAMPLE_PX))
    except InputError as error:
        raise InputError(
            "WSICS finds no haematoxylin and eosin in the development slides. Take wsics out of "
            "`detection.normalizers`."
        ) from error
    draft.file(_TEMPLATE).write_text(json.dumps(template), encoding="utf-8")
    draft.facts = _fitted_on(task.arguments["target"])


def _fit_cyclegan(scope: Scope, task: Task, draft: Draft) -> None:
    from sitesig.detection.cyclegan.training import TILES_PER_SLIDE, train_cyclegan

    settings = task.work.settings["cyclegan"]
    # Larger than a crop, to leave room for shifting and scaling it.
    tiles = [
        _sample(scope, task, name, TILES_PER_SLIDE, settings.px * 5 // 4) for name in ("source", "target")
    ]
    draft.facts = {**_fitted_on(task.arguments["source"]), "target": _fitted_on(task.arguments["target"])}
    store_network(draft, train_cyclegan(tiles[0], tiles[1], settings, seed=task.work.settings["seed"]))


def open_normalizer(scope: Scope, name: str, precision: Precision | None) -> "Condition":
    """The WSICS template or the CycleGAN of a record."""
    from sitesig.detection.cyclegan.translator import Translator
    from sitesig.stain.conditions import load_condition

    record = scope.record(name)
    if _TEMPLATE in record.files:
        return load_condition("wsics", json.loads(scope.path(record.files[_TEMPLATE]).read_bytes()))
    return Translator(
        open_stored(scope, name, precision), CycleGanSettings(**record.settings["cyclegan"]).window
    )


def _collect(scope: Scope, finished: list[Finished]) -> Record:
    records = [one.stored() for one in finished]
    rows = [
        {
            "cohort": one.task.arguments["cohort"],
            "variant": one.task.arguments["variant"],
            "record": record.name,
            **file_columns(record.files.get(KERAS) or record.files[_TEMPLATE]),
        }
        for one, record in zip(finished, records, strict=True)
    ]
    inputs = {"normalizers": digest_value(rows)}
    return scope.derive(
        "centre_normalizers", 1, lambda: {CENTRE_NORMALIZERS: pd.DataFrame(rows)}, inputs=inputs
    )


FIT_NORMALIZERS = FanOut("fitting normalisers", _plan, _compute, _collect)
