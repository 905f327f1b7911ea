"""A slide's tumour likelihood map."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np
import tifffile
from scipy.special import softmax

from sitesig.detection.scan import Scan
from sitesig.detection.settings import CELL_PX
from sitesig.detection.sliding import Windows, blend
from sitesig.errors import RunError
from sitesig.models.encoders import Encoder
from sitesig.slides.reading.source import Box

# What a cell is. In TUMOUR, cancer is likelier than any other class.
NOT_TISSUE, OTHER_TISSUE, TUMOUR = range(3)
# Likelihoods are rounded down to steps of 1/250, so that comparing them with any tenth is exact.
STEPS = 250


@dataclass(frozen=True)
class LikelihoodMap:
    likelihood: np.ndarray  # uint8, from 0 to STEPS
    kind: np.ndarray  # uint8
    mpp: float  # µm to a cell

    def save(self, path: Path) -> None:
        planes, metadata = np.stack([self.likelihood, self.kind]), {"mpp": self.mpp}
        tifffile.imwrite(path, planes, photometric="minisblack", compression="zlib", metadata=metadata)

    @classmethod
    def load(cls, file: Any) -> Self:
        with tifffile.TiffFile(file) as tiff:
            likelihood, kind = tiff.asarray()
            return cls(likelihood, kind, (tiff.shaped_metadata or ({},))[0]["mpp"])


@dataclass(frozen=True)
class Detector:
    network: Encoder
    classes: int
    cancer: Sequence[int]
    px: int
    overlap: float

    @property
    def windows(self) -> Windows:
        stride = max(round(self.px * (1 - self.overlap) / CELL_PX), 1) * CELL_PX
        return Windows(self.px, stride, self.classes, CELL_PX)


def tumour_of(likelihoods: np.ndarray, cancer: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """From (..., classes): the likelihood of any cancer class, and whether it beats every other class."""
    tumour = likelihoods[..., list(cancer)].sum(axis=-1)
    return tumour, tumour > np.delete(likelihoods, cancer, axis=-1).max(axis=-1)


def map_slide(scan: Scan, detector: Detector, bands: Iterable[np.ndarray] | None = None) -> LikelihoodMap:
    """Classify every window that holds tissue. `bands` stand in for the scan's own, if it is normalised."""
    px, cells = detector.px, detector.px // CELL_PX

    def predict(window: np.ndarray, x: int, y: int) -> np.ndarray | None:
        if not scan.has_tissue(Box(x, y, px, px)):
            return None
        logits = detector.network.embed_window(window)
        if not np.isfinite(logits).all():
            raise RunError("The network gives values that are not finite. Lower its learning rate.")
        # A softmax over a few adjacent values cannot use vector instructions; one over planes can.
        planes = softmax(np.ascontiguousarray(logits.transpose(2, 0, 1)), axis=0)
        return np.dstack(
            [cv2.resize(plane, (cells, cells), interpolation=cv2.INTER_AREA) for plane in planes]
        )

    shape = tuple(-(-side // CELL_PX) for side in scan.shape)
    likelihood, kind, top = np.empty(shape, np.uint8), np.empty(shape, np.uint8), 0
    for band in blend(bands or scan.bands(px), scan.shape, detector.windows, predict, threads=scan.threads):
        tumour, is_tumour = tumour_of(band, detector.cancer)
        likelihood[top : top + len(band)] = np.minimum(tumour * STEPS, STEPS)
        kind[top : top + len(band)] = np.where(is_tumour, TUMOUR, OTHER_TISSUE)
        top += len(band)
    tissue = scan.tissue_of_cells(shape, CELL_PX)
    return LikelihoodMap(likelihood * tissue, kind * tissue, scan.mpp * CELL_PX)
