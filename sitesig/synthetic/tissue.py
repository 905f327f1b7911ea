"""Drawing tissue: how much haematoxylin and eosin lies at each pixel, at 1 µm per pixel."""

from dataclasses import dataclass

import cv2
import numpy as np

_SUBPIXEL_BITS = 3
_PIXELS_PER_TUMOUR_NUCLEUS = 210
_PIXELS_PER_STROMAL_NUCLEUS = 900


@dataclass(frozen=True)
class Biology:
    nuclear_radius: float  # µm
    fat_share: float  # roughly, of the tissue's area


def draw_tissue(size: int, biology: Biology, rng: np.random.Generator) -> np.ndarray:
    """Concentrations (size, size, 2) of a round section: nests of tumour in stroma, with fat cells."""
    nests = ramp(texture(size, 40, 40, rng) + 0.3, 0.15)
    fibres = texture(size, 2.5, 18, rng)
    eosin = (1 - nests) * (0.42 + 0.13 * fibres) + nests * (0.34 + 0.04 * texture(size, 4, 4, rng))

    nuclei = np.zeros((size, size), np.uint8)
    for x, y in _scatter(nests, size**2 // _PIXELS_PER_TUMOUR_NUCLEUS, rng):
        radius = biology.nuclear_radius * rng.uniform(0.8, 1.2)
        ellipse(nuclei, x, y, radius * 1.15, radius * 0.87, rng.uniform(0, 180), rng.uniform(130, 220))
    for x, y in _scatter(1 - nests, size**2 // _PIXELS_PER_STROMAL_NUCLEUS, rng):
        ellipse(nuclei, x, y, rng.uniform(4, 6), 1.3, rng.normal(0, 15), rng.uniform(160, 240))
    haematoxylin = 0.06 + 0.14 * nests + nuclei / 255 * (1 + 0.12 * texture(size, 1.5, 1.5, rng))

    present = _outline(size, rng) * (1 - _fat(size, biology.fat_share, rng))
    return np.dstack([haematoxylin * present, eosin * present]).astype(np.float32)


def texture(size: int, height: float, width: float, rng: np.random.Generator) -> np.ndarray:
    """Smooth noise of about unit variance, whose grains have the given extent."""
    coarse = rng.standard_normal((int(size / height) + 2, int(size / width) + 2), np.float32)
    return cv2.resize(coarse, (size, size), interpolation=cv2.INTER_CUBIC)


def ramp(field: np.ndarray, softness: float) -> np.ndarray:
    return np.clip(0.5 + field / (2 * softness), 0, 1)


def _scatter(chance: np.ndarray, tries: int, rng: np.random.Generator) -> np.ndarray:
    points = rng.integers(0, len(chance), (tries, 2))
    return points[rng.random(tries) < chance[points[:, 1], points[:, 0]]]


def ellipse(
    canvas: np.ndarray, x: float, y: float, long: float, short: float, angle: float, level: float
) -> None:
    centre, axes = (
        (int(a * 2**_SUBPIXEL_BITS), int(b * 2**_SUBPIXEL_BITS)) for a, b in ((x, y), (long, short))
    )
    cv2.ellipse(canvas, centre, axes, angle, 0, 360, level, cv2.FILLED, cv2.LINE_AA, _SUBPIXEL_BITS)


def _outline(size: int, rng: np.random.Generator) -> np.ndarray:
    y, x = np.ogrid[-1 : 1 : size * 1j, -1 : 1 : size * 1j]
    return ramp(1.04 - np.hypot(x, y) + 0.03 * texture(size, 50, 50, rng), 0.008)


def _fat(size: int, share: float, rng: np.random.Generator) -> np.ndarray:
    """Empty cells, spread evenly so that any few tiles show their share."""
    canvas, spacing = np.zeros((size, size), np.uint8), 32
    for row, column in np.ndindex(size // spacing + 1, size // spacing + 1):
        x, y = (np.array([column + row % 2 / 2, row]) + rng.uniform(-0.25, 0.25, 2)) * spacing
        radius = spacing * np.sqrt(share / np.pi) * rng.uniform(0.8, 1.2)
        ellipse(canvas, x, y, radius * 1.1, radius * 0.9, rng.uniform(0, 180), 255)
    return canvas / np.float32(255)
