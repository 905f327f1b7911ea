"""From cells to classes: spellings, bins, merged and dropped classes."""

from collections.abc import Callable, Iterable
from itertools import pairwise

import numpy as np
import pandas as pd

from sitesig.clinical.records import JoinedTables, single_values
from sitesig.clinical.settings import MOST_CLASSES, Outcome
from sitesig.clinical.survival import survival_classes
from sitesig.clinical.values import class_key, listed, number_in, numbers, one_spelling, without_na, yes_or_no
from sitesig.errors import InputError
from sitesig.settings import suggest

_MOST_NUMBERS_AS_CLASSES = 10
_QUARTILES = 4


def label_units(joined: JoinedTables, outcome: Outcome, units: pd.DataFrame) -> pd.DataFrame:
    """`units` (patients, or slides with their patients) with a `label`, or else the `reason` for none."""
    key = "slide" if "slide" in units else "patient"
    where = joined.where(outcome.source_columns[0])
    cells = [_cells_of(joined.cells(name), units) for name in outcome.source_columns]
    if outcome.survival:
        labels, reasons = survival_classes(outcome.survival, *cells, key=key, where=where)
    else:
        labels, reasons = _stated_values(outcome, cells[0], key), pd.Series(dtype="str")
    dropped = _dropped(outcome, labels, where)
    reasons = pd.concat([reasons, "class '" + labels[dropped] + "' is left out"])
    labels = _merged(outcome, labels[~dropped], where)
    if outcome.bins or (not outcome.merge and not outcome.keep and _is_continuous(labels)):
        labels = _binned(numbers(labels, where), outcome.bins or _QUARTILES)
    _refuse_many_classes(outcome, labels, where)
    label = units[key].map(labels).astype("str")
    reason = units[key].map(reasons).astype("str").fillna("no value").where(label.isna())
    return units.assign(outcome=outcome.name, label=label, reason=reason)


def _cells_of(cells: pd.DataFrame, units: pd.DataFrame) -> pd.DataFrame:
    cells = cells[cells["patient"].isin(units["patient"])]
    cells = cells.assign(value=without_na(cells["value"]))
    if "slide" not in units:
        return cells
    # A table that names no slides speaks for all of a patient's slides.
    by_slide = cells["slide"].notna().groupby(cells["source"]).transform("any")
    spread = cells[~by_slide].drop(columns="slide").reset_index(names=["table", "row"]).merge(units)
    return pd.concat([cells[by_slide].dropna(subset="slide"), spread.set_index(["table", "row"])])


def _stated_values(outcome: Outcome, cells: pd.DataFrame, key: str) -> pd.Series:
    remedy = "Correct the table."
    if key == "patient" and cells["slide"].notna().any():
        remedy = (
            "Correct the table or, if slides may differ, use `slide_outcomes` (in an audit, --per-slide)."
        )
    cells = cells.assign(value=one_spelling(cells["value"], _key_for(cells["value"])))
    return single_values(cells, key, f"value of '{outcome.source_columns[0]}'", remedy)


def _key_for(values: pd.Series) -> Callable[[str], str]:
    """In a column of nothing but yes and no, `1`, `Y` and `positive` are one class."""
    if all(yes_or_no(text) is not None for text in values.dropna().unique()):
        return lambda text: class_key(text) if yes_or_no(text) is None else str(yes_or_no(text))
    return class_key


def _among(labels: pd.Series, classes: Iterable[str], outcome: Outcome, where: str) -> pd.Series:
    key = _key_for(labels)
    present = {key(text): text for text in sorted(labels.unique())}
    for name in classes:
        if present and key(name) not in present:
            raise InputError(
                f"{where} has no class '{name}', which outcome '{outcome.name}' names. "
                f"{suggest(name, present.values())}"
            )
    return labels.isin([present.get(key(name)) for name in classes])


def _dropped(outcome: Outcome, labels: pd.Series, where: str) -> pd.Series:
    if not outcome.keep:
        return _among(labels, outcome.drop, outcome, where)
    kept = [source for name in outcome.keep for source in outcome.merge.get(name, (name,))]
    return ~_among(labels, kept, outcome, where)


def _merged(outcome: Outcome, labels: pd.Series, where: str) -> pd.Series:
    merged = labels.copy()
    taken = pd.Series(False, index=labels.index)
    for name, classes in outcome.merge.items():
        members = _among(labels, classes, outcome, where)
        if (twice := labels[members & taken]).size:
            raise InputError(f"Outcome '{outcome.name}' merges '{twice.min()}' into two classes. Choose one.")
        merged[members], taken = name, taken | members
    return one_spelling(merged, class_key)


def _is_continuous(labels: pd.Series) -> bool:
    """Mostly numbers, and too many for codes or grades. A stray word is then an error, not a class."""
    texts = labels.unique()
    found = sum(number_in(text) is not None for text in texts)
    return len(texts) > _MOST_NUMBERS_AS_CLASSES and 2 * found > len(texts)


def _binned(values: pd.Series, bins: int | tuple[float, ...]) -> pd.Series:
    """Each bin holds its lower edge. Quantile edges are observed values, so that labels read exactly."""
    if values.empty:
        return values.astype("str")
    if isinstance(bins, int):
        cuts = np.unique(np.quantile(values, np.arange(1, bins) / bins, method="higher"))
        # Where many share the least value, they form the first bin.
        above_least = values[values > values.min()]
        if cuts[0] == values.min() and above_least.size:
            cuts = np.unique([above_least.min(), *cuts[1:]])
    else:
        cuts = np.array(bins)
    edges = [f"{cut:.10g}" for cut in cuts]
    names = [f"<{edges[0]}", *(f"{low} to <{high}" for low, high in pairwise(edges)), f"≥{edges[-1]}"]
    return pd.Series(np.take(names, np.searchsorted(cuts, values, side="right")), values.index, dtype="str")


def _refuse_many_classes(outcome: Outcome, labels: pd.Series, where: str) -> None:
    classes = sorted(labels.unique())
    mostly_unique = len(classes) > _MOST_NUMBERS_AS_CLASSES and 2 * len(classes) > len(labels)
    if len(classes) > MOST_CLASSES or (mostly_unique and not outcome.bins):
        raise InputError(
            f"{where} gives outcome '{outcome.name}' {len(classes)} classes among {len(labels)} values: "
            f"{listed(classes)}. That is too many to learn; choose some with `keep`, or group them "
            "with `merge`."
        )
