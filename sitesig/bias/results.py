"""Results of the bias tests: flat records of scalars, in which NaN means "could not be computed"."""

from dataclasses import dataclass
from math import nan
from typing import Self

FALSE_DISCOVERY_RATE = 0.05
SCHEMES = ("standard", "preserved")


@dataclass(frozen=True)
class OutcomeEvidence:
    """What the out-of-fold scores of one outcome show. `_low` and `_high` bound 95% intervals."""

    n: int
    auroc_standard: float = nan
    auroc_standard_low: float = nan
    auroc_standard_high: float = nan
    auroc_preserved: float = nan
    auroc_preserved_low: float = nan
    auroc_preserved_high: float = nan
    # Over pairs from one site and fold: of the preserved-site scores, or without them the standard ones.
    auroc_within_site: float = nan
    auroc_within_site_low: float = nan
    auroc_within_site_high: float = nan
    # Of a model that knows nothing but each site's prevalence in the standard training folds.
    auroc_site_only: float = nan
    # auroc_standard − auroc_within_site
    inflation: float = nan
    inflation_low: float = nan
    inflation_high: float = nan
    p_signal: float = nan
    signal_test: str | None = None  # "refitted" or "fixed_scores"
    p_inflation: float = nan
    p_outcome_by_site: float = nan  # does prevalence differ between sites?
    p_scores_by_site: float = nan  # do the scores depend on site, given the outcome?
    # The one-sided t-tests of Howard et al. They are reported, and decide nothing.
    p_paper_standard: float = nan  # standard AUROC above 0.5
    p_paper_preserved: float = nan  # preserved-site AUROC above 0.5
    p_paper_drop: float = nan  # standard AUROC above preserved-site AUROC
    average_precision_standard: float = nan
    average_precision_preserved: float = nan
    average_precision_chance: float = nan
    brier_standard: float = nan
    brier_preserved: float = nan
    calibration_error_standard: float = nan
    calibration_error_preserved: float = nan
    reason: str | None = None  # why no verdict can be given

    @classmethod
    def not_assessable(cls, n: int, reason: str) -> Self:
        return cls(n=int(n), reason=reason)


@dataclass(frozen=True)
class SitePrediction:
    """How well site is predicted: macro one-versus-rest AUROC, its 95% interval, and a one-sided p."""

    auroc: float = nan
    ci_low: float = nan
    ci_high: float = nan
    p_value: float = nan
