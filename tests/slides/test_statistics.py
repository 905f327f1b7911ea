import cv2
import numpy as np
import pytest
from scipy import stats
from skimage.feature import graycomatrix, graycoprops

from sitesig.errors import InputError
from sitesig.slides.statistics import STATISTICS, image_statistics

TEXTURE = ("contrast", "dissimilarity", "homogeneity", "ASM", "correlation")


def reference(rgb, mask=None):
    mask = np.ones(rgb.shape[:2], bool) if mask is None else mask
    values = {}
    for colour, levels in zip(("red", "green", "blue"), rgb[mask].T.astype(float), strict=True):
        values |= {
            f"{colour}_mean": levels.mean(),
            f"{colour}_std": levels.std(),
            f"{colour}_skewness": stats.skew(levels),
            f"{colour}_kurtosis": stats.kurtosis(levels, fisher=False),
            f"{colour}_entropy": stats.entropy(np.bincount(levels.astype(int))),
        }
    grey = np.where(mask, cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.uint16), 256)
    pairs = graycomatrix(grey, [1], np.arange(4) * np.pi / 4, levels=257)[:256, :256]
    return values | {name.lower(): graycoprops(pairs, name).mean() for name in TEXTURE}


def noise(seed, shape):
    rng = np.random.default_rng(seed)
    return cv2.blur(rng.integers(0, 256, (*shape, 3), np.uint8), (2, 3))


def test_real_fields_equal_scipy_and_scikit_image(real_data):
    files = sorted((real_data / "images" / "nucls_brca").glob("*.png"))[::40]
    assert len(files) > 5
    for file in files:
        rgb = cv2.imread(str(file), cv2.IMREAD_COLOR_RGB)
        for mask in (None, rgb[..., 1] < np.median(rgb[..., 1])):
            assert image_statistics(rgb, mask) == pytest.approx(reference(rgb, mask), rel=1e-9, abs=1e-9)


@pytest.mark.parametrize("seed", range(8))
def test_any_shape_and_mask_equals_scipy_and_scikit_image(seed):
    rng = np.random.default_rng(seed)
    rgb = noise(seed, rng.integers(5, 70, 2))
    mask = rng.random(rgb.shape[:2]) < 0.7
    assert image_statistics(rgb, mask) == pytest.approx(reference(rgb, mask), rel=1e-9, abs=1e-9)


def test_a_large_image_loses_no_pair_between_bands_or_threads():
    rgb = noise(0, (1700, 1000))
    mask = rgb[..., 0] > 110
    ours = image_statistics(rgb, mask, threads=1)
    assert ours == pytest.approx(reference(rgb, mask), rel=1e-9, abs=1e-9)
    assert ours == image_statistics(rgb, mask, threads=3)


def test_a_pair_that_leaves_the_mask_does_not_count():
    rgb, mask = noise(0, (40, 50)), np.zeros((40, 50), bool)
    mask[5:30, 10:33] = True
    assert image_statistics(rgb, mask) == image_statistics(rgb[5:30, 10:33])


def test_stripes_by_hand():
    rgb = np.zeros((4, 4, 3), np.uint8)
    rgb[:, ::2] = 10
    found = image_statistics(rgb)
    # Three of the four directions always cross from one stripe to the next.
    expected = {"contrast": 75, "dissimilarity": 7.5, "correlation": -0.5, "red_kurtosis": 1}
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert found["red_entropy"] == pytest.approx(np.log(2))


def test_a_flat_image():
    found = image_statistics(np.full((10, 10, 3), 200, np.uint8))
    assert [found[name] for name in ("red_std", "red_entropy", "asm", "correlation")] == [0, 0, 1, 1]
    assert np.isnan([found["red_skewness"], found["red_kurtosis"]]).all()


def test_an_empty_mask_gives_nan():
    found = image_statistics(noise(0, (10, 10)), np.zeros((10, 10), bool))
    assert tuple(found) == STATISTICS
    assert np.isnan(list(found.values())).all()


def test_texture_uses_the_directions_that_have_pairs():
    row = np.repeat(np.array([[0, 2, 4]], np.uint8)[..., None], 3, axis=2)
    assert image_statistics(row)["contrast"] == 4
    lone = image_statistics(row[:, 1:2])
    assert lone["red_mean"] == 2
    assert np.isnan(lone["contrast"])


@pytest.mark.parametrize(
    ("rgb", "mask", "named"),
    [
        (np.zeros((8, 8, 3)), None, "float64"),
        (np.zeros((8, 8, 4), np.uint8), None, "RGBA"),
        (np.zeros((3, 8, 8), np.uint8), None, "channel-first"),
        (np.zeros((2, 8, 8, 3), np.uint8), None, "one image"),
        (np.zeros((8, 9, 3), np.uint8), np.ones((9, 8), bool), "mask has shape"),
    ],
)
def test_other_arrays_are_refused_by_name(rgb, mask, named):
    with pytest.raises(InputError, match=named):
        image_statistics(rgb, mask)
