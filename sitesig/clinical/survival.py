"""A time to event, cut at a horizon."""

import pandas as pd

from sitesig.clinical.settings import Survival
from sitesig.clinical.values import class_key, listed, numbers, text_key, yes_or_no
from sitesig.errors import InputError

EVENT, EVENT_FREE = "event", "event_free"

_EVENT_WORDS = {"dead", "deceased", "died", "event", "progressed", "progression", "recurred", "relapsed"}
_CENSORED_WORDS = {"alive", "living", "censored", "no event"}


def survival_classes(
    survival: Survival, times: pd.DataFrame, events: pd.DataFrame, *, key: str, where: str
) -> tuple[pd.Series, pd.Series]:
    """The class of each key that has one, and the reason for those that cannot be classed.

    Several rows are follow-ups, in any order: the first event counts, or else the latest contact.
    """
    times = times.assign(time=numbers(times["value"], where))[["source", key, "time"]]
    events = events.assign(event=_happened(survival, events["value"]))[["source", key, "event"]]
    if set(times["source"]) == set(events["source"]):
        visits = times.assign(event=events["event"].to_numpy())
    else:
        visits = times.merge(events, on=key)
    visits = visits.dropna(subset=["time", "event"])
    negative = visits.loc[visits["time"] < 0, key]
    visits = visits[visits["time"] >= 0]
    last_contact = visits.groupby(key)["time"].max()
    first_event = visits[visits["event"] == 1].groupby(key)["time"].min().reindex(last_contact.index)
    labels = pd.Series(index=last_contact.index, dtype="str")
    labels[last_contact >= survival.horizon] = EVENT_FREE
    labels[first_event <= survival.horizon] = EVENT
    reasons = dict.fromkeys(negative[~negative.isin(labels.index)], "negative time")
    reasons |= dict.fromkeys(labels.index[labels.isna()], f"censored before {survival.horizon:g}")
    return labels.dropna(), pd.Series(reasons, dtype="str")


def _happened(survival: Survival, cells: pd.Series) -> pd.Series:
    texts = sorted(cells.dropna().unique())
    meaning: dict[str, bool | None] = {text: _usual_meaning(text) for text in texts}
    if survival.event_values:
        named = {class_key(value) for value in survival.event_values}
        meaning = {text: class_key(text) in named for text in texts}
    if None in meaning.values() or (survival.event_values and texts and not any(meaning.values())):
        raise InputError(
            f"Column '{survival.event}' holds {listed(texts)}. "
            "List those that mean an event under `survival`, as in `event_values: [relapse]`."
        )
    return cells.map(meaning).astype(float)


def _usual_meaning(text: str) -> bool | None:
    if text_key(text) in _EVENT_WORDS | _CENSORED_WORDS:
        return text_key(text) in _EVENT_WORDS
    return yes_or_no(text.partition(":")[0])  # cBioPortal writes `1:DECEASED`
