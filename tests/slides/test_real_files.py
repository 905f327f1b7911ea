"""Published slides, outlines and pen marks."""

import csv
import json

import cv2
import numpy as np
import pytest
from PIL import Image

from sitesig.errors import InputError
from sitesig.slides.files import find_slides
from sitesig.slides.outlines.selection import read_shapes, select_area
from sitesig.slides.reading.source import Box
from sitesig.slides.settings import RegionFilter, TileSettings
from sitesig.slides.tissue import PEN, label_pixels
from tests.slides.scenes import visit

# With no resolution given: a count of tiles, or the cause that the reason must name.
SLIDES = {
    "1065626.svs": 3,
    "CMU-1-Small-Region.jpeg.tiff": "implausible resolution of 0.00499",
    "CMU-1-small.tiff": "coarser than the tiles",
    "boxes.tiff": "implausible resolution of 352.8",
    "cells.ome.tif": "smaller than one tile",
    "cmu-1-small-region.svs": 6,
    "multi_frame_jpeg_camelyon_challenge_image.dcm": "coarser than the tiles",
    "sm_image.dcm": "smaller than one tile",
    "small_dicom.dcm": "image flavor",
    "smalltif.tif": "not RGB",
    "tcga-cr-7395-01a-01-ts1.svs": "no resolution",
    "test3-TRITC 2 (560).ndpi": "fluorescence",
}

# Model-labelled from the pictures: where pen is plainly visible, in their pixels.
PEN_OUTLINES = {
    "tcga-green-pen.png": [
        [(345, 0), (478, 0), (455, 130), (395, 260), (325, 360), (322, 470), (325, 630), (172, 630),
         (160, 420), (215, 305), (305, 150)],
    ],
    "tcga-red-pen.png": [
        [(45, 50), (72, 50), (90, 95), (160, 105), (165, 260), (200, 290), (170, 335), (150, 447), (0, 447),
         (0, 290), (45, 200), (62, 105)],
        [(18, 0), (245, 0), (240, 20), (180, 25), (175, 60), (140, 60), (125, 22), (20, 22)],
    ],
    "wsi-blue-pen.png": [
        [(145, 59), (173, 66), (173, 75), (147, 73)],
        [(153, 102), (159, 102), (161, 132), (152, 132)],
        [(160, 0), (173, 0), (173, 2), (160, 2)],
    ],
}  # fmt: skip


def test_every_slide_is_tiled_or_says_why_not(real_data, tmp_path):
    folder = real_data / "images/slides"
    with (folder / "index.csv").open() as file:
        published = {row["file"].split("/")[-1]: row for row in csv.DictReader(file)}
    slides = find_slides(folder)
    assert [slide.name for slide in slides] == list(SLIDES)
    for slide in slides:
        qc, expected, row = (
            visit(slide, tmp_path, TileSettings())[0].qc,
            SLIDES[slide.name],
            published[slide.name],
        )
        assert qc.tiles == expected if isinstance(expected, int) else expected in qc.excluded_reason
        if row["width"]:
            assert (qc.width, qc.height) == (int(row["width"]), int(row["height"]))
        if row["mpp"] and qc.mpp:
            assert qc.mpp == pytest.approx(float(row["mpp"]), rel=1e-4)


def test_real_dicom_is_tiled_at_its_own_scale_and_its_tinted_glass_is_not_tissue(real_data, tmp_path):
    [slide] = find_slides(real_data / "images/slides/dicom_camelyon")
    result, tiles = visit(slide, tmp_path, TileSettings(px=32, um=927))
    assert len(tiles) > 100
    assert 0.15 < result.mask.mean() < 0.35


def test_every_nucls_field_gives_a_tile(real_data, tmp_path):
    settings = TileSettings(px=224, um=48, max_per_slide=1)
    fields = find_slides(real_data / "images/nucls_brca")
    records = [visit(field, tmp_path, settings, mpp=0.2, threads=1)[0].qc for field in fields]
    assert [qc.tiles for qc in records] == [1] * 412
    assert not any(qc.tiles_blurred or qc.tiles_pen for qc in records)


@pytest.mark.parametrize("folder", ["prostate", "scanner_pairs", "camelyon17"])
def test_other_laboratories_stains_are_not_taken_for_pen(real_data, folder):
    for path in find_slides(real_data / "images" / folder):
        overview = np.asarray(Image.open(path).convert("RGB").reduce(10))
        assert (label_pixels(overview, np.zeros(overview.shape[:2], np.uint8)) == PEN).mean() < 0.02


@pytest.mark.parametrize(("mpp", "px"), [(1, 32), (2, 64), (4, 75), (5, 20), (8, 38)])
def test_under_two_percent_of_kept_tiles_hold_pen(real_data, tmp_path, mpp, px):
    folder, settings = real_data / "images/pen_marks", TileSettings(px=px, um=px * mpp, max_per_slide=None)
    assert "pen" in visit(folder / "pen_black.png", tmp_path, settings, mpp=mpp)[0].qc.excluded_reason
    inked = []
    for name, outlines in PEN_OUTLINES.items():
        result, tiles = visit(folder / name, tmp_path, settings, mpp=mpp)
        pen = np.zeros((result.qc.height, result.qc.width), np.uint8)
        cv2.fillPoly(pen, [np.array(outline) for outline in outlines], 1)
        inked += [pen[y : y + px, x : x + px].mean() > 0.02 for x, y in tiles]
        if name.startswith("tcga"):  # and the tissue beside the pen is kept
            assert len(tiles) * px**2 > 0.45 * (pen == 0).sum()
    assert np.mean(inked) < 0.02


def test_every_outline_is_read_as_published_or_says_why_not(real_data):
    folder = real_data / "images/annotations"
    with (folder / "index.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == len(list(folder.iterdir())) - 1
    for row in rows:
        path, slide = folder / row["file"], Box(0, 0, 250_000, 250_000)
        shapes = [shape for shape in read_shapes(path) if not shape.area.is_empty]
        # The index also counts three points in one file, and a detected cell in another.
        not_outlines = row["file"].startswith(("e39a", "region_annotation"))
        assert len(shapes) == int(row["polygons"]) - not_outlines, path.name
        if not shapes:
            with pytest.raises(InputError, match="no area"):
                select_area(path, RegionFilter(), slide)
            continue
        classes = {entry.split("=")[0] for entry in row["classes"].split(";")} - {"(none)", "offset"}
        assert classes <= {shape.label for shape in shapes}, path.name
        assert select_area(path, RegionFilter(), slide).geometry.area > 0
        if row["format"] == "geojson":
            drawn = sum(map(shoelace_area, polygons_in(json.loads(path.read_bytes()))))
            assert sum(shape.area.area for shape in shapes) == pytest.approx(drawn, rel=1e-3), path.name


def polygons_in(node):
    if isinstance(node, list):
        return [polygon for item in node for polygon in polygons_in(item)]
    if "coordinates" not in node:
        return polygons_in(node.get("features") or node["geometry"])
    return {"Polygon": [node["coordinates"]], "MultiPolygon": node["coordinates"]}[node["type"]]


def shoelace_area(rings):
    outer, *holes = (
        abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2 for x, y in (np.array(r, float).T for r in rings)
    )
    return outer - sum(holes)
