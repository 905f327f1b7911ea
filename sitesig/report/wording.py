"""How figures and verdicts are put into words, on the page and in the terminal."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

MISSING = "–"


class Explanation(NamedTuple):
    meaning: str
    advice: str | None = None


VERDICTS = {
    "robust": Explanation(
        "There is signal within sites, and any inflation is below 0.05.",
        "Report the unseen-site AUROC, and confirm it on an external cohort.",
    ),
    "unresolved": Explanation(
        "There is signal within sites; inflation is neither shown nor bounded.",
        "Report the unseen-site AUROC. More patients or sites would bound the inflation.",
    ),
    "inflated": Explanation(
        "There is signal within sites, but the standard figure overstates it.",
        "Do not report the standard AUROC alone: give the unseen-site and within-site figures.",
    ),
    "site_driven": Explanation(
        "The standard figure is inflated, and no signal within sites is shown.",
        "Do not report the standard AUROC. Gather patients of every class at each site.",
    ),
    "undetectable": Explanation(
        "Neither signal nor inflation is shown; the interval says how much could hide.",
        "Try more patients or a stronger encoder before concluding that there is nothing to find.",
    ),
    "not_assessable": Explanation(
        "The cohort cannot answer the question.",
    ),
}


def is_missing(value: Any) -> bool:
    return value is None or (isinstance(value, float) and math.isnan(value))


def decimal(value: float | None, digits: int = 2) -> str:
    return MISSING if is_missing(value) else f"{value:z.{digits}f}"


def probability(value: float | None) -> str:
    if value is None or is_missing(value):
        return MISSING
    return "< 0.001" if value < 0.001 else f"{value:.3f}"


def percent(share: float) -> str:
    return MISSING if is_missing(share) else f"{share:.0%}"


def count(value: float | None) -> str:
    return MISSING if is_missing(value) else f"{value:,.0f}"


def some(names: Sequence[str], most: int = 4) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def duration(hours: float) -> str:
    if hours < 2:
        return f"{math.ceil(60 * hours)} min"
    return f"{hours:.0f} hours" if hours < 72 else f"{hours / 24:,.0f} days"
