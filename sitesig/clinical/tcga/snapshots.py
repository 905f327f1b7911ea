"""Raw replies and files, kept with their date and release. None is ever changed or removed."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path

from sitesig.atomic import replacing


@dataclass(frozen=True)
class Snapshot:
    kind: str  # which reader it is for
    request: str
    release: str
    fetched: str  # UTC, ISO 8601
    sha256: str
    path: Path


class Snapshots:
    """`KIND/DATE_HASH.ext`, and a record for each request and release in `KIND/records/`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def latest(self, kind: str, request: str) -> Snapshot | None:
        records = (self._folder / kind / "records").glob(f"{_short_hash(request)}_*.json")
        return max(filter(None, map(self._whole, records)), key=lambda found: found.fetched, default=None)

    def of_release(
        self, kind: str, request: str, release: str, suffix: str, fetch: Callable[[], bytes]
    ) -> Snapshot:
        """The snapshot of this request in this release, calling `fetch` only if there is none."""
        record = self._folder / kind / "records" / f"{_short_hash(request)}_{_short_hash(release)}.json"
        if found := self._whole(record):
            return found
        content = fetch()
        now, digest = datetime.now(UTC), hashlib.sha256(content).hexdigest()
        name = f"{now:%Y-%m-%d}_{digest[:16]}{suffix}"
        snapshot = Snapshot(kind, request, release, now.isoformat(), digest, self._folder / kind / name)
        _write(snapshot.path, content)
        _write(record, json.dumps(asdict(snapshot) | {"path": f"{kind}/{name}"}, indent=1).encode())
        return snapshot

    def _whole(self, record: Path) -> Snapshot | None:
        """None if the record or its file is absent or damaged."""
        try:
            fields = json.loads(record.read_bytes())
            snapshot = Snapshot(**fields | {"path": self._folder / fields["path"]})
            intact = hashlib.sha256(snapshot.path.read_bytes()).hexdigest() == snapshot.sha256
        except (FileNotFoundError, ValueError, TypeError, KeyError):
            return None
        return snapshot if intact else None


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _write(path: Path, content: bytes) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(content)
