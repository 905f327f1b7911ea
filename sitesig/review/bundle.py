"""The layout of a bundle, and reading one. Nothing in it is unpacked, imported or run."""

import json
import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from sitesig.errors import InputError, RunError
from sitesig.lake.records import Manifest, Record
from sitesig.lake.schema import Table
from sitesig.lake.tables.models import USER_FEATURES
from sitesig.lake.tables.slides import TILES
from sitesig.lineage.dossier import Dossier

FORMAT = 1
INDEX, CHECKSUMS, README = "bundle.json", "SHA256SUMS", "README.txt"
MANIFESTS, RECORDS = "lineage/manifests.json", "lineage/records.jsonl"
LEFT_OUT = (TILES, USER_FEATURES)
_LARGEST_FILE_BYTES = 2 * 1024**3


def slug(text: str, longest: int = 40) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "-", text)[:longest].strip("-")


def table_stem(cohorts: list[str], table: Table, cohort: str | None) -> str:
    folder = "study" if cohort is None else f"{cohorts.index(cohort) + 1}-{slug(cohort)}"
    return f"tables/{folder}/{table.name}"


def model_files(record: Record) -> list[str]:
    """The paths in the lake of what a bundle keeps of a model: a head, or a network's scores."""
    is_model = record.operation in ("fit_heads", "fine_tune")
    return [file.path for name, file in record.files.items() if is_model and name.endswith((".npz", ".npy"))]


def model_name(path: str) -> str:
    return f"models/{PurePosixPath(path).name}"


@dataclass(frozen=True)
class Bundle:
    """A .zip file, or the folder that it was unpacked to."""

    path: Path

    @cached_property
    def _archive(self) -> zipfile.ZipFile | None:
        try:
            return None if self.path.is_dir() else zipfile.ZipFile(self.path)
        except zipfile.BadZipFile:
            raise InputError(f"{self.path} is not a whole .zip file. Get the bundle again.") from None

    def names(self) -> Iterator[str]:
        if self._archive:
            return (name for name in self._archive.namelist() if not name.endswith("/"))
        return (file.relative_to(self.path).as_posix() for file in self.path.rglob("*") if file.is_file())

    def read(self, name: str) -> bytes:
        file = (self.path / name).resolve()
        if not file.is_relative_to(self.path.resolve()):
            raise InputError(f"The bundle {self.path} names a file outside itself: {name}")
        try:
            size = self._archive.getinfo(name).file_size if self._archive else file.stat().st_size
            if size > _LARGEST_FILE_BYTES:
                raise InputError(f"{name} in {self.path} is over 2 GB, which no export writes.")
            return self._archive.read(name) if self._archive else file.read_bytes()
        except (KeyError, zipfile.BadZipFile) as error:
            raise FileNotFoundError(name) from error

    def dossier(self) -> Dossier:
        name = INDEX
        try:
            if (version := json.loads(self.read(name))["format"]) != FORMAT:
                raise InputError(
                    f"{self.path} has format {version}, and this sitesig reads {FORMAT}. Upgrade it."
                )
            stored = json.loads(self.read(name := MANIFESTS))
            manifests = {key: Manifest(**one) for key, one in stored.items()}
            lines = self.read(name := RECORDS).splitlines()
            records = {one.name: one for one in map(Record.model_validate_json, lines)}
        except InputError:
            raise
        except (FileNotFoundError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise RunError(f"{name} of the bundle {self.path} is missing or damaged.") from None
        cohorts = sorted({one.cohort for one in manifests.values() if one.cohort is not None})
        return Dossier(
            manifests,
            records.get,
            lambda path: self.read(model_name(path)),
            lambda table, cohort: self.read(f"{table_stem(cohorts, table, cohort)}.parquet"),
        )
