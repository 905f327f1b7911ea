"""Vahadane et al. (2016): the two stains are a sparse non-negative dictionary of optical densities."""

from functools import partial
from threading import Lock
from unittest.mock import patch

import numpy as np

from sitesig.errors import InputError
from sitesig.stain.arrays import read_only
from sitesig.stain.macenko import MOST_OVERLAP, Macenko
from sitesig.stain.unmixing import measure_strength, sample_density

_LEARNING_STEPS = 200
# SPAMS draws from one random generator for the whole process.
_ONE_AT_A_TIME = Lock()


class Vahadane(Macenko):
    """Macenko's normalisation with the stain matrix that StainTools learns by Vahadane's method.

    Learning is slow. For many tiles of one slide, use the condition `vahadane`, which learns once.

    >>> normalized = Vahadane().fit(target).transform(tiles)  # uint8 (N, H, W, 3)
    """

    TILE_PIXELS = SLIDE_PIXELS = 2**17

    def _estimate(self, samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        estimates, found = super()._estimate(samples)
        for index in np.flatnonzero(found):
            sample, estimate = read_only(samples[index]), estimates[index]
            stains = _learn_stains(sample)
            found[index] = stains[0] @ stains[1] <= MOST_OVERLAP
            if found[index]:
                estimate[:6] = stains.flat
                measure_strength(sample_density(sample), len(sample), estimate)
        return estimates, found


def _learn_stains(pixels: np.ndarray) -> np.ndarray:
    try:
        import spams
        from staintools import VahadaneStainExtractor
    except ImportError as error:
        raise InputError(
            f"Vahadane needs StainTools and SPAMS ({error}). Choose 'macenko_slide', "
            "or add them with: pip install 'sitesig[vahadane]'"
        ) from error
    # StainTools learns for one second of the clock, on every core, and has no argument to change that.
    # A fixed number of steps on one thread gives the same answer on every run.
    repeatable = partial(spams.trainDL, iter=_LEARNING_STEPS, batchsize=512, numThreads=1)
    with _ONE_AT_A_TIME, patch.object(spams, "trainDL", repeatable):
        # A copy, since StainTools overwrites the zeros of its input.
        return VahadaneStainExtractor.get_stain_matrix(pixels[None].copy())
