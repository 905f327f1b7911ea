"""Likelihood maps laid over their slides."""

import io
from collections.abc import Callable

import numpy as np
from matplotlib import colormaps

from sitesig.report.canvas import Picture, as_jpeg

_LONGEST_SIDE = 360
_MOST_OPAQUE = 0.8


def overlay(map_file: str, overview_file: str, read: Callable[[str], bytes]) -> Picture:
    """The slide in grey, under a colour that deepens from yellow to red with the likelihood."""
    import cv2  # a reviewer who only verifies a report need not have the extra `slides`

    from sitesig.detection.maps import STEPS, LikelihoodMap
    from sitesig.slides.overview_file import read_overview

    overview = read_overview(io.BytesIO(read(overview_file)))[0]
    scale = _LONGEST_SIDE / max(overview.shape)
    size = max(round(overview.shape[1] * scale), 1), max(round(overview.shape[0] * scale), 1)
    grey = cv2.resize(cv2.cvtColor(overview, cv2.COLOR_RGB2GRAY), size, interpolation=cv2.INTER_AREA)
    cells = LikelihoodMap.load(io.BytesIO(read(map_file))).likelihood
    # Shrinking must not average a small focus away.
    reach = max(cells.shape[1] // size[0], 1)
    likelihood = cv2.resize(cv2.dilate(cells, np.ones((reach, reach), np.uint8)), size) / STEPS
    opacity = _MOST_OPAQUE * np.sqrt(likelihood)[..., None]
    blended = (1 - opacity) * grey[..., None] + opacity * 255 * colormaps["YlOrRd"](0.85 * likelihood)[
        ..., :3
    ]
    return as_jpeg(blended.astype(np.uint8), _LONGEST_SIDE)
