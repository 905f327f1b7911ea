"""Naming the first place where a table or a page is not what it should be."""

import re
from html import unescape

import numpy as np
import pandas as pd

_TOLERANCE = 1e-6
_NAMING_COLUMNS = 6


def first_difference(stored: pd.DataFrame, again: pd.DataFrame) -> str | None:
    """Over the columns of `again`."""
    if len(stored) != len(again):
        return f"has {len(stored):,} rows, but computing it again gives {len(again):,}"
    for name in again:
        theirs, ours = stored[name], again[name]
        if pd.api.types.is_float_dtype(theirs):
            same = np.isclose(theirs, ours.astype(float), _TOLERANCE, _TOLERANCE, equal_nan=True)
        else:
            same = (theirs.astype("str").fillna("") == ours.astype("str").fillna("")).to_numpy()
        if not same.all():
            row = int(same.argmin())
            names = stored.iloc[row, :_NAMING_COLUMNS].drop(name, errors="ignore").dropna()
            place = ", ".join(str(value) for value in names if not isinstance(value, float))
            return (
                f"has {name} = {theirs.iloc[row]} at ({place}), but computing it again gives {ours.iloc[row]}"
            )
    return None


def first_other_words(page: str, again: str) -> str | None:
    """Pictures aside, the two pages must be the same to the letter."""
    heading = "its start"
    theirs, ours = (re.sub(r'src="data:[^"]*"', "", one).splitlines() for one in (page, again))
    for line, expected in zip([*theirs, ""], [*ours, ""], strict=False):
        if re.search(r"<(h[1-4]|summary)>", expected):
            heading = f"'{_words(expected)}'"
        if line != expected:
            return f"says '{_words(line)}' under {heading}, but its tables give '{_words(expected)}'"
    return None


def _words(markup: str) -> str:
    return " ".join(unescape(re.sub(r"<span class=\"tools\">.*?</span>|<[^>]*>", " ", markup)).split())[:160]
