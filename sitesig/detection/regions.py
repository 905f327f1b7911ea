"""Detected regions as GeoJSON, in the coordinates that QuPath uses."""

from typing import Any

import cv2
import numpy as np
import shapely

from sitesig.detection.maps import STEPS, TUMOUR, LikelihoodMap

_SMALLEST_UM2 = 400  # a few cells
_CLASSIFICATION = {"name": "Tumor", "color": [200, 0, 0]}  # one of QuPath's own


def detected_regions(found: LikelihoodMap, slide_mpp: float) -> dict[str, Any]:
    """A FeatureCollection of the tumour areas, in level-0 pixels from the corner of the scanned area."""
    count, labels, boxes, _ = cv2.connectedComponentsWithStats(
        (found.kind == TUMOUR).view(np.uint8), connectivity=4
    )
    features = []
    for label, (x, y, width, height, cells) in zip(range(1, count), boxes[1:].tolist(), strict=True):
        if cells * found.mpp**2 < _SMALLEST_UM2:
            continue
        window = np.s_[y : y + height, x : x + width]
        inside = labels[window] == label
        outline = (
            _outline(inside),
            lambda points, x=x, y=y: (points + np.array([x, y])) * found.mpp / slide_mpp,
        )
        measurements = {"Mean likelihood": round(float(found.likelihood[window][inside].mean()) / STEPS, 3)}
        features.append(
            {
                "type": "Feature",
                "geometry": shapely.geometry.mapping(shapely.transform(*outline)),
                "properties": {
                    "objectType": "annotation",
                    "classification": _CLASSIFICATION,
                    "measurements": measurements,
                },
            }
        )
    return {"type": "FeatureCollection", "features": features}


def _outline(inside: np.ndarray) -> shapely.Geometry:
    """The union of each row's runs, which follows the cells' edges and is valid, holes and all."""
    rows, edges = np.nonzero(np.diff(inside, axis=1, prepend=False, append=False))
    return shapely.union_all(shapely.box(edges[::2], rows[::2], edges[1::2], rows[::2] + 1)).simplify(0)
