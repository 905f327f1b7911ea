"""Several tables joined on patient: a column's cells from all of them, and one value for each key."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from sitesig.clinical.barcodes import patient_of
from sitesig.clinical.columns import BARCODE_NAMES, PATIENT_NAMES, SLIDE_NAMES, find_column
from sitesig.clinical.settings import Columns
from sitesig.clinical.values import listed, one_spelling, text_key
from sitesig.errors import InputError
from sitesig.settings import suggest


@dataclass(frozen=True)
class JoinedTables:
    """`rows` has source, patient and slide for each row of each table, indexed by table and row."""

    tables: Mapping[str, pd.DataFrame]
    rows: pd.DataFrame

    def find(self, name: str) -> dict[str, str]:
        """The column that the name means, in each table that has one."""
        found = {source: find_column(table.columns, name) for source, table in self.tables.items()}
        return {source: column for source, column in found.items() if column}

    def has(self, name: str) -> bool:
        return bool(self.find(name))

    def cells(self, name: str) -> pd.DataFrame:
        """The rows of every table that has this column, with its cell as `value`."""
        _require(self.tables, name)
        values = pd.concat({source: self.tables[source][at] for source, at in self.find(name).items()})
        return self.rows.loc[values.index].assign(value=values)

    def where(self, name: str) -> str:
        """The column and its files, for a message."""
        return f"Column '{name}' of {', '.join(self.find(name))}"


def join_tables(tables: Mapping[str, pd.DataFrame], columns: Columns) -> JoinedTables:
    for name in (columns.patient, columns.site, columns.slide, columns.mpp):
        if name:
            _require(tables, name)
    rows = pd.concat({source: _identities(source, table, columns) for source, table in tables.items()})
    # Were `p1` and `P1` two patients, one person could be trained and tested on.
    return JoinedTables(tables, rows.assign(patient=one_spelling(rows["patient"], text_key)))


def single_values(cells: pd.DataFrame, key: str, what: str, remedy: str = "Correct the table.") -> pd.Series:
    """The `value` of each key that has one. Equal rows merge, and a conflict is refused by name."""
    stated = cells.dropna(subset=[key, "value"])
    distinct = stated.drop_duplicates([key, "value"])
    conflicts = sorted(distinct.loc[distinct.duplicated(key), key].unique())
    if conflicts:
        first = stated[stated[key] == conflicts[0]]
        others = f" The same goes for {listed(conflicts[1:])}." if conflicts[1:] else ""
        raise InputError(
            f"{key.capitalize()} '{conflicts[0]}' has more than one {what} in "
            f"{', '.join(sorted(set(first['source'])))}: {listed(sorted(set(map(str, first['value']))))}."
            f"{others} {remedy}"
        )
    return distinct.set_index(key)["value"].sort_index()


def _require(tables: Mapping[str, pd.DataFrame], name: str) -> None:
    present = [column for table in tables.values() for column in table.columns]
    if find_column(present, name) is None:
        raise InputError(f"There is no column '{name}' in {', '.join(tables)}. {suggest(name, present)}")


def _identities(source: str, table: pd.DataFrame, columns: Columns) -> pd.DataFrame:
    slide = find_column(table.columns, *([columns.slide] if columns.slide else SLIDE_NAMES))
    slides = table[slide] if slide else pd.Series(index=table.index, dtype="str")
    return pd.DataFrame({"source": source, "patient": _patients(source, table, columns), "slide": slides})


def _patients(source: str, table: pd.DataFrame, columns: Columns) -> pd.Series:
    if column := find_column(table.columns, *_preferring(columns.patient, PATIENT_NAMES)):
        if table[column].isna().all():
            raise InputError(f"Column '{column}' of {source} is empty, but every row needs a patient.")
        return _barcodes(table[column]).fillna(table[column])
    for name in _preferring(columns.slide, BARCODE_NAMES):
        column = find_column(table.columns, name)
        if column and (barcodes := _barcodes(table[column])).notna().any():
            return barcodes
    if len(table.columns) == 1:
        raise InputError(f"{source} has one column, not of patients. Separate columns by commas or tabs.")
    raise InputError(
        f"{source} has no patient column. Name it with --patient or `columns: {{patient: NAME}}`. "
        f"{suggest('patient', table.columns)}"
    )


def _barcodes(cells: pd.Series) -> pd.Series:
    return cells.map(patient_of, na_action="ignore").astype("str")


def _preferring(given: str | None, known: Sequence[str]) -> Sequence[str]:
    return (given, *known) if given else known
