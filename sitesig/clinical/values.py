"""What a cell's text means: missing, a number, or one of several spellings of the same thing."""

import math
import re
import unicodedata
from collections.abc import Callable
from statistics import median

import pandas as pd

from sitesig.errors import InputError

_BRACKETED = ("not available", "not evaluated", "not applicable", "unknown", "discrepancy", "pending")
# "None" and "-" are left out: they are classes in "none/focal/diffuse" and "+/-".
_MISSING = [
    *("", "--", "'--", "?", ".", "n/a", "n.a.", "nan", "<na>", "null", "missing", "[completed]"),
    *("not reported", "not allowed to collect", "unknown", "not available", "not evaluated"),
    *("not applicable", "#n/a", "#value!", "#ref!", "#div/0!", "#name?", "#num!", "#null!"),
    *(f"[{words}]" for words in _BRACKETED),
]
_INVISIBLE = re.compile("[\u200b\u200e\u200f\u2060\ufeff]")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.IGNORECASE | re.ASCII)
_SPACED_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}([ ']\d{3})+([.,]\d+)?")
_THOUSANDS = r"[-+]?[1-9]\d{0,2}[.,]\d{3}"


def tidy(text: str) -> str:
    """Without the differences that nobody can see."""
    return " ".join(_INVISIBLE.sub("", unicodedata.normalize("NFC", text)).split())


def clean_cells(cells: pd.Series) -> pd.Series:
    """Trimmed, with every marker of a missing value as NA."""
    cells = cells.str.strip()
    unusual = cells.notna() & ~cells.str.isascii()
    if unusual.any():
        composed = [_INVISIBLE.sub("", unicodedata.normalize("NFC", cell)).strip() for cell in cells[unusual]]
        cells[unusual] = composed
    return cells.mask(cells.str.lower().isin(_MISSING))


def without_na(cells: pd.Series) -> pd.Series:
    """R's `NA` is missing wherever it cannot be an identifier."""
    return cells.mask(cells.isin(["NA", "na"]))


def text_key(text: str) -> str:
    """Equal for spellings that differ only in case, spacing or a final period."""
    return tidy(unicodedata.normalize("NFKC", text)).casefold().removesuffix(".")


def class_key(text: str) -> str:
    """As `text_key`, and equal for `1` and `1.0`, which are one class but would be two identifiers."""
    number = number_in(text)
    return text_key(text) if number is None else repr(number + 0.0)


def one_spelling(cells: pd.Series, key: Callable[[str], str]) -> pd.Series:
    """Every value in the commonest spelling of those that share its key."""
    counts = cells.value_counts()
    commonest: dict[str, str] = {}
    spelling = {
        text: commonest.setdefault(key(text), text)
        for text, _ in sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    }
    return cells.map(spelling).astype("str")


def _plain_digits(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).replace("−", "-")
    return re.sub("[ ']", "", text) if _SPACED_THOUSANDS.fullmatch(text) else text


def number_in(text: str) -> float | None:
    """The finite number that the text spells, with a decimal point or comma."""
    text = _plain_digits(text)
    if not _NUMBER.fullmatch(text):
        return None
    number = float(text.replace(",", "."))
    return number if math.isfinite(number) else None


def numbers(cells: pd.Series, where: str) -> pd.Series:
    """Floats, NaN where missing. Anything else is refused; `where` names the column for that message."""
    cells = without_na(cells)
    number_of = {text: number_in(text) for text in sorted(cells.dropna().unique())}
    if wrong := [text for text, number in number_of.items() if number is None]:
        raise InputError(
            f"{where} should hold numbers, but holds {listed(wrong)}. Correct or empty those cells."
        )
    if doubtful := _maybe_thousands([_plain_digits(text) for text in number_of]):
        raise InputError(
            f"{where} holds '{doubtful}', whose mark may stand for decimals or thousands. "
            "Save the numbers with a decimal point and no thousands separator."
        )
    return cells.map(number_of).astype(float)


def _maybe_thousands(texts: list[str]) -> str | None:
    """A mark is known to be the decimal one only from a value that could not be thousands."""
    whole = [abs(float(text)) for text in texts if "," not in text and "." not in text]
    has_commas = any("," in text for text in texts)
    for mark in ",.":
        marked = [text for text in texts if mark in text]
        if not marked or not all(re.fullmatch(_THOUSANDS, text) for text in marked):
            continue
        # Points alone are decimals, unless that makes outliers: 1.011 beside 900.
        if has_commas or (whole and median(whole) > 10 * median(abs(float(text)) for text in marked)):
            return marked[0]
    return None


def listed(texts: list[str], most: int = 5) -> str:
    """The first few, quoted, for a message."""
    more = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(f"'{text[:80]}'" for text in texts[:most]) + more


def yes_or_no(text: str) -> bool | None:
    key = class_key(text)
    if key in ("1.0", "yes", "y", "true", "positive", "pos"):
        return True
    return False if key in ("0.0", "no", "n", "false", "negative", "neg") else None
