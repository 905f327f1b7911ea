"""JPEG quality and colour profile, which are recorded because they are often the site's signature."""

from functools import cache
from io import BytesIO

import numpy as np
from PIL import Image, ImageCms, JpegImagePlugin


def jpeg_quality(stream: bytes) -> int | None:
    """The libjpeg quality whose first quantisation table is nearest to the stream's."""
    try:
        table = _first_table(stream)
    except (OSError, SyntaxError, KeyError):
        return None
    return int(np.abs(_standard_tables() - table).sum(axis=1).argmin()) + 1


def profile_name(profile: bytes | None) -> str | None:
    if not profile:
        return None
    try:
        return ImageCms.ImageCmsProfile(BytesIO(profile)).profile.profile_description or "unnamed"
    except OSError:
        return "unreadable"


def _first_table(stream: bytes) -> np.ndarray:
    return np.array(JpegImagePlugin.JpegImageFile(BytesIO(stream)).quantization[0])


@cache
def _standard_tables() -> np.ndarray:
    """Tables for qualities 1 to 100, scaled as libjpeg scales the one for 50."""
    stream = BytesIO()
    Image.new("L", (8, 8)).save(stream, "JPEG", quality=50)
    quality = np.arange(1, 101)
    percent = np.where(quality < 50, 5000 // quality, 200 - 2 * quality)
    return np.clip((percent[:, None] * _first_table(stream.getvalue()) + 50) // 100, 1, 255)
