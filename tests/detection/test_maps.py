import json
from contextlib import closing

import cv2
import numpy as np
import pytest
import shapely
import tifffile

from sitesig.detection.cyclegan.translator import Translator
from sitesig.detection.features import map_features
from sitesig.detection.maps import STEPS, TUMOUR, Detector, LikelihoodMap, map_slide
from sitesig.detection.normalizing import normalized_bands
from sitesig.detection.patches import place_patches
from sitesig.detection.regions import detected_regions
from sitesig.detection.scan import Scan, find_tissue
from sitesig.detection.sliding import Windows, blend
from sitesig.errors import InputError
from sitesig.models.encoders import Encoder
from sitesig.slides.outlines.selection import areas_by_class
from sitesig.slides.reading.opening import open_slide
from sitesig.slides.reading.source import Box
from sitesig.slides.settings import RegionFilter
from sitesig.stain import load_condition

PINK, PURPLE, MAUVE = (230, 150, 200), (110, 60, 160), (170, 105, 180)


class ByColour(Encoder):
    """Stands in for a network: pink is benign, purple is cancer, and mauve is cancer at 0.6."""

    calls = 0

    def embed_batch(self, tiles):
        self.calls += 1
        cancer = np.interp(tiles[..., 0], [PURPLE[0], MAUVE[0], PINK[0]], [0.95, 0.6, 0]).astype(np.float32)
        return np.log(np.stack([(1 - cancer) / 4] * 4 + [cancer], axis=-1) + 1e-9)


class Adds:
    def __init__(self, change):
        self.embed_window = lambda window: change(window.astype(np.float32))


@pytest.fixture
def scan(tmp_path):
    """At 0.5 µm/px: a strip of tissue on much glass, with a sure focus and an unsure one of half its area."""
    image = np.full((2203, 2611, 3), 245, np.uint8)
    image[800:1400, 200:2400] = PINK
    image[880:1280, 800:1200] = PURPLE
    image[880:1280, 1600:1800] = MAUVE
    tifffile.imwrite(tmp_path / "slide.tiff", image, tile=(256, 256))
    with closing(open_slide(tmp_path / "slide.tiff")) as source:
        yield Scan(source, 0.5, find_tissue(source, 0.5)[1], 1.0, threads=1)


@pytest.mark.parametrize("seed", range(12))
def test_blending_in_bands_equals_a_weighted_mean_of_whole_windows(seed):
    rng = np.random.default_rng(seed)
    height, width, cell = *rng.integers(3, 70, 2).tolist(), int(rng.choice([1, 4]))
    windows, image = Windows(16, int(rng.choice([4, 8, 12])), 1, cell), rng.random((height, width, 3))

    def predict(window, x, y):
        return window[::cell, ::cell, :1] + window[0, 0, 1] + x / 7 + y / 3

    padded, tent = (
        np.pad(image, [(0, 16), (0, 16), (0, 0)], "symmetric"),
        np.minimum(np.r_[: 16 // cell], np.r_[: 16 // cell][::-1]) + 0.5,
    )
    total, weights = np.zeros((2, 100, 100))
    for y in windows.starts(height):
        for x in windows.starts(width):
            place = np.s_[y // cell : (y + 16) // cell, x // cell : (x + 16) // cell]
            total[place] += np.outer(tent, tent) * predict(padded[y : y + 16, x : x + 16], x, y)[..., 0]
            weights[place] += np.outer(tent, tent)
    inside = np.s_[: -(-height // cell), : -(-width // cell)]
    bands = np.array_split(image, min(rng.integers(1, 9), height))
    found = np.concatenate(list(blend(bands, (height, width), windows, predict, threads=2)))[..., 0]
    whole = np.s_[: height // cell]
    assert found.shape == total[inside].shape
    assert np.allclose(found[whole], (total[inside] / weights[inside])[whole], atol=1e-4)


def test_blending_holds_only_a_row_of_windows():
    read = []
    bands = (read.append(top) or np.zeros((8, 32, 3)) for top in range(0, 800, 8))
    for done, _ in enumerate(blend(bands, (800, 32), Windows(16, 8, 3), lambda window, x, y: window)):
        assert len(read) <= done + 2


def test_windows_that_disagree_leave_no_seam():
    rng = np.random.default_rng(0)
    translator = Translator(Adds(lambda tiles: np.full_like(tiles, rng.choice([-40, 40]))), 64)
    out = translator.apply(np.full((200, 300, 3), 128, np.uint8), seed=0).tiles.astype(int)
    assert np.ptp(out) > 70
    assert max(np.abs(np.diff(out, axis=axis)).max() for axis in (0, 1)) <= 3


def test_t07_and_the_regions_are_those_planted(scan, tmp_path):
    network = ByColour()
    found = map_slide(scan, Detector(network, 5, [4], 64, 0.5))
    features = map_features(found)
    assert features["t07"] == pytest.approx(2 / 3, abs=0.02)
    assert features["tumour_mm2"] == pytest.approx(0.06, rel=0.03)
    assert network.calls < 0.4 * 34 * 40  # glass is not classified

    path = tmp_path / "regions.geojson"
    path.write_text(json.dumps(detected_regions(found, 0.5)))
    (area,) = areas_by_class(path, RegionFilter(), scan.source.bounds).values()
    truth = shapely.box(800, 880, 1200, 1280) | shapely.box(1600, 880, 1800, 1280)
    assert area.symmetric_difference(truth).area < 0.03 * truth.area

    found.save(tmp_path / "map.tiff")
    loaded = LikelihoodMap.load(tmp_path / "map.tiff")
    assert (loaded.mpp, map_features(loaded)) == (4, features)


def test_a_large_maps_regions_keep_their_place():
    kind = np.zeros((3001, 2999), np.uint8)
    kind[2700:2850, 2400:2700] = TUMOUR
    (feature,) = detected_regions(LikelihoodMap(kind * np.uint8(100), kind, 4.0), 0.25)["features"]
    assert shapely.geometry.shape(feature["geometry"]).bounds == (38_400, 43_200, 43_200, 45_600)
    assert feature["properties"]["measurements"] == {"Mean likelihood": 0.8}


def test_regions_are_valid_and_exact_on_a_ragged_map():
    tumour = np.random.default_rng(0).random((40, 50)) < 0.6
    found = LikelihoodMap(np.full(tumour.shape, STEPS, np.uint8), (tumour * TUMOUR).astype(np.uint8), 20.0)
    shapes = [shapely.geometry.shape(one["geometry"]) for one in detected_regions(found, 2.0)["features"]]
    assert all(shape.is_valid for shape in shapes)
    rows, columns = np.indices(tumour.shape)
    assert np.array_equal(
        shapely.contains_xy(shapely.union_all(shapes), 10 * columns + 5, 10 * rows + 5), tumour
    )


@pytest.mark.parametrize("zoom", [1, 2])
@pytest.mark.parametrize("condition", [load_condition("none", {}), Translator(Adds(np.zeros_like), 128)])
def test_a_normaliser_that_changes_nothing_gives_the_same_map(scan, condition, zoom):
    detector = Detector(ByColour(), 5, [4], 64, 0.25)
    plain, normalized = (
        map_slide(scan, detector),
        map_slide(scan, detector, normalized_bands(scan, condition, zoom, margin=64)),
    )
    assert np.abs(plain.likelihood.astype(int) - normalized.likelihood).mean() < 0.1


def test_blocks_of_a_real_slide_join_as_one_read(real_data):
    with closing(open_slide(real_data / "images" / "slides" / "cmu-1-small-region.svs")) as source:
        scan = Scan(source, 0.499, find_tissue(source, 0.499)[1], 1.3)
        (whole,) = scan.read([Box(0, 0, *scan.shape[::-1])])
        assert np.abs(np.concatenate(list(scan.bands(margin=10_000))).astype(int) - whole.rgb).max() <= 1


def test_a_blank_slide_gets_a_reason(tmp_path):
    cv2.imwrite(str(tmp_path / "blank.png"), np.full((400, 400, 3), 244, np.uint8))
    with pytest.raises(InputError, match="no tissue"):
        find_tissue(open_slide(tmp_path / "blank.png"), 1.0)


def test_patches_lie_wholly_inside_their_region():
    ring = shapely.Point(100, 100).buffer(130) - shapely.Point(100, 100).buffer(25)
    boxes = place_patches(ring, 32, (200, 220), 1000, np.random.default_rng(0))
    rows, columns = np.indices((200, 220)) + 0.5
    inside = shapely.contains_xy(ring, columns, rows)
    assert len(boxes) > 200
    assert all(inside[y : y + 32, x : x + 32].sum() == 32**2 for x, y, _, _ in boxes)
    assert place_patches(shapely.box(4.5, 4.5, 37.5, 37.5), 32, (99, 99), 5, np.random.default_rng(0)) == [
        Box(5, 5, 32, 32)
    ]
    assert not place_patches(shapely.box(0, 0, 31, 90), 32, (99, 99), 5, np.random.default_rng(0))


def test_nested_and_overlapping_annotations_give_each_place_one_class(tmp_path):
    drawn = [
        ("Benign", (0, 0, 100, 100)),
        ("cancer ", (10, 10, 30, 30)),
        ("PIN", (90, 0, 150, 100)),
        ("Ignore*", (140, 0, 150, 100)),
    ]
    features = [
        {
            "type": "Feature",
            "geometry": shapely.box(*box).__geo_interface__,
            "properties": {"classification": {"name": name}},
        }
        for name, box in drawn
    ]
    (tmp_path / "a.geojson").write_text(json.dumps(features))
    areas = areas_by_class(tmp_path / "a.geojson", RegionFilter(), Box(0, 0, 200, 200))
    assert {name: area.area for name, area in areas.items()} == {"benign": 8600, "cancer": 400, "pin": 4000}
