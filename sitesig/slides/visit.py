"""The one visit to a slide's file: check it, make its 5 µm/px image and store its tiles."""

from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from sitesig.errors import InputError
from sitesig.slides.cutting import cut_tiles
from sitesig.slides.grid import Fate, Grid
from sitesig.slides.overview import read_overview
from sitesig.slides.qc import SlideQC
from sitesig.slides.reading.opening import open_slide
from sitesig.slides.reading.source import DAMAGED, Source
from sitesig.slides.resolution import check_enlargement, choose_resolution
from sitesig.slides.settings import OVERVIEW_MPP, RegionFilter, TileSettings
from sitesig.slides.thumbnail import draw_thumbnail
from sitesig.slides.tile_file import write_tiles
from sitesig.slides.tissue import GLASS, TISSUE, label_pixels

_DARK_FIELD_BRIGHTNESS = 40
_WHY_NO_TILE = {
    Fate.DAMAGED: "the image data is damaged. Copy, download or export the slide again.",
    Fate.BLURRED: "the tissue is out of focus. Scan the slide again, or lower `min_focus`.",
    Fate.PEN: "every tile that is not glass holds pen. Clean and rescan the slide, or raise `max_pen`.",
}


@dataclass(frozen=True)
class SlideVisit:
    """A slide excluded for giving no tile still has its pictures, which show why."""

    qc: SlideQC
    overview: np.ndarray | None = None  # uint8 RGB of the scanned area at 5 µm/px
    mask: np.ndarray | None = None  # inside the outline, or else tissue; never pen or unscanned
    thumbnail: np.ndarray | None = None


def visit_slide(
    path: Path,
    tiles_out: Path,
    settings: TileSettings,
    *,
    mpp: float | None = None,
    fallback_mpp: float | None = None,
    regions: Path | None = None,
    region_filter: RegionFilter = RegionFilter(),  # noqa: B008 (it is frozen)
    seed: int = 0,
    threads: int | None = None,
) -> SlideVisit:
    """Write `tiles_out` if the slide is kept.

    `mpp` overrides the file's resolution; `fallback_mpp` stands in for a missing or implausible one.
    A fault in the content of the slide or outline becomes `qc.excluded_reason`; an OSError propagates.
    """
    record: dict[str, Any] = {}
    warnings: list[str] = []
    pictures: tuple[np.ndarray, ...] = ()
    try:
        with closing(open_slide(path)) as source:
            record |= _facts(source)
            resolution = choose_resolution(source.description, mpp, fallback_mpp)
            record |= {"mpp": resolution.mpp, "mpp_source": resolution.source}
            warnings += resolution.warnings
            warnings += check_enlargement(resolution.mpp, settings.mpp)
            grid = Grid(source, resolution.mpp, settings)
            area = None
            if regions is not None:
                from sitesig.slides.outlines.selection import select_area  # shapely and pandas load slowly

                area = select_area(regions, region_filter, source.bounds)
                warnings += area.warnings

            overview, gaps = read_overview(source, resolution.mpp, threads)
            _refuse_dark_field(overview)
            labels = label_pixels(overview, gaps, threads)
            inside = area.rasterise(labels.shape, OVERVIEW_MPP / resolution.mpp) if area else None
            fates = grid.screen(labels, inside)
            write_tiles(tiles_out, cut_tiles(grid, fates, seed, threads), px=settings.px, um=settings.um)

        counts = np.bincount(fates.ravel(), minlength=len(Fate)).tolist()
        record |= {
            "tiles" if fate is Fate.KEPT else f"tiles_{fate.name.lower()}": counts[fate] for fate in Fate
        }
        if counts[Fate.DAMAGED] or gaps.max() == DAMAGED:
            warnings.append("part of the image data is damaged and was left out.")
        pictures = overview, _mask(labels, inside), draw_thumbnail(overview, grid, fates)
        if not counts[Fate.KEPT]:
            raise InputError(_why_no_tile(counts, outlined=area is not None))
    except InputError as error:
        record["excluded_reason"] = _sentence(str(error))
    return SlideVisit(SlideQC(**record, warning=" ".join(map(_sentence, warnings)) or None), *pictures)


def _facts(source: Source) -> dict[str, Any]:
    stated = source.description
    return {
        "width": source.levels[0].width,
        "height": source.levels[0].height,
        "scanner": stated.scanner,
        "compression": stated.compression,
        "quality": stated.quality,
        "colour_profile": stated.colour_profile,
    }


def _refuse_dark_field(overview: np.ndarray) -> None:
    stride = max(min(overview.shape[:2]) // 64, 1)
    if np.mean(overview[::stride, ::stride].mean(axis=2) < _DARK_FIELD_BRIGHTNESS) > 0.95:
        raise InputError("the image is almost black, as a fluorescence scan is. Use a brightfield scan.")


def _mask(labels: np.ndarray, inside: np.ndarray | None) -> np.ndarray:
    """Overwrites `labels`, which on a large slide is 80 MB."""
    counted = np.isin(np.arange(256), [TISSUE] if inside is None else [TISSUE, GLASS])
    mask = cv2.LUT(labels, counted.view(np.uint8), dst=labels).view(bool)
    if inside is not None:
        mask &= inside
    return mask


def _why_no_tile(counts: list[int], *, outlined: bool) -> str:
    commonest = max(_WHY_NO_TILE, key=counts.__getitem__)
    if counts[commonest]:
        return _WHY_NO_TILE[commonest]
    if not outlined:
        return "no tile holds enough tissue: the slide is blank, or nearly. Check it, or lower `min_tissue`."
    if counts[Fate.GLASS]:
        return "the outline lies off the tissue. Check that it was drawn on this scan, in level-0 pixels."
    return "the outline is too small to hold a tile. Draw it larger, or lower `um` or `min_inside`."


def _sentence(text: str) -> str:
    return text[:1].upper() + text[1:]
