"""One level of a TIFF: its stored tiles, or strips, decoded one at a time."""

import os
from functools import cached_property

import numpy as np
import simplejpeg
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG, TiffPage

from sitesig.errors import InputError
from sitesig.slides.reading import jpeg2000
from sitesig.slides.reading.provenance import jpeg_quality
from sitesig.slides.reading.source import DAMAGED, NOT_COLOUR, UNSCANNED, Patch, on_white, unreadable

_JPEG_2000 = (COMPRESSION.APERIO_JP2000_YCBC, COMPRESSION.APERIO_JP2000_RGB, COMPRESSION.JPEG2000)
_MOST_PIXELS_IN_A_PIECE = 180_000_000
# Aperio's RGB tiles do not say that they are RGB. This marker says it for them, with one byte to follow.
_ADOBE_MARKER = b"\xff\xd8\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00"


def compression_name(page: TiffPage) -> str:
    if page.compression in _JPEG_2000:
        return "JPEG 2000"
    return COMPRESSION(page.compression).name.removeprefix("ADOBE_")


class StoredPage:
    def __init__(self, page: TiffPage) -> None:
        if page.photometric not in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR) or page.samplesperpixel < 3:
            raise InputError(NOT_COLOUR)
        if page.dtype not in (np.uint8, np.uint16):
            raise InputError(f"the image's samples are {page.dtype}. Save it as 8-bit RGB.")
        self._page = page
        self._descriptor = page.parent.filehandle.fileno()
        self.width, self.height = page.imagewidth, page.imagelength
        self.piece_width = page.tilewidth or self.width
        self.piece_height = page.tilelength or min(page.rowsperstrip, self.height)
        self.across, self.down = -(-self.width // self.piece_width), -(-self.height // self.piece_height)
        self._planes = page.samplesperpixel if page.planarconfig == PLANARCONFIG.SEPARATE else 1
        self._check_layout()

        direct = page.is_tiled and self._planes == 1 and page.samplesperpixel == 3 and page.dtype == np.uint8
        self.is_jpeg_2000 = direct and page.compression in _JPEG_2000
        self._is_jpeg = direct and page.compression == COMPRESSION.JPEG
        is_ycbcr = page.photometric == PHOTOMETRIC.YCBCR
        self._jpeg_header = _ADOBE_MARKER + bytes([is_ycbcr]) + (page.jpegtables or b"")[2:-2]
        if not (self._is_jpeg or self.is_jpeg_2000):
            self._decode_segment = page.decode  # built here, since building it is not thread-safe
            if is_ycbcr and page.compression not in (COMPRESSION.JPEG, COMPRESSION.OJPEG):
                raise InputError("the TIFF holds raw YCbCr samples. Save it as RGB.")

    @cached_property
    def most_shrink(self) -> int:
        if self.piece_width % 16 or self.piece_height % 16:
            return 1
        if self.is_jpeg_2000:
            return jpeg2000.most_shrink(self._first_stream())
        return 8 if self._is_jpeg else 1

    def quality(self) -> int | None:
        if self._page.compression != COMPRESSION.JPEG:
            return None
        return jpeg_quality(self._jpeg_header + self._first_stream()[2:])

    def piece(self, index: int, shrink: int) -> Patch | int:
        """The pixels of a stored tile or strip, or else UNSCANNED or DAMAGED."""
        if not self._page.databytecounts[index]:
            return UNSCANNED
        height, width = self.piece_height // shrink, self.piece_width // shrink
        try:
            if self._is_jpeg:
                stream = self._jpeg_header + self._stream(index)[2:]
                # A buffer of the right size also refuses a damaged header that claims a huge image.
                buffer = np.empty((height, width, 3), np.uint8)
                least = 0 if shrink == 1 else height
                rgb = simplejpeg.decode_jpeg(stream, min_height=least, buffer=buffer)
            elif self.is_jpeg_2000:
                stream = self._stream(index)
                if jpeg2000.claims_other_size(stream, self.piece_width, self.piece_height):
                    return DAMAGED
                ycbcr = self._page.compression == COMPRESSION.APERIO_JP2000_YCBC
                rgb = jpeg2000.decode(stream, shrink, ycbcr=ycbcr)
            else:
                return self._any_other_piece(index)
        except (ValueError, RuntimeError, IndexError):
            return DAMAGED
        return Patch(rgb) if rgb.shape == (height, width, 3) else DAMAGED

    def _any_other_piece(self, index: int) -> Patch:
        page = self._page
        planes = [
            self._decode_segment(self._stream(segment), segment, jpegtables=page.jpegtables)[0]
            for segment in range(index, len(page.dataoffsets), self.across * self.down)
        ]
        pixels = np.concatenate(planes, axis=-1)[0]  # type: ignore[arg-type]
        pixels = (pixels >> max(page.bitspersample - 8, 0)).astype(np.uint8, copy=False)
        if page.extrasamples[:1] == (EXTRASAMPLE.UNASSALPHA,):
            return on_white(np.ascontiguousarray(pixels[..., :4]))
        if page.extrasamples[:1] == (EXTRASAMPLE.ASSOCALPHA,):
            clear = 255 - pixels[..., 3:4]
            gaps = (clear[..., 0] > 127).astype(np.uint8) * UNSCANNED
            return Patch(np.minimum(pixels[..., :3], 255 - clear) + clear, gaps)
        return Patch(pixels[..., :3])

    def _stream(self, index: int) -> bytes:
        return os.pread(self._descriptor, self._page.databytecounts[index], self._page.dataoffsets[index])

    def _first_stream(self) -> bytes:
        return self._stream(next((i for i, size in enumerate(self._page.databytecounts) if size), 0))

    def _check_layout(self) -> None:
        page = self._page
        if self.piece_width * self.piece_height > _MOST_PIXELS_IN_A_PIECE:
            raise InputError("the image is stored in one piece too large to read. Save it as a tiled TIFF.")
        if not len(page.dataoffsets) == len(page.databytecounts) == self.across * self.down * self._planes:
            raise unreadable("its list of tiles is incomplete")
        if max(map(int.__add__, page.dataoffsets, page.databytecounts)) > page.parent.filehandle.size:
            raise unreadable("it is truncated")
