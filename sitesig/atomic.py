"""Writes that a reader sees whole or not at all."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from uuid import uuid4


def temporary_name(path: Path) -> Path:
    """A hidden name beside `path`, so that the rename stays on one file system."""
    return path.with_name(f".{uuid4().hex[:12]}.{path.name}")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a path to write to; it becomes `path` if the block ends without an error."""
    if not path.parent.is_dir():  # cheaper than the error that mkdir would catch
        path.parent.mkdir(parents=True, exist_ok=True)
    temporary = temporary_name(path)
    try:
        yield temporary
        temporary.replace(path)
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise


def write_json(path: Path, value: Any) -> None:
    with replacing(path) as temporary:
        temporary.write_text(json.dumps(value, indent=1, allow_nan=False), encoding="utf-8")


def read_json(path: Path) -> Any:
    """The file's value, or None if it is absent or damaged: either way it must be made again."""
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None
