"""Where patches may be cut from sparse annotations: wholly inside one class's region."""

import numpy as np
import shapely

from sitesig.slides.reading.source import Box

_STEPS_PER_PATCH = 4


def place_patches(
    region: shapely.Geometry, px: int, shape: tuple[int, int], most: int, rng: np.random.Generator
) -> list[Box]:
    """A seeded sample of the boxes that fit, in rows. `region` is in pixels of an image of `shape`."""
    fitting = [np.empty((0, 2), int)]
    for part in shapely.get_parts(region.intersection(shapely.box(0, 0, shape[1], shape[0]))):
        if part.area < px**2:
            continue
        left, top, right, bottom = part.bounds
        x, y = (axis.ravel() for axis in np.meshgrid(_starts(left, right, px), _starts(top, bottom, px)))
        shapely.prepare(part)
        fitting.append(np.column_stack([y, x])[shapely.covers(part, shapely.box(x, y, x + px, y + px))])
    corners = rng.permutation(np.concatenate(fitting))[:most]
    return [Box(x, y, px, px) for y, x in sorted(corners.tolist())]


def _starts(low: float, high: float, px: int) -> np.ndarray:
    """A grid centred on the region, so that one that barely holds a patch still gives it."""
    step, room = max(px // _STEPS_PER_PATCH, 1), int(np.floor(high) - np.ceil(low)) - px
    return int(np.ceil(low)) + np.arange(room % step // 2, room + 1, step)
