"""The folder in which an audit's study is written, and which the next audit takes over."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import yaml
from filelock import FileLock

from sitesig.arrays import write_array
from sitesig.atomic import replacing
from sitesig.errors import InputError
from sitesig.features.frames import identifier_text
from sitesig.lake.store import Lake
from sitesig.study.file import STUDY_FILE, Study, load_study
from sitesig.study.settings import StudySettings

Source: TypeAlias = pd.DataFrame | np.ndarray | str | Path

_FIRST_LINE = "# Written by `sitesig audit`, which replaces this file each time.\n"
_SAVED = "audited_"
_SAVED_ENDINGS = ("table.csv", "table.npy", "features.parquet", "features.npy")


@contextmanager
def claimed(folder: Path) -> Iterator[None]:
    """Audits that share the folder take turns, and one that fails leaves the one before it as it was."""
    study = folder / STUDY_FILE
    if folder.is_file() or (
        study.exists() and not study.read_bytes().startswith(_FIRST_LINE.strip().encode())
    ):
        raise InputError(f"{folder} is a file, or holds a study of yours. Give the audit another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / ".audit.lock"), TemporaryDirectory(prefix=".", dir=folder) as aside:
        copies = {file: Path(aside, str(number)) for number, file in enumerate(_replaceable(folder))}
        for file, copy in copies.items():
            shutil.copy2(file, copy)
        try:
            yield
        except BaseException:
            for file, copy in copies.items():
                copy.replace(file)
            raise


def _replaceable(folder: Path) -> list[Path]:
    lake = Lake(folder / StudySettings.model_fields["lake"].default)
    names = [STUDY_FILE, *(_SAVED + end for end in _SAVED_ENDINGS)]
    return [*filter(Path.is_file, map(folder.joinpath, names)), *lake.mutable_files()]


def write_study(folder: Path, settings: dict[str, Any]) -> Study:
    text = _FIRST_LINE + yaml.safe_dump(settings, sort_keys=False, allow_unicode=True)
    with replacing(folder / STUDY_FILE) as temporary:
        temporary.write_text(text, encoding="utf-8")
    return load_study(folder)


def as_file(source: Source, folder: Path, role: str) -> str:
    """The source's path from the study file. What is only in memory is saved beside that file."""
    if isinstance(source, str | Path):
        path = Path(source).expanduser().absolute()
        if not path.exists():
            raise InputError(f"The {role} cannot be found at {path}. Check the path.")
        return Path(os.path.relpath(path.parent.resolve() / path.name, folder)).as_posix()
    stem = folder / f"{_SAVED}{role}"
    if not isinstance(source, pd.DataFrame):
        write_array(path := stem.with_suffix(".npy"), np.asarray(source))
        return path.name
    frame = source.rename(columns=str)
    if frame.columns.has_duplicates:
        raise InputError(f"Two columns of the {role} have one name. Rename one.")
    if frame.index.names == [None] and not pd.api.types.is_integer_dtype(frame.index):
        frame = frame.rename_axis("patient")
    frame = frame.reset_index([name for name in frame.index.names if name and name not in frame])
    if role == "features":
        mixed = frame.select_dtypes(object, exclude="str")
        frame.astype(dict.fromkeys(mixed, "str")).to_parquet(
            path := stem.with_suffix(".parquet"), index=False
        )
    else:
        frame.apply(identifier_text).to_csv(path := stem.with_suffix(".csv"), index=False)
    return path.name
