"""Slideflow's CSV: a row for each vertex, with `ROI_name`, `X_base`, `Y_base` and perhaps `label`."""

from collections import defaultdict
from pathlib import Path

import shapely

from sitesig.clinical.columns import find_column
from sitesig.clinical.tables import read_table
from sitesig.errors import InputError
from sitesig.slides.outlines.limits import check_size
from sitesig.slides.outlines.shape import Shape, coordinate, make_shape

_REQUIRED = ("ROI_name", "X_base", "Y_base")


def read_slideflow_csv(path: Path) -> list[Shape]:
    check_size(path, b"\n")
    try:
        table = read_table(path).fillna("")
    except InputError as error:
        if isinstance(error.__cause__, OSError) and error.__cause__.errno:
            raise error.__cause__ from None
        raise InputError(str(error).replace(str(path), "the outline")) from error
    columns = [find_column(table.columns, name) for name in _REQUIRED]
    if None in columns:
        raise InputError(
            f"the outline has no column {_REQUIRED[columns.index(None)]}. "
            f"A Slideflow CSV has {', '.join(_REQUIRED)} and, optionally, label."
        )
    labels = table[column] if (column := find_column(table.columns, "label")) else [""] * len(table)
    rings: dict[str, list[list[float]]] = defaultdict(list)
    label_of: dict[str, str] = {}
    for (name, x, y), label in zip(table[columns].to_numpy(), labels, strict=True):
        if not name:
            raise InputError("the outline has a row with no ROI_name. Name the region on every row.")
        rings[name].append([coordinate(value, f"in '{name[:40]}'") for value in (x, y)])
        label_of[name] = label_of.get(name) or label
    return _with_holes([make_shape(label_of[name], [ring]) for name, ring in rings.items()])


def _with_holes(shapes: list[Shape]) -> list[Shape]:
    """As in Slideflow, a region within another of the same label is a hole in it."""
    tree = shapely.STRtree([shape.area for shape in shapes])
    solid = dict(enumerate(shapes))
    for outer in sorted(solid, key=lambda index: -shapes[index].area.area):
        if outer not in solid:
            continue
        within = tree.query(shapes[outer].area, "contains").tolist()
        for inner in sorted(within, key=lambda index: -shapes[index].area.area):
            hole, around = shapes[inner], solid[outer]
            # What lies within a hole is an island, and stays.
            is_hole = hole.label == around.label and around.area.contains(hole.area)
            if inner in solid and is_hole and not hole.area.equals(shapes[outer].area):
                solid[outer] = around._replace(area=around.area.difference(solid.pop(inner).area))
    return list(solid.values())
