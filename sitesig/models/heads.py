"""Ridge heads on embeddings. One decomposition of the training rows serves any number of labellings."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from sitesig.errors import InputError

# Candidate penalties, as multiples of the number of features.
_PENALTIES = np.logspace(-2, 2, 13)
# A feature that barely varies in training would otherwise swamp the score of a patient in whom it does.
_MOST_STANDARD_DEVIATIONS = 6.0


@dataclass(frozen=True)
class RidgeHead:
    """A linear model of one-hot labels. A row's scores sum to 1, but may stray outside 0 to 1."""

    classes: tuple[str, ...]
    mean: np.ndarray  # (D,)
    scale: np.ndarray  # (D,)
    coefficients: np.ndarray  # (D, C)
    intercept: np.ndarray  # (C,)

    def predict(self, features: ArrayLike) -> np.ndarray:
        """Scores (N, C) for features (N, D), with columns in the order of `classes`."""
        return standardise(features, self.mean, self.scale) @ self.coefficients + self.intercept

    def save(self, path: str | Path) -> None:
        with Path(path).open("wb") as file:
            np.savez(file, allow_pickle=False, **vars(self))

    @classmethod
    def load(cls, path: str | Path) -> Self:
        with np.load(path) as arrays:
            return cls(**{**arrays, "classes": tuple(arrays["classes"].tolist())})


def fit_head(
    features: ArrayLike, labels: ArrayLike, patients: ArrayLike, *, weights: ArrayLike | None = None
) -> RidgeHead:
    """Fit on training rows only. A patient counts once, however many rows (slides) they have."""
    matrix, names = np.asarray(features, dtype=float), np.asarray(patients, dtype=str)
    classes, codes = np.unique(np.asarray(labels, dtype=str), return_inverse=True)
    if matrix.ndim != 2 or not matrix.size or not len(matrix) == len(codes) == len(names):
        raise InputError(
            f"A head needs features of shape (rows, columns), and a label and a patient for each row; "
            f"got {matrix.shape}, {len(codes)} labels and {len(names)} patients."
        )
    row_weights = np.ones(len(matrix)) if weights is None else np.asarray(weights, dtype=float)
    # Sums in floating point depend on their order, and a checkpoint's bytes should not.
    order = np.lexsort((codes, np.nansum(matrix, axis=1), names))
    ridge = Ridge(matrix[order], names[order], row_weights[order])
    solution, prevalence = ridge.solve(np.eye(len(classes))[codes[order], None, :])
    coefficients = ridge.basis @ solution[:, 0]
    intercept = prevalence[0] - ridge.centre @ coefficients
    return RidgeHead(tuple(classes.tolist()), ridge.mean, ridge.scale, coefficients, intercept)


def feature_moments(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation. A constant column's is infinite, which silences it."""
    known = np.isfinite(features)
    count = np.maximum(known.sum(axis=0), 1)
    mean = features.sum(axis=0, where=known, dtype=float) / count
    spread = np.sqrt(np.square(features - mean).sum(axis=0, where=known) / count)
    return mean, np.where(spread > 1e-10 * np.abs(mean), spread, np.inf)


def standardise(features: ArrayLike, mean: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """Clipped z-scores, in which a missing value stands at the mean."""
    scores = np.asarray(features) - mean
    scores[~np.isfinite(scores)] = 0
    scores /= scale
    return np.clip(scores, -_MOST_STANDARD_DEVIATIONS, _MOST_STANDARD_DEVIATIONS, out=scores)


class Ridge:
    """Training rows in their principal axes: all of a fit that does not depend on the labels."""

    def __init__(self, features: np.ndarray, patients: np.ndarray, weights: np.ndarray) -> None:
        _, patient, rows_of_patient = np.unique(patients, return_inverse=True, return_counts=True)
        self.weights = weights / rows_of_patient[patient]
        self.weights /= self.weights.mean()
        self.mean, self.scale = feature_moments(features)
        rows = standardise(features, self.mean, self.scale)
        self.centre = self.weights @ rows / len(rows)
        root_weights = np.sqrt(self.weights)[:, None]
        rows -= self.centre
        rows *= root_weights

        wide = rows.shape[1] > rows.shape[0]
        variances, axes = np.linalg.eigh(rows @ rows.T if wide else rows.T @ rows)
        real = variances > 1e-10 * variances[-1]
        self._variances = variances[real]
        self.basis = rows.T @ axes[:, real] / np.sqrt(self._variances) if wide else axes[:, real]
        self._weighted_rows = rows @ self.basis * root_weights
        self._penalties = _PENALTIES * max(np.isfinite(self.scale).sum(), 1)

    def project(self, features: np.ndarray) -> np.ndarray:
        """New rows in the principal axes, ready to be multiplied by a solution."""
        return (standardise(features, self.mean, self.scale) - self.centre) @ self.basis

    def solve(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Coefficients (axes, B, C) and intercepts (B, C) for B labellings, given as 0 or 1 (N, B, C).

        Each labelling gets the penalty with the highest marginal likelihood, which needs no inner folds.
        """
        rows, labellings, classes = targets.shape
        flat = targets.reshape(rows, -1)
        prevalence = (self.weights @ flat / rows).reshape(labellings, classes)
        moments = (self._weighted_rows.T @ flat).reshape(-1, labellings, classes)
        inverse = 1 / (self._variances + self._penalties[:, None])
        residual = rows * (prevalence * (1 - prevalence)).sum(axis=1) - inverse @ np.square(moments).sum(
            axis=2
        )
        complexity = np.log1p(self._variances / self._penalties[:, None]).sum(axis=1, keepdims=True)
        deviance = (rows - 1) * np.log(np.maximum(residual, 1e-12)) + complexity
        return moments * inverse[deviance.argmin(axis=0)].T[:, :, None], prevalence
