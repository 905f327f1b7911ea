"""Stored tiles through their condition and a network, over all cores and in bounded memory."""

from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, groupby
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sitesig.models.encoders import Encoder
from sitesig.parallel import batched, stream_map
from sitesig.slides.tile_file import decode_tiles, read_images
from sitesig.stain.arrays import Applied
from sitesig.stain.conditions import Condition


@dataclass(frozen=True)
class SlideTiles:
    path: Path
    count: int
    condition: Callable[[], Condition]  # called on a worker thread, since it may open a network
    seed: Sequence[int]

    def treat(self, tile: np.ndarray, *place: int) -> Applied:
        """A seed per tile keeps an augmentation the same whatever the batch size."""
        return self.condition().apply(tile, seed=[*self.seed, *place], threads=1)


class _Tile(NamedTuple):
    file: int
    views: list[SlideTiles]
    row: int
    image: bytes


def embed_slides(encoder: Encoder, slides: Iterable[SlideTiles]) -> Generator[tuple[np.ndarray, int]]:
    """For each slide, the network's output for every tile, and how many tiles fell back in normalising.

    Neighbours that are one file under several conditions share its decoding.
    """
    files = (list(views) for _, views in groupby(slides, key=lambda slide: slide.path))
    stored = (
        _Tile(number, views, row, image)
        for number, views in enumerate(files)
        for row, image in enumerate(read_images(views[0].path))
    )

    def embed(batch: list[_Tile]) -> list[tuple[tuple[int, int], np.ndarray, int]]:
        treated = (
            ((tile.file, place), view.treat(pixels, tile.row))
            for tile, pixels in zip(batch, decode_tiles([tile.image for tile in batch]), strict=True)
            for place, view in enumerate(tile.views)
        )
        results: list[tuple[tuple[int, int], np.ndarray, int]] = []
        for part in batched(treated, encoder.batch_size):
            outputs = encoder.embed_batch(np.stack([applied.tiles for _, applied in part]))
            results += [
                (key, output, one.fallbacks) for (key, one), output in zip(part, outputs, strict=True)
            ]
        return results

    # Batches run on from one slide into the next, so that small slides fill them too.
    embedded = chain.from_iterable(stream_map(embed, batched(stored, encoder.batch_size)))
    for _, of_file in groupby(embedded, key=lambda result: result[0][0]):
        for _, of_view in groupby(sorted(of_file, key=itemgetter(0)), key=itemgetter(0)):
            _, outputs, fallbacks = zip(*of_view, strict=True)
            yield np.stack(outputs), sum(fallbacks)
