"""The fast path against OpenSlide and Pillow."""

import subprocess
import sys
from collections import Counter
from io import BytesIO

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from openslide import OpenSlide
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sitesig.slides.reading import jpeg2000, tiff
from sitesig.slides.reading.tiff_page import StoredPage
from sitesig.slides.reading.vendor import VendorSource
from sitesig.slides.resample import lanczos_weights, resample
from sitesig.slides.settings import TileSettings
from tests.slides.scenes import CODECS, difference, lanczos, real_scene, tissue, visit, write_svs


@pytest.fixture
def as_if_large(monkeypatch):
    """Small levels are kept decoded at full size; these tests are about the large ones."""
    monkeypatch.setattr(tiff, "_MOST_PIXELS_KEPT", 0)


def worst_difference_from_openslide(path, tiles, level, mpp, settings):
    with OpenSlide(path) as slide:
        side = round(settings.um / mpp / slide.level_downsamples[level])
        regions = {xy: np.asarray(slide.read_region(xy, level, (side, side)).convert("RGB")) for xy in tiles}
    return max(difference(tiles[xy], lanczos(regions[xy], (settings.px,) * 2)) for xy in tiles)


@pytest.mark.parametrize("seed", range(12))
def test_resampling_equals_pillows_lanczos(seed):
    rng = np.random.default_rng(seed)
    height, width, rows, columns = map(int, rng.integers([40, 40, 16, 16], [700, 700, 300, 300]))
    noise = rng.integers(60, 196, (height, width, 3), np.uint8)
    across = lanczos_weights(width, columns, 0, width / columns)
    down = lanczos_weights(height, rows, 0, height / rows)
    assert difference(resample(noise, across, down), lanczos(noise, (columns, rows))) < 0.4


@pytest.mark.parametrize(
    ("name", "mpp", "level"),
    [
        ("cmu-1-small-region.svs", 0.499, 0),
        ("cmu-1-small-region.svs", 0.33, 0),
        ("CMU-1-Small-Region.jpeg.tiff", 0.499, 0),
        ("tcga-cr-7395-01a-01-ts1.svs", 0.5, 1),
        ("1065626.svs", 0.5026, 0),
    ],
)
def test_stored_tiles_of_real_slides_are_within_two_grey_levels(
    real_data, tmp_path, as_if_large, name, mpp, level
):
    path, settings = real_data / "images/slides" / name, TileSettings()
    _, tiles = visit(path, tmp_path, settings, mpp=mpp)
    assert worst_difference_from_openslide(path, tiles, level, mpp, settings) <= 2


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize(
    ("mpp", "downsamples", "level"),
    [(0.5, (1, 4), 0), (0.2527, (1, 4, 16), 1), (0.25, (1,), 0)],
    ids=["20x", "40x", "40x-one-level"],
)
def test_every_codec_and_scale_matches_openslide(tmp_path, as_if_large, codec, mpp, downsamples, level):
    # Sides that 4 does not divide give a downsample such as 4.003, as in real files.
    path = write_svs(tmp_path / "a.svs", tissue(823, 1243, mpp), mpp, codec, downsamples)
    settings = TileSettings(px=99, um=100)
    result, tiles = visit(path, tmp_path, settings)
    assert len(tiles) == int(823 * mpp / 100) * int(1243 * mpp / 100)
    assert worst_difference_from_openslide(path, tiles, level, mpp, settings) <= 2
    assert result.qc.compression == ("JPEG 2000" if "2000" in codec else "JPEG")


@pytest.mark.parametrize("codec", ["jpeg", "jpeg-ycbcr", "jpeg2000"])
def test_an_overview_shrunk_by_the_decoder_matches_lanczos_in_every_row_and_column(
    tmp_path, as_if_large, codec
):
    scene = tissue(2400, 2400, 1.0)
    result, _ = visit(
        write_svs(tmp_path / "a.svs", scene, 1.0, codec), tmp_path, TileSettings(max_per_slide=1)
    )
    error = np.abs(result.overview - lanczos(scene, (480, 480)).astype(float))
    assert max(error.mean(axis=(0, 2)).max(), error.mean(axis=(1, 2)).max()) < 2


@pytest.mark.parametrize(("downsamples", "large"), [((1, 4), True), ((1,), False)])
def test_no_stored_tile_is_decoded_twice(tmp_path, monkeypatch, downsamples, large):
    if large:
        monkeypatch.setattr(tiff, "_MOST_PIXELS_KEPT", 0)
    decoded, piece = [], StoredPage.piece
    monkeypatch.setattr(StoredPage, "piece", lambda p, i, s: decoded.append((p.width, i)) or piece(p, i, s))
    visit(
        write_svs(tmp_path / "a.svs", tissue(1200, 1200, 0.5), 0.5, "jpeg", downsamples), tmp_path, threads=4
    )
    assert len(decoded) >= 25
    assert set(Counter(decoded).values()) == {1}


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"irreversible": True},
        {"progression": "RPCL", "quality_layers": [20, 5], "precinct_size": (128, 128)},
    ],
)
@pytest.mark.parametrize("levels", [1, 3])
def test_reduced_jpeg_2000_equals_openjpegs_own(options, levels):
    stream = BytesIO()
    Image.fromarray(tissue(240, 240)).save(stream, "JPEG2000", no_jp2=True, **options)
    expected = Image.open(stream)
    expected.reduce = levels
    expected.load()
    assert np.array_equal(jpeg2000.decode(stream.getvalue(), 2**levels, ycbcr=False), expected)


def test_jpeg_2000_with_interleaved_layers_is_never_reduced():
    stream = BytesIO()
    Image.fromarray(tissue(240, 240)).save(stream, "JPEG2000", no_jp2=True, quality_layers=[20, 5])
    assert jpeg2000.most_shrink(stream.getvalue()) == 1


def traces(tile):
    """Colour, and energy in rings of frequency up to the finest, where resampling shows."""
    radius = np.hypot(*np.meshgrid(*[np.fft.fftfreq(len(tile))] * 2))
    ring = np.minimum(radius * 12, 7).astype(int).ravel()
    planes = cv2.split(cv2.cvtColor(tile, cv2.COLOR_RGB2YCrCb))
    power = [np.bincount(ring, np.abs(np.fft.fft2(p - p.mean())).ravel() ** 2) for p in planes]
    return [*tile.mean(axis=(0, 1)), *np.log(np.concatenate(power))]


def auroc_of_telling_apart(first, second):
    features = [traces(tile) for tile in (*first, *second)]
    labels, places = np.repeat([0, 1], len(first)), np.tile(np.arange(len(first)), 2)
    model = make_pipeline(StandardScaler(), LogisticRegression(C=10, max_iter=1000))
    return cross_val_score(model, features, labels, groups=places, cv=GroupKFold(4), scoring="roc_auc").mean()


@pytest.mark.parametrize("codec", CODECS)
@pytest.mark.parametrize(
    ("mpp", "downsamples"), [(0.5, (1, 4)), (0.25, (1, 4)), (0.25, (1,))], ids=["20x", "40x", "40x-one-level"]
)
def test_a_classifier_cannot_tell_the_paths_apart(
    real_data, tmp_path, monkeypatch, as_if_large, codec, mpp, downsamples
):
    scene = real_scene(real_data, "tcga-cr-7395-01a-01-ts1.svs", (1400, 1000), (1539, 1539))
    path = write_svs(tmp_path / "a.svs", scene, mpp, codec, downsamples)
    settings = TileSettings(px=47, um=48, max_per_slide=64)
    _, fast = visit(path, tmp_path, settings)
    monkeypatch.setattr("sitesig.slides.visit.open_slide", VendorSource)
    _, slow = visit(path, tmp_path, settings)
    assert fast.keys() == slow.keys()
    auroc = auroc_of_telling_apart(fast.values(), slow.values())
    assert auroc < 0.6


def test_that_classifier_does_tell_area_averaging_from_lanczos(real_data):
    scene = real_scene(real_data, "tcga-cr-7395-01a-01-ts1.svs", (1400, 1000), (768, 768))
    squares = [scene[y * 96 :, x * 96 :][:96, :96] for y, x in np.ndindex(8, 8)]
    averaged = [cv2.resize(square, (47, 47), interpolation=cv2.INTER_AREA) for square in squares]
    assert auroc_of_telling_apart(averaged, [lanczos(square, (47, 47)) for square in squares]) > 0.9


def test_that_classifier_tells_a_40x_scan_from_a_20x_one(real_data, tmp_path, as_if_large):
    scene = real_scene(real_data, "tcga-cr-7395-01a-01-ts1.svs", (1400, 1000), (1536, 1536))
    scans = [
        write_svs(tmp_path / f"{mpp}.svs", pixels, mpp, "jpeg", (1, 4))
        for pixels, mpp in ((scene, 0.25), (lanczos(scene, (768, 768)), 0.5))
    ]
    tiles = [visit(path, tmp_path, TileSettings(px=47, um=47))[1] for path in scans]
    count = min(map(len, tiles))
    assert auroc_of_telling_apart(*(list(one.values())[:count] for one in tiles)) > 0.9


def test_one_scene_at_three_resolutions_gives_matching_tiles(tmp_path):
    scene = tissue(2600, 2600, 0.125)
    found = {}
    for mpp in (0.23, 0.25, 0.5):
        side = int(2600 * 0.125 / mpp)
        scan = Image.fromarray(scene).resize(
            (side, side), Image.Resampling.LANCZOS, (0, 0, *[side * mpp / 0.125] * 2)
        )
        _, tiles = visit(write_svs(tmp_path / "a.svs", np.asarray(scan), mpp, downsamples=(1, 4)), tmp_path)
        found[mpp] = {(round(x * mpp / 100), round(y * mpp / 100)): tile for (x, y), tile in tiles.items()}
    assert len(found[0.5]) == 9
    for mpp in (0.23, 0.25):
        assert found[mpp].keys() == found[0.5].keys()
        for place, tile in found[mpp].items():
            assert np.corrcoef(tile[..., 1].ravel(), found[0.5][place][..., 1].ravel())[0, 1] > 0.9
            assert np.abs(tile.mean(axis=(0, 1)) - found[0.5][place].mean(axis=(0, 1))).max() < 1


def test_a_100_000_by_80_000_slide_stays_under_a_gigabyte(tmp_path):
    """At 20x, where the overview is largest. Stored tiles are all one stream, to keep the file small."""
    stream = imagecodecs.jpeg8_encode(tissue(256, 256, 0.5), 30)
    path = tmp_path / "huge.svs"
    with tifffile.TiffWriter(path) as file:
        for height, width in ((80_000, 100_000), (8000, 10_000)):
            count = -(-height // 256) * -(-width // 256)
            file.write(
                (stream if i == 0 else b"" for i in range(count)),
                shape=(height, width, 3),
                dtype=np.uint8,
                tile=(256, 256),
                compression="jpeg",
                description="Aperio Image Library|MPP = 0.5",
                metadata=None,
            )
    with tifffile.TiffFile(path, mode="r+b") as file:
        for page in file.pages:
            count, first = len(page.dataoffsets), page.dataoffsets[0]
            page.tags["TileOffsets"].overwrite([first] * count)
            page.tags["TileByteCounts"].overwrite([len(stream)] * count)
    outline = tmp_path / "huge.geojson"
    outline.write_text('{"type": "Polygon", "coordinates": [[[0, 0], [1e5, 0], [1e5, 8e4], [9e3, 8e4]]]}')
    script = (
        "import re, sys; from sitesig.slides.tiling import extract_tiles\n"
        "options = dict(regions=sys.argv[3], max_per_slide=400, threads=2)\n"
        "count = extract_tiles(*sys.argv[1:3], **options).count\n"
        "print(count, re.search(r'VmHWM:\\s+(\\d+)', open('/proc/self/status').read())[1])"
    )
    output = subprocess.run(
        [sys.executable, "-c", script, path, tmp_path, outline], capture_output=True, check=True
    )
    count, peak_kb = map(int, output.stdout.split())
    assert count == 400
    assert peak_kb < 1e9 / 1024
