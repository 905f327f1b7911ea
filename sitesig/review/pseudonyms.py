"""Replacing the names of patients and slides, and cutting paths short."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePosixPath
from typing import Any

import pandas as pd

from sitesig.lake.records import Record
from sitesig.lake.schema import Table
from sitesig.lake.tables.clinical import CLINICAL_SOURCES, EXCLUSIONS
from sitesig.lake.tables.models import ENCODER, FEATURE_COLUMNS
from sitesig.lake.tables.results import COHORT_CHANGES
from sitesig.lineage.brief import last_part, without_paths
from sitesig.slides.files import SLIDE_SUFFIXES

_UUID = r"[0-9A-Fa-f]{8}(-[0-9A-Fa-f]{4}){3}-[0-9A-Fa-f]{12}"
_PUBLIC = re.compile(
    rf"TCGA-[A-Z0-9]{{2}}-[A-Z0-9]{{4}}(-\d\d[A-Z]?(-\d\d[A-Z]?(-[A-Z]{{2}}[A-Z0-9]{{1,2}})?)?)?(\.{_UUID})?"
)
_NAME_KEYS = frozenset({"patient", "slide", "trained_on", "tested_slides"})
_TEXT_KEYS = frozenset({"excluded_reason", "warning", "warnings"})
_SHORTEST_CLEAR_NAME = 4
_BEFORE_A_NAME, _AFTER_A_NAME = (
    r"(?:(?<=identical to )|(?<=[:;] )|(?<=['/]))",
    r"(?=[,;']|\.(?!\d)| \(| of |$)",
)
_FILE_COLUMNS = ("source", "regions")


def _stem(path: str) -> str:
    """Unlike a slide's name, this does not depend on the files around it."""
    name = last_part(path)
    known = next(
        (suffix for suffix in SLIDE_SUFFIXES if name.lower().endswith(suffix)), PurePosixPath(name).suffix
    )
    return name[: len(name) - len(known)]


def _name_columns(table: Table, frame: pd.DataFrame) -> Iterator[pd.Series]:
    yield from (frame[column].dropna() for column in _NAME_KEYS & set(frame))
    if table is COHORT_CHANGES:
        yield frame.loc[frame["kind"] != "verdict", "name"].dropna()


def names_in(table: Table, frame: pd.DataFrame) -> set[str]:
    names = {name for column in _name_columns(table, frame) for name in column.unique()}
    files = (
        []
        if table is CLINICAL_SOURCES
        else [frame[column].dropna() for column in _FILE_COLUMNS if column in frame]
    )
    return names | {_stem(path) for paths in files for path in paths}


def assign(names: Iterable[str]) -> dict[str, str]:
    """Pseudonyms that sort as the names do, so that seeded folds and tests come out the same from them."""
    ordered, key, last_public = sorted(names), {}, ""
    for number, name in enumerate(ordered, start=1):
        if _PUBLIC.fullmatch(name):
            last_public = name
        elif not last_public:
            key[name] = f"ID-{number:06d}"
        else:
            key[name] = f"{last_public} ID-{number:06d}" if name.startswith("TCGA-") else f"id-{number:06d}"
    return key


class Scrubber:
    def __init__(self, key: Mapping[str, str]) -> None:
        self._key = key
        # A name such as 25 is a name only where a message quotes or lists one; elsewhere it is a figure.
        plain = {name for name in key if len(name) < _SHORTEST_CLEAR_NAME or not re.search(r"[^\d.,]", name)}
        anywhere, listed = (
            "|".join(map(re.escape, sorted(filter(None, names), key=len, reverse=True))) or "(?!)"
            for names in (key.keys() - plain, plain)
        )
        self._mention = re.compile(
            rf"(?<![^\W_])(?:{anywhere})(?![^\W_])|{_BEFORE_A_NAME}(?:{listed}){_AFTER_A_NAME}"
        )

    def name(self, name: str) -> str:
        return self._key.get(name, name)

    def text(self, text: str) -> str:
        return self._mention.sub(lambda found: self._key[found[0]], text)

    def table(self, table: Table, frame: pd.DataFrame) -> pd.DataFrame:
        def change(column: pd.Series, how: Any) -> None:
            frame.loc[column.index, str(column.name)] = column.map({one: how(one) for one in column.unique()})

        frame = frame.copy()
        if frame.empty:
            return frame
        for column in list(_name_columns(table, frame)):
            change(column, self.name)
        texts = (
            set() if table is FEATURE_COLUMNS else _TEXT_KEYS | ({"reason"} if table is EXCLUSIONS else set())
        )
        for name in set(frame) & texts:
            change(frame[name].dropna(), self.text)
        for name in set(frame) & {*_FILE_COLUMNS, *["name"] * (table is ENCODER)}:
            change(frame[name].dropna(), last_part if table in (CLINICAL_SOURCES, ENCODER) else self._file)
        if "weights" in frame:
            change(frame["weights"].dropna(), last_part)
        return frame

    def _file(self, path: str) -> str:
        return self.name(_stem(path)) + last_part(path).removeprefix(_stem(path))

    def record(self, record: Record) -> Record:
        changes = {"facts": self._value(record.facts), "settings": without_paths(record.settings)}
        return record.model_copy(update=changes)

    def _value(self, value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            return value if key == "study" else {name: self._value(one, name) for name, one in value.items()}
        if isinstance(value, list):
            return [self._value(one, key) for one in value]
        if isinstance(value, str) and key in _NAME_KEYS | _TEXT_KEYS:
            return self.name(value) if key in _NAME_KEYS else self.text(value)
        return last_part(value) if key == "weights" and isinstance(value, str) else value
