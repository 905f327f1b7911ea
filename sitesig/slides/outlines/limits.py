"""What no viewer writes, refused before it costs minutes or gigabytes."""

from pathlib import Path

import numpy as np
import shapely

from sitesig.errors import InputError

_LARGEST_FILE_MB = 500
_MOST_VERTICES = 10_000_000
_DEEPEST = 32
_MOST_CROSSINGS = 100_000
_EDGES_AT_ONCE = 16


def check_size(path: Path, vertex_mark: bytes) -> None:
    """Every vertex has a `vertex_mark`, so they can be counted without being parsed."""
    remedy = "Export annotations only, without cells, or simplify them."
    if path.stat().st_size > _LARGEST_FILE_MB * 1e6:
        raise InputError(f"the outline is over {_LARGEST_FILE_MB} MB. {remedy}")
    if path.read_bytes().count(vertex_mark) > _MOST_VERTICES:
        raise InputError(f"the outline has over {_MOST_VERTICES:,} vertices. {remedy}")


def check_depth(depth: int) -> None:
    if depth > _DEEPEST:
        raise too_deep()


def too_deep() -> InputError:
    return InputError(f"the outline is nested over {_DEEPEST} deep. Export it again from its viewer.")


def check_crossings(ring: np.ndarray) -> None:
    """Repairing a ring takes longer with each crossing, and shuffled vertices make millions."""
    edges = shapely.linestrings(np.stack([ring, np.roll(ring, 1, axis=0)], axis=1))
    tree, crossings = shapely.STRtree(edges), 0
    for start in range(0, len(edges), _EDGES_AT_ONCE):
        crossings += tree.query(edges[start : start + _EDGES_AT_ONCE], "crosses").shape[1]
        if crossings > 2 * _MOST_CROSSINGS:  # each is met from both its edges
            raise InputError(
                f"a shape crosses itself over {_MOST_CROSSINGS:,} times, so its vertices are out of order. "
                "Export it again, and do not sort its rows."
            )
