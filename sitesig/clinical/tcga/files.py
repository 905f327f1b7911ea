"""Files that the GDC holds, as its replies and its manifests describe them."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from sitesig.clinical.tables import read_table
from sitesig.errors import InputError

_MANIFEST_COLUMNS = ["id", "filename", "md5", "size"]


@dataclass(frozen=True, order=True)
class RemoteFile:
    """Known by `id` and `md5`: a revised file gets a new id."""

    name: str
    id: str
    md5: str
    size: int

    @classmethod
    def checked(cls, id: str, name: str, md5: str, size: Any) -> Self:
        """The id and the name become a path, so neither may lead out of its folder."""
        name = re.split(r"[/\\:]", name)[-1]
        if not re.fullmatch(r"[0-9a-fA-F-]{36}", id) or not name.strip(". ") or not name.isprintable():
            raise ValueError(f"'{id}' and '{name}' are not a file's UUID and name")
        if not re.fullmatch(r"[0-9a-fA-F]{32}", md5) or not str(size).isdecimal():
            raise ValueError(f"'{md5}' and '{size}' are not the MD5 and the size in bytes of {name}")
        return cls(name, id.lower(), md5.lower(), int(size))

    @classmethod
    def from_hit(cls, hit: dict[str, Any]) -> Self:
        return cls.checked(hit["file_id"], hit["file_name"], hit["md5sum"], hit["file_size"])

    def path_in(self, folder: Path) -> Path:
        """Where gdc-client would put it."""
        return folder / self.id / self.name

    def matches(self, path: Path) -> bool:
        if not path.is_file() or path.stat().st_size != self.size:
            return False
        with path.open("rb") as stream:
            digest = hashlib.file_digest(stream, lambda: hashlib.md5(usedforsecurity=False))
        return digest.hexdigest() == self.md5


def read_manifest(path: Path) -> tuple[RemoteFile, ...]:
    """Every file in a manifest from the GDC's portal."""
    table = read_table(path).rename(columns=str.lower)
    if absent := [name for name in _MANIFEST_COLUMNS if name not in table]:
        raise InputError(
            f"{path} is not a GDC manifest: it has no column '{absent[0]}'. Export one from the portal."
        )
    try:
        rows = table[_MANIFEST_COLUMNS].fillna("").itertuples(index=False)
        return tuple(sorted({RemoteFile.checked(*row) for row in rows}))
    except ValueError as error:
        raise InputError(f"{path}: {error}. Export the manifest again, and do not edit it.") from error
