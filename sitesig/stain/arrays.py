"""The arrays that colour code accepts, and how a batch of them is spread over threads."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from sitesig.errors import InputError
from sitesig.parallel import core_count, map_kernels

# Enough work to hide Python's share of a task, and little enough to stay in the processor's cache.
_PIXELS_PER_TASK = 1_500_000


class Applied(NamedTuple):
    """Recoloured tiles, and how many of them could not be normalised in the regular way."""

    tiles: np.ndarray
    fallbacks: int


def as_tiles(given: ArrayLike) -> np.ndarray:
    """One RGB image or a batch of them, as a read-only, contiguous uint8 (N, H, W, 3)."""
    try:
        tiles = np.asarray(given)
    except ValueError as error:
        raise InputError("The tiles differ in size. Pass tiles of one size, or one at a time.") from error
    if tiles.dtype != np.uint8:
        raise InputError(
            f"The pixels are {tiles.dtype}, but must be uint8 from 0 to 255. "
            "Scale them to that range and call .astype('uint8')."
        )
    if tiles.ndim not in (3, 4) or tiles.shape[-1] != 3:
        raise InputError(
            f"Expected RGB of shape (H, W, 3) or (N, H, W, 3), not {tiles.shape}.{_remedy(tiles.shape)}"
        )
    if 0 in tiles.shape[-3:]:
        raise InputError(f"An image of shape {tiles.shape} has no pixels.")
    return read_only(tiles if tiles.ndim == 4 else tiles[None])


def as_image(rgb: ArrayLike, mask: ArrayLike | None) -> tuple[np.ndarray, np.ndarray]:
    """One RGB image (H, W, 3) and its boolean mask (H, W), read-only. No mask means every pixel."""
    images = as_tiles(rgb)
    if len(images) != 1:
        raise InputError(f"Expected one image of shape (H, W, 3), not a batch of {len(images)}.")
    size = images.shape[1:3]
    inside = np.ones(size, bool) if mask is None else np.asarray(mask, bool)
    if inside.shape != size:
        raise InputError(f"The mask has shape {inside.shape}, but must match the image's {size}.")
    return images[0], read_only(inside)


def read_only(array: np.ndarray) -> np.ndarray:
    """A contiguous view that cannot be written. It also spares Numba compiling a kernel twice."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


def map_tiles(
    recolour: Callable[[np.ndarray, slice, np.ndarray], int], given: ArrayLike, threads: int | None
) -> Applied:
    """Call `recolour(tiles, their place in the batch, out)`, which counts fallbacks, on runs of tiles."""
    tiles = as_tiles(given)
    out = np.empty(tiles.shape, np.uint8)
    count, height, width, _ = tiles.shape
    threads = max(1, threads or core_count())
    run = max(1, min(_PIXELS_PER_TASK // (height * width), -(-count // threads)))
    places = [slice(start, start + run) for start in range(0, count, run)]
    fallbacks = sum(map_kernels(lambda at: recolour(tiles[at], at, out[at]), places, threads))
    return Applied(out.reshape(np.shape(given)), fallbacks)


def _remedy(shape: tuple[int, ...]) -> str:
    if len(shape) >= 3 and shape[-1] == 4:
        return " This looks like RGBA: lay it over white and drop the alpha channel."
    if len(shape) >= 3 and shape[-3] == 3:
        return " This looks channel-first: call numpy.moveaxis(tiles, -3, -1)."
    return ""
