from pathlib import Path

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from sitesig.models.streaming import SlideTiles
from sitesig.models.training_tiles import TrainingTiles
from tests.models.tiles import striped_tiles, write_slide


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.lists(st.integers(1, 3000), min_size=3, max_size=12), st.integers(2, 40))
def test_an_epoch_has_as_many_tiles_of_each_class_and_none_twice(counts, batch_size):
    labels = np.arange(len(counts)) % 3
    slides = [SlideTiles(Path(), count, None, ()) for count in counts]
    fewest = np.bincount(labels, counts).min()
    order = TrainingTiles(slides, labels, batch_size, seed=0).order(0).ravel()
    distinct = np.unique(order)
    assert np.bincount(np.repeat(labels, counts)[distinct]).tolist() == [fewest] * 3
    assert len(order) - len(distinct) < batch_size


def test_batches_mix_large_slides_and_epochs_differ():
    tiles = TrainingTiles([SlideTiles(Path(), 2000, None, ())] * 100, np.arange(100) % 2, 32, seed=0)
    slides_in_batch = [len(set(batch // 2000)) for batch in tiles.order(0)]
    assert np.mean(slides_in_batch) > 20
    assert not np.array_equal(tiles.order(0), tiles.order(1))


def test_each_tile_keeps_its_label_and_is_treated_and_turned(tmp_path):
    slides = []
    for label in range(2):
        tiles = np.full((70, 16, 16, 3), (40 + 80 * label, 60 + 80 * label, 20 + 80 * label), np.uint8)
        tiles[:, :8, :8] = 255
        slides.append(write_slide(tmp_path / f"{label}.parquet", tiles, "grayscale"))
    training = TrainingTiles(slides, np.arange(2), 10, seed=0)
    tiles, labels = map(np.concatenate, zip(*training.batches(0, 0, training.steps), strict=True))
    assert (tiles[..., 0] == tiles[..., 1]).all()
    assert (np.median(tiles, axis=(1, 2, 3)) > 90).tolist() == (labels == 1).tolist()
    corners = tiles[:, ::15, ::15, 0].reshape(-1, 4).argmax(axis=1)
    assert np.bincount(corners, minlength=4).min() > 20


def test_later_steps_are_the_same_when_read_alone(tmp_path):
    slides = [write_slide(tmp_path / f"{n}.parquet", striped_tiles(40, 8, n), "hsv_heavy") for n in range(2)]
    training = TrainingTiles(slides, np.arange(2), 8, seed=3)
    whole, tail = list(training.batches(1, 0, 10)), list(training.batches(1, 7, 10))
    np.testing.assert_array_equal([batch[0] for batch in whole[7:]], [batch[0] for batch in tail])
