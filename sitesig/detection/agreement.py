"""Whether two scans of the same slides lead to the same result. None of it needs a label."""

from math import nan

import numpy as np


def embedding_agreement(first: np.ndarray, second: np.ndarray) -> dict[str, float]:
    """Row i of each (slides, D) is one slide.

    Embeddings are centred on the first scans' mean: raw ones are all alike, whatever they show.
    """
    centred = np.stack([first, second]).astype(float) - first.mean(axis=0)
    ones, others = centred / np.maximum(np.linalg.norm(centred, axis=2, keepdims=True), 1e-12)
    cosines = others @ ones.T
    rivals = np.where(np.eye(len(first), dtype=bool), -np.inf, cosines).max(axis=1)
    return {
        "cosine": float(cosines.diagonal().mean()),
        "matched": float(np.mean(cosines.diagonal() > rivals)),
    }


def score_agreement(first: np.ndarray, second: np.ndarray, threshold: float) -> dict[str, float]:
    """Lin's concordance, the mean absolute difference, and the share of slides that get the same call."""
    spread = first.var() + second.var() + (first.mean() - second.mean()) ** 2
    covariance = np.mean((first - first.mean()) * (second - second.mean()))
    return {
        "concordance": float(2 * covariance / spread) if spread else nan,
        "mean_difference": float(np.abs(first - second).mean()),
        "same_call": float(np.mean((first >= threshold) == (second >= threshold))),
    }
