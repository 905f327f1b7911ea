"""What a likelihood map says of its slide."""

import cv2
import numpy as np

from sitesig.detection.maps import NOT_TISSUE, STEPS, TUMOUR, LikelihoodMap

# t07 is the share of the tumour area whose likelihood is 0.7 or more; the ten are a cumulative histogram.
FEATURES = [*(f"t{tenth:02d}" for tenth in range(1, 11)), "tumour_mm2", "mean", "variance", "std"]


def map_features(found: LikelihoodMap) -> dict[str, float]:
    """The `FEATURES`. Where there is no tumour area, its shares are 0."""
    tissue, tumour = (_histogram(found, mask) for mask in (found.kind != NOT_TISSUE, found.kind == TUMOUR))
    levels, shares = np.arange(STEPS + 1) / STEPS, tissue / max(tissue.sum(), 1)
    mean = shares @ levels
    variance = shares @ (levels - mean) ** 2
    cumulative = [tumour[tenth * STEPS // 10 :].sum() / max(tumour.sum(), 1) for tenth in range(1, 11)]
    values = *cumulative, tumour.sum() * (found.mpp / 1000) ** 2, mean, variance, variance**0.5
    return dict(zip(FEATURES, map(float, values), strict=True))


def _histogram(found: LikelihoodMap, mask: np.ndarray) -> np.ndarray:
    counts = cv2.calcHist([found.likelihood], [0], mask.view(np.uint8), [STEPS + 1], [0, STEPS + 1])
    return counts.ravel().astype(float)
