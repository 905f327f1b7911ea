"""What every reader offers. Messages raised while reading never name the file: the caller does."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from sitesig.errors import InputError

UNSCANNED, DAMAGED = 1, 2

NOT_COLOUR = (
    "the image is not RGB colour (it is greyscale, or fluorescence channels). "
    "Use a brightfield scan saved as RGB."
)


class Box(NamedTuple):
    x: int
    y: int
    width: int
    height: int


@dataclass(frozen=True)
class Level:
    width: int
    height: int
    downsample: float
    # The codec can decode at 1/2, 1/4, ... of the size, down to 1/most_shrink.
    most_shrink: int = 1
    # A shrunk JPEG pixel is the mean of its block; a shrunk JPEG 2000 pixel sits on the block's first pixel.
    shrinks_to_mean: bool = True


@dataclass(frozen=True)
class Description:
    """What the file says of itself. `mpp` is (across, down), unchecked."""

    mpp: tuple[float, float] | None = None
    objective: float | None = None
    scanner: str | None = None
    compression: str | None = None
    quality: int | None = None
    colour_profile: str | None = None


class Patch(NamedTuple):
    """uint8 (H, W, 3), white where `gaps` is UNSCANNED or DAMAGED. `gaps` is None if there are none."""

    rgb: np.ndarray
    gaps: np.ndarray | None = None


class Source(ABC):
    levels: list[Level]
    bounds: Box  # the scanned area, in level-0 pixels
    description: Description
    interpolates = False  # whether a box is moved to the nearest level-0 corner as it is read

    @abstractmethod
    def reader(self, level: int, shrink: int, boxes: Sequence[Box]) -> Callable[[Box], Patch]:
        """A thread-safe function that reads each of `boxes` once. They are in pixels of the shrunk level."""

    @abstractmethod
    def close(self) -> None: ...


def on_white(rgba: np.ndarray) -> Patch:
    """Lay straight (not premultiplied) RGBA on white; pixels that are mostly clear are unscanned."""
    rgb, alpha = cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB), cv2.extractChannel(rgba, 3)
    if alpha.min() == 255:
        return Patch(rgb)
    ink = cv2.multiply(255 - rgb, cv2.merge([alpha] * 3), scale=1 / 255)
    return Patch(255 - ink, (alpha < 128).astype(np.uint8) * UNSCANNED)


def number(text: str | None) -> float | None:
    """A number from a header, which scanners write with the decimal mark of their locale."""
    try:
        return float((text or "").replace(",", "."))
    except ValueError:
        return None


def unreadable(cause: object) -> InputError:
    return InputError(f"the file is damaged or is not a slide ({cause}). Copy, download or export it again.")
