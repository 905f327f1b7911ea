"""Simulated cohorts of features whose truth is known."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import ndtri

FEATURES = 64
_SIGNATURE = 0.5  # the spread of site means in every feature, in within-site standard deviations
_SITE_LOG_ODDS = 0.8  # the spread of each class's log-odds between sites


@dataclass(frozen=True)
class Design:
    patients: int = 600
    sites: int = 15
    classes: int = 2
    most_slides: int = 1


@dataclass(frozen=True)
class Truth:
    best_auroc: float  # between any two classes, within a site; 0.5 is no signal
    signature: bool  # do features differ by site?
    prevalence_differs: bool


def simulate(design: Design, truth: Truth, rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    """Units (patient, site, label) and their features.

    Sites shrink geometrically, the last to an eighth of the first. Half the variance of a slide's features
    is its patient's, and a slide keeps its patient's label four times in five.
    """
    sizes = np.geomspace(8, 1, design.sites)
    site = rng.choice(design.sites, design.patients, p=sizes / sizes.sum())
    log_odds = rng.normal(0, _SITE_LOG_ODDS * truth.prevalence_differs, (design.sites, design.classes))

    def draw_labels(sites: np.ndarray) -> np.ndarray:
        return (log_odds[sites] + rng.gumbel(size=(len(sites), design.classes))).argmax(axis=1)

    patient = np.repeat(
        np.arange(design.patients), rng.integers(design.most_slides, size=design.patients) + 1
    )
    label = np.where(rng.random(len(patient)) < 0.8, draw_labels(site)[patient], draw_labels(site[patient]))

    features = rng.normal(size=(design.patients, FEATURES))[patient] + rng.normal(
        size=(len(patient), FEATURES)
    )
    features /= np.sqrt(2)
    features += rng.normal(0, _SIGNATURE * truth.signature, (design.sites, FEATURES))[site[patient]]
    # Class means lie on orthogonal axes, so any two are √2 × Φ⁻¹(AUROC) apart.
    axes = np.linalg.qr(rng.normal(size=(FEATURES, design.classes)))[0].T
    features += ndtri(truth.best_auroc) * axes[label]
    return pd.DataFrame({"patient": patient, "site": site[patient], "label": label}).astype(str), features
