"""Which of a table's numeric columns are features. One that is an outcome in disguise would leak it."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from fnmatch import fnmatchcase

import pandas as pd

from sitesig.clinical.columns import BARCODE_NAMES, PATIENT_NAMES, SITE_NAMES, column_key

_SMALLEST_SERIES = 16
_IDENTIFIERS = {column_key(name) for name in (*PATIENT_NAMES, *SITE_NAMES, *BARCODE_NAMES)}
_CLINICAL_WORD = re.compile(
    "(id|index|unnamed|k?fold|split|y|label|target|class|outcome|pred|prediction|prob|logit|score|status|"
    "event|censored|survival|time|day|month|os|dfi|dfs|dss|pfi|pfs|stage|grade)s?"
)


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.casefold()) or [name]


def _in_a_series(names: Sequence[str], stem: Callable[[str], str]) -> set[str]:
    """The names whose stem many share, or most."""
    sizes = Counter(map(stem, names))
    enough = min(_SMALLEST_SERIES, max(len(names) // 2 + 1, 3))
    series = {one for one, size in sizes.items() if size >= enough and not _CLINICAL_WORD.fullmatch(one)}
    return {name for name in names if stem(name) in series}


def why_not_features(
    numeric: pd.DataFrame, *, named: Collection[str], clinical: Collection[str], patterns: Sequence[str]
) -> dict[str, str]:
    """The reason for each numeric column that is left out.

    `named` are the columns that the study uses otherwise, `clinical` those of its other tables, and
    `patterns` the user's own choice, which settles all but identifiers and outcomes.
    """
    reserved, elsewhere = _IDENTIFIERS | set(map(column_key, named)), set(map(column_key, clinical))
    names, outcome_words = list(numeric), [_words(name) for name in named]
    numbered = _in_a_series(names, lambda name: re.sub(r"[\W_]*\d+", "", name.casefold()))
    suffixed = _in_a_series(names, lambda name: _words(name)[-1])

    def reason(name: str) -> str | None:
        words = _words(name)
        if column_key(name) in reserved:
            return "an identifier, outcome or subgroup"
        if patterns:
            return None if any(fnmatchcase(name, one) for one in patterns) else "not among `feature_columns`"
        if any(words[: len(one)] == one for one in outcome_words):
            return "named like an identifier or outcome"
        if name in numbered:
            return None
        if column_key(name) in elsewhere:
            return "also a column of the clinical table"
        if name in suffixed:
            return None
        if 2 * len(numbered | suffixed) > len(names):
            return "not named like the series of features"
        if any(map(_CLINICAL_WORD.fullmatch, words)):
            return "named like an identifier or outcome"
        if (numeric[name].dropna().astype(float) % 1 == 0).all():
            return "whole numbers only, as a code or an identifier is"
        return None

    return {name: why for name in names if (why := reason(name))}
