"""The step that cuts each development slide's annotations into patches."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from sitesig.errors import InputError
from sitesig.lake.fingerprint import Work, digest_value
from sitesig.lake.records import Record, file_columns
from sitesig.lake.schema import rows_of
from sitesig.lake.store import Draft
from sitesig.lake.tables.detection import DETECTION_PATCHES
from sitesig.lake.tables.slides import SLIDE_MANIFEST
from sitesig.pipeline.detection.scans import open_scan, over_slides, scan_digest, usable_slides
from sitesig.pipeline.detection.settings import detection_of
from sitesig.pipeline.fan_out import FanOut, Finished, Task
from sitesig.pipeline.scope import Scope
from sitesig.pipeline.slide_manifest import NO_OUTLINE

_PIXELS_PER_SECOND = 10e6
_TOO_SMALL = "no patch fits inside its regions. Draw them larger, or lower `detection.patches.px`."


def _development_slides(scope: Scope) -> list[dict[str, Any]]:
    slides, cohort = usable_slides(scope), detection_of(scope).development
    outlines = scope.frame(SLIDE_MANIFEST, cohort).dropna(subset="regions")[
        ["slide", "regions", "regions_digest"]
    ]
    return rows_of(slides[slides["cohort"] == cohort].merge(outlines, on="slide", how="left"))


def _plan(scope: Scope) -> list[Task]:
    detection = detection_of(scope)
    patches, classes = detection.patches, scope.settings.cohorts[detection.development].region_classes
    settings = {"patches": patches, "region_filter": classes, "seed": scope.settings.seed}
    tasks = []
    for slide in _development_slides(scope):
        if slide["regions"]:
            suffix = Path(slide["regions"]).suffix.lower()
            inputs = {
                "scan": scan_digest(slide),
                "regions": slide["regions_digest"],
                "regions format": suffix,
            }
            seconds = 3 * patches.per_class * patches.px**2 / _PIXELS_PER_SECOND
            tasks.append(Task(Work("cut_patches", 1, inputs, settings), slide, seconds))
    return tasks


def _compute(scope: Scope, tasks: Sequence[Task]) -> Iterator[str | None]:
    def cut(task: Task, threads: int | None) -> None:
        outline = scope.study.locate(task.arguments["regions"])
        with scope.lake.writing(task.work) as draft:
            try:
                draft.facts = {"classes": list(_cut(scope, task, outline, draft, threads))}
            except InputError as error:
                draft.facts = {"classes": [{"excluded_reason": str(error)}]}
            scope.require_unchanged(outline, task.work.inputs["regions"])

    return over_slides(cut, tasks)


def _cut(
    scope: Scope, task: Task, outline: Path, draft: Draft, threads: int | None
) -> Iterator[dict[str, Any]]:
    import shapely

    from sitesig.detection.patches import place_patches
    from sitesig.slides.outlines.selection import areas_by_class
    from sitesig.slides.reading.source import DAMAGED
    from sitesig.slides.tile_file import StoredTile, encode_tile, write_tiles

    settings = task.work.settings
    patches, rng = settings["patches"], np.random.default_rng(settings["seed"])
    with open_scan(scope, task.arguments, patches.mpp, threads) as scan:
        bounds, downsample = scan.source.bounds, scan.downsample
        areas = areas_by_class(outline, settings["region_filter"], bounds)
        if not areas:
            raise InputError("none of its annotations has a class. Classify them in the viewer.")
        for index, (label, area) in enumerate(areas.items()):
            region = shapely.transform(area, lambda points: points / downsample)
            boxes = place_patches(region, patches.px, scan.shape, patches.per_class, rng)
            tiles = [
                StoredTile(
                    bounds.x + round(box.x * downsample),
                    bounds.y + round(box.y * downsample),
                    encode_tile(rgb),
                )
                for box, (rgb, gaps) in zip(boxes, scan.read(boxes), strict=True)
                if gaps is None or gaps.max() != DAMAGED
            ]
            write_tiles(draft.file(_file_name(index)), tiles, px=patches.px, um=patches.px * patches.mpp)
            reason = (
                None if tiles else "the image data under its regions is damaged." if boxes else _TOO_SMALL
            )
            yield {
                "label": label,
                "patches": len(tiles),
                "damaged": len(boxes) - len(tiles),
                "excluded_reason": reason,
            }


def _file_name(index: int) -> str:
    return f"class{index}.parquet"


def _collect(scope: Scope, finished: list[Finished]) -> Record:
    records, rows = {one.task.arguments["slide"]: one.stored() for one in finished}, []
    for slide in _development_slides(scope):
        record = records.get(slide["slide"])
        for index, facts in enumerate(
            record.facts["classes"] if record else [{"excluded_reason": NO_OUTLINE}]
        ):
            file = record.files.get(_file_name(index)) if record else None
            rows.append({**slide, "patches": 0, "damaged": 0, **facts, **file_columns(file)})
    return scope.derive(
        "detection_patches",
        1,
        lambda: {DETECTION_PATCHES: pd.DataFrame(rows, columns=DETECTION_PATCHES.column_names)},
        inputs={"patches": digest_value(rows)},
    )


CUT_PATCHES = FanOut("cutting patches", _plan, _compute, _collect)
