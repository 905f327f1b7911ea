"""Stored tiles through their condition and a network, over all cores and in bounded memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

import numpy as np

from sitesig.models.encoders import Encoder
from sitesig.parallel import stream_map
from sitesig.slides.tile_file import decode_tiles, read_images
from sitesig.stain.arrays import Applied
from sitesig.stain.conditions import Condition


@dataclass(frozen=True)
class SlideTiles:
    path: Path
    count: int
    condition: Callable[[], Condition]  # called on a worker thread, since it may estimate the slide's stain
    seed: Sequence[int]

    def treat(self, tile: np.ndarray, *place: int) -> Applied:
        """A seed per tile keeps an augmentation the same whatever the batch size."""
        return self.condition().apply(tile, seed=[*self.seed, *place], threads=1)


def embed_slides(encoder: Encoder, slides: Iterable[SlideTiles]) -> Iterator[tuple[np.ndarray, int]]:
    """For each slide, the network's output for every tile, and how many tiles fell back in normalising."""
    size = encoder.batch_size

    def embed(chunk: tuple[int, SlideTiles, int, list[bytes]]) -> tuple[int, np.ndarray, int]:
        number, slide, start, images = chunk
        applied = [slide.treat(tile, row) for row, tile in enumerate(decode_tiles(images), start)]
        outputs = encoder.embed_batch(np.stack([one.tiles for one in applied]))
        return number, outputs, sum(one.fallbacks for one in applied)

    chunks = (
        (number, slide, index * size, images)
        for number, slide in enumerate(slides)
        for index, images in enumerate(read_images(slide.path, size))
    )
    for _, group in groupby(stream_map(embed, chunks), key=lambda result: result[0]):
        _, parts, fallbacks = zip(*group, strict=True)
        yield np.concatenate(parts), sum(fallbacks)
