"""The steps that make each slide's likelihood map, under each network and variant."""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, Any

import pandas as pd

from sitesig.detection.settings import ORIGINAL, RESCANNED
from sitesig.detection.splits import POST_PROCESSING, TEST
from sitesig.errors import InputError
from sitesig.lake.fingerprint import Work, digest_value
from sitesig.lake.records import Record, file_columns
from sitesig.lake.schema import Table, rows_of
from sitesig.lake.store import Draft
from sitesig.lake.tables.detection import (
    CENTRE_NORMALIZERS,
    DETECTED_REGIONS,
    FINAL_MAPS,
    FINAL_NETWORK,
    FOLD_MAPS,
    FOLD_NETWORKS,
    VARIANT_TILES,
)
from sitesig.pipeline.detection.normalizers import SAMPLE_PX, SAMPLE_TILES, open_normalizer
from sitesig.pipeline.detection.scans import open_scan, over_slides, scan_digest, usable_slides
from sitesig.pipeline.detection.sets import with_subsets
from sitesig.pipeline.detection.settings import detection_of
from sitesig.pipeline.detection.stored_networks import open_stored
from sitesig.pipeline.fan_out import FanOut, Finished, Task
from sitesig.pipeline.scope import Scope
from sitesig.stain.names import CODE_VERSION

if TYPE_CHECKING:
    from sitesig.detection.maps import Detector
    from sitesig.stain.conditions import Condition

_MAP, _REGIONS, _TILE = "map.tiff", "regions.geojson", "tile.jpg"
_SECONDS_PER_MM2 = 1.0
_SHOWN_UM = 256


def _tasks(
    scope: Scope,
    slides: pd.DataFrame,
    network: Mapping[str, Any],
    normalizer: Mapping[str, Any] | None = None,
) -> list[Task]:
    detection, inputs = detection_of(scope), {"network": network["sha256"]}
    settings: dict[str, Any] = {"patches": detection.patches, "overlap": detection.overlap}
    settings["precision"] = scope.settings.model.precision
    arguments = {"network": network["network"], "fold": network["fold"], "records": (network["record"], None)}
    if normalizer:
        inputs["normalizer"] = normalizer["sha256"]
        settings |= {"zoom": detection.normalizer_zoom, "stain_version": CODE_VERSION}
        arguments |= {"variant": normalizer["variant"], "records": (network["record"], normalizer["record"])}
    return [
        Task(
            Work("map_slide", 1, {**inputs, "scan": scan_digest(slide)}, settings),
            {"variant": ORIGINAL, "scanned_in": slide["cohort"], **slide, **arguments},
            0.05 + slide["tissue_mm2"] * _SECONDS_PER_MM2 / detection.patches.mpp**2,
        )
        for slide in rows_of(slides[slides["subset"].isin([TEST, POST_PROCESSING])])
    ]


def _plan_folds(scope: Scope) -> list[Task]:
    slides = usable_slides(scope)
    return [
        task
        for network in rows_of(scope.frame(FOLD_NETWORKS))
        for task in _tasks(scope, with_subsets(scope, slides, network["fold"]), network)
    ]


def _plan_final(scope: Scope) -> list[Task]:
    slides, (network,) = usable_slides(scope), rows_of(scope.frame(FINAL_NETWORK))
    originals = with_subsets(scope, slides, None)
    tasks = _tasks(scope, originals, network)
    for cohort, rescan in detection_of(scope).rescans.items():
        rescans = slides[slides["cohort"] == rescan].assign(
            cohort=cohort, scanned_in=rescan, variant=RESCANNED
        )
        tasks += _tasks(scope, with_subsets(scope, rescans, None), network)
    for normalizer in rows_of(scope.frame(CENTRE_NORMALIZERS)):
        tasks += _tasks(scope, originals[originals["cohort"] == normalizer["cohort"]], network, normalizer)
    return tasks


def _compute(scope: Scope, tasks: Sequence[Task]) -> Iterator[str | None]:
    from sitesig.detection.maps import Detector

    for (network, normalizer), group in groupby(tasks, lambda task: task.arguments["records"]):
        run, trained = list(group), scope.record(network).settings
        settings = run[0].work.settings
        detector = Detector(
            open_stored(scope, network, settings["precision"]),
            len(trained["classes"]),
            trained["cancer"],
            settings["patches"].px,
            settings["overlap"],
        )
        condition = open_normalizer(scope, normalizer, settings["precision"]) if normalizer else None
        yield from over_slides(partial(_attempt, scope, detector, condition), run)


def _attempt(
    scope: Scope, detector: "Detector", condition: "Condition | None", task: Task, threads: int | None
) -> None:
    with scope.lake.writing(task.work) as draft:
        draft.device = detector.network.device
        try:
            _map(scope, detector, condition, task, draft, threads)
        except InputError as error:
            draft.facts = {"excluded_reason": str(error)}


def _map(
    scope: Scope,
    detector: "Detector",
    condition: "Condition | None",
    task: Task,
    draft: Draft,
    threads: int | None,
) -> None:
    from sitesig.detection.features import map_features
    from sitesig.detection.maps import map_slide
    from sitesig.detection.normalizing import normalized_bands
    from sitesig.detection.regions import detected_regions
    from sitesig.slides.overview_file import write_thumbnail
    from sitesig.stain.structure import changed_share

    with open_scan(scope, task.arguments, task.work.settings["patches"].mpp, threads) as scan:
        zoom = task.work.settings.get("zoom", 1)
        fine, bands = scan.magnified(zoom), None
        tile = fine.central_tile(min(round(_SHOWN_UM / fine.mpp), *fine.shape))
        if condition:
            sample = fine.sample(SAMPLE_TILES, SAMPLE_PX, seed=0)
            condition = condition.for_slide(sample)
            normalized, fallbacks = condition.apply(sample, seed=0, threads=threads)
            if fallbacks == len(sample):
                raise InputError("it shows too little haematoxylin and eosin to be normalised.")
            draft.facts["changed_share"] = changed_share(sample, normalized)
            tile = condition.apply(tile, seed=0).tiles
            bands = normalized_bands(scan, condition, zoom, margin=detector.px)
        found = map_slide(scan, detector, bands)
    draft.facts |= map_features(found)
    found.save(draft.file(_MAP))
    draft.file(_REGIONS).write_text(json.dumps(detected_regions(found, scan.source_mpp)), encoding="utf-8")
    write_thumbnail(draft.file(_TILE), tile)


def _collect(files: Mapping[Table, str], scope: Scope, finished: list[Finished]) -> Record:
    def rows(table: Table, name: str) -> pd.DataFrame:
        described = [
            {**one.task.arguments, **one.stored().facts, **file_columns(one.stored().files.get(name))}
            for one in finished
        ]
        frame = pd.DataFrame(described, columns=table.column_names)
        return frame if name == _MAP else frame.dropna(subset="file")

    return scope.derive(
        next(iter(files)).name,
        1,
        lambda: {table: rows(table, name) for table, name in files.items()},
        records=[one.stored() for one in finished],
        inputs={"slides": digest_value([one.task.arguments for one in finished])},
    )


_FINAL_FILES = {FINAL_MAPS: _MAP, DETECTED_REGIONS: _REGIONS, VARIANT_TILES: _TILE}
MAP_FOLDS = FanOut("mapping held-out slides", _plan_folds, _compute, partial(_collect, {FOLD_MAPS: _MAP}))
MAP_FINAL = FanOut("mapping test slides", _plan_final, _compute, partial(_collect, _FINAL_FILES))
