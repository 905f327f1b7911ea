"""One drawn object, whatever file it came from."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import shapely

from sitesig.errors import InputError
from sitesig.slides.outlines.limits import check_crossings
from sitesig.slides.reading.source import number

_FARTHEST_PIXEL = 1e8


class Shape(NamedTuple):
    label: str  # its class; empty if it has none
    area: shapely.Geometry  # valid, and empty for a point or a line
    repaired: bool = False
    subtracts: bool = False


def make_shape(label: str, rings: Sequence[Any]) -> Shape:
    """From an outer ring and its holes, each a list of (x, y). A bow tie keeps both lobes."""
    points = [np.asarray(ring, float)[:, :2] if len(ring) else np.empty((0, 2)) for ring in rings]
    if not all((np.abs(ring) < _FARTHEST_PIXEL).all() for ring in points):
        raise InputError("the outline has a coordinate that is no pixel of any slide. Export it again.")
    if not points or len(points[0]) < 3:
        return Shape(label, shapely.Polygon())
    polygon = shapely.Polygon(points[0], [hole for hole in points[1:] if len(hole) >= 3])
    if polygon.is_valid:
        return Shape(label, polygon)
    for ring in points:
        check_crossings(ring)
    return Shape(label, shapely.make_valid(polygon, method="structure", keep_collapsed=False), repaired=True)


def coordinate(text: str | None, where: str) -> float:
    """Viewers write the decimal mark of their locale, and never group thousands."""
    value = number(text)
    if value is None or not math.isfinite(value):
        raise InputError(f"the outline has '{(text or '')[:40]}' for a coordinate {where}. Correct it.")
    return value
