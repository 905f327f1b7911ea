"""From a slide's file to JPEG tiles of 299 px and 302 µm on disk. Peers split the slide between workers."""

from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.contenders import Shard, Work

PX, UM = 299, 302
# Lower, and so quicker to encode, than what sitesig stores.
_QUALITY = 90


def sitesig(slide: str, shard: Shard) -> Work:
    from sitesig import extract_tiles

    return _in_new_folder(lambda out: extract_tiles(slide, out, px=PX, um=UM).count)


def slideflow(slide: str, shard: Shard) -> Work:
    import slideflow as sf

    def extract(out: Path) -> int:
        # With its filters off, and without the pool that it would otherwise start for every slide.
        sf.WSI(slide, PX, UM, roi_method="ignore", verbose=False).extract_tiles(
            tfrecord_dir=str(out),
            report=False,
            grayspace_fraction=1,
            shuffle=False,
            num_threads=1,
            shard=shard,
        )
        return sum(sf.io.get_tfrecord_length(str(file)) for file in out.glob("*.tfrecords"))

    return _in_new_folder(extract)


def openslide(slide: str, shard: Shard) -> Work:
    from openslide import OpenSlide
    from PIL import Image

    def extract(out: Path) -> int:
        with OpenSlide(slide) as reader:
            side = UM / float(reader.properties["openslide.mpp-x"])
            level = reader.get_best_level_for_downsample(side / PX)
            size = round(side / reader.level_downsamples[level])

            def read(corner: tuple[int, int]) -> Any:
                region = reader.read_region(corner, level, (size, size)).convert("RGB")
                return region.resize((PX, PX), Image.Resampling.LANCZOS)

            return _store(read, reader.dimensions, round(side), shard, out)

    return _in_new_folder(extract)


def tiatoolbox(slide: str, shard: Shard) -> Work:
    from PIL import Image
    from tiatoolbox.wsicore import WSIReader

    def extract(out: Path) -> int:
        reader = WSIReader.open(slide)

        def read(corner: tuple[int, int]) -> Any:
            return Image.fromarray(reader.read_rect(corner, (PX, PX), resolution=UM / PX, units="mpp"))

        return _store(read, reader.info.slide_dimensions, round(UM / reader.info.mpp[0]), shard, out)

    return _in_new_folder(extract)


def _store(read: Callable, size: tuple[int, int], side: int, shard: Shard, out: Path) -> int:
    corners = [(x, y) for y in range(0, size[1] - side + 1, side) for x in range(0, size[0] - side + 1, side)]
    # A run of neighbours each, so that a reader's cache of decoded tiles serves it.
    number, workers = shard
    corners = corners[len(corners) * number // workers : len(corners) * (number + 1) // workers]
    with (out / "tiles").open("wb") as file:
        for corner in corners:
            read(corner).save(encoded := BytesIO(), "JPEG", quality=_QUALITY)
            file.write(encoded.getbuffer())
    return len(corners)


def _in_new_folder(extract: Callable[[Path], int]) -> Work:
    def work() -> int:
        with TemporaryDirectory() as folder:
            return extract(Path(folder))

    return work
