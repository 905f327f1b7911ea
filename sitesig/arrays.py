"""Saving an array so that a full disk is an error."""

from io import BytesIO
from pathlib import Path

import numpy as np


def write_array(path: Path, array: np.ndarray) -> None:
    """Given a path, `np.save` ignores a failure to write the last block, and leaves a short file."""
    np.save(buffer := BytesIO(), array, allow_pickle=False)
    path.write_bytes(buffer.getbuffer())
