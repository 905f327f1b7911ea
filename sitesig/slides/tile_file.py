"""A slide's tiles as one Parquet file: `x`, `y` (level-0 top left) and `image` (JPEG)."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import simplejpeg

from sitesig.atomic import replacing

# At 1 µm/px, 97 alone costs nearly 2 grey levels on sharp tissue, and halved chroma far more.
JPEG_QUALITY = 98
CODEC = f"JPEG, quality {JPEG_QUALITY}, 4:4:4"

_ROW_GROUP = 32
_SCHEMA = pa.schema([("x", pa.int64()), ("y", pa.int64()), ("image", pa.binary())])


class StoredTile(NamedTuple):
    x: int
    y: int
    image: bytes


def encode_tile(rgb: np.ndarray) -> bytes:
    return simplejpeg.encode_jpeg(rgb, JPEG_QUALITY, colorsubsampling="444")


def write_tiles(path: Path, tiles: Iterable[StoredTile], *, px: int, um: float) -> None:
    """Stream `tiles` to a file that gets its name when whole. No tiles, no file."""
    remaining = iter(tiles)
    group = list(islice(remaining, _ROW_GROUP))
    if not group:
        return
    schema = _SCHEMA.with_metadata({"codec": CODEC, "px": str(px), "um": str(float(um))})
    with (
        replacing(path) as partial,
        pq.ParquetWriter(
            partial, schema, compression="none", use_dictionary=False, write_statistics=False
        ) as writer,
    ):
        while group:
            writer.write_batch(pa.record_batch(list(zip(*group, strict=True)), schema=schema))
            group = list(islice(remaining, _ROW_GROUP))


def read_tiles(path: Path, batch_size: int = 32) -> Iterator[np.ndarray]:
    """The tiles in stored order, as uint8 (n, px, px, 3), with one batch in memory at a time."""
    with pq.ParquetFile(path) as file:
        images = (image for group in range(file.num_row_groups) for image in _images(file, group))
        while batch := list(islice(images, batch_size)):
            yield _decode(batch, file)


def sample_tiles(path: Path, count: int) -> np.ndarray:
    """Up to `count` tiles spread evenly through the file, as uint8 (n, px, px, 3)."""
    with pq.ParquetFile(path) as file:
        total = file.metadata.num_rows
        count = min(count, total)
        groups, rows = np.divmod((2 * np.arange(count) + 1) * total // max(2 * count, 1), _ROW_GROUP)
        chosen: list[pa.BinaryScalar] = []
        for group in np.unique(groups).tolist():
            chosen.extend(_images(file, group).take(rows[groups == group]))
        return _decode(chosen, file)


def _images(file: pq.ParquetFile, group: int) -> pa.ChunkedArray:
    return file.read_row_group(group, columns=["image"], use_threads=False).column(0)


def _decode(images: list[pa.BinaryScalar], file: pq.ParquetFile) -> np.ndarray:
    px = int(file.metadata.metadata[b"px"])
    tiles = np.empty((len(images), px, px, 3), np.uint8)
    for image, tile in zip(images, tiles, strict=True):
        simplejpeg.decode_jpeg(image.as_py(), buffer=tile)
    return tiles
