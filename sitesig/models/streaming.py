"""Stored tiles through their condition and a network, over all cores and in bounded memory."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby, islice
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
    stored = (
        (number, slide, row, image)
        for number, slide in enumerate(slides)
        for row, image in enumerate(read_images(slide.path))
    )

    def embed(batch: list[tuple[int, SlideTiles, int, bytes]]) -> list[tuple[int, np.ndarray, int]]:
        numbers, owners, rows, images = zip(*batch, strict=True)
        applied = list(map(SlideTiles.treat, owners, decode_tiles(images), rows))
        outputs = encoder.embed_batch(np.stack([one.tiles for one in applied]))
        return list(zip(numbers, outputs, (one.fallbacks for one in applied), strict=True))

    # Batches run on from one slide into the next, so that small slides fill them too.
    batches = iter(lambda: list(islice(stored, encoder.batch_size)), [])
    for _, tiles in groupby(chain.from_iterable(stream_map(embed, batches)), key=lambda tile: tile[0]):
        _, outputs, fallbacks = zip(*tiles, strict=True)
        yield np.stack(outputs), sum(fallbacks)
