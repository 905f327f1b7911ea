"""Detected regions as GeoJSON, in the coordinates that QuPath uses."""

import math
from itertools import takewhile
from typing import Any

import cv2
import numpy as np
import shapely

from sitesig.detection.maps import STEPS, TUMOUR, LikelihoodMap
from sitesig.slides.outlines.shape import make_shape

_SMALLEST_UM2 = 400  # a few cells; smaller specks and holes are not drawn
_MOST_CELLS = 2_000_000
_CLASSIFICATION = {"name": "Tumor", "color": [200, 0, 0]}  # one of QuPath's own


def detected_regions(found: LikelihoodMap, slide_mpp: float) -> dict[str, Any]:
    """A FeatureCollection of the tumour areas, in level-0 pixels from the corner of the scanned area."""
    found = _coarsened(found)
    tumour, fewest_cells = (found.kind == TUMOUR).view(np.uint8), _SMALLEST_UM2 / found.mpp**2
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(tumour, connectivity=4)
    features = []
    for label in 1 + np.flatnonzero(boxes[1:, cv2.CC_STAT_AREA] >= fewest_cells):
        x, y, width, height, _ = boxes[label].tolist()
        window = np.s_[y : y + height, x : x + width]
        inside = labels[window] == label
        shell, *holes = (
            (ring + np.array([x, y])) * found.mpp / slide_mpp for ring in _rings(inside, fewest_cells)
        )
        mean = float(found.likelihood[window][inside].mean()) / STEPS
        features.append(
            {
                "type": "Feature",
                # A ring touches itself where two cells meet at a corner.
                "geometry": shapely.geometry.mapping(make_shape("", [shell, *holes]).area),
                "properties": {
                    "objectType": "annotation",
                    "classification": _CLASSIFICATION,
                    "measurements": {"Mean likelihood": round(mean, 3)},
                },
            }
        )
    return {"type": "FeatureCollection", "features": features}


def _coarsened(found: LikelihoodMap) -> LikelihoodMap:
    """A large map by the majority of each block of cells, since a ragged outline would fill the memory."""
    factor = math.ceil(math.sqrt(found.kind.size / _MOST_CELLS))
    if factor == 1:
        return found
    likelihood, share = (
        cv2.resize(plane, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
        for plane in (found.likelihood, (found.kind == TUMOUR) * np.uint8(255))
    )
    return LikelihoodMap(likelihood, (share > 127) * np.uint8(TUMOUR), found.mpp * factor)


def _rings(inside: np.ndarray, fewest_cells: float) -> list[np.ndarray]:
    """One area's outer ring and then its holes, along the cells' edges."""
    # OpenCV traces through pixel centres. In a doubled image, each of those lies nearest one cell's corner.
    doubled = cv2.resize(inside.view(np.uint8), None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    contours, _ = cv2.findContours(doubled, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    rings = sorted(((contour[:, 0] + 1) // 2 for contour in contours), key=cv2.contourArea, reverse=True)
    return list(takewhile(lambda ring: cv2.contourArea(ring) >= fewest_cells, rings))
