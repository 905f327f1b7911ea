"""The XML of ASAP and of Aperio ImageScope."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np
import shapely
from defusedxml import ElementTree

from sitesig.errors import InputError, blaming_content
from sitesig.slides.outlines.limits import check_depth, check_size
from sitesig.slides.outlines.shape import Shape, coordinate, make_shape

_ASAP_WITHOUT_AREA = ("Dot", "PointSet", "Measurement")
_IMAGESCOPE_WITHOUT_AREA = ("Points", "Line", "Polyline")
_IMAGESCOPE_RECTANGLE, _IMAGESCOPE_ELLIPSE = "1", "2"


def read_xml(path: Path) -> list[Shape]:
    check_size(path, b"<")
    with blaming_content(
        lambda error: InputError(f"the outline is not valid XML ({error}). Export it again.")
    ):
        root = _parse(path)
    if root.tag == "ASAP_Annotations":
        return [_asap_shape(annotation) for annotation in root.iter("Annotation")]
    if root.tag == "Annotations":
        return [shape for layer in root.iter("Annotation") for shape in _imagescope_layer(layer)]
    raise InputError(
        "the outline is XML from neither ASAP nor ImageScope. Export it from one, or as GeoJSON."
    )


def _parse(path: Path) -> Element:
    depth = 0
    with path.open("rb") as file:
        for event, _ in (parser := ElementTree.iterparse(file, ("start", "end"))):
            check_depth(depth := depth + (1 if event == "start" else -1))
    return parser.root


def _asap_shape(annotation: Element) -> Shape:
    group = annotation.get("PartOfGroup", "")
    where = f"in '{annotation.get('Name', '')}'"
    vertices = sorted(annotation.iter("Coordinate"), key=lambda v: coordinate(v.get("Order", "0"), where))
    rings = [] if annotation.get("Type") in _ASAP_WITHOUT_AREA else [_points(vertices, where)]
    return make_shape("" if group == "None" else group, rings)


def _imagescope_layer(layer: Element) -> Iterator[Shape]:
    """Negative regions cut holes in their own layer; in a layer of their own, they cut all the others."""
    attributes = [
        attribute.get("Value") or attribute.get("Name", "")
        for attribute in layer.iterfind("Attributes/Attribute")
    ]
    layer_label = layer.get("Name") or next((name for name in attributes if name != "Description"), "")
    drawn: list[Shape] = []
    negative: list[Shape] = []
    for region in layer.iter("Region"):
        shape = make_shape(layer_label or region.get("Text", ""), [_imagescope_ring(region)])
        (negative if region.get("NegativeROA") == "1" else drawn).append(shape)
    if not drawn:
        yield from (shape._replace(subtracts=True) for shape in negative)
    holes = shapely.union_all([shape.area for shape in negative])
    for shape in drawn:
        # A region drawn wholly within a hole is an island.
        is_cut = negative and not holes.contains(shape.area)
        yield shape._replace(area=shape.area.difference(holes)) if is_cut else shape


def _imagescope_ring(region: Element) -> np.ndarray:
    points = _points(list(region.iter("Vertex")), f"in region {region.get('Id', '')}")
    if region.get("GeoShape") in _IMAGESCOPE_WITHOUT_AREA:
        return points[:0]
    # Type is a guide to shape only when two corners are all there is.
    if len(points) == 2 and region.get("Type") == _IMAGESCOPE_ELLIPSE:
        angles = np.linspace(0, 2 * np.pi, 128, endpoint=False)
        return points.mean(axis=0) + np.ptp(points, axis=0) / 2 * np.column_stack(
            [np.cos(angles), np.sin(angles)]
        )
    if len(points) == 2 and region.get("Type") == _IMAGESCOPE_RECTANGLE:
        return np.column_stack([points[[0, 1, 1, 0], 0], points[[0, 0, 1, 1], 1]])
    return points


def _points(vertices: list[Element], where: str) -> np.ndarray:
    return np.array([[coordinate(vertex.get(axis), where) for axis in "XY"] for vertex in vertices])
