"""Reading, checking and encoding the cells that the overview let through."""

from collections.abc import Iterator

import numpy as np

from sitesig.slides.focus import focus_score
from sitesig.slides.grid import Fate, Grid
from sitesig.slides.reading.source import DAMAGED, Patch
from sitesig.slides.tile_file import StoredTile, encode_tile


def cut_tiles(grid: Grid, fates: np.ndarray, seed: int, threads: int | None) -> Iterator[StoredTile]:
    """Yield a seeded sample of the UNSAMPLED cells, and enter in `fates` what became of each one read.

    A tile found blurred or damaged is replaced by the next in the draw.
    """
    settings = grid.settings

    def check_and_encode(tile: Patch) -> bytes | Fate:
        if tile.gaps is not None and (tile.gaps == DAMAGED).any():
            return Fate.DAMAGED
        if focus_score(tile.rgb, settings.mpp) < settings.min_focus:
            return Fate.BLURRED
        return encode_tile(tile.rgb)

    draw = np.random.default_rng(seed).permutation(np.argwhere(fates == Fate.UNSAMPLED))
    wanted = settings.max_per_slide or len(draw)
    while wanted and len(draw):
        cells, draw = sorted(draw[:wanted].tolist()), draw[wanted:]
        windows = [(grid.columns.spans[column], grid.rows.spans[row]) for row, column in cells]
        for (row, column), result in zip(
            cells, grid.slide.map(check_and_encode, windows, threads), strict=True
        ):
            if isinstance(result, Fate):
                fates[row, column] = result
            else:
                fates[row, column] = Fate.KEPT
                wanted -= 1
                yield StoredTile(grid.columns.corners[column], grid.rows.corners[row], result)
