"""Drawing a prostate needle biopsy at 1 µm per pixel: a core whose stretches are each of one class."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from sitesig.synthetic.tissue import ellipse, ramp, texture

CANCER, BENIGN, PIN, STROMA = "adenocarcinoma", "benign glands", "high-grade PIN", "stroma"
_STRETCH, _CORE_WIDTH, _MARGIN = 176, 176, 24
_HEIGHT = _CORE_WIDTH + 2 * _MARGIN
_PIXELS_PER_STROMAL_NUCLEUS = 600


@dataclass(frozen=True)
class _Glands:
    """Lengths in µm."""

    across: tuple[int, ...]  # how many may lie across the core; the more, the smaller
    lumen: float  # as a share of a gland's radius
    nuclear_radius: float
    darkness: float  # of a nucleus, from 0 to 255


# Benign glands can be as small and crowded as cancer's, whose nuclei are larger and darker. So a scanner's
# colour and sharpness bear on the very thing that tells them apart.
_GLANDS = {
    BENIGN: _Glands((3, 4, 5), 0.4, 2.6, 120),
    PIN: _Glands((2,), 0.6, 2.9, 150),
    CANCER: _Glands((4, 5), 0.4, 3.3, 225),
}


def draw_biopsy(stretches: Sequence[str], rng: np.random.Generator) -> np.ndarray:
    """Concentrations (H, W, 2) of haematoxylin and eosin."""
    width = _STRETCH * len(stretches) + 2 * _MARGIN
    epithelium, lumina, nuclei = np.zeros((3, _HEIGHT, width), np.uint8)
    for x, y in rng.uniform(0, (width, _HEIGHT), (width * _HEIGHT // _PIXELS_PER_STROMAL_NUCLEUS, 2)):
        ellipse(nuclei, x, y, rng.uniform(3.5, 5.5), 1.3, rng.normal(0, 20), rng.uniform(130, 200))
    for index, name in enumerate(stretches):
        if name in _GLANDS:
            _draw_glands(epithelium, lumina, nuclei, _MARGIN + index * _STRETCH, _GLANDS[name], rng)

    def noise(height: float, length: float) -> np.ndarray:
        return texture(max(width, _HEIGHT), height, length, rng)[:_HEIGHT, :width]

    y, x = np.ogrid[:_HEIGHT, :width]
    depth = np.minimum(np.minimum(x, width - x), np.minimum(y, _HEIGHT - y)) - _MARGIN
    present = ramp(depth + 2.5 * noise(40, 40), 1) * (1 - lumina / 255)
    gland = epithelium / 255
    eosin = (1 - gland) * (0.45 + 0.1 * noise(3, 18)) + gland * 0.3
    haematoxylin = 0.06 + 0.12 * gland + nuclei / 255 * (1 + 0.1 * noise(3, 3))
    return np.dstack([haematoxylin * present, eosin * present]).astype(np.float32)


def _draw_glands(
    epithelium: np.ndarray,
    lumina: np.ndarray,
    nuclei: np.ndarray,
    left: int,
    glands: _Glands,
    rng: np.random.Generator,
) -> None:
    across, size = rng.choice(glands.across), rng.uniform(0.93, 1.07)
    for cell in np.ndindex(across, across):
        x, y = (np.array(cell) + rng.uniform(0.35, 0.65, 2)) * _STRETCH / across + (left, _MARGIN)
        radius = _STRETCH / across * rng.uniform(0.36, 0.46)
        for canvas, level in ((epithelium, 255), (nuclei, 0)):
            ellipse(canvas, x, y, radius, radius, 0, level)
        lumen = radius * glands.lumen
        ellipse(lumina, x, y, lumen * 1.15, lumen * 0.85, rng.uniform(0, 180), 255)
        nuclear, ring = glands.nuclear_radius * size, radius - glands.nuclear_radius - 1
        for angle in np.arange(0, 2 * np.pi, 2.7 * nuclear / ring) + rng.uniform(0, np.pi):
            centre = x + ring * np.cos(angle), y + ring * np.sin(angle)
            darkness = glands.darkness * rng.uniform(0.85, 1.15)
            ellipse(nuclei, *centre, nuclear * 1.2, nuclear * 0.9, np.degrees(angle), darkness)


def outline_stretch(index: int, rng: np.random.Generator) -> list[list[float]]:
    """A loose, closed ring within a stretch, as a pathologist might draw it."""
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    inwards = (1 - 2 * corners) * rng.uniform(0, 10, (4, 2))
    ring = (_MARGIN + corners * (_STRETCH, _CORE_WIDTH) + (index * _STRETCH, 0) + inwards).round(1).tolist()
    return [*ring, ring[0]]
