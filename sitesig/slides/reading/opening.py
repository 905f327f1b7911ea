"""The choice of reader, made from a file's content and never from its name."""

from pathlib import Path

from openslide import OpenSlide

from sitesig.errors import blaming_content
from sitesig.slides.reading.picture import PictureSource
from sitesig.slides.reading.source import Source, unreadable
from sitesig.slides.reading.tiff import TiffSource
from sitesig.slides.reading.vendor import VendorSource

_TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
# Other vendors' TIFFs have overlapping or displaced tiles, which only OpenSlide puts right.
_PLAINLY_TILED = (None, "aperio", "generic-tiff")


def open_slide(path: Path) -> Source:
    with path.open("rb") as file, blaming_content(lambda _: unreadable("its structure cannot be parsed")):
        start = file.read(132)
        if not start:
            raise unreadable("it is empty")
        vendor = OpenSlide.detect_format(path)
        if start.startswith(_TIFF_SIGNATURES) and vendor in _PLAINLY_TILED:
            return TiffSource(path)
        if vendor is not None:
            return VendorSource(path)
        if start.endswith(b"DICM"):
            raise unreadable("it is DICOM, but not a whole-slide image")
        if path.suffix.lower() == ".mrxs":
            # The file itself is a JPEG preview, which must not pass for the slide.
            raise unreadable("a MIRAX slide needs its folder of the same name beside it")
        return PictureSource(file)
