"""The fast path: Aperio SVS and generic, plain and OME TIFF, read without OpenSlide."""

import logging
import re
import struct
from collections.abc import Callable, Sequence
from pathlib import Path

from defusedxml import ElementTree
from tifffile import RESUNIT, TiffFile, TiffPage

from sitesig.slides.reading.mosaic import Mosaic
from sitesig.slides.reading.provenance import profile_name
from sitesig.slides.reading.source import Box, Description, Level, Patch, Source, number, unreadable
from sitesig.slides.reading.tiff_page import StoredPage, compression_name

# What tifffile would print about a damaged file goes into the slide's record instead.
logging.getLogger("tifffile").addHandler(logging.NullHandler())

# A level this small stays decoded, since it often serves both the overview and the tiles.
_MOST_PIXELS_KEPT = 16_000_000
_UM_PER_TIFF_UNIT = {
    RESUNIT.INCH: 25_400,
    RESUNIT.CENTIMETER: 10_000,
    RESUNIT.MILLIMETER: 1000,
    RESUNIT.MICROMETER: 1,
}
_UM_PER_OME_UNIT = {"nm": 1e-3, "µm": 1, "μm": 1, "um": 1, "mm": 1e3, "cm": 1e4, "m": 1e6}


class TiffSource(Source):
    def __init__(self, path: Path) -> None:
        self._file = TiffFile(path)
        try:
            pages = _pyramid(self._file)
            self._pages = [StoredPage(page) for page in pages]
            self.description = _describe(pages[0], self._pages[0])
        except BaseException:
            self.close()
            raise
        base = self._pages[0]
        self.bounds = Box(0, 0, base.width, base.height)
        self._kept: dict[int, dict[int, Patch | int]] = {
            level: {}
            for level, page in enumerate(self._pages)
            if page.width * page.height <= _MOST_PIXELS_KEPT
        }
        self.levels = [
            Level(
                page.width,
                page.height,
                downsample=(base.width / page.width + base.height / page.height) / 2,
                most_shrink=1 if level in self._kept else page.most_shrink,
                shrinks_to_mean=not page.is_jpeg_2000,
            )
            for level, page in enumerate(self._pages)
        ]

    def reader(self, level: int, shrink: int, boxes: Sequence[Box]) -> Callable[[Box], Patch]:
        return Mosaic(self._pages[level], shrink, boxes, self._kept.get(level)).read

    def close(self) -> None:
        self._file.close()


def _pyramid(file: TiffFile) -> list[TiffPage]:
    """The main image and its reductions, largest first, without labels, macros or thumbnails."""
    pages = [page.aspage() for page in file.pages]
    if not pages or _chain_is_cut(file):
        raise unreadable("it is truncated")
    base = pages[0]
    if base.is_reduced:  # a preview may come before the image
        base = max(pages, key=lambda page: page.imagewidth)
    others = [page.aspage() for page in base.pages or ()]
    others += [page for page in pages if page.is_reduced or base.is_svs]
    reductions = {page.imagewidth: page for page in reversed(others) if _is_reduction(page, base)}
    return [base, *(reductions[width] for width in sorted(reductions, reverse=True))]


def _chain_is_cut(file: TiffFile) -> bool:
    """Whether the last page that could be read points to another."""
    file.filehandle.seek(file.pages.next_page_offset or 0)
    pointer = file.filehandle.read(file.tiff.offsetsize)
    return len(pointer) < file.tiff.offsetsize or struct.unpack(file.tiff.offsetformat, pointer)[0] != 0


def _is_reduction(page: TiffPage, base: TiffPage) -> bool:
    if not page.is_tiled or page.imagewidth >= base.imagewidth or page.samplesperpixel < 3:
        return False
    return abs(base.imagelength * page.imagewidth / base.imagewidth - page.imagelength) <= max(
        2, 0.01 * page.imagelength
    )


def _describe(page: TiffPage, stored: StoredPage) -> Description:
    text = page.description
    maker = " ".join(str(page.tags.valueof(tag, "")).strip() for tag in ("Make", "Model")).strip()
    mpp, objective, quality = _tagged_mpp(page), None, None
    if text.startswith("Aperio"):
        header, *pairs = text.split("|")
        fields = {key.strip(): value.strip() for key, _, value in (pair.partition("=") for pair in pairs)}
        maker = f"Aperio {fields.get('ScanScope ID', fields.get('ScannerType', ''))}".strip()
        stated = number(fields.get("MPP"))
        mpp = mpp if stated is None else (stated, stated)
        objective = number(fields.get("AppMag"))
        quality = int(found[1]) if (found := re.search(r"Q=(\d{1,3})", header)) else None
    elif page.is_ome:
        mpp = _ome_mpp(text) or mpp
    return Description(
        mpp=mpp,
        objective=objective,
        scanner=maker or None,
        compression=compression_name(page),
        quality=quality or stored.quality(),
        colour_profile=profile_name(page.iccprofile),
    )


def _tagged_mpp(page: TiffPage) -> tuple[float, float] | None:
    in_microns = page.is_imagej and re.search(
        r"^unit=(micron|um|.*(µ|00B5)m)", page.description, re.MULTILINE
    )
    unit = 1 if in_microns else _UM_PER_TIFF_UNIT.get(RESUNIT(page.resolutionunit))
    across, down = (page.tags.valueof(tag, (0, 0)) for tag in ("XResolution", "YResolution"))
    if unit is None or not across[0] or not down[0]:
        return None
    return unit * across[1] / across[0], unit * down[1] / down[0]


def _ome_mpp(xml: str) -> tuple[float, float] | None:
    pixels = ElementTree.fromstring(xml).find(".//{*}Pixels")
    stated = {} if pixels is None else pixels.attrib
    across, down = (
        (number(stated.get(key)) or 0) * _UM_PER_OME_UNIT.get(stated.get(f"{key}Unit", "µm"), 0)
        for key in ("PhysicalSizeX", "PhysicalSizeY")
    )
    return (across, down or across) if across else None
