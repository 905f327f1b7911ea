"""PNG, JPEG and other plain pictures, held whole in memory."""

from collections.abc import Callable, Sequence
from typing import BinaryIO

import numpy as np
from PIL import Image, UnidentifiedImageError

from sitesig.errors import InputError
from sitesig.slides.reading.provenance import jpeg_quality, profile_name
from sitesig.slides.reading.source import (
    NOT_COLOUR,
    Box,
    Description,
    Level,
    Patch,
    Source,
    on_white,
    unreadable,
)

_FORMATS = ("PNG", "JPEG", "BMP", "WEBP", "JPEG2000")
_UM_PER_INCH = 25_400


class PictureSource(Source):
    def __init__(self, file: BinaryIO) -> None:
        try:
            image = Image.open(file, formats=_FORMATS)
        except UnidentifiedImageError:
            raise unreadable("its first bytes match no known format") from None
        except Image.DecompressionBombError:
            raise InputError("the picture is too large to read whole. Save it as a tiled TIFF.") from None
        if image.mode not in ("RGB", "RGBA", "P", "PA", "CMYK", "YCbCr"):
            raise InputError(NOT_COLOUR)
        if image.has_transparency_data:
            self._whole = on_white(np.asarray(image.convert("RGBA")))
        else:
            self._whole = Patch(np.asarray(image if image.mode == "RGB" else image.convert("RGB")))
        self.levels = [Level(image.width, image.height, 1.0)]
        self.bounds = Box(0, 0, image.width, image.height)
        across, down = image.info.get("dpi", (0, 0))
        file.seek(0)
        self.description = Description(
            mpp=(_UM_PER_INCH / float(across), _UM_PER_INCH / float(down)) if across and down else None,
            compression="JPEG 2000" if image.format == "JPEG2000" else image.format,
            quality=jpeg_quality(file.read()) if image.format == "JPEG" else None,
            colour_profile=profile_name(image.info.get("icc_profile")),
        )

    def reader(self, level: int, shrink: int, boxes: Sequence[Box]) -> Callable[[Box], Patch]:
        return self._read

    def close(self) -> None:
        del self._whole

    def _read(self, box: Box) -> Patch:
        window = np.s_[box.y : box.y + box.height, box.x : box.x + box.width]
        rgb, gaps = self._whole
        return Patch(rgb[window].copy(), None if gaps is None else gaps[window])
