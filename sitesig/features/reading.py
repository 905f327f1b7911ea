"""Features from a table, a NumPy file, or a folder with a file for each slide."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from sitesig.clinical.columns import SLIDE_NAMES, find_column
from sitesig.clinical.records import join_tables
from sitesig.clinical.settings import Columns
from sitesig.errors import InputError
from sitesig.features.frames import read_frame, reading_features
from sitesig.features.selection import why_not_features

_PER_SLIDE_SUFFIXES = (".h5", ".hdf5", ".npy")
_HDF5_DATASETS = ("features", "feats")  # TRIDENT and CLAM; STAMP


@dataclass(frozen=True)
class Features:
    rows: pd.DataFrame  # patient and slide, of which one may be missing, and the number of tiles
    values: np.ndarray  # float32 (rows, features)
    columns: Mapping[str, str | None]  # each column of the source, with why it is not a feature


def feature_files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    found = [file for file in sorted(path.rglob("[!.]*")) if file.suffix.lower() in _PER_SLIDE_SUFFIXES]
    if not found:
        raise InputError(
            f"{path} holds no .h5 or .npy files. Give the folder with one for each slide; PyTorch's .pt "
            "files can run code, so they are not read."
        )
    return found


def read_features(
    path: Path,
    tables: Mapping[str, pd.DataFrame],
    columns: Columns,
    *,
    named: Sequence[str] = (),
    patterns: Sequence[str] = (),
) -> Features:
    """`tables` are the cohort's clinical tables by path, and `named` the columns that are its outcomes."""
    if path.is_dir():
        return _from_folder(path)
    if path.suffix.lower() == ".npy":
        return _in_table_order(path, tables, columns)
    identifiers = [name for name in (columns.patient, columns.slide, columns.site) if name]
    frame, faults = read_frame(path, identifiers)
    numeric = [str(name) for name, kind in frame.dtypes.items() if pd.api.types.is_numeric_dtype(kind)]
    clinical = [name for source, table in tables.items() if source != str(path) for name in table.columns]
    reasons = why_not_features(
        frame[numeric], named=[*named, *identifiers], clinical=clinical, patterns=patterns
    )
    used = [name for name in numeric if name not in reasons]
    if fault := next((faults[name] for name in used if name in faults), None):
        raise fault
    if not used:
        raise InputError(
            f"{path} has no numeric columns that can be features. Name them in `feature_columns`."
        )
    verdicts = {**dict.fromkeys(frame.columns, "text"), **reasons, **dict.fromkeys(used)}
    return Features(_identities(path, frame, columns), frame[used].to_numpy(np.float32), verdicts)


def _identities(path: Path, frame: pd.DataFrame, columns: Columns) -> pd.DataFrame:
    text = frame.select_dtypes("str")
    own = {
        key: name for key, name in columns if key in ("patient", "slide") and name and find_column(text, name)
    }
    try:
        return join_tables({str(path): text}, Columns(**own)).rows.reset_index(drop=True).assign(tiles=1)
    except InputError:
        if slide := own.get("slide") or find_column(text, *SLIDE_NAMES):
            return pd.DataFrame({"patient": None, "slide": text[find_column(text, slide)], "tiles": 1})
        raise InputError(f"{path} needs a column `patient` or `slide`, to say whose each row is.") from None


def _numbered(rows: pd.DataFrame, values: np.ndarray) -> Features:
    return Features(rows, values.astype(np.float32), dict.fromkeys(map(str, range(values.shape[1]))))


def _in_table_order(path: Path, tables: Mapping[str, pd.DataFrame], columns: Columns) -> Features:
    values, (source, table) = _array(path), next(iter(tables.items()))
    if values.ndim != 2 or len(values) != len(table):
        raise InputError(
            f"{path} has shape {values.shape}, but needs a row for each of the {len(table)} rows of "
            f"{source}, in the same order. A .npz file with an array `patient` or `slide` needs no order."
        )
    return _numbered(_identities(Path(source), table, columns), values)


def _from_folder(folder: Path) -> Features:
    files, tiles = feature_files(folder), []
    means: list[np.ndarray] = []
    for file in files:
        array = np.atleast_2d(_array(file).squeeze())
        if array.ndim != 2 or (means and array.shape[1] != len(means[0])):
            raise InputError(
                f"{file} has shape {array.shape}, unlike {files[0].name}. Use one encoder a folder."
            )
        means.append(array.sum(axis=0, dtype=np.float64) / max(len(array), 1))
        tiles.append(len(array))
    names = [file.relative_to(folder).with_suffix("").as_posix() for file in files]
    return _numbered(pd.DataFrame({"patient": None, "slide": names, "tiles": tiles}), np.stack(means))


def _array(path: Path) -> np.ndarray:
    import h5py

    with reading_features(path):
        if path.suffix.lower() == ".npy":
            return np.load(path).astype(np.float32, copy=False)
        with h5py.File(path) as file:
            name = next((name for name in _HDF5_DATASETS if name in file), None)
            if name is None:
                raise ValueError(f"it has {', '.join(file) or 'nothing'}, but no `features` or `feats`")
            return file[name][()].astype(np.float32, copy=False)
