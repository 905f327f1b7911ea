"""Bringing GDC slides to their visit, once it is clear that the disk has room."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from rich.filesize import decimal as size_in_words

from sitesig.errors import RunError
from sitesig.pipeline.fan_out import Task
from sitesig.pipeline.scope import Scope

if TYPE_CHECKING:
    from sitesig.clinical.tcga.downloads import Downloader
    from sitesig.clinical.tcga.files import RemoteFile

NOT_DOWNLOADED = "it could not be downloaded, and is tried again on the next run."

# Rough sizes, for the estimate alone.
_TISSUE_UM2_PER_SLIDE = 250e6
_BYTES_PER_TILE_PIXEL = 1.7
_BYTES_PER_EMBEDDING = 2048
_OVERVIEW_BYTES = 25e6


@contextmanager
def _downloader(scope: Scope) -> Iterator["Downloader"]:
    from sitesig.clinical.tcga.downloads import Downloader
    from sitesig.clinical.tcga.web import Web

    held = scope.study.locate(scope.cohort.slides) if scope.cohort.slides else None
    with closing(Web(scope.study.settings.services)) as web:
        yield Downloader(web, scope.lake.root / "downloads", held=held)


def _remote_files(tasks: Sequence[Task]) -> list["RemoteFile"]:
    from sitesig.clinical.tcga.files import RemoteFile

    return [RemoteFile.checked(*task.arguments["download"]) for task in tasks]


def download_each(scope: Scope, tasks: Sequence[Task]) -> Iterator[Path | RunError]:
    with _downloader(scope) as downloader:
        yield from downloader.fetch_each(_remote_files(tasks), discard=scope.cohort.downloads == "discard")


def check_room(scope: Scope, missing: list[Task]) -> None:
    """Say what the download will take, and refuse one that cannot fit."""
    if not missing or not scope.cohort.from_tcga:
        return
    files, discard = _remote_files(missing), scope.cohort.downloads == "discard"
    with _downloader(scope) as downloader:
        plan = downloader.plan(files, discard=discard)
    # A small file cannot give a whole slide's tiles.
    growth = round(sum(min(_bytes_per_slide(scope), 2 * file.size) for file in files))
    needs = (
        f"Slides to download: {plan.files:,} ({size_in_words(plan.bytes)}, "
        f"{f'at most {size_in_words(plan.peak_bytes)} at a time' if discard else 'kept in the lake'}). "
        f"Tiles and embeddings add about {size_in_words(growth)}; {size_in_words(plan.free_bytes)} is free"
    )
    if plan.peak_bytes + growth <= plan.free_bytes:
        scope.announce(f"{needs}, which is enough.")
    elif scope.dry:
        scope.announce(f"{needs}, which is too little.")
    else:
        discarding = "" if discard else "`downloads: discard`, "
        raise RunError(
            f"{needs} at {scope.lake.root}, which is too little. Set {discarding}`patients_per_site` or a "
            "lower `max_per_slide`, or put `lake` on a larger disk."
        )


def _bytes_per_slide(scope: Scope) -> float:
    settings = scope.study.settings
    tiles = min(_TISSUE_UM2_PER_SLIDE / settings.tiles.um**2, settings.tiles.max_per_slide or float("inf"))
    per_tile = settings.tiles.px**2 * _BYTES_PER_TILE_PIXEL + len(settings.conditions) * _BYTES_PER_EMBEDDING
    return tiles * per_tile + _OVERVIEW_BYTES
