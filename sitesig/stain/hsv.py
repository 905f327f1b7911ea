"""Scaling a tile's hue, saturation and value."""

from collections.abc import Iterable

import cv2
import numpy as np


def scale_hsv(tile: np.ndarray, factors: Iterable[float], out: np.ndarray | None = None) -> np.ndarray:
    # In floats, since 8-bit HSV would itself shift colours by several levels.
    channels = cv2.split(cv2.cvtColor(tile.astype(np.float32), cv2.COLOR_RGB2HSV))
    for channel, factor in zip(channels, factors, strict=True):
        channel *= np.float32(factor)
    hue, saturation, value = channels
    hue -= np.float32(360) * (hue >= 360)
    hsv = cv2.merge((hue, np.minimum(saturation, 1), np.minimum(value, 255)))
    return cv2.convertScaleAbs(cv2.cvtColor(hsv, cv2.COLOR_HSV2RGB), dst=out)
