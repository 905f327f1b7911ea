"""What each pixel of the 5 µm/px image shows: glass, tissue or pen.

Thresholds are absolute optical densities against the slide's own glass. A split of the histogram, such as
Otsu's, would halve an image that is all tissue, and would cut pale and dark slides at different places.
"""

from itertools import product

import cv2
import numba
import numpy as np

from sitesig.parallel import core_count, stream_map
from sitesig.slides.reading.source import DAMAGED

# Labels; 1 and 2 are the readers' UNSCANNED and DAMAGED.
GLASS, TISSUE, PEN = 0, DAMAGED + 1, DAMAGED + 2
LABEL_COUNT = PEN + 1

_DEFAULT_GLASS = (250.0, 250.0, 250.0)
_BLOCK = 2048
_OVERLAP = 176  # more than all the lengths below together
_MOST_THREADS = 3  # each holds a dozen copies of its block

# Lengths in pixels of 5 µm.
_GAP = 5  # a narrower gap belongs to the tissue around it
_SPECK = 3  # narrower dark or red ink is pigment, dust or blood
_STROKE = 7  # narrower ink is a splash or a margin's dye, with no fringe
_FRINGE = 24  # a stroke lies above the focal plane, so it fades out over this distance
_SMEAR = 128  # how far from solid red ink a smooth red film is taken for more of it
_MARGIN = 4

# What a pixel's colour could be, as bits.
_STAINED, _SURE_INK, _RED_INK, _DARK_INK, _RED_FILM, _TINTED = (1 << bit for bit in range(6))


def label_pixels(rgb: np.ndarray, gaps: np.ndarray, threads: int | None = None) -> np.ndarray:
    """uint8 (H, W) of GLASS, TISSUE and PEN, or the value of `gaps` where that is not 0."""
    levels = np.maximum(np.arange(256), 1)
    density = np.log(glass_colour(rgb)[:, None] / levels).astype(np.float32)
    labels = np.empty(rgb.shape[:2], np.uint8)

    def label_block(corner: tuple[int, int]) -> None:
        y, x = corner
        top, left = max(y - _OVERLAP, 0), max(x - _OVERLAP, 0)
        around = rgb[top : y + _BLOCK + _OVERLAP, left : x + _BLOCK + _OVERLAP]
        block = _label(np.ascontiguousarray(around), density)[y - top :, x - left :][:_BLOCK, :_BLOCK]
        window = np.s_[y : y + _BLOCK, x : x + _BLOCK]
        labels[window] = np.where(gaps[window], gaps[window], block) if gaps[window].any() else block

    corners = list(product(range(0, rgb.shape[0], _BLOCK), range(0, rgb.shape[1], _BLOCK)))
    list(stream_map(label_block, corners, threads=min(threads or core_count(), len(corners), _MOST_THREADS)))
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
    colours = np.zeros(rgb.shape[:2], np.uint8)
    _classify(rgb, density, colours)
    labels = _closed(colours & _STAINED, _GAP) * TISSUE
    if (colours & (_SURE_INK | _RED_INK | _DARK_INK)).any():
        labels[_pen(rgb, colours).view(bool)] = PEN
    return labels


def _pen(rgb: np.ndarray, colours: np.ndarray) -> np.ndarray:
    def having(bits: int) -> np.ndarray:
        return (colours & bits > 0).view(np.uint8)

    ink = _opened(having(_SURE_INK | _RED_INK | _DARK_INK), _SPECK) | having(_SURE_INK)
    strokes = _opened(_closed(ink, _SPECK), _STROKE)
    if not strokes.any():
        return ink
    if (red_strokes := strokes & having(_RED_INK)).any():
        # Thin red ink has the colour of strong eosin, but none of its texture.
        smooth = cv2.convertScaleAbs(cv2.Laplacian(cv2.extractChannel(rgb, 1), cv2.CV_16S)) <= 12
        strokes |= _opened(having(_RED_FILM) & smooth, _SPECK) & _grown(red_strokes, _SMEAR)
    fringes = _grown(strokes, _FRINGE) & _opened(having(_TINTED), _SPECK)
    return ink | _grown(strokes | fringes, _MARGIN)


def _square(side: int) -> np.ndarray:
    return np.ones((side, side), np.uint8)


def _opened(mask: np.ndarray, side: int) -> np.ndarray:
    return cv2.morphologyEx(mask, cv2.MORPH_OPEN, _square(side))


def _closed(mask: np.ndarray, side: int) -> np.ndarray:
    return cv2.morphologyEx(mask, cv2.MORPH_CLOSE, _square(side))


def _grown(mask: np.ndarray, reach: int) -> np.ndarray:
    return cv2.dilate(mask, _square(2 * reach + 1))


@numba.njit(cache=True, nogil=True)
def _classify(rgb: np.ndarray, density: np.ndarray, colours: np.ndarray) -> None:
    """Haematoxylin and eosin both absorb green most; each ink breaks that rule in its own way."""
    for y in range(rgb.shape[0]):
        for x in range(rgb.shape[1]):
            red, green, blue = density[0, rgb[y, x, 0]], density[1, rgb[y, x, 1]], density[2, rgb[y, x, 2]]
            most, least = max(red, green, blue), min(red, green, blue)
            if most < 0.04:
                continue
            # No branches from here on: in tissue, none of these can be predicted.
            stained = most - least >= 0.02 + 0.15 * most  # dust, shadows and the coverslip's edge are grey
            green_or_blue = (red > 1.3 * green + 0.1) | (
                (red > green + 0.02) & (blue > 0.8 * green) & (least > 0.3)
            )
            navy = (green > 1.0) & (red > green) & (blue < 0.35 * green)
            reddish = (red < 0.3 * green) & (blue < 1.2 * green)
            red_ink = reddish & (green > 0.8) & (blue > 0.92 * green)
            red_film = reddish & (green > 0.25) & (blue > 0.7 * green)
            black = (least > 0.7) & ((least > 0.8 * most) | ((blue > green) & (least > 0.65 * most)))
            tinted = (most > 0.15) & ((red > 0.62 * green) | (blue > 0.7 * green))
            colours[y, x] = (
                _STAINED * stained
                + _SURE_INK * green_or_blue
                + _RED_INK * red_ink
                + _DARK_INK * (black | navy)
                + _RED_FILM * red_film
                + _TINTED * tinted
            )
