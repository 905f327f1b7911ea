import json

import cv2
import numpy as np
import pytest
from skimage.color import hsv2rgb, rgb2hsv

from sitesig.errors import InputError
from sitesig.parallel import stream_map
from sitesig.stain import Macenko, Reinhard, fit_condition, load_condition
from sitesig.stain.names import AUGMENTATIONS, CONDITIONS
from sitesig.stain.normalizer import MAX_GAIN
from tests.stain.tissue import awkward_tiles, difference, flat, stained

SLIDE = np.stack([stained(seed) for seed in range(4)])
every_condition = pytest.mark.parametrize("name", CONDITIONS)
NEEDS_TARGET = {"macenko", "reinhard", "macenko_slide", "reinhard_slide", "vahadane", "wsics"}
every_normalizer = pytest.mark.parametrize("name", sorted(NEEDS_TARGET))


def condition(name, slide=SLIDE, target=None):
    return load_condition(name, fit_condition(name, target)).for_slide(slide)


@every_condition
def test_every_condition_keeps_the_same_tiles_in_the_same_order(name):
    tiles = np.stack([*SLIDE, *awkward_tiles().values()])
    before = tiles.copy()
    out = condition(name).apply(tiles, seed=0).tiles
    assert (out.shape, out.dtype) == (tiles.shape, np.uint8)
    assert np.array_equal(tiles, before)
    assert not np.shares_memory(out, tiles)
    likeness = np.corrcoef(SLIDE[..., 1].reshape(4, -1), out[:4, ..., 1].reshape(4, -1))[:4, 4:]
    assert likeness.argmax(axis=1).tolist() == [0, 1, 2, 3]
    lit = tiles.mean(axis=(1, 2, 3)) > 100
    assert out[lit].mean(axis=(1, 2, 3)).min() > 60


@every_condition
def test_results_repeat_across_loads_and_threads(name):
    parameters = fit_condition(name, stained(9))
    assert bool(parameters) == (name in NEEDS_TARGET)
    expected = condition(name, target=stained(9)).apply(SLIDE, seed=[1, 2], threads=3).tiles
    shared = load_condition(name, json.loads(json.dumps(parameters)))

    def apply(_):
        return shared.for_slide(SLIDE).apply(SLIDE, seed=[1, 2], threads=1).tiles

    assert all(np.array_equal(out, expected) for out in stream_map(apply, range(3), threads=3))


@every_condition
def test_no_tiles_give_no_tiles(name):
    result = condition(name, SLIDE[:0]).apply(SLIDE[:0], seed=0)
    assert (result.tiles.shape, result.fallbacks) == (SLIDE[:0].shape, 0)


@pytest.mark.parametrize(("name", "method"), [("macenko", Macenko), ("reinhard", Reinhard)])
def test_per_tile_conditions_borrow_from_the_slide_only_when_they_must(name, method):
    tiles = np.stack([stained(7, eosin=0.5), awkward_tiles()["eosin only"], awkward_tiles()["faint"]])
    result = condition(name).apply(tiles, seed=0)
    assert result.fallbacks == 2
    assert np.array_equal(result.tiles[0], method().transform(tiles[0]))
    assert np.array_equal(result.tiles[1:], condition(f"{name}_slide").apply(tiles[1:], seed=0).tiles)
    assert difference(result.tiles[1], tiles[1]) > 2


@every_normalizer
def test_no_stain_is_invented(name):
    awkward, normalize = awkward_tiles(), condition(name, target=stained(9, haematoxylin=1.2, eosin=1.2))
    for kind in ("white", "black", "flat grey", "glass", "grey", "one tissue pixel"):
        result = normalize.apply(awkward[kind], seed=0)
        assert result.fallbacks == 1
        assert np.array_equal(result.tiles, awkward[kind])
    # Nuclei absorb red, down to about 90 in these tiles; eosin lets it through.
    assert np.percentile(normalize.apply(awkward["eosin only"], seed=0).tiles[..., 0], 1) > 190
    assert normalize.apply(awkward["faint"], seed=0).tiles.mean() > 220


@pytest.mark.parametrize("name", ["macenko_slide", "vahadane"])
def test_a_faint_slide_gets_a_bounded_gain(name):
    faint = stained(haematoxylin=0.3, eosin=0.3)
    very_dark = Macenko().fit(stained()).parameters | {"concentrations": [8.0, 8.0]}
    out = load_condition(name, very_dark).for_slide(faint).apply(faint, seed=0).tiles
    gain = np.log(np.maximum(out, 1) / 255).mean() / np.log(faint / 255).mean()
    assert MAX_GAIN / 2 < gain < MAX_GAIN * 1.1


@pytest.mark.parametrize("name", ["macenko_slide", "reinhard_slide", "vahadane"])
def test_per_slide_conditions_give_a_colour_one_meaning(name):
    patchwork = stained(8, haematoxylin=0.4)
    patchwork[:20] = SLIDE[0, :20]
    result = condition(name).apply(np.stack([SLIDE[0], patchwork]), seed=0)
    assert result.fallbacks == 0
    assert np.array_equal(result.tiles[0, :20], result.tiles[1, :20])
    assert difference(result.tiles[0], SLIDE[0]) > 2


@every_normalizer
def test_a_slide_without_an_estimate_is_counted(name):
    tile = awkward_tiles()["eosin only"]
    result = condition(name, slide=flat(255)).apply(tile, seed=0)
    assert result.fallbacks == 1
    assert np.array_equal(result.tiles, tile)


def test_grayscale_is_opencvs():
    grey = cv2.cvtColor(SLIDE[0], cv2.COLOR_RGB2GRAY)
    for name, expected in (("grayscale", grey), ("grayscale_equalized", cv2.equalizeHist(grey))):
        assert np.array_equal(condition(name).apply(SLIDE[0], seed=0).tiles, np.dstack([expected] * 3))


def test_equalising_does_not_stretch_noise():
    result = condition("grayscale_equalized").apply(awkward_tiles()["glass"], seed=0)
    assert result.fallbacks == 1
    assert result.tiles.min() > 230


@pytest.mark.parametrize(("name", "reach"), [("hsv_light", (0.1, 0.1, 0.1)), ("hsv_heavy", (0.3, 0.3, 0))])
def test_hsv_multiplies_each_channel_as_scikit_image_would(name, reach):
    tiles = np.random.default_rng(0).integers(0, 256, (12, 20, 20, 3), np.uint8)
    factors = np.random.default_rng(3).uniform(1 - np.array(reach), 1 + np.array(reach), (12, 3))
    hsv = rgb2hsv(tiles) * factors[:, None, None]
    hsv[..., 0] %= 1
    expected = 255 * hsv2rgb(np.minimum(hsv, 1))
    assert np.abs(condition(name).apply(tiles, seed=3).tiles - expected).max() < 0.51
    assert difference(condition(name).apply(tiles, seed=4).tiles, expected) > 2


@pytest.mark.parametrize("name", [name for name in CONDITIONS if name not in AUGMENTATIONS])
@pytest.mark.parametrize("side", [10, 96])
def test_an_image_is_estimated_inside_its_mask(name, side):
    tissue = stained(1, shape=(side, side))
    image = np.hstack([tissue, np.full_like(tissue, (20, 120, 60))])  # beside green pen
    mask = np.zeros(image.shape[:2], bool)
    mask[:, :side] = True
    out = condition(name).apply_to_image(image, mask)
    assert out.shape == image.shape
    assert np.array_equal(out[:, :side], condition(name).apply_to_image(tissue, None))
    assert (difference(out[:, :side], tissue) > 2) == (name != "none")


@pytest.mark.parametrize("name", ["macenko", "reinhard", "grayscale_equalized"])
def test_a_tile_as_an_image_is_treated_as_a_tile(name):
    as_tile = condition(name).apply(SLIDE[0], seed=0).tiles
    assert np.array_equal(condition(name).apply_to_image(SLIDE[0], None), as_tile)


@every_normalizer
def test_an_empty_mask_leaves_the_image_unchanged(name):
    out = condition(name).apply_to_image(SLIDE[0], np.zeros(SLIDE.shape[1:3], bool))
    assert np.array_equal(out, SLIDE[0])


def test_a_misspelt_condition_is_named():
    with pytest.raises(InputError, match="Did you mean 'grayscale'"):
        fit_condition("greyscale", None)


@every_condition
def test_a_stored_slides_sample_is_read_once_and_only_if_a_tile_needs_it(name):
    reads, awkward = [], np.stack([SLIDE[0], *awkward_tiles().values()])
    lazy = load_condition(name, fit_condition(name, None)).for_stored_slide(lambda: reads.append(1) or SLIDE)
    lazy.apply(SLIDE, seed=0)
    assert len(reads) == (name in NEEDS_TARGET - {"macenko", "reinhard"})
    np.testing.assert_equal(lazy.apply(awkward, seed=0), condition(name).apply(awkward, seed=0))
    assert len(reads) == (name in NEEDS_TARGET)
