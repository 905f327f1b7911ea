"""A slide's 5 µm/px image on disk: a lossless TIFF whose fourth channel is the mask."""

from pathlib import Path
from typing import BinaryIO

import imagecodecs
import numpy as np
import tifffile

_THUMBNAIL_QUALITY = 85


def write_overview(path: Path, rgb: np.ndarray, mask: np.ndarray) -> None:
    tifffile.imwrite(
        path,
        np.dstack([rgb, mask * np.uint8(255)]),
        photometric="rgb",
        planarconfig="contig",
        extrasamples=["unassalpha"],
        compression="zstd",
        compressionargs={"level": 1},
        predictor=True,
    )


def read_overview(path: Path | BinaryIO) -> tuple[np.ndarray, np.ndarray]:
    stored = tifffile.imread(path)
    return np.ascontiguousarray(stored[..., :3]), stored[..., 3] > 0


def write_thumbnail(path: Path, rgb: np.ndarray) -> None:
    path.write_bytes(imagecodecs.jpeg8_encode(rgb, level=_THUMBNAIL_QUALITY))
