"""Outlines on a slide of 6 by 4 tiles, each of 100 px."""

import json

import numpy as np
import pytest
import shapely

from sitesig.slides.outlines.selection import Area, read_shapes
from sitesig.slides.settings import RegionFilter
from tests.slides.scenes import GLASS, tissue, visit, write_mirax, write_svs


def box(left, top, right, bottom):
    return [[left, top], [right, top], [right, bottom], [left, bottom]]


def feature(*rings, label=None, **properties):
    properties |= {"classification": {"name": label}} if label else {}
    return {
        "type": "Feature",
        "geometry": {"type": "Polygon", "coordinates": rings},
        "properties": properties,
    }


def asap(*shapes):
    def annotation(group, ring):
        points = [f'<Coordinate Order="{i}" X="{x},0" Y="{y}"/>' for i, (x, y) in enumerate(ring)]
        shuffled = "".join(points[1::2] + points[::2])
        return f'<Annotation PartOfGroup="{group}"><Coordinates>{shuffled}</Coordinates></Annotation>'

    annotations = "".join(annotation(*shape) for shape in shapes)
    return f"<ASAP_Annotations><Annotations>{annotations}</Annotations></ASAP_Annotations>"


def imagescope(*regions):
    def region(attributes, ring):
        vertices = "".join(f'<Vertex X="{x}" Y="{y}"/>' for x, y in ring)
        return f"<Region {attributes}><Vertices>{vertices}</Vertices></Region>"

    layer = "".join(region(*given) for given in regions)
    return f'<Annotations><Annotation Name="Tumor"><Regions>{layer}</Regions></Annotation></Annotations>'


def slideflow(*rings, separator=","):
    rows = [["ROI_Name", "X_base", "Y_base"]] + [[f"r{i}", x, y] for i, r in enumerate(rings) for x, y in r]
    return "\r\n".join(separator.join(map(str, row)) for row in rows)


OUTER, HOLE, APART = box(0, 0, 300, 300), box(100, 100, 200, 200), box(500, 300, 600, 400)
RING_AND_PART = {(x, y) for x in (0, 100, 200) for y in (0, 100, 200)} - {(100, 100)} | {(500, 300)}
SAME_OUTLINE = {
    "list.json": json.dumps([feature(OUTER, HOLE), feature(APART), feature(HOLE, objectType="detection")]),
    "bare.geojson": "\ufeff" + json.dumps({"type": "MultiPolygon", "coordinates": [[OUTER, HOLE], [APART]]}),
    "asap.xml": asap(("Tumor", OUTER), ("Exclusion", HOLE), ("Tumor", APART)),
    "imagescope.xml": imagescope(("", OUTER), ('NegativeROA="1"', HOLE), ('Type="1"', APART[::2])),
    "slideflow.csv": slideflow(HOLE, OUTER, APART),
    "spreadsheet.csv": "\ufeff" + slideflow(OUTER, HOLE, APART, separator=";"),
}


@pytest.fixture
def outlined(tmp_path):
    def run(content, name="outline.geojson", scene=None, **classes):
        (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content), "utf-8")
        slide = write_svs(tmp_path / "a.svs", tissue() if scene is None else scene)
        return visit(slide, tmp_path, regions=tmp_path / name, region_filter=RegionFilter(**classes))

    return run


@pytest.mark.parametrize("name", SAME_OUTLINE)
def test_holes_and_parts_in_every_format(outlined, name):
    result, tiles = outlined(SAME_OUTLINE[name], name)
    assert set(tiles) == RING_AND_PART
    assert (result.qc.tiles_outside_region, result.qc.warning) == (15, None)
    assert result.mask.sum() == 9 * 20 * 20


def test_a_tile_needs_half_its_area_and_its_centre_inside(outlined):
    _, tiles = outlined([feature(box(0, 0, 160, 100)), feature(box(0, 200, 140, 300), box(40, 240, 60, 260))])
    assert set(tiles) == {(0, 0), (100, 0)}


def test_classes_are_included_and_cut_out(outlined):
    content = [feature(OUTER, label="Tumor"), feature(HOLE, label="Necrosis"), feature(APART, label="Stroma")]
    assert "'Necrosis', 'Stroma', 'Tumor'" in outlined(content)[0].qc.warning
    assert set(outlined(content, exclude="necrosis")[1]) == RING_AND_PART
    assert set(outlined(content, include=["STROMA "])[1]) == {(500, 300)}
    assert "'Tumor'" in outlined(content, include=["tumour"])[0].qc.excluded_reason


def test_a_bow_tie_keeps_both_lobes_and_two_points_are_named(outlined):
    bow_tie = [[0, 0], [600, 400], [600, 0], [0, 400]]
    result, tiles = outlined([feature(bow_tie, label="a"), feature([[0, 0], [5, 5]], label="b")])
    assert {(0, 100), (500, 100)} <= set(tiles)
    assert (200, 0) not in tiles
    assert "repaired (1: 'a')" in result.qc.warning
    assert "ignored (1: 'b')" in result.qc.warning


def test_an_ellipse_is_drawn_from_two_corners(tmp_path):
    (tmp_path / "a.xml").write_text(imagescope(('Type="2"', [[0, 0], [400, 200]])))
    assert read_shapes(tmp_path / "a.xml")[0].area.area == pytest.approx(np.pi * 200 * 100, rel=1e-3)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.json", [feature(box(5000, 0, 6000, 900))], "off the slide"),
        ("a.json", [feature(box(400, 0, 600, 400))], "off the tissue"),
        ("a.json", [feature(box(0, 0, 20, 20))], "too small"),
        ("a.json", [feature(box(0, 0, 1e300, 20))], "no pixel"),
        ("a.json", [feature([[0, 0], [9, 9]])], "no area"),
        ("a.json", [], "no area"),
        ("a.json", '{"type": "Feat', "not valid JSON"),
        ("a.json", {"slide": 1}, "not GeoJSON"),
        ("a.json", "[" * 5000, "nested over 32"),
        ("a.xml", "<Annotations><", "not valid XML"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "not valid XML"),
        ("a.xml", "<html/>", "neither ASAP nor ImageScope"),
        ("a.csv", "name,x,y\nr,1,2\n", "no column ROI_name"),
        ("a.csv", slideflow([[0, 0], ["1O0", 0], [9, 9]]), "'1O0'"),
        ("a.csv", "", "empty"),
        ("a.txt", "", "format is unknown"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_useless_outline_never_means_the_whole_slide(outlined, name, content, cause):
    scene = tissue()
    scene[:, 400:] = GLASS
    assert cause in outlined(content, name, scene)[0].qc.excluded_reason


def test_only_qupath_counts_from_the_scanned_area(tmp_path):
    slide = write_mirax(tmp_path / "a.mrxs", tissue())
    (tmp_path / "a.json").write_text(json.dumps(feature(box(0, 0, 100, 100))))
    (tmp_path / "a.xml").write_text(asap(("Tumor", box(400, 200, 500, 300))))
    for name in ("a.json", "a.xml"):
        assert set(visit(slide, tmp_path, regions=tmp_path / name)[1]) == {(400, 200)}


@pytest.mark.parametrize("seed", range(5))
def test_the_mask_agrees_with_point_in_polygon(seed):
    points = np.random.default_rng(seed).uniform(0, 2000, (12, 2))
    geometry = shapely.make_valid(shapely.Polygon(points), method="structure")
    expected = shapely.contains_xy(geometry, *np.meshgrid(*[np.arange(5, 2000, 10)] * 2))
    wrong = Area(geometry, []).rasterise((200, 200), 10) != expected
    assert wrong.sum() < 0.3 * geometry.length / 10  # a third of a pixel along the edge
