"""Tiles with a known amount of each stain, and awkward ones."""

import cv2
import numpy as np

HAEMATOXYLIN, EOSIN = np.array([0.65, 0.70, 0.29]), np.array([0.07, 0.99, 0.11])
SIDE = 96


def stained(seed=0, *, haematoxylin=1.0, eosin=1.0, stains=(HAEMATOXYLIN, EOSIN), shape=(SIDE, SIDE)):
    """Nuclei in stroma, by Beer and Lambert's law, with sensor noise."""
    rng = np.random.default_rng(seed)

    def field():
        smooth = cv2.GaussianBlur(rng.normal(size=shape), (0, 0), 2)
        return smooth / smooth.std()

    nuclei = np.clip(field() - 0.3, 0, 1.2)
    stroma = np.clip(0.6 + 0.3 * field(), 0, None) * np.clip(1 - nuclei, 0, 1)
    density = haematoxylin * 1.4 * nuclei[..., None] * stains[0] + eosin * stroma[..., None] * stains[1]
    return noisy(255 * np.exp(-density), rng)


def noisy(levels, rng):
    return np.clip(levels + rng.normal(0, 1.5, levels.shape), 0, 255).round().astype(np.uint8)


def flat(colour):
    return np.full((SIDE, SIDE, 3), colour, np.uint8)


def awkward_tiles():
    rng = np.random.default_rng(0)
    one_pixel = flat(255)
    one_pixel[40, 40] = (120, 60, 150)
    return {
        "white": flat(255),
        "black": flat(0),
        "flat grey": flat(128),
        "glass": noisy(flat((243, 241, 244)).astype(float), rng),
        "grey": np.repeat(stained()[..., 1:2], 3, axis=2),
        "one tissue pixel": one_pixel,
        "flat pink": flat((230, 150, 200)),
        "flat purple with noise": noisy(flat((140, 90, 170)).astype(float), rng),
        "eosin only": stained(haematoxylin=0),
        "faint": stained(haematoxylin=0.1, eosin=0.1),
    }


def difference(first, second):
    return np.abs(first.astype(int) - second).mean()
