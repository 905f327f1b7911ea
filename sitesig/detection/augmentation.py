"""The paper's augmentations: rotation, brightness, contrast, saturation, blur and noise."""

import cv2
import numpy as np

_COLOUR_REACH = 0.1  # brightness, contrast and saturation are multiplied by 1 ± this
_MOST_BLUR, _MOST_NOISE = 0.6, 4.0  # standard deviations, in pixels and in grey levels
_RAREST_STRENGTH = 1.5


def class_strengths(counts: np.ndarray) -> np.ndarray:
    """From 1 for the commonest class towards 1.5. More would make the augmentation itself a cue."""
    return 1 + (_RAREST_STRENGTH - 1) * (1 - counts / counts.max())


def turn(patch: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """One of the square's eight rotations and mirror images."""
    return np.rot90(patch[:: rng.choice((1, -1))], int(rng.integers(4)))


def augment(patch: np.ndarray, strength: float, rng: np.random.Generator) -> np.ndarray:
    """A varied copy of uint8 (H, H, 3)."""
    brightness, contrast, saturation = map(float, 1 + strength * _COLOUR_REACH * rng.uniform(-1, 1, 3))
    image = np.ascontiguousarray(turn(patch, rng), np.float32)
    grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)[..., None]
    image = grey + saturation * (image - grey)
    image = brightness * (grey.mean() + contrast * (image - grey.mean()))
    image = cv2.GaussianBlur(image, (0, 0), strength * rng.uniform(0.1, _MOST_BLUR))
    image += strength * rng.uniform(0, _MOST_NOISE) * rng.standard_normal(image.shape, np.float32)
    return np.clip(image + 0.5, 0, 255).astype(np.uint8)
