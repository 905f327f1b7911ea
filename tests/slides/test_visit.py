"""Slides as they really arrive."""

import json
from dataclasses import asdict

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms

from sitesig.errors import InputError
from sitesig.slides.reading.vendor import VendorSource
from sitesig.slides.settings import TileSettings
from sitesig.slides.tile_file import read_tiles, sample_tiles
from sitesig.slides.tiling import extract_tiles
from sitesig.slides.visit import visit_slide
from tests.slides.scenes import GLASS, SMALL, difference, tissue, visit, write_mirax, write_picture, write_svs

PER_CM = {"resolution": (10_000, 10_000), "resolutionunit": "CENTIMETER"}


def with_alpha(rgb):
    return np.dstack([rgb, np.full(rgb.shape[:2], 255, np.uint8)])


WRITERS = {
    "a.png": lambda path, rgb: write_picture(path, rgb, dpi=(25_400, 25_400)),
    "png-misnamed.jpg": lambda path, rgb: write_picture(
        path, with_alpha(rgb), format="PNG", dpi=(25_400,) * 2
    ),
    "strips.tif": lambda path, rgb: tifffile.imwrite(path, rgb, rowsperstrip=48, compression="lzw", **PER_CM),
    "tiled.tiff": lambda path, rgb: tifffile.imwrite(path, rgb, tile=(64, 128), bigtiff=True, **PER_CM),
    "planar.tif": lambda path, rgb: tifffile.imwrite(
        path, rgb.transpose(2, 0, 1), photometric="rgb", planarconfig="separate", rowsperstrip=64, **PER_CM
    ),
    "deep.tif": lambda path, rgb: tifffile.imwrite(
        path, rgb.astype(np.uint16) * 257, byteorder=">", **PER_CM
    ),
    "alpha.tif": lambda path, rgb: tifffile.imwrite(path, with_alpha(rgb), extrasamples=[1], **PER_CM),
    "imagej.tif": lambda path, rgb: tifffile.imwrite(
        path, rgb, imagej=True, resolution=(1, 1), metadata={"unit": "micron"}
    ),
    "a.ome.tif": lambda path, rgb: tifffile.imwrite(
        path, rgb, metadata={"PhysicalSizeX": 1000, "PhysicalSizeXUnit": "nm", "PhysicalSizeY": 1}
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_plain_format_gives_the_pixels_and_resolution_written(tmp_path, name):
    scene = tissue()
    WRITERS[name](tmp_path / name, scene)
    result, tiles = visit(tmp_path / name, tmp_path)
    assert (result.qc.mpp, result.qc.mpp_source, len(tiles)) == (pytest.approx(1), "file", 24)
    assert all(difference(tile, scene[y : y + 100, x : x + 100]) < 1.5 for (x, y), tile in tiles.items())
    assert result.overview.shape == (80, 120, 3)
    assert result.mask.all()
    assert json.loads(json.dumps(asdict(result.qc)))["width"] == 600


def test_an_ome_pyramid_is_read_from_its_reduced_level(tmp_path):
    reduced = tissue(200, 300)
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        file.write(tissue(800, 1200, seed=1), tile=(256, 256), subifds=1, metadata={"PhysicalSizeX": 0.25})
        file.write(reduced, tile=(256, 256), subfiletype=1)
    _, tiles = visit(tmp_path / "a.ome.tif", tmp_path)
    assert difference(tiles[800, 400], reduced[100:, 200:]) < 1.5


def test_mirax_is_tiled_from_the_corner_of_its_scanned_area(tmp_path):
    scene = tissue()
    result, tiles = visit(write_mirax(tmp_path / "a.mrxs", scene), tmp_path)
    assert set(tiles) == {(400 + x, 200 + y) for x in range(0, 600, 100) for y in range(0, 400, 100)}
    assert difference(tiles[500, 400], scene[200:300, 100:200]) < 3
    assert result.overview.shape == (80, 120, 3)
    assert (result.qc.compression, result.qc.quality) == ("JPEG", 95)


def test_a_mirax_preview_alone_is_not_a_slide(tmp_path):
    result, _ = visit(write_picture(tmp_path / "a.mrxs", tissue(), format="JPEG"), tmp_path, mpp=1)
    assert "needs its folder" in result.qc.excluded_reason


@pytest.mark.parametrize(
    ("stated", "cause"), [(None, "no resolution"), (0.005, "0.005"), (352.78, "352.8"), ("nan", "nan")]
)
def test_a_missing_or_implausible_resolution(tmp_path, stated, cause):
    path = write_svs(tmp_path / "a.svs", tissue(), stated)
    assert cause in visit(path, tmp_path)[0].qc.excluded_reason
    qc = visit(path, tmp_path, fallback_mpp=1)[0].qc
    assert (qc.mpp, qc.mpp_source, qc.tiles) == (1, "cohort", 24)


@pytest.mark.parametrize("dpi", [72, 96, 300, 600])
def test_print_resolutions_are_not_believed(tmp_path, dpi):
    result, _ = visit(write_picture(tmp_path / "a.jpg", tissue(), dpi=(dpi, dpi), quality=83), tmp_path)
    assert "implausible" in result.qc.excluded_reason
    assert result.qc.quality == 83


def test_the_table_beats_the_file_which_beats_the_cohort(tmp_path):
    path = write_svs(tmp_path / "a.svs", tissue(), "0,5")
    assert visit(path, tmp_path, fallback_mpp=1)[0].qc.mpp == 0.5
    qc = visit(path, tmp_path, mpp=1, fallback_mpp=0.25)[0].qc
    assert (qc.mpp, qc.mpp_source, qc.scanner, qc.quality) == (1, "table", "Aperio SS1", 90)
    assert "outside" in visit(path, tmp_path, mpp=250)[0].qc.excluded_reason


def test_unscanned_areas_are_white_and_out_of_the_mask(tmp_path):
    scene = with_alpha(tissue())
    scene[:240, :240] = 0
    skipped = write_svs(tmp_path / "a.svs", tissue(), missing=[0])
    for path in (skipped, write_picture(tmp_path / "a.png", scene)):
        result, tiles = visit(path, tmp_path, mpp=1)
        assert (result.overview[:44, :44] == 255).all()
        assert not result.mask[:48, :48].any()
        assert result.mask[51:].all()
        assert (0, 0) not in tiles
        assert tiles[200, 200][:30, :30].min() > 250


@pytest.mark.parametrize("through_openslide", [False, True])
@pytest.mark.parametrize("codec", ["jpeg", "jpeg2000"])
def test_a_damaged_stored_tile_costs_only_the_tiles_on_it(tmp_path, monkeypatch, codec, through_openslide):
    path = write_svs(tmp_path / "a.svs", tissue(800, 1200, 0.5), 0.5, codec, (1, 4))
    _, sound = visit(path, tmp_path)
    with tifffile.TiffFile(path) as file:
        offset, size = file.pages[0].dataoffsets[6], file.pages[0].databytecounts[6]
    with path.open("r+b") as file:
        lost = size // 2 if codec == "jpeg" else size  # JPEG 2000 has no check on its coded data
        file.seek(offset + size - lost)
        file.write(bytes(lost))
    if through_openslide:
        monkeypatch.setattr("sitesig.slides.visit.open_slide", VendorSource)
    result, tiles = visit(path, tmp_path, threads=3)
    assert sound.keys() - tiles.keys() == {(200, 200), (400, 200), (200, 400), (400, 400)}
    assert result.qc.tiles_damaged == 4
    assert "damaged" in result.qc.warning


@pytest.mark.parametrize("share", [0, 0.0001, 0.3, 0.9, 0.999])
@pytest.mark.parametrize("name", ["a.svs", "a.png"])
def test_a_truncated_file_is_excluded(tmp_path, name, share):
    path = tmp_path / name
    write_svs(path, tissue(), downsamples=(1, 4)) if name == "a.svs" else write_picture(path, tissue())
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share)])
    assert "damaged" in visit(path, tmp_path, mpp=1)[0].qc.excluded_reason


def test_no_corruption_of_a_header_raises(tmp_path):
    path = write_svs(tmp_path / "a.svs", tissue(200, 300))
    sound, rng, reasons = path.read_bytes(), np.random.default_rng(0), []
    for _ in range(150):
        content = bytearray(sound)
        for at in rng.integers(0, 420, 3):
            content[at] = rng.integers(256)
        path.write_bytes(content)
        reasons.append(visit(path, tmp_path, threads=1)[0].qc.excluded_reason)
    assert None in reasons
    assert len(set(reasons)) > 3


def test_a_fault_of_the_system_is_not_the_slides(tmp_path):
    with pytest.raises(FileNotFoundError):
        visit_slide(tmp_path / "gone.svs", tmp_path / "t.parquet", SMALL)
    path = write_svs(tmp_path / "a.svs", tissue())
    with pytest.raises(OSError, match=r"a\.svs"):
        visit_slide(path, path / "t.parquet", SMALL)


@pytest.mark.parametrize("colour", [GLASS, (255, 255, 255), (225, 218, 228), (236, 234, 221)])
def test_glass_of_any_tint_is_blank(tmp_path, colour):
    glass = np.clip(np.random.default_rng(0).normal(colour, 1.5, (400, 600, 3)), 0, 255).astype(np.uint8)
    qc = visit(write_svs(tmp_path / "a.svs", glass), tmp_path)[0].qc
    assert "blank" in qc.excluded_reason
    assert qc.tiles_glass == 24


@pytest.mark.parametrize("strength", [0.2, 1, 2.5])
@pytest.mark.parametrize("sigma", [0.1, 1.2])
def test_stain_strength_and_mild_softness_do_not_change_the_yield(tmp_path, strength, sigma):
    scene = (245 * (tissue() / 245) ** strength).astype(np.uint8)
    scene[:, 400:] = GLASS
    qc = visit(write_svs(tmp_path / "a.svs", cv2.GaussianBlur(scene, (0, 0), sigma)), tmp_path)[0].qc
    assert (qc.tiles, qc.tiles_glass) == (16, 8)


def test_blurred_tiles_are_replaced_in_the_sample_and_a_blurred_slide_is_excluded(tmp_path):
    scene, blurred = tissue(), cv2.GaussianBlur(tissue(), (0, 0), 5)
    assert "out of focus" in visit(write_svs(tmp_path / "a.svs", blurred), tmp_path)[0].qc.excluded_reason
    scene[:, :300] = blurred[:, :300]
    result, tiles = visit(
        write_svs(tmp_path / "a.svs", scene), tmp_path, TileSettings(px=100, um=100, max_per_slide=9)
    )
    assert len(tiles) == 9
    assert min(x for x, _ in tiles) >= 300
    assert result.qc.tiles_blurred + result.qc.tiles_unsampled == 15


def test_a_colour_profile_is_recorded_and_not_applied(tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("LAB"))
    _, plain = visit(write_svs(tmp_path / "a.svs", tissue()), tmp_path)
    result, tiles = visit(write_svs(tmp_path / "b.svs", tissue(), iccprofile=profile.tobytes()), tmp_path)
    assert result.qc.colour_profile == profile.profile.profile_description
    assert np.array_equal(tiles[0, 0], plain[0, 0])


def test_the_file_depends_on_the_seed_and_not_on_threads(tmp_path):
    path = write_svs(tmp_path / "a.svs", tissue())

    def content(**options):
        return extract_tiles(
            path, tmp_path / "t.parquet", 32, 32, max_per_slide=90, **options
        ).path.read_bytes()

    assert content(threads=1) == content(threads=5) != content(seed=1)


def test_tiles_are_read_in_batches_and_sampled_evenly(tmp_path):
    result = extract_tiles(str(write_svs(tmp_path / "é 1.2.svs", tissue())), tmp_path / "out", px=40, um=40)
    assert (result.count, result.path.name) == (150, "é 1.2.parquet")
    batches = list(read_tiles(result.path, 70))
    assert [batch.shape for batch in batches] == [(70, 40, 40, 3), (70, 40, 40, 3), (10, 40, 40, 3)]
    tiles = np.concatenate(batches)
    assert np.array_equal(sample_tiles(result.path, 3), tiles[[25, 75, 125]])
    assert np.array_equal(sample_tiles(result.path, 1000), tiles)


def test_extract_tiles_names_the_file_or_the_setting(tmp_path):
    Image.new("L", (400, 400)).save(tmp_path / "grey.png")
    with pytest.raises(InputError, match=r"grey\.png: .*not RGB"):
        extract_tiles(tmp_path / "grey.png", tmp_path, mpp=1)
    with pytest.raises(InputError, match=r"gone\.svs"):
        extract_tiles(tmp_path / "gone.svs", tmp_path)
    with pytest.raises(InputError, match="px"):
        extract_tiles(tmp_path / "grey.png", tmp_path, px=0)
