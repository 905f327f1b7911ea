"""JPEG 2000 tiles at reduced resolution.

imagecodecs has no option for it, and Pillow's holds the GIL. But where the finest wavelet levels come last
in a codestream, a header that claims a smaller image with fewer levels makes any decoder stop before them.
"""

import struct

import cv2
import imagecodecs
import numpy as np

_START = b"\xff\x4f\xff\x51"
_COD, _SOT = 0xFF52, 0xFF90
_START_OF_DATA = b"\xff\x93"
_HARMLESS_MARKERS = (0xFF51, 0xFF5C, 0xFF5D, 0xFF64)  # size, quantisation (two kinds), comment
_LAYERS_FIRST, _RESOLUTIONS_FIRST = 0, (1, 2)
_GEOMETRY = struct.Struct(">8I")  # image size and origin, tile size and origin
_GEOMETRY_AT = 8
_SECOND_COMPONENT_STEP = slice(46, 48)
_YCBCR_TO_RGB = np.array(
    [[1, 0, 1.402, -179.456], [1, -0.344136, -0.714136, 135.458816], [1, 1.772, 0, -226.816]]
)


def decode(stream: bytes, shrink: int, *, ycbcr: bool) -> np.ndarray:
    if shrink > 1:
        stream = _without_finest_levels(stream, shrink.bit_length() - 1)
    pixels = imagecodecs.jpeg2k_decode(stream, numthreads=1)
    # imagecodecs converts to RGB itself when the chroma is subsampled.
    if ycbcr and stream[_SECOND_COMPONENT_STEP] == b"\x01\x01" and pixels.shape[2:] == (3,):
        return cv2.transform(pixels, _YCBCR_TO_RGB)
    return pixels


def claims_other_size(stream: bytes, width: int, height: int) -> bool:
    """A damaged header may claim gigabytes, which the decoder would allocate before it fails."""
    return stream.startswith(_START) and not stream.startswith(
        struct.pack(">2I", width, height), _GEOMETRY_AT
    )


def most_shrink(stream: bytes) -> int:
    at = _coding_style(stream)
    return 1 if at is None else 1 << min(stream[at + 9], 3)


def _coding_style(stream: bytes) -> int | None:
    """Where the COD segment starts, or None unless the stream is one tile with its finest levels last."""
    if not stream.startswith(_START):
        return None
    try:
        width, height, x, y, tile_width, tile_height, _, _ = _GEOMETRY.unpack_from(stream, _GEOMETRY_AT)
        at, found = 2, 0
        while (segment := struct.unpack_from(">HH", stream, at))[0] != _SOT:
            if segment[0] == _COD:
                found = at
            elif segment[0] not in _HARMLESS_MARKERS:
                return None
            at += 2 + segment[1]
        order, layers = struct.unpack_from(">BH", stream, found + 5)
    except struct.error:
        return None
    one_tile = x == y == 0 and tile_width >= width and tile_height >= height
    finest_last = order in _RESOLUTIONS_FIRST or (order == _LAYERS_FIRST and layers == 1)
    return (
        found if found and one_tile and finest_last and stream.startswith(_START_OF_DATA, at + 12) else None
    )


def _without_finest_levels(stream: bytes, count: int) -> bytes:
    at = _coding_style(stream)
    if at is None or stream[at + 9] < count:
        raise ValueError("this tile is not coded like the first")
    edited = bytearray(stream)
    _GEOMETRY.pack_into(
        edited, _GEOMETRY_AT, *(-(-n >> count) for n in _GEOMETRY.unpack_from(stream, _GEOMETRY_AT))
    )
    edited[at + 9] -= count
    if edited[at + 4] & 1:  # the segment ends with one precinct size for each resolution
        length = struct.unpack_from(">H", stream, at + 2)[0] - count
        struct.pack_into(">H", edited, at + 2, length)
        del edited[at + 2 + length : at + 2 + length + count]
    return bytes(edited)
