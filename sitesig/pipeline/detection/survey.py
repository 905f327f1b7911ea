"""The step that finds each slide's tissue."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from sitesig.errors import InputError
from sitesig.lake.fingerprint import Work, digest_value
from sitesig.lake.records import Record, file_columns
from sitesig.lake.schema import rows_of
from sitesig.lake.store import Draft
from sitesig.lake.tables.detection import DETECTION_SLIDES
from sitesig.pipeline.detection.roster import list_slides
from sitesig.pipeline.detection.scans import open_source, over_slides
from sitesig.pipeline.detection.settings import detection_of
from sitesig.pipeline.fan_out import FanOut, Finished, Task
from sitesig.pipeline.scope import Scope
from sitesig.pipeline.slide_manifest import unreadable
from sitesig.slides.settings import CODE_VERSION

_OVERVIEW = "overview.tiff"
_BYTES_PER_SECOND, _BYTES_PER_MEGAPIXEL = 100e6, 200e3


def _plan(scope: Scope) -> list[Task]:
    slides, shared = (
        list_slides(scope),
        {"patch_mpp": detection_of(scope).patches.mpp, "reader": CODE_VERSION},
    )
    return [
        Task(
            Work(
                "survey_slide",
                1,
                {"slide": slide["digest"]},
                {"mpp": slide["mpp"], "fallback_mpp": slide["fallback_mpp"], **shared},
            ),
            {**slide, "megapixels": slide["bytes"] / _BYTES_PER_MEGAPIXEL},
            0.02 + slide["bytes"] / _BYTES_PER_SECOND,
        )
        for slide in rows_of(slides[slides["excluded_reason"].isna()])
    ]


def _compute(scope: Scope, tasks: Sequence[Task]) -> Iterator[str | None]:
    def attempt(task: Task, threads: int | None) -> str | None:
        try:
            with scope.lake.writing(task.work) as draft:
                try:
                    _survey(scope, task, draft, threads)
                except InputError as error:
                    draft.facts = {"excluded_reason": str(error)}
        except OSError as error:
            return unreadable(error, scope.lake)
        return None

    return over_slides(attempt, tasks)


def _survey(scope: Scope, task: Task, draft: Draft, threads: int | None) -> None:
    from sitesig.detection.scan import find_tissue, tissue_mm2
    from sitesig.slides.overview_file import write_overview
    from sitesig.slides.resolution import check_enlargement, choose_resolution

    settings = task.work.settings
    with open_source(scope, task.arguments) as source:
        mpp = choose_resolution(source.description, settings["mpp"], settings["fallback_mpp"]).mpp
        try:
            check_enlargement(mpp, settings["patch_mpp"])
        except InputError:
            raise InputError(
                f"the scan ({mpp:.4g} µm/px) is far coarser than the patches. Raise `detection.patches.mpp`."
            ) from None
        overview, tissue = find_tissue(source, mpp, threads)
        megapixels = source.bounds.width * source.bounds.height / 1e6
    write_overview(draft.file(_OVERVIEW), overview, tissue)
    draft.facts = {"mpp": mpp, "megapixels": megapixels, "tissue_mm2": tissue_mm2(tissue)}


def _collect(scope: Scope, finished: list[Finished]) -> Record:
    surveyed = {(one.task.arguments["cohort"], one.task.arguments["slide"]): one for one in finished}

    def describe(slide: dict[str, Any]) -> dict[str, Any]:
        if slide["excluded_reason"]:
            return slide
        one = surveyed[slide["cohort"], slide["slide"]]
        if one.failure:
            return slide | {"excluded_reason": one.failure}
        return slide | one.stored().facts | file_columns(one.stored().files.get(_OVERVIEW))

    rows = [describe(slide) for slide in rows_of(list_slides(scope))]
    return scope.derive(
        "detection_slides",
        1,
        lambda: {DETECTION_SLIDES: pd.DataFrame(rows, columns=DETECTION_SLIDES.column_names)},
        inputs={"slides": digest_value(rows)},
    )


SURVEY_SLIDES = FanOut("finding tissue", _plan, _compute, _collect)
