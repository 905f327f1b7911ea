import numpy as np

from sitesig.models.streaming import SlideTiles
from sitesig.slides.tile_file import StoredTile, encode_tile, write_tiles
from sitesig.stain.conditions import load_condition


def striped_tiles(count, period, seed, px=32):
    rng = np.random.default_rng(seed)
    stripes = 128 + 60 * np.sin(2 * np.pi * (np.arange(px) + rng.uniform(0, period, (count, 1))) / period)
    return (stripes[:, :, None, None] + rng.normal(0, 8, (count, px, px, 3))).astype(np.uint8)


def write_slide(path, tiles, condition="none"):
    stored = (StoredTile(index, 0, encode_tile(tile)) for index, tile in enumerate(tiles))
    write_tiles(path, stored, px=tiles.shape[1], um=100)
    return SlideTiles(path, len(tiles), lambda: load_condition(condition, {}), (0, 1))
