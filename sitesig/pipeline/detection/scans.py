"""Opening the slides of `detection_slides`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING, Any

import pandas as pd

from sitesig.errors import RunError
from sitesig.lake.fingerprint import digest_value
from sitesig.lake.records import StoredFile
from sitesig.lake.tables.detection import DETECTION_SLIDES
from sitesig.parallel import share_cores
from sitesig.pipeline.fan_out import Task
from sitesig.pipeline.scope import Scope
from sitesig.pipeline.slide_manifest import digest_slide

if TYPE_CHECKING:
    from sitesig.detection.scan import Scan
    from sitesig.slides.reading.source import Source

Slide = Mapping[str, Any]
_SMALL_SLIDE_MEGAPIXELS = 25


def usable_slides(scope: Scope) -> pd.DataFrame:
    slides = scope.frame(DETECTION_SLIDES)
    return slides[slides["excluded_reason"].isna()]


def scan_digest(slide: Slide) -> str:
    """All that decides what `open_scan` gives."""
    return digest_value([slide["digest"], slide["mpp"], slide["sha256"]])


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
    return share_cores(work_on, tasks, lambda task: task.arguments["megapixels"] < _SMALL_SLIDE_MEGAPIXELS)
