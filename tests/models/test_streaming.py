from dataclasses import replace

import numpy as np
import pytest

from sitesig.models.encoders import Encoder
from sitesig.models.streaming import embed_slides
from sitesig.slides.tile_file import read_tiles
from sitesig.stain import load_condition
from tests.models.tiles import striped_tiles, write_slide


class FirstRow(Encoder):
    def embed_batch(self, tiles):
        assert len(tiles) <= self.batch_size
        return tiles[:, 0].reshape(len(tiles), -1)


@pytest.mark.parametrize("seed", range(5))
def test_any_mix_of_slides_and_conditions_equals_one_tile_at_a_time(tmp_path, seed):
    rng, encoder = np.random.default_rng(seed), FirstRow()
    encoder.batch_size = rng.integers(1, 9)
    files = [
        write_slide(tmp_path / f"{n}.parquet", striped_tiles(rng.integers(1, 12), 8, n)) for n in range(3)
    ]
    slides = [
        replace(files[number], condition=lambda name=name: load_condition(name, {}))
        for number in rng.integers(3, size=5)
        for name in rng.choice(["none", "hsv_heavy", "grayscale_equalized"], rng.integers(1, 4))
    ]
    for slide, (outputs, _) in zip(slides, embed_slides(encoder, slides), strict=True):
        tiles = np.concatenate(list(read_tiles(slide.path)))
        expected = [slide.treat(tile, row).tiles[0].ravel() for row, tile in enumerate(tiles)]
        np.testing.assert_array_equal(outputs, expected)
