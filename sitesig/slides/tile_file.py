"""A slide's tiles as one Parquet file: `x`, `y` (level-0 top left) and `image` (JPEG)."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import simplejpeg

from sitesig.atomic import replacing
from sitesig.parallel import batched

# At 1 µm/px, 97 alone costs nearly 2 grey levels on sharp tissue, and halved chroma far more.
JPEG_QUALITY = 98
CODEC = f"JPEG, quality {JPEG_QUALITY}, 4:4:4"

ROW_GROUP = 32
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
    group = list(islice(remaining, ROW_GROUP))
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
            group = list(islice(remaining, ROW_GROUP))


def read_images(path: Path) -> Iterator[bytes]:
    """The JPEGs in stored order, with one row group in memory at a time."""
    with pq.ParquetFile(path) as file:
        for group in range(file.num_row_groups):
            yield from _images(file, group).to_pylist()


def read_tiles(path: Path, batch_size: int = 32) -> Iterator[np.ndarray]:
    """The tiles in stored order, as uint8 (n, px, px, 3)."""
    for batch in batched(read_images(path), batch_size):
        yield decode_tiles(batch)


def pick_images(path: Path, rows: np.ndarray) -> list[bytes]:
    """The JPEGs of these rows, in their order. Each row group that holds one is read once."""
    with pq.ParquetFile(path) as file:
        return _pick(file, rows)


def sample_tiles(path: Path, count: int) -> np.ndarray:
    """Up to `count` tiles spread evenly through the file, as uint8 (n, px, px, 3)."""
    with pq.ParquetFile(path) as file:
        total = file.metadata.num_rows
        count = min(count, total)
        return decode_tiles(_pick(file, (2 * np.arange(count) + 1) * total // (2 * count)))


def decode_tiles(images: Sequence[bytes]) -> np.ndarray:
    height, width, *_ = simplejpeg.decode_jpeg_header(images[0])
    tiles = np.empty((len(images), height, width, 3), np.uint8)
    for image, tile in zip(images, tiles, strict=True):
        simplejpeg.decode_jpeg(image, buffer=tile)
    return tiles


def _pick(file: pq.ParquetFile, rows: np.ndarray) -> list[bytes]:
    found: dict[int, bytes] = {}
    for group in np.unique(rows // ROW_GROUP).tolist():
        wanted = rows[rows // ROW_GROUP == group]
        found.update(
            zip(wanted.tolist(), _images(file, group).take(wanted % ROW_GROUP).to_pylist(), strict=True)
        )
    return [found[row] for row in rows.tolist()]


def _images(file: pq.ParquetFile, group: int) -> pa.ChunkedArray:
    return file.read_row_group(group, columns=["image"], use_threads=False).column(0)
