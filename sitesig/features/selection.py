"""Which of a table's numeric columns are features. One that is an outcome in disguise would leak it."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase

from sitesig.clinical.columns import BARCODE_NAMES, PATIENT_NAMES, SITE_NAMES, column_key

_SMALLEST_SERIES = 16
_IDENTIFIERS = {column_key(name) for name in (*PATIENT_NAMES, *SITE_NAMES, *BARCODE_NAMES)}
_CLINICAL_WORDS = frozenset(
    [
        "id",
        "index",
        "unnamed",
        "fold",
        "split",
        "y",
        "label",
        "target",
        "class",
        "outcome",
        "pred",
        "prediction",
        "prob",
        "score",
        "status",
        "event",
        "censored",
        "survival",
        "time",
        "days",
        "months",
        "os",
        "dfi",
        "dfs",
        "dss",
        "pfi",
        "pfs",
        "stage",
        "grade",
    ]
)


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.casefold()) or [name]


def _in_a_series(names: Sequence[str]) -> set[str]:
    """Names that many share but for a number, as `Feature_7`, or whose last word many share."""
    found = set()
    for pattern in (lambda name: re.sub(r"\d+", "#", name), lambda name: _words(name)[-1]):
        sizes = Counter(map(pattern, names))
        found |= {name for name in names if sizes[pattern(name)] >= _SMALLEST_SERIES}
    return found


def why_not_features(
    numeric: Sequence[str], *, named: Collection[str], clinical: Collection[str], patterns: Sequence[str]
) -> dict[str, str]:
    """The reason for each numeric column that is left out.

    `named` are the columns that the study uses otherwise, `clinical` those of its other tables, and
    `patterns` the user's own choice, which settles all but identifiers and outcomes.
    """
    reserved, elsewhere = _IDENTIFIERS | set(map(column_key, named)), set(map(column_key, clinical))
    outcome_words = [_words(name) for name in named]
    series = _in_a_series(numeric)

    def reason(name: str) -> str | None:
        words = _words(name)
        if column_key(name) in reserved:
            return "an identifier, outcome or subgroup"
        if patterns:
            return None if any(fnmatchcase(name, one) for one in patterns) else "not among `feature_columns`"
        if name in series:
            return None
        if column_key(name) in elsewhere:
            return "also a column of the clinical table"
        if 2 * len(series) > len(numeric):
            return "not named like the series of features"
        if _CLINICAL_WORDS.intersection(words) or any(words[: len(one)] == one for one in outcome_words):
            return "named like an identifier or outcome"
        return None

    return {name: why for name in numeric if (why := reason(name))}
