"""The twenty first-order and Haralick statistics of one image."""

import numpy as np

from benchmarks.contenders import Shard, Work


def sitesig(image: str, shard: Shard) -> Work:
    from sitesig import image_statistics

    rgb = np.load(image)

    def work() -> int:
        image_statistics(rgb)
        return 1

    return work


def scipy_skimage(image: str, shard: Shard) -> Work:
    import cv2
    from scipy import stats
    from skimage.feature import graycomatrix, graycoprops

    rgb = np.load(image)

    def work() -> int:
        for channel in cv2.split(rgb):
            levels = channel.ravel()
            levels.mean(), levels.std(), stats.skew(levels), stats.kurtosis(levels, fisher=False)
            stats.entropy(np.bincount(levels))
        pairs = graycomatrix(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), [1], np.arange(4) * np.pi / 4)
        for name in ("contrast", "dissimilarity", "homogeneity", "ASM", "correlation"):
            graycoprops(pairs, name).mean()
        return 1

    return work
