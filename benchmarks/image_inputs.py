"""Slides, tiles and images for the benchmarks, paved with real TCGA pixels and cached."""

import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from io import BytesIO
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import tifffile
from PIL import Image

from benchmarks.environments import WORK
from sitesig.errors import InputError
from sitesig.parallel import stream_map

_FOLDER = WORK / "inputs"
# As Aperio writes them: each level's downsample, and its JPEG quality.
_LEVELS = {1: 30, 4: 65, 16: 82, 32: 91}
_APERIO_JPEG_2000 = 33005
# What a real TCGA slide of "J2K/KDU Q=70" spends on a tile of tissue, at every level.
_JPEG_2000_TILE_BYTES = 14_000
_PATCH = 240


@dataclass(frozen=True)
class Pyramid:
    """An SVS file that is tissue from edge to edge, so that every contender cuts the same tiles."""

    power: int
    codec: str
    width: int
    height: int
    seed: int = 0

    @property
    def stored_tile(self) -> int:
        return 240 if self.codec == "JPEG" else 256

    def __str__(self) -> str:
        return f"{self.power}× {self.codec}, {self.width:,} × {self.height:,}"

    def path(self) -> Path:
        path = (
            _FOLDER
            / f"{self.power}x-{self.codec.replace(' ', '')}-{self.width}x{self.height}-{self.seed}.svs"
        )
        if not path.exists():
            print(f"Building a slide: {self}", file=sys.stderr)
            _FOLDER.mkdir(parents=True, exist_ok=True)
            self._write(path.with_suffix(".partial"))
            path.with_suffix(".partial").rename(path)
        return path

    def _write(self, path: Path) -> None:
        is_jpeg = self.codec == "JPEG"
        description = (
            f"Aperio Image Library v12.0.15\r\n{self.width}x{self.height} "
            f"({self.stored_tile}x{self.stored_tile}) {'JPEG/RGB Q=30' if is_jpeg else 'J2K/KDU Q=70'}"
            f"|AppMag = {self.power}|MPP = {10.08 / self.power:.4f}"
        )
        common = {"photometric": "rgb", "description": description, "metadata": None}
        with tifffile.TiffWriter(path, bigtiff=True) as tiff:
            for downsample, encoded in _encoded_pattern(
                self.power, self.codec, self.stored_tile, self.seed
            ).items():
                shape = (self.height // downsample, self.width // downsample, 3)
                tiff.write(
                    _repeat(encoded, shape, self.stored_tile),
                    shape=shape,
                    dtype=np.uint8,
                    tile=(self.stored_tile, self.stored_tile),
                    compression="jpeg" if is_jpeg else _APERIO_JPEG_2000,
                    compressionargs={"outcolorspace": "rgb"} if is_jpeg else None,
                    **common,
                )
                if downsample == 1:  # an SVS file's second image is its thumbnail
                    tiff.write(_mosaic(self.power, 1024)[:768], compression="jpeg", **common)


def tiles_file(count: int, px: int) -> Path:
    """An .npy file of uint8 (count, px, px, 3), cut from real fields without resampling."""
    fields = [field for field in _fields() if min(field.shape[:2]) >= px]
    return _saved(f"tiles-{count}x{px}", np.stack([field[:px, :px] for field in fields[:count]]))


def image_file(side: int) -> Path:
    """An .npy file of uint8 (side, side, 3)."""
    return _saved(f"image-{side}", _mosaic(10, side))


def _saved(name: str, array: np.ndarray) -> Path:
    _FOLDER.mkdir(parents=True, exist_ok=True)
    np.save(_FOLDER / f"{name}.npy", array)
    return _FOLDER / f"{name}.npy"


@cache
def _fields() -> list[np.ndarray]:
    """NuCLS fields, which are at about 40×."""
    folder = Path(os.environ.get("SITESIG_TEST_DATA", "")) / "images" / "nucls_brca"
    if not (files := sorted(folder.glob("*.png"))):
        raise InputError("Set SITESIG_TEST_DATA to the folder that holds images/nucls_brca.")
    return [cv2.imread(str(file), cv2.IMREAD_COLOR_RGB) for file in files]


def _mosaic(power: int, side: int, seed: int = 0) -> np.ndarray:
    size = _PATCH * power // 40
    patches = np.stack([_shrink(field[:_PATCH, :_PATCH], size) for field in _fields()])
    across = -(-side // size)
    chosen = np.random.default_rng(seed).integers(len(patches), size=(across, across))
    return patches[chosen].swapaxes(1, 2).reshape(across * size, across * size, 3)[:side, :side]


def _shrink(image: np.ndarray, side: int) -> np.ndarray:
    return cv2.resize(image, (side, side), interpolation=cv2.INTER_AREA)


@cache
def _encoded_pattern(power: int, codec: str, tile: int, seed: int) -> dict[int, list[list[bytes]]]:
    """A square that is a whole number of stored tiles at every level. Repeating it needs no encoding."""
    pattern = _mosaic(power, tile * max(_LEVELS), seed)

    def encode(pixels: np.ndarray, quality: int) -> bytes:
        pixels = np.ascontiguousarray(pixels)
        if codec == "JPEG":
            return imagecodecs.jpeg8_encode(pixels, quality, colorspace="rgb", outcolorspace="rgb")
        rate = {"quality_mode": "rates", "quality_layers": [pixels.size / _JPEG_2000_TILE_BYTES]}
        Image.fromarray(pixels).save(
            stream := BytesIO(), "JPEG2000", no_jp2=True, irreversible=True, mct=1, **rate
        )
        return stream.getvalue()

    def encode_level(downsample: int) -> list[list[bytes]]:
        level = _shrink(pattern, len(pattern) // downsample)
        across = len(level) // tile

        def encode_row(row: np.ndarray) -> list[bytes]:
            return [encode(pixels, _LEVELS[downsample]) for pixels in np.hsplit(row, across)]

        return list(stream_map(encode_row, np.vsplit(level, across)))

    return {downsample: encode_level(downsample) for downsample in _LEVELS}


def _repeat(encoded: list[list[bytes]], shape: tuple[int, ...], tile: int) -> Iterator[bytes]:
    for row in range(-(-shape[0] // tile)):
        for column in range(-(-shape[1] // tile)):
            yield encoded[row % len(encoded)][column % len(encoded)]
