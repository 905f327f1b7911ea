"""Digests of content, and the fingerprint that names a piece of work."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic_core import from_json, to_json

if TYPE_CHECKING:
    import pandas as pd

_FINGERPRINT_DIGITS = 32


def plain(value: Any) -> Any:
    """Settings objects, dataclasses and NumPy values as plain JSON, with NaN as null."""
    return from_json(to_json(value, inf_nan_mode="null", fallback=lambda array: array.tolist()))


def digest_value(value: Any) -> str:
    text = json.dumps(plain(value), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:_FINGERPRINT_DIGITS]


def digest_rows(frame: "pd.DataFrame") -> str:
    """A digest of some rows, for work that reads part of a table and must not depend on the rest."""
    return hashlib.sha256(frame.to_csv(index=False, lineterminator="\n").encode()).hexdigest()


def digest_file(path: Path) -> str:
    with path.open("rb", buffering=0) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True)
class Work:
    """All that decides a result. Raise `version` when the operation's code changes its output."""

    operation: str
    version: int
    inputs: Mapping[str, str] = field(default_factory=dict)
    settings: Mapping[str, Any] = field(default_factory=dict)

    @cached_property
    def fingerprint(self) -> str:
        return digest_value([self.operation, self.version, self.inputs, self.settings])

    @property
    def name(self) -> str:
        return f"{self.operation}/{self.fingerprint}"
