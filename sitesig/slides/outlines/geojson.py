"""QuPath's GeoJSON: a FeatureCollection, a list, one Feature or a bare geometry."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sitesig.errors import InputError, blaming_content
from sitesig.slides.outlines.limits import check_depth, check_size, too_deep
from sitesig.slides.outlines.shape import Shape, make_shape

# Old exports give the kind of object as its id.
_NOT_DRAWN = {"detection", "cell", "tile", "PathDetectionObject", "PathCellObject", "PathTileObject"}
_WITHOUT_AREA = ("Point", "MultiPoint", "LineString", "MultiLineString")


def read_geojson(path: Path) -> list[Shape]:
    check_size(path, b"[")
    with blaming_content(_refusal):
        return list(_shapes(json.loads(path.read_bytes()), "", 1))


def _refusal(error: Exception) -> InputError:
    if isinstance(error, RecursionError):
        return too_deep()
    if isinstance(error, json.JSONDecodeError):
        return InputError(f"the outline is not valid JSON ({error}). Export it again.")
    return InputError(
        "the outline is not GeoJSON: a type, coordinate or encoding is wrong. "
        "In QuPath, use File > Export objects as GeoJSON."
    )


def _shapes(node: Any, label: str, depth: int) -> Iterator[Shape]:
    check_depth(depth)
    if isinstance(node, list):
        for item in node:
            yield from _shapes(item, label, depth + 1)
        return
    match node["type"]:
        case "FeatureCollection":
            yield from _shapes(node["features"], label, depth + 1)
        case "GeometryCollection":
            yield from _shapes(node["geometries"], label, depth + 1)
        case "Feature":
            properties = node.get("properties") or {}
            kind = properties.get("objectType") or properties.get("object_type") or node.get("id")
            if kind not in _NOT_DRAWN and node["geometry"]:
                yield from _shapes(node["geometry"], _label(properties), depth + 1)
        case "Polygon":
            yield make_shape(label, node["coordinates"])
        case "MultiPolygon":
            yield from (make_shape(label, rings) for rings in node["coordinates"])
        case kind if kind in _WITHOUT_AREA:
            yield make_shape(label, [])
        case kind:
            raise ValueError(kind)


def _label(properties: dict[str, Any]) -> str:
    """The class, or for an unclassified object its name."""
    label = properties.get("classification")
    if isinstance(label, dict):
        label = label.get("name") or ": ".join(label.get("names", ()))
    return str(label or properties.get("name") or "")
