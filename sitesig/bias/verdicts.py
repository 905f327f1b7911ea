"""From the evidence on a cohort's outcomes, in one condition, to a verdict on each."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import isnan, nan
from typing import Literal

from sitesig.bias.fdr import benjamini_hochberg
from sitesig.bias.results import FALSE_DISCOVERY_RATE, OutcomeEvidence

TOLERATED_INFLATION = 0.05

VerdictName = Literal["robust", "unresolved", "inflated", "site_driven", "undetectable", "not_assessable"]


@dataclass(frozen=True)
class Verdict:
    verdict: VerdictName
    reason: str
    q_signal: float
    q_inflation: float


def decide_verdicts(evidence: Sequence[OutcomeEvidence]) -> list[Verdict]:
    """A verdict for each outcome, with the false discovery rate controlled over all that can be assessed."""
    q_signal = benjamini_hochberg([nan if one.reason else one.p_signal for one in evidence]).tolist()
    q_inflation = benjamini_hochberg([nan if one.reason else one.p_inflation for one in evidence]).tolist()
    return [
        Verdict(
            *_decide(one, signal <= FALSE_DISCOVERY_RATE, inflated <= FALSE_DISCOVERY_RATE), signal, inflated
        )
        for one, signal, inflated in zip(evidence, q_signal, q_inflation, strict=True)
    ]


def _decide(evidence: OutcomeEvidence, signal: bool, inflated: bool) -> tuple[VerdictName, str]:
    if evidence.reason:
        return "not_assessable", evidence.reason
    verdict, reason = _with_signal(evidence, inflated) if signal else _without_signal(evidence, inflated)
    if isnan(evidence.auroc_preserved):
        reason += " Without scores from preserved-site folds, accuracy at an unseen site cannot be shown."
    if isnan(evidence.auroc_standard):
        reason += " Without scores from standard folds, inflation cannot be measured."
    if evidence.signal_test == "fixed_scores" and evidence.auroc_within_site_high < 0.5:
        reason += " The scores are below chance: check which class a high score means."
    return verdict, reason


def _with_signal(evidence: OutcomeEvidence, inflated: bool) -> tuple[VerdictName, str]:
    shown = f"The outcome is predicted {_where(evidence)} (AUROC {evidence.auroc_within_site:.2f})"
    standard = f"the standard AUROC of {evidence.auroc_standard:.2f}"
    if inflated:
        return (
            "inflated",
            f"{shown}, but {standard} overstates this, because it also rewards recognising the site.",
        )
    if isnan(evidence.inflation_high):
        return "unresolved", f"{shown}."
    if evidence.inflation_high < TOLERATED_INFLATION:
        return (
            "robust",
            f"{shown}, and {standard} overstates this by less than {TOLERATED_INFLATION}, if at all.",
        )
    return "unresolved", (
        f"{shown}. Inflation is not shown, but {standard} could overstate this "
        f"by as much as {evidence.inflation_high:.2f}."
    )


def _without_signal(evidence: OutcomeEvidence, inflated: bool) -> tuple[VerdictName, str]:
    hidden = f"an AUROC of up to {evidence.auroc_within_site_high:.2f} could go unnoticed in this cohort"
    if inflated:
        return "site_driven", (
            f"The standard AUROC of {evidence.auroc_standard:.2f} is inflated by recognising the site. "
            f"No signal is shown {_where(evidence)}, though {hidden}."
        )
    return "undetectable", f"No signal is shown {_where(evidence)}, and no inflation; {hidden}."


def _where(evidence: OutcomeEvidence) -> str:
    return "within sites" if isnan(evidence.auroc_preserved) else "within unseen sites"
