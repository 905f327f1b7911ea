"""Every other scanner's format, through OpenSlide."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
from openslide import OpenSlide, OpenSlideError
from tifffile import TiffFile, TiffFileError

from sitesig.slides.reading.provenance import jpeg_quality, profile_name
from sitesig.slides.reading.source import (
    DAMAGED,
    Box,
    Description,
    Level,
    Patch,
    Source,
    number,
    on_white,
    unreadable,
)
from sitesig.slides.reading.tiff_page import compression_name

_SALVAGE_SIDE = 256
_SCANNER_KEYS = (
    "tiff.Model",
    "dicom.Manufacturer",
    "dicom.ManufacturerModelName",
    "philips.DICOM_DEVICE_SERIAL_NUMBER",
    "mirax.NONHIERLAYER_0_SECTION.SCANNER_HARDWARE_VERSION",
    "leica.device-model",
    "ventana.ScannerModel",
    "aperio.ScanScope ID",
)
_DICOM_COMPRESSION = {
    "1.2.840.10008.1.2.1": "NONE",
    "1.2.840.10008.1.2.4.50": "JPEG",
    "1.2.840.10008.1.2.4.90": "JPEG 2000",
    "1.2.840.10008.1.2.4.91": "JPEG 2000",
}


class VendorSource(Source):
    interpolates = True

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._slide = slide = OpenSlide(path)
        except OpenSlideError as error:
            # Its message may start with the path.
            raise unreadable(f"OpenSlide says: {str(error).rpartition(': ')[2]}") from error
        self.levels = [
            Level(width, height, downsample)
            for (width, height), downsample in zip(
                slide.level_dimensions, slide.level_downsamples, strict=True
            )
        ]
        properties = slide.properties
        width, height = slide.dimensions
        x, y = (max(int(properties.get(f"openslide.bounds-{key}", 0)), 0) for key in "xy")
        self.bounds = Box(
            x,
            y,
            min(int(properties.get("openslide.bounds-width", width)), width - x),
            min(int(properties.get("openslide.bounds-height", height)), height - y),
        )
        across, down = (number(properties.get(f"openslide.mpp-{key}")) for key in "xy")
        compression, quality = _compression(path, properties)
        vendor = properties["openslide.vendor"].removeprefix("dicom")  # a format, not a maker
        names = (properties.get(key) for key in _SCANNER_KEYS)
        self.description = Description(
            mpp=(across, down or across) if across else None,
            objective=number(properties.get("openslide.objective-power")),
            scanner=" ".join(filter(None, [vendor.capitalize(), *names])) or None,
            compression=compression,
            quality=quality,
            colour_profile=profile_name(slide.color_profile.tobytes() if slide.color_profile else None),
        )

    def reader(self, level: int, shrink: int, boxes: Sequence[Box]) -> Callable[[Box], Patch]:
        return partial(self._read, level)

    def close(self) -> None:
        self._slide.close()

    def _read(self, level: int, box: Box) -> Patch:
        try:
            return self._read_from(self._slide, level, box)
        except OpenSlideError:
            # An error latches, so it may be another thread's: only a private handle can tell.
            self._slide = OpenSlide(self._path)
        try:
            return self._read_from(OpenSlide(self._path), level, box)
        except OpenSlideError:
            return self._salvage(level, box)

    def _read_from(self, slide: OpenSlide, level: int, box: Box) -> Patch:
        downsample = self.levels[level].downsample
        corner = round(box.x * downsample), round(box.y * downsample)
        return on_white(np.asarray(slide.read_region(corner, level, (box.width, box.height))))

    def _salvage(self, level: int, box: Box) -> Patch:
        """What can be read of a damaged box, square by square."""
        rgb = np.full((box.height, box.width, 3), 255, np.uint8)
        gaps = np.full((box.height, box.width), DAMAGED, np.uint8)
        slide = OpenSlide(self._path)
        for y in range(0, box.height, _SALVAGE_SIDE):
            for x in range(0, box.width, _SALVAGE_SIDE):
                window = np.s_[y : y + _SALVAGE_SIDE, x : x + _SALVAGE_SIDE]
                height, width = gaps[window].shape
                try:
                    patch = self._read_from(slide, level, Box(box.x + x, box.y + y, width, height))
                except OpenSlideError:
                    slide = OpenSlide(self._path)
                else:
                    rgb[window], gaps[window] = patch.rgb, 0 if patch.gaps is None else patch.gaps
        return Patch(rgb, gaps)


def _compression(path: Path, properties: Mapping[str, str]) -> tuple[str | None, int | None]:
    if syntax := properties.get("dicom.TransferSyntaxUID"):
        return _DICOM_COMPRESSION.get(syntax, syntax), None
    if name := properties.get("mirax.LAYER_0_LEVEL_0_SECTION.IMAGE_FORMAT", ""):
        stated = number(properties.get("mirax.LAYER_0_LEVEL_0_SECTION.IMAGE_COMPRESSION_FACTOR"))
        return name, round(stated) if stated and name == "JPEG" else None
    with suppress(TiffFileError), TiffFile(path) as file:
        page = file.pages.first
        file.filehandle.seek(page.dataoffsets[0])
        stream = file.filehandle.read(min(page.databytecounts[0], 4096))
        tables = (page.jpegtables or b"\xff\xd8\xff\xd9")[:-2]
        return compression_name(page), jpeg_quality(page.jpegheader or tables + stream[2:])
    return None, None
