"""What each pixel of the 5 µm/px image shows: glass, tissue or pen.

Thresholds are absolute optical densities against the slide's own glass. A split of the histogram, such as
Otsu's, would halve an image that is all tissue, and would cut pale and dark slides at different places.
"""

import cv2
import numba
import numpy as np

from sitesig.parallel import stream_map
from sitesig.slides.reading.source import DAMAGED

# Labels; 1 and 2 are the readers' UNSCANNED and DAMAGED.
GLASS, TISSUE, PEN = 0, DAMAGED + 1, DAMAGED + 2
LABEL_COUNT = PEN + 1

_DEFAULT_GLASS = (250.0, 250.0, 250.0)
_BAND_ROWS = 1024
_SPECK = np.ones((3, 3), np.uint8)  # ink narrower than 15 µm is pigment, dust or blood
_GAP = np.ones((5, 5), np.uint8)  # a gap narrower than 25 µm belongs to the tissue around it
_FRINGE = np.ones((41, 41), np.uint8)  # a stroke lies above the focal plane, and fades over about 100 µm
_MARGIN = np.ones((9, 9), np.uint8)
_BAND_OVERLAP = 32  # more than all of those reach together


def label_pixels(rgb: np.ndarray, gaps: np.ndarray, threads: int | None = None) -> np.ndarray:
    """uint8 (H, W) of GLASS, TISSUE and PEN, or the value of `gaps` where that is not 0."""
    levels = np.maximum(np.arange(256), 1)
    density = np.log(glass_colour(rgb)[:, None] / levels).astype(np.float32)
    labels = np.empty(rgb.shape[:2], np.uint8)

    def label_band(top: int) -> None:
        first = max(top - _BAND_OVERLAP, 0)
        band = _label(rgb[first : top + _BAND_ROWS + _BAND_OVERLAP], density)[top - first :][:_BAND_ROWS]
        missing = gaps[top : top + _BAND_ROWS]
        labels[top : top + _BAND_ROWS] = cv2.copyTo(missing, missing, band)

    list(
        stream_map(
            label_band, range(0, len(rgb), _BAND_ROWS), threads=threads if len(rgb) > _BAND_ROWS else 1
        )
    )
    return labels


def glass_colour(rgb: np.ndarray) -> np.ndarray:
    """The median of bright, nearly grey, flat pixels. Pure white is left out: it is often padding."""
    stride = max(int((rgb.size / 60_000) ** 0.5), 1)
    here, below = rgb[:-1:stride, ::stride].astype(np.int16), rgb[1::stride, ::stride]
    red, green, blue = here[..., 0], here[..., 1], here[..., 2]
    darkest, brightest = np.minimum(np.minimum(red, green), blue), np.maximum(np.maximum(red, green), blue)
    glass = (
        (darkest >= 180) & (darkest < 253) & (brightest - darkest <= 18) & (abs(green - below[..., 1]) <= 1)
    )
    if np.count_nonzero(glass) < max(0.03 * glass.size, 16):
        return np.array(_DEFAULT_GLASS)
    return np.median(here[glass], axis=0)


def _label(rgb: np.ndarray, density: np.ndarray) -> np.ndarray:
    stained, inked, tinted = np.zeros((3, *rgb.shape[:2]), np.uint8)
    _classify(rgb, density, stained, inked, tinted)
    labels = cv2.morphologyEx(stained, cv2.MORPH_CLOSE, _GAP)
    strokes = cv2.morphologyEx(inked, cv2.MORPH_OPEN, _SPECK)
    if strokes.any():
        fringes = cv2.dilate(strokes, _FRINGE) & cv2.morphologyEx(tinted, cv2.MORPH_OPEN, _SPECK)
        labels = cv2.max(labels, cv2.dilate(strokes | fringes, _MARGIN))
    return labels


@numba.njit(cache=True, nogil=True)
def _classify(
    rgb: np.ndarray, density: np.ndarray, stained: np.ndarray, inked: np.ndarray, tinted: np.ndarray
) -> None:
    """Haematoxylin and eosin both absorb green most; each ink breaks that rule in its own way."""
    for y in range(rgb.shape[0]):
        for x in range(rgb.shape[1]):
            red, green, blue = density[0, rgb[y, x, 0]], density[1, rgb[y, x, 1]], density[2, rgb[y, x, 2]]
            most, least = max(red, green, blue), min(red, green, blue)
            if most < 0.04:
                continue
            if most - least >= 0.025 + 0.05 * most:  # dust, shadows and the coverslip's edge are grey
                stained[y, x] = TISSUE
            green_or_blue = red > 1.3 * green + 0.1 or (
                red > green + 0.03 and green > 0.3 and blue > 0.8 * green
            )
            black = least > 0.9 and least > 0.8 * most
            pure_red = green > 0.8 and 0.92 * green < blue < 1.2 * green and red < 0.25 * green
            navy = min(red, green) > 1.0 and red > 0.9 * green and blue < 0.35 * green
            if green_or_blue or black or pure_red or navy:
                inked[y, x] = tinted[y, x] = PEN
            elif most > 0.15 and (red > 0.9 * green or blue > 0.9 * green):
                tinted[y, x] = PEN
