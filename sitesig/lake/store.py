"""The lake: work is stored once under its fingerprint, and manifests name what is current."""

import hashlib
import os
import platform
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache
from itertools import groupby
from pathlib import Path
from typing import Any
from urllib.parse import quote

from filelock import FileLock
from pydantic import ValidationError

from sitesig.atomic import read_json, temporary_name, write_json
from sitesig.errors import InputError, RunError
from sitesig.lake.fingerprint import Work, digest_file, digest_value, plain
from sitesig.lake.records import Manifest, Record, StoredFile, library_versions
from sitesig.lake.sealed import read_sealed, write_sealed

FORMAT_VERSION = 1
_POINTERS = "current/*/[!.]*.json"
_ALWAYS_HASHED_BYTES = 256 * 1024  # hashing this much costs no more than looking its digest up


class Draft:
    """The files of a piece of work while they are being written."""

    def __init__(self, work: Work, folder: Path) -> None:
        self.work, self._folder = work, folder
        self.temporary: dict[str, Path] = {}
        self.facts: dict[str, Any] = {}
        self.device = f"cpu ({platform.machine()})"

    def final(self, name: str) -> Path:
        return self._folder / f"{self.work.fingerprint}.{name}"

    def file(self, name: str) -> Path:
        """Where to write the output `name`. One that is never written is left out of the record."""
        return self.temporary.setdefault(name, temporary_name(self.final(name)))


class Lake:
    def __init__(self, root: Path, run: str | None = None, *, study: str | None = None) -> None:
        """Studies that share a lake share its work, but a named `study` has its own current state."""
        self.root = root
        self.front = root if study is None else root / "studies" / study
        self.run = run
        self._format_file = root / "format.json"
        self._storing_lock = cache(lambda digit: self.lock(f"storing-{digit}"))
        if root.exists() and not root.is_dir():
            raise InputError(f"The lake {root} is a file. Set `lake:` to a folder.")
        if self._format_file.exists():
            self._check_format()

    def _check_format(self) -> None:
        stated = read_json(self._format_file)
        version = stated.get("format") if isinstance(stated, dict) else None
        if not isinstance(version, int):
            raise InputError(f"{self._format_file} is damaged. Restore it, or set `lake:` to a new folder.")
        if version > FORMAT_VERSION:
            raise InputError(
                f"The lake {self.root} has format {version}, and this sitesig reads format "
                f"{FORMAT_VERSION}. Upgrade sitesig; the lake was not touched."
            )

    def folder(self, *parts: str) -> Path:
        """A folder to write in. The lake comes into being with its first write."""
        if not self._format_file.exists():
            write_json(self._format_file, {"format": FORMAT_VERSION})
        folder = self.root.joinpath(*parts)
        folder.mkdir(parents=True, exist_ok=True)
        return folder

    def lock(self, name: str) -> FileLock:
        return FileLock(self.folder("locks") / f"{name}.lock")

    def digest(self, path: Path) -> str:
        """SHA-256 of any file. A large one is hashed once, then recognised by its size and times."""
        status = path.stat()
        if status.st_size <= _ALWAYS_HASHED_BYTES:
            return hashlib.sha256(path.read_bytes()).hexdigest()
        # The change time catches a replacement that kept the old modification time.
        stamp = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        name = f"{digest_value(str(path.absolute()))}.json"
        seen = read_sealed(self.root / "seen" / name)
        if not seen or seen.get("stamp") != stamp:
            seen = {"stamp": stamp, "sha256": digest_file(path)}
            write_sealed(self.folder("seen") / name, seen)
        return seen["sha256"]

    def path(self, relative: str) -> Path:
        if os.path.isabs(relative) or ".." in relative.replace(os.sep, "/").split("/"):  # noqa: PTH117
            raise RunError(f"The lake {self.root} names a file outside itself: {relative}")
        return self.root / relative

    def holds(self, file: StoredFile) -> bool:
        try:
            return self.digest(self.path(file.path)) == file.sha256
        except FileNotFoundError:
            return False

    def record(self, name: str) -> Record | None:
        try:
            return Record.model_validate(read_sealed(self.path(f"files/{name}.json")))
        except ValidationError:
            return None

    def find(self, work: Work) -> Record | None:
        """The record of this work, if it is done and its files are undamaged."""
        record = self.record(work.name)
        return record if record and all(map(self.holds, record.files.values())) else None

    @contextmanager
    def writing(self, work: Work) -> Iterator[Draft]:
        """Store what the block writes to the draft, or nothing if it fails or another run was first."""
        with self.writing_all([work]) as [draft]:
            yield draft

    @contextmanager
    def writing_all(self, works: Sequence[Work]) -> Iterator[list[Draft]]:
        """`writing`, for many small pieces: neighbours with the same inputs are stored under one lock."""
        folders = {name: self.folder("files", name) for name in {work.operation for work in works}}
        drafts = [Draft(work, folders[work.operation]) for work in works]
        try:
            yield drafts
            for inputs, alike in groupby(drafts, lambda draft: draft.work.inputs):
                # Two runs' files can differ, as Keras dates its own, and the first may be in use by now.
                with self._storing_lock(digest_value(inputs)[0]).acquire(poll_interval=0.002):
                    for draft in alike:
                        if not self.find(draft.work):
                            self._store(draft)
        finally:
            for draft in drafts:
                for temporary in draft.temporary.values():
                    temporary.unlink(missing_ok=True)

    def _store(self, draft: Draft) -> None:
        work, files = draft.work, {}
        for name, temporary in list(draft.temporary.items()):
            if temporary.exists():
                temporary.replace(final := draft.final(name))
                del draft.temporary[name]
                files[name] = StoredFile(path=f"files/{work.name}.{name}", sha256=self.digest(final))
        record = Record(
            **plain(work),
            fingerprint=work.fingerprint,
            files=files,
            facts=plain(draft.facts),
            libraries=library_versions(),
            device=draft.device,
            run=self.run,
            created=datetime.now(UTC).isoformat(timespec="seconds"),
        )
        write_sealed(draft.final("json"), record.model_dump())

    def _pointer(self, cohort: str | None, asset: str) -> Path:
        folder = "study" if cohort is None else f"cohort={quote(cohort, safe='')}"
        return self.front / "current" / folder / f"{asset}.json"

    def publish(self, manifest: Manifest) -> None:
        if self.current(manifest.cohort, manifest.asset) != manifest:
            write_json(self.folder("manifests") / f"{manifest.version}.json", manifest.model_dump())
            write_json(self._pointer(manifest.cohort, manifest.asset), {"manifest": manifest.version})

    def withdraw(self, cohort: str | None, asset: str) -> None:
        """Stop calling the asset current. Its files and manifests stay."""
        self._pointer(cohort, asset).unlink(missing_ok=True)

    def stored_manifest(self, version: str) -> Manifest | None:
        """What is stored under this version, even if it has been altered since."""
        try:
            return Manifest.model_validate_json(self.path(f"manifests/{version}.json").read_bytes())
        except (FileNotFoundError, ValidationError):
            return None

    def manifest(self, version: str) -> Manifest | None:
        manifest = self.stored_manifest(version)
        return manifest if manifest and manifest.version == version else None

    def current_version(self, cohort: str | None, asset: str) -> str | None:
        return _pointed_at(self._pointer(cohort, asset))

    def current(self, cohort: str | None, asset: str) -> Manifest | None:
        version = self.current_version(cohort, asset)
        return self.manifest(version) if version else None

    def mutable_files(self) -> list[Path]:
        """The study's current state: all that a run replaces, since other files are only ever added."""
        found = [*self.front.glob("*"), *self.front.glob(_POINTERS)]
        return [file for file in found if file.is_file()]

    def current_versions(self, *, of_all_studies: bool = False) -> list[str]:
        fronts = [self.root, *self.root.glob("studies/*")] if of_all_studies else [self.front]
        pointers = sorted(pointer for front in fronts for pointer in front.glob(_POINTERS))
        return list(filter(None, map(_pointed_at, pointers)))


def _pointed_at(pointer: Path) -> str | None:
    content = read_json(pointer)
    return str(content.get("manifest")) if isinstance(content, dict) else None
