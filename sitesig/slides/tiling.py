"""Tiling one slide, outside any study."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from sitesig.errors import InputError
from sitesig.slides.files import slide_name
from sitesig.slides.qc import SlideQC
from sitesig.slides.settings import RegionFilter, TileSettings
from sitesig.slides.visit import visit_slide


@dataclass(frozen=True)
class ExtractedTiles:
    path: Path
    qc: SlideQC

    @property
    def count(self) -> int:
        return self.qc.tiles


def extract_tiles(
    slide: Path | str,
    out: Path | str,
    px: int = 299,
    um: float = 302,
    *,
    mpp: float | None = None,
    regions: Path | str | None = None,
    region_filter: RegionFilter = RegionFilter(),  # noqa: B008 (it is frozen)
    max_per_slide: int | None = None,
    seed: int = 0,
    threads: int | None = None,
    **thresholds: Any,
) -> ExtractedTiles:
    """Cut a slide's tissue into tiles of `um` µm, stored at `px` pixels in one Parquet file.

    `out` is that file if it ends in `.parquet`, else a folder for it. `mpp` overrides the slide's own
    resolution, `regions` is an outline file, and `thresholds` are the other fields of `TileSettings`.
    Raises InputError if the slide gives no tile.
    """
    slide, out, outline = Path(slide), Path(out), None if regions is None else Path(regions)
    for file in filter(None, (slide, outline)):
        if not file.is_file():
            raise InputError(f"{file} is not a file. Check the path; of a DICOM slide, give any one file.")
    try:
        settings = TileSettings(px=px, um=um, max_per_slide=max_per_slide, **thresholds)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(" ".join(["Tile setting", *map(str, first["loc"])]) + f": {first['msg']}") from None
    if out.suffix.lower() != ".parquet":
        out /= f"{slide_name(slide)}.parquet"
    qc = visit_slide(
        slide,
        out,
        settings,
        mpp=mpp,
        regions=outline,
        region_filter=region_filter,
        seed=seed,
        threads=threads,
    ).qc
    if qc.excluded_reason:
        raise InputError(f"{slide}{f' with {outline}' if outline else ''}: {qc.excluded_reason}")
    return ExtractedTiles(out, qc)
