"""From an outline file and a class filter to the area of a slide that may be tiled."""

import unicodedata
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import shapely
from shapely.affinity import translate

from sitesig.errors import InputError
from sitesig.slides.outlines.geojson import read_geojson
from sitesig.slides.outlines.shape import Shape
from sitesig.slides.outlines.slideflow_csv import read_slideflow_csv
from sitesig.slides.outlines.viewer_xml import read_xml
from sitesig.slides.reading.source import Box
from sitesig.slides.settings import RegionFilter

_READERS = {".geojson": read_geojson, ".json": read_geojson, ".xml": read_xml, ".csv": read_slideflow_csv}
# QuPath's and CAMELYON's names for what is to be left out.
_EXCLUDED_UNLESS_INCLUDED = {"ignore*", "exclusion", "exclude", "_2"}
_SUBPIXEL_BITS = 8


@dataclass(frozen=True)
class Area:
    geometry: shapely.Geometry  # in level-0 pixels from the corner of the scanned area
    warnings: list[str]

    def rasterise(self, shape: tuple[int, ...], downsample: float) -> np.ndarray:
        """Whether each pixel of the overview lies inside."""
        # OpenCV counts from pixel centres, and also fills every pixel that an edge passes through.
        scaled = shapely.transform(self.geometry, lambda points: points / downsample - 0.5)
        inner = scaled.simplify(0.1).buffer(-0.49, join_style="mitre")
        rings = shapely.get_rings(shapely.get_parts(inner))
        inside = np.zeros(shape, np.uint8)
        points = [
            np.rint(shapely.get_coordinates(ring) * 2**_SUBPIXEL_BITS).astype(np.int32) for ring in rings
        ]
        if points:
            cv2.fillPoly(inside, points, 1, shift=_SUBPIXEL_BITS)
        return inside.view(bool)


def read_shapes(path: Path) -> list[Shape]:
    read = _READERS.get(path.suffix.lower())
    if read is None:
        raise InputError(f"the outline's format is unknown. Use one of {', '.join(_READERS)}.")
    return read(path)


def select_area(path: Path, classes: RegionFilter, bounds: Box) -> Area:
    shapes = read_shapes(path)
    chosen, removed = _filter([shape for shape in shapes if not shape.area.is_empty], classes)
    geometry = shapely.union_all([shape.area for shape in chosen])
    if removed:
        geometry = geometry.difference(shapely.union_all([shape.area for shape in removed]))
    if geometry.is_empty:
        raise InputError(
            "nothing is left of the outline once its excluded parts are cut out. Check `exclude`."
        )
    geometry = _from_scanned_area(geometry, path, bounds)
    on_slide = geometry.intersection(shapely.box(0, 0, bounds.width, bounds.height))
    if not on_slide.area:
        raise InputError(
            "the outline lies off the slide. Check that it was drawn on this scan, in level-0 pixels."
        )

    warnings = []
    if (beyond := 1 - on_slide.area / geometry.area) > 0.05:
        warnings.append(f"{beyond:.0%} of the outline lies off the slide; it may belong to another scan.")
    if not classes.include and len({class_key(shape.label) for shape in chosen}) > 1:
        warnings.append(
            f"all the outline's classes were tiled ({_listed(chosen)}); `include` chooses among them."
        )
    if repaired := [shape for shape in chosen + removed if shape.repaired]:
        warnings.append(f"shapes that cross themselves were repaired ({len(repaired)}: {_listed(repaired)}).")
    if empty := [shape for shape in shapes if shape.area.is_empty]:
        warnings.append(
            f"points and lines enclose nothing and were ignored ({len(empty)}: {_listed(empty)})."
        )
    return Area(on_slide, warnings)


def areas_by_class(path: Path, classes: RegionFilter, bounds: Box) -> dict[str, shapely.Geometry]:
    """Each named class's area. What two classes share is neither's, unless one is drawn inside the other."""
    chosen, removed = _filter([shape for shape in read_shapes(path) if not shape.area.is_empty], classes)
    chosen = [shape for shape in chosen if class_key(shape.label)]
    names, tree = [class_key(shape.label) for shape in chosen], shapely.STRtree([one.area for one in chosen])
    parts: dict[str, list[shapely.Geometry]] = {name: [] for name in sorted(names)}
    for name, shape in zip(names, chosen, strict=True):
        rivals = [chosen[index].area for index in tree.query(shape.area) if names[index] != name]
        cut = [area for area in rivals if not (area.covers(shape.area) and area.area > shape.area.area)]
        parts[name].append(shape.area.difference(shapely.union_all([*cut, *(one.area for one in removed)])))
    return {name: _from_scanned_area(shapely.union_all(areas), path, bounds) for name, areas in parts.items()}


def _from_scanned_area(geometry: shapely.Geometry, path: Path, bounds: Box) -> shapely.Geometry:
    if _READERS[path.suffix.lower()] is read_geojson:  # QuPath already counts from the scanned area
        return geometry
    return translate(geometry, -bounds.x, -bounds.y)


def _filter(shapes: list[Shape], classes: RegionFilter) -> tuple[list[Shape], list[Shape]]:
    """The shapes to tile, and those to cut out of them."""
    if not shapes:
        raise InputError(
            "the outline encloses no area: it is empty, or holds only points, lines or cells. "
            "Draw a closed annotation."
        )
    include = set(map(class_key, classes.include))
    exclude = set(map(class_key, classes.exclude)) | (_EXCLUDED_UNLESS_INCLUDED - include)
    chosen, removed = [], []
    for shape in shapes:
        if shape.subtracts or class_key(shape.label) in exclude:
            removed.append(shape)
        elif not include or class_key(shape.label) in include:
            chosen.append(shape)
    if not chosen:
        raise InputError(
            f"the outline has no shape of a wanted class; it holds {_listed(shapes)}. "
            "Check `include` and `exclude`."
        )
    return chosen, removed


def class_key(label: str) -> str:
    return unicodedata.normalize("NFC", label).strip().casefold()


def _listed(shapes: list[Shape]) -> str:
    labels = sorted({f"'{shape.label.strip()[:40]}'" if shape.label else "unclassified" for shape in shapes})
    return ", ".join(labels[:10]) + (", ..." if len(labels) > 10 else "")
