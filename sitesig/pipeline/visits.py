"""The one visit to each slide's file: check it, tile it, and save its 5 µm/px image."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import pandas as pd

from sitesig.lake.fingerprint import Work, digest_value
from sitesig.lake.records import Record
from sitesig.lake.schema import Table, read_frame
from sitesig.lake.store import Draft
from sitesig.lake.tables.slides import SITE_YIELD, SLIDE_MANIFEST, SLIDE_OVERVIEWS, SLIDES, TILE_FILES, TILES
from sitesig.parallel import share_cores
from sitesig.pipeline.downloads import NOT_DOWNLOADED, check_room, download_each
from sitesig.pipeline.fan_out import FanOut, Finished, Task
from sitesig.pipeline.scope import Scope
from sitesig.pipeline.slide_manifest import digest_slide, unreadable
from sitesig.slides.settings import CODE_VERSION

_TILES, _OVERVIEW, _THUMBNAIL = "tiles.parquet", "overview.tiff", "thumbnail.jpg"
_BYTES_PER_SECOND = 50e6
_SMALL_SLIDE_SECONDS = 0.5


class _ChangedMeanwhile(Exception):
    pass


def _plan(scope: Scope) -> list[Task]:
    slides, cohort = scope.frame(SLIDE_MANIFEST), scope.cohort
    shared = {"tiles": scope.settings.tiles, "seed": scope.settings.seed}
    tasks = []
    for row in slides[slides["excluded_reason"].isna()].itertuples():
        inputs, settings = {"slide": row.digest}, {**shared, "mpp": None if pd.isna(row.mpp) else row.mpp}
        arguments = {"slide": row.slide, "source": row.source, "regions": None}
        if pd.notna(row.regions):
            inputs["regions"], arguments["regions"] = row.regions_digest, row.regions
            inputs["regions format"] = Path(row.regions).suffix.lower()
            settings["region_filter"] = cohort.region_classes
        if pd.notna(row.gdc_id):
            arguments["download"] = (row.gdc_id, row.source, row.md5, int(row.bytes))
        work = _with_fallback(scope, Work("visit_slide", CODE_VERSION, inputs, settings))
        tasks.append(Task(work, arguments, 0.02 + row.bytes / _BYTES_PER_SECOND))
    return tasks


def _with_fallback(scope: Scope, work: Work) -> Work:
    """Giving the cohort an `mpp` must not tile, and download, again the slides that have their own."""
    fallback, earlier = scope.cohort.mpp, scope.lake.record(work.name)
    if fallback is None or work.settings["mpp"] or (earlier and earlier.facts["mpp_source"]):
        return work
    return replace(work, settings={**work.settings, "fallback_mpp": fallback})


def _compute(scope: Scope, tasks: Sequence[Task]) -> Iterator[str | None]:
    if scope.cohort.from_tcga:
        # One slide is tiled while the next ones download.
        for task, path in zip(tasks, download_each(scope, tasks), strict=True):
            yield _attempt(scope, task, path, None) if isinstance(path, Path) else f"{NOT_DOWNLOADED} {path}"
        return

    def attempt(task: Task, threads: int | None) -> str | None:
        return _attempt(scope, task, scope.study.locate(task.arguments["source"]), threads)

    yield from share_cores(attempt, tasks, lambda task: task.seconds < _SMALL_SLIDE_SECONDS)


def _attempt(scope: Scope, task: Task, path: Path, threads: int | None) -> str | None:
    try:
        with scope.lake.writing(task.work) as draft:
            _visit(scope, task, path, draft, threads)
    except _ChangedMeanwhile:
        return "the slide or its outline changed during the run; it is tried again on the next run"
    except OSError as error:
        return unreadable(error, scope.lake)
    return None


def _visit(scope: Scope, task: Task, path: Path, draft: Draft, threads: int | None) -> None:
    from sitesig.slides.overview_file import write_overview, write_thumbnail
    from sitesig.slides.visit import visit_slide

    regions = scope.study.locate(task.arguments["regions"]) if task.arguments["regions"] else None
    options, inputs = dict(task.work.settings), task.work.inputs
    visit = visit_slide(
        path, draft.file(_TILES), options.pop("tiles"), regions=regions, threads=threads, **options
    )
    if "download" not in task.arguments and digest_slide(scope.lake, path) != inputs["slide"]:
        raise _ChangedMeanwhile
    if regions and scope.lake.digest(regions) != inputs["regions"]:
        raise _ChangedMeanwhile
    draft.facts = asdict(visit.qc)
    if visit.thumbnail is not None:
        write_thumbnail(draft.file(_THUMBNAIL), visit.thumbnail)
    if visit.qc.excluded_reason is None and visit.overview is not None and visit.mask is not None:
        write_overview(draft.file(_OVERVIEW), visit.overview, visit.mask)
        draft.facts["pixels"] = visit.mask.size


def _collect(scope: Scope, finished: list[Finished]) -> Record:
    failures = {one.task.arguments["slide"]: one.failure for one in finished if one.failure}
    records = {one.task.arguments["slide"]: one.stored() for one in finished if not one.failure}
    return scope.derive(
        "collect_visits",
        1,
        lambda: _tabulate(scope, records, failures),
        reads=[SLIDE_MANIFEST],
        records=records.values(),
        inputs={"failures": digest_value(failures)},
    )


def _tabulate(
    scope: Scope, records: dict[str, Record], failures: dict[str, str]
) -> dict[Table, pd.DataFrame]:
    slides, tile_files, overviews, tiles = [], [], [], {}
    for row in scope.frame(SLIDE_MANIFEST).to_dict("records"):
        row["tiles"] = 0
        if pd.isna(row["excluded_reason"]) and row["slide"] in failures:
            row["excluded_reason"] = failures[row["slide"]]
        elif pd.isna(row["excluded_reason"]):
            files = records[row["slide"]].files
            row |= records[row["slide"]].facts
            row["thumbnail"] = files[_THUMBNAIL].path if _THUMBNAIL in files else None
            if row["excluded_reason"] is None:
                tile_files.append({**row, "file": files[_TILES].path, "sha256": files[_TILES].sha256})
                overviews.append({**row, "file": files[_OVERVIEW].path, "sha256": files[_OVERVIEW].sha256})
                tiles[row["slide"]] = read_frame(scope.path(files[_TILES]), ["x", "y"])
        slides.append(row)
    qc = pd.DataFrame(slides, columns=SLIDES.column_names)
    by_site = (
        qc.dropna(subset="source").assign(kept=qc["excluded_reason"].isna()).groupby("site", as_index=False)
    )
    return {
        SLIDES: qc,
        SITE_YIELD: by_site.agg(slides=("slide", "size"), kept=("kept", "sum"), tiles=("tiles", "sum")),
        TILE_FILES: pd.DataFrame(tile_files),
        TILES: pd.concat(tiles, names=["slide"]).reset_index("slide") if tiles else pd.DataFrame(),
        SLIDE_OVERVIEWS: pd.DataFrame(overviews),
    }


VISIT_SLIDES = FanOut("tiling slides", _plan, _compute, _collect, prepare=check_room)
