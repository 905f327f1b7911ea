"""Pictures of tissue, and slide files made from them."""

import struct
from functools import cache

import cv2
import imagecodecs
import numpy as np
import pyarrow.parquet as pq
import tifffile
from openslide import OpenSlide
from PIL import Image

from sitesig.slides.settings import TileSettings
from sitesig.slides.tile_file import read_tiles
from sitesig.slides.visit import visit_slide

SMALL = TileSettings(px=100, um=100, max_per_slide=None)
GLASS = (243, 242, 244)


@cache
def _tissue(height, width, mpp, seed):
    rng = np.random.default_rng(seed)

    def texture(um):
        coarse = rng.normal(size=(int(height * mpp / um) + 2, int(width * mpp / um) + 2)).astype(np.float32)
        return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)

    haematoxylin = np.clip(texture(5) - 0.5, 0.05, 1)[..., None] * np.float32([0.65, 0.70, 0.29])
    eosin = np.clip(0.55 + 0.15 * texture(2.5), 0.1, None)[..., None] * np.float32([0.15, 0.95, 0.35])
    return (245 * np.exp(-haematoxylin - eosin)).astype(np.uint8)


def tissue(height=400, width=600, mpp=1.0, seed=0):
    """Dark nuclei on textured pink."""
    return _tissue(height, width, mpp, seed).copy()


def real_scene(real_data, name="cmu-1-small-region.svs", corner=(700, 700), size=(1300, 2000)):
    with OpenSlide(real_data / "images/slides" / name) as slide:
        return np.asarray(slide.read_region(corner, 0, size).convert("RGB"))


def write_picture(path, rgb, **options):
    Image.fromarray(rgb).save(path, **options)
    return path


def write_svs(path, rgb, mpp="1.0", codec="jpeg", downsamples=(1,), tile=240, missing=(), **options):
    """An Aperio pyramid. `missing` lists level-0 tiles that the scanner skipped."""
    compression, photometric, encode = _CODECS[codec]
    description = f"Aperio Image Library v12\r\n({tile}x{tile}) Q=90|ScanScope ID = SS1"
    with tifffile.TiffWriter(path) as file:
        for downsample in downsamples:
            height, width = rgb.shape[0] // downsample, rgb.shape[1] // downsample
            level = cv2.resize(rgb, (width, height), interpolation=cv2.INTER_AREA)
            padded = np.pad(level, ((0, -height % tile), (0, -width % tile), (0, 0)), mode="edge")
            pieces = [
                np.ascontiguousarray(padded[y : y + tile, x : x + tile])
                for y in range(0, height, tile)
                for x in range(0, width, tile)
            ]
            file.write(
                (
                    b"" if downsample == 1 and i in missing else encode(piece)
                    for i, piece in enumerate(pieces)
                ),
                shape=level.shape,
                dtype=np.uint8,
                tile=(tile, tile),
                compression=compression,
                photometric="rgb",
                compressionargs={"outcolorspace": photometric} if compression == "jpeg" else None,
                description=description + (f"|MPP = {mpp}" if mpp else ""),
                metadata=None,
                **options,
            )
    return path


def _jpeg_2000(piece):
    return imagecodecs.jpeg2k_encode(piece, level=45, codecformat="j2k", reversible=False)


_CODECS = {
    "jpeg": ("jpeg", "rgb", lambda p: imagecodecs.jpeg8_encode(p, 90, outcolorspace="rgb")),
    "jpeg-ycbcr": ("jpeg", "ycbcr", lambda p: imagecodecs.jpeg8_encode(p, 90, subsampling="420")),
    "jpeg2000": (33005, "rgb", _jpeg_2000),
    "jpeg2000-ycbcr": (33003, "rgb", lambda p: _jpeg_2000(np.asarray(Image.fromarray(p).convert("YCbCr")))),
}
CODECS = list(_CODECS)


def write_mirax(path, rgb, tile=200, origin=(2, 1), mpp=1.0):
    """A one-level MIRAX slide whose scan starts `origin` tiles from the corner."""
    rows, columns = rgb.shape[0] // tile, rgb.shape[1] // tile
    across, down = columns + origin[0] + 1, rows + origin[1] + 1
    folder = path.with_suffix("")
    folder.mkdir()
    data, entries = b"", b""
    for row, column in np.ndindex(rows, columns):
        piece = rgb[row * tile : (row + 1) * tile, column * tile : (column + 1) * tile]
        stream = imagecodecs.jpeg8_encode(np.ascontiguousarray(piece), 95, subsampling="444")
        entries += struct.pack(
            "<4i", (row + origin[1]) * across + column + origin[0], len(data), len(stream), 0
        )
        data += stream
    (folder / "Data0000.dat").write_bytes(data)
    # Version, id, two roots; the level's pointer; an empty first page; the page of images.
    pointers = struct.pack("<7i", 17, 0, 21, 0, 29, rows * columns, 0)
    (folder / "Index.dat").write_bytes(b"01.02" + b"abcd" + pointers + entries)
    (folder / "Slidedat.ini").write_text(
        f"[GENERAL]\nSLIDE_VERSION=01.03\nSLIDE_ID=abcd\nIMAGENUMBER_X={across}\nIMAGENUMBER_Y={down}\n"
        "OBJECTIVE_MAGNIFICATION=10\nCameraImageDivisionsPerSide=1\n"
        "[HIERARCHICAL]\nHIER_COUNT=1\nNONHIER_COUNT=0\nINDEXFILE=Index.dat\nHIER_0_NAME=Slide zoom level\n"
        "HIER_0_COUNT=1\nHIER_0_VAL_0_SECTION=LAYER_0_LEVEL_0_SECTION\n"
        "[DATAFILE]\nFILE_COUNT=1\nFILE_0=Data0000.dat\n"
        "[LAYER_0_LEVEL_0_SECTION]\nIMAGE_CONCAT_FACTOR=0\nOVERLAP_X=0\nOVERLAP_Y=0\nIMAGE_FORMAT=JPEG\n"
        f"IMAGE_COMPRESSION_FACTOR=95\nMICROMETER_PER_PIXEL_X={mpp}\nMICROMETER_PER_PIXEL_Y={mpp}\n"
        f"IMAGE_FILL_COLOR_BGR=16777215\nDIGITIZER_WIDTH={tile}\nDIGITIZER_HEIGHT={tile}\n"
    )
    return write_picture(path, rgb[::8, ::8], format="JPEG")


def visit(path, folder, settings=SMALL, **options):
    """The visit, and its tiles by (x, y)."""
    out = folder / "tiles.parquet"
    out.unlink(missing_ok=True)
    result = visit_slide(path, out, settings, **options)
    assert out.exists() == (result.qc.excluded_reason is None)
    if not out.exists():
        assert path.name not in result.qc.excluded_reason
        assert str(folder) not in result.qc.excluded_reason
        return result, {}
    table = pq.read_table(out, columns=["x", "y"]).to_pydict()
    tiles = dict(
        zip(zip(table["x"], table["y"], strict=True), np.concatenate(list(read_tiles(out))), strict=True)
    )
    assert len(tiles) == result.qc.tiles
    return result, tiles


def difference(first, second):
    return np.abs(np.asarray(first, float) - np.asarray(second, float)).mean()


def lanczos(rgb, size):
    return np.asarray(Image.fromarray(rgb).resize(size, Image.Resampling.LANCZOS))
