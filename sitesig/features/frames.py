"""A file of features as a frame with named columns."""

import re
from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from sitesig.clinical.columns import BARCODE_NAMES, PATIENT_NAMES, find_column
from sitesig.clinical.tables import read_table
from sitesig.clinical.values import numbers, without_na
from sitesig.errors import InputError, blaming_content

# Beyond this, a table was written by a program, and holding every cell as text would take gigabytes.
_LARGE_TEXT_BYTES = 40_000_000
_CELLS_SAMPLED = 20
_NUMBER_LIKE = re.compile(r"[-+−(]?[\d.,' ]*\d([eE][-+]?\d+)?[-)]?")


def reading_features(path: Path) -> AbstractContextManager[None]:
    if not path.is_file():
        raise InputError(f"There are no features at {path}. Check the path.")
    return blaming_content(
        lambda error: InputError(
            f"{path} cannot be read as features ({error}). Export it again, or remove it."
        )
    )


def read_frame(path: Path, identifiers: list[str]) -> tuple[pd.DataFrame, dict[str, InputError]]:
    """Identifiers as text and columns of mostly numbers as numbers; and the fault of each that has others."""
    identifiers = [*identifiers, *PATIENT_NAMES, *BARCODE_NAMES]
    with reading_features(path):
        if path.suffix.lower() in (".parquet", ".pq"):
            with pq.ParquetFile(path) as file:
                table = file.read()
            table.validate(full=True)
            frame = table.to_pandas()
            frame = frame if frame.index.names == [None] else frame.reset_index()
        elif path.suffix.lower() == ".npz":
            frame = _from_arrays(path)
        elif path.suffix.lower() in (".csv", ".tsv") and path.stat().st_size > _LARGE_TEXT_BYTES:
            frame = _large_text(path, identifiers)
        else:
            frame = read_table(path)
    frame = frame.rename(columns=str)
    if frame.columns.has_duplicates:
        raise InputError(
            f"{path} has two columns '{frame.columns[frame.columns.duplicated()][0]}'. Rename one."
        )
    text = {find_column(frame.columns, name) for name in identifiers}
    typed, faults = {}, {}
    for name, cells in frame.items():
        try:
            typed[name] = (
                identifier_text(cells) if name in text else _typed(cells, f"Column '{name}' of {path}")
            )
        except InputError as fault:
            typed[name], faults[name] = pd.to_numeric(cells, errors="coerce"), fault
    return pd.DataFrame(typed), faults


def identifier_text(cells: pd.Series) -> pd.Series:
    """One missing value makes floats of a column of integers, and `7.0` would not be patient `7`."""
    if pd.api.types.is_float_dtype(cells) and (cells.dropna() % 1 == 0).all():
        cells = cells.astype("Int64")
    return cells.astype("str")


def _from_arrays(path: Path) -> pd.DataFrame:
    with np.load(path) as file:
        arrays = dict(file)
    matrices = [array for array in arrays.values() if array.ndim == 2]
    if len(matrices) != 1:
        raise ValueError("it should hold one matrix, and an array `patient` or `slide`")
    names = {name.removesuffix("s"): array for name, array in arrays.items() if array.ndim == 1}
    names = {name: array for name, array in names.items() if len(array) == len(matrices[0])}
    if not names:
        raise ValueError(f"it needs an array `patient` or `slide` with {len(matrices[0])} names")
    text = {name: array.astype(str) for name, array in names.items()}
    return pd.concat([pd.DataFrame(text), pd.DataFrame(matrices[0]).add_prefix("feature_")], axis=1)


def _large_text(path: Path, identifiers: list[str]) -> pd.DataFrame:
    parsing = pyarrow.csv.ParseOptions(delimiter="\t" if path.suffix.lower() == ".tsv" else ",")
    with pyarrow.csv.open_csv(path, parse_options=parsing) as start:
        names = start.schema.names
    text = {column: pa.string() for name in identifiers if (column := find_column(names, name))}
    converting = pyarrow.csv.ConvertOptions(column_types=text)
    return pyarrow.csv.read_csv(path, parse_options=parsing, convert_options=converting).to_pandas()


def _typed(cells: pd.Series, where: str) -> pd.Series:
    if not pd.api.types.is_string_dtype(cells):
        return cells
    try:
        return pd.Series(pa.array(cells).cast(pa.float64()).to_numpy(zero_copy_only=False), cells.index)
    except pa.ArrowInvalid:
        sample = without_na(cells).dropna().head(_CELLS_SAMPLED)
    mostly_numbers = 2 * sum(bool(_NUMBER_LIKE.fullmatch(cell)) for cell in sample) > len(sample)
    return numbers(cells, where) if mostly_numbers else cells
