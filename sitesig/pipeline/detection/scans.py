"""What the detection steps share: their settings, and opening the slides of `detection_slides`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from itertools import groupby
from typing import TYPE_CHECKING, Any, cast

import pandas as pd

from sitesig.detection.settings import DetectionSettings
from sitesig.errors import RunError
from sitesig.lake.fingerprint import digest_value
from sitesig.lake.records import StoredFile
from sitesig.lake.tables.detection import DETECTION_SETS, DETECTION_SLIDES
from sitesig.parallel import stream_map
from sitesig.pipeline.fan_out import Task
from sitesig.pipeline.scope import Scope
from sitesig.pipeline.slide_manifest import digest_slide

if TYPE_CHECKING:
    from sitesig.detection.scan import Scan
    from sitesig.slides.reading.source import Source

Slide = Mapping[str, Any]
_SMALL_SLIDE_MEGAPIXELS = 25


def detection_of(scope: Scope) -> DetectionSettings:
    return cast(DetectionSettings, scope.settings.detection)


def rows_of(frame: pd.DataFrame) -> list[dict[str, Any]]:
    """Plain rows, with None for what is missing."""
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def usable_slides(scope: Scope) -> pd.DataFrame:
    slides = scope.frame(DETECTION_SLIDES)
    return slides[slides["excluded_reason"].isna()]


def in_fold(rows: pd.DataFrame, fold: int | None) -> pd.DataFrame:
    return rows[rows["fold"].isna() if fold is None else rows["fold"] == fold]


def with_subsets(scope: Scope, rows: pd.DataFrame, fold: int | None) -> pd.DataFrame:
    """The rows whose patient is in a set of this fold, with that set."""
    return rows.merge(
        in_fold(scope.frame(DETECTION_SETS), fold).drop(columns="fold"), on=["cohort", "patient"]
    )


def scan_digest(slide: Slide) -> str:
    """All that decides what `open_scan` gives."""
    return digest_value([slide["digest"], slide["mpp"], slide["sha256"]])


def file_columns(file: StoredFile | None) -> dict[str, str | None]:
    return {"file": file.path if file else None, "sha256": file.sha256 if file else None}


@contextmanager
def open_source(scope: Scope, slide: Slide) -> Iterator["Source"]:
    from sitesig.slides.reading.opening import open_slide

    path = scope.study.locate(slide["source"])
    try:
        with closing(open_slide(path)) as source:
            yield source
    finally:
        # A fault must not be stored under the old content any more than a result.
        if digest_slide(scope.lake, path) != slide["digest"]:
            raise RunError(f"{path} changed during the run. Run the study again.")


@contextmanager
def open_scan(scope: Scope, slide: Slide, mpp: float, threads: int | None = None) -> Iterator["Scan"]:
    from sitesig.detection.scan import Scan
    from sitesig.slides.overview_file import read_overview

    tissue = read_overview(scope.path(StoredFile(path=slide["file"], sha256=slide["sha256"])))[1]
    with open_source(scope, slide) as source:
        yield Scan(source, slide["mpp"], tissue, mpp, threads)


def over_slides(
    work_on: Callable[[Task, int | None], str | None], tasks: Sequence[Task]
) -> Iterator[str | None]:
    """Call `work_on(task, threads)`: small slides one to a core, and a large one on all cores."""
    for small, run in groupby(tasks, lambda task: task.arguments["megapixels"] < _SMALL_SLIDE_MEGAPIXELS):
        if small:
            yield from stream_map(lambda task: work_on(task, 1), run)
        else:
            yield from (work_on(task, None) for task in run)
