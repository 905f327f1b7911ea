"""A whole slide through a normaliser, on its way to the network."""

from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from sitesig.detection.cyclegan.translator import Translator
from sitesig.detection.scan import Scan
from sitesig.stain.conditions import Condition


def normalized_bands(scan: Scan, condition: Condition, zoom: int, *, margin: int) -> Iterator[np.ndarray]:
    """`scan.bands`, normalised at `zoom` times its magnification. `condition` is ready for this slide."""
    fine = scan.magnified(zoom)
    if isinstance(condition, Translator):
        source = fine.bands(max(margin * zoom, condition.px))
        bands = condition.translate(source, fine.shape, fine.has_tissue, scan.threads)
    else:
        bands = (condition.apply(band, seed=0).tiles for band in fine.bands(margin * zoom))
    return _shrunk(bands, zoom) if zoom > 1 else bands


def _shrunk(bands: Iterable[np.ndarray], factor: int) -> Iterator[np.ndarray]:
    held = None
    for band in bands:
        held = band if held is None else np.concatenate([held, band])
        if rows := len(held) // factor:
            columns = held.shape[1] // factor
            whole, held = held[: rows * factor, : columns * factor], held[rows * factor :]
            yield cv2.resize(whole, (columns, rows), interpolation=cv2.INTER_AREA)
