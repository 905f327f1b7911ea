"""JSON files whose first line holds the SHA-256 of the rest, since no other file vouches for them."""

import hashlib
from pathlib import Path
from typing import Any

from pydantic_core import from_json, to_json

from sitesig.atomic import replacing

_OPENING = b'{"seal": "'


def _first_line(rest: bytes) -> bytes:
    return _OPENING + hashlib.sha256(rest).hexdigest().encode() + b'",'


def write_sealed(path: Path, value: dict[str, Any]) -> None:
    rest = to_json(value, indent=1, inf_nan_mode="null").removeprefix(b"{\n")
    with replacing(path) as temporary:
        temporary.write_bytes(_first_line(rest) + b"\n" + rest)


def read_sealed(path: Path) -> dict[str, Any] | None:
    """None if the file is absent or damaged. Format 1 allows a file without a seal."""
    try:
        content = path.read_bytes()
        first, _, rest = content.partition(b"\n")
        if first.startswith(_OPENING) and first != _first_line(rest):
            return None
        value = from_json(content)
    except (FileNotFoundError, ValueError):
        return None
    return value if isinstance(value, dict) else None
