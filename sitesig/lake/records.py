"""The lineage: a record for each piece of work, and a manifest for each state of an asset."""

from contextlib import suppress
from functools import cache, cached_property
from importlib import metadata
from typing import Any

from pydantic import BaseModel, ConfigDict

from sitesig.lake.fingerprint import digest_value

_LIBRARIES = (
    "sitesig",
    "numpy",
    "pandas",
    "pyarrow",
    "scipy",
    "numba",
    "openslide-bin",
    "tifffile",
    "imagecodecs",
    "opencv-python-headless",
    "keras",
    "keras-hub",
    "tensorflow",
    "openvino",
)


@cache
def library_versions() -> dict[str, str]:
    versions = {}
    for library in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[library] = metadata.version(library)
    return versions


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True)


class StoredFile(_Stored):
    path: str  # relative to the lake
    sha256: str


class Record(_Stored):
    """What a piece of work read and wrote. It is written last, so it marks the work as done."""

    operation: str
    version: int
    fingerprint: str
    inputs: dict[str, str]
    settings: dict[str, Any]
    files: dict[str, StoredFile]
    facts: dict[str, Any]  # results too small for a file
    libraries: dict[str, str]
    device: str
    run: str | None
    created: str

    @property
    def name(self) -> str:
        return f"{self.operation}/{self.fingerprint}"

    @property
    def content_digest(self) -> str:
        return digest_value([self.files, self.facts])


class Manifest(_Stored):
    """One state of an asset: its files, the work behind them, and all that they were made from."""

    asset: str
    cohort: str | None
    fingerprint: str
    files: dict[str, StoredFile]
    pieces: list[str]  # names of records
    upstream: list[tuple[str | None, str, str]]  # cohort, asset, manifest version
    settings: dict[str, Any]  # the study file's keys that were read

    @cached_property
    def version(self) -> str:
        return digest_value(self)


def file_columns(file: StoredFile | None) -> dict[str, str | None]:
    return {"file": file.path if file else None, "sha256": file.sha256 if file else None}
