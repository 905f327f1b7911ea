"""The slides to be scored, as files of tiles: cut now, or already in the lake."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from sitesig.errors import InputError
from sitesig.lake.fingerprint import digest_file
from sitesig.lake.records import StoredFile
from sitesig.lake.tables.slides import SLIDE_MANIFEST, SLIDES, TILE_FILES
from sitesig.pipeline.scope import Scope
from sitesig.pipeline.slide_manifest import NO_OUTLINE, digest_slide, unreadable
from sitesig.pipeline.slide_matching import name_slides
from sitesig.slides.files import find_regions, find_slides, slide_name
from sitesig.slides.visit import visit_slide


@dataclass(frozen=True)
class NewSlide:
    slide: str
    patient: str | None = None
    site: str | None = None
    excluded_reason: str | None = None
    digest: str = ""  # of the slide's own file
    mpp: float = 0
    tiles: int = 0
    tile_file: Path = Path()
    sha256: str = ""


def list_slides(places: Sequence[Path]) -> dict[str, Path]:
    """By name, each file and every slide in each folder."""
    files: list[Path] = []
    for place in places:
        found = [place] if place.is_file() else find_slides(place) if place.is_dir() else []
        if not found:
            raise InputError(f"There is no slide at {place}. Check the path.")
        files += found
    return {name: Path(file) for file, name in name_slides(list(dict.fromkeys(map(str, files)))).items()}


def cut_slides(
    scope: Scope, files: dict[str, Path], mpp: float | None, regions: Path | None
) -> Iterator[NewSlide]:
    """All of each slide's tiles, which last until the next slide is asked for."""
    settings = scope.settings.tiles.model_copy(update={"max_per_slide": None})
    outlines = find_regions(regions) if regions else {}
    for name, path in files.items():
        outline = outlines.get(slide_name(path))
        if regions and not outline:
            yield NewSlide(name, excluded_reason=NO_OUTLINE)
            continue
        with TemporaryDirectory() as scratch:
            out, classes = Path(scratch, "tiles.parquet"), scope.cohort.region_classes
            try:
                digest = digest_slide(scope.lake, path)
                qc = visit_slide(
                    path, out, settings, fallback_mpp=mpp, regions=outline, region_filter=classes
                ).qc
            except OSError as error:
                yield NewSlide(name, excluded_reason=unreadable(error, scope.lake))
                continue
            if qc.excluded_reason or not qc.mpp:
                yield NewSlide(name, excluded_reason=qc.excluded_reason)
            else:
                yield NewSlide(
                    name, digest=digest, mpp=qc.mpp, tiles=qc.tiles, tile_file=out, sha256=digest_file(out)
                )


def cohort_slides(scope: Scope) -> list[NewSlide]:
    rows = scope.frame(SLIDES).merge(scope.frame(SLIDE_MANIFEST)[["slide", "digest"]])
    slides = []
    for row in rows.merge(scope.frame(TILE_FILES)[["slide", "file", "sha256"]], how="left").itertuples():
        patient, site = (None if pd.isna(name) else name for name in (row.patient, row.site))
        owner = row.slide, patient, site
        if pd.notna(row.excluded_reason):
            slides.append(NewSlide(*owner, excluded_reason=row.excluded_reason))
        else:
            path = scope.path(StoredFile(path=row.file, sha256=row.sha256))
            slides.append(NewSlide(*owner, None, row.digest, row.mpp, row.tiles, path, row.sha256))
    return slides
