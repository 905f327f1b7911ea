"""Downloads that resume, and get their name only once size and MD5 have passed."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from threading import Event

import httpx
from filelock import FileLock

from sitesig.clinical.tcga.files import RemoteFile
from sitesig.clinical.tcga.web import PassingFault, Web
from sitesig.errors import RunError
from sitesig.parallel import most_in_flight, stream_map

_WHOLE_COPIES_TRIED = 3
_FAILURES_OF_AN_OUTAGE = 5


@dataclass(frozen=True)
class DownloadPlan:
    files: int  # still to fetch
    bytes: int
    peak_bytes: int  # the most that they take on disk at once
    free_bytes: int


class Downloader:
    """Fills `folder`, which is sitesig's own. `held` is a folder that gdc-client filled, and is only read."""

    def __init__(self, web: Web, folder: Path, *, held: Path | None = None) -> None:
        self._web, self._folder, self._held = web, folder, held
        self._stopped = Event()

    def plan(self, files: Sequence[RemoteFile], *, discard: bool = False) -> DownloadPlan:
        """What is left to fetch, judged by sizes alone."""
        absent = [file for file in files if file.size not in map(_size, self._places(file))]
        sizes = sorted((max(file.size - _size(self._part(file)), 0) for file in absent), reverse=True)
        at_once = sizes[: most_in_flight(self._web.services.parallel_downloads)] if discard else sizes
        existing = next(path for path in (self._folder, *self._folder.absolute().parents) if path.exists())
        return DownloadPlan(len(absent), sum(sizes), sum(at_once), shutil.disk_usage(existing).free)

    def fetch(self, file: RemoteFile) -> Path:
        """A verified copy: the user's, an earlier download, or a new one."""
        *theirs, ours = self._places(file)
        if found := next(filter(file.matches, theirs), None):
            return found
        try:
            ours.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(ours.with_name(".lock")):
                if not file.matches(ours):
                    self._download(file, ours)
        except OSError as error:
            raise RunError(
                f"Could not save {file.name} in {self._folder}: {error.strerror}. Make room there and "
                "run again; the download resumes."
            ) from error
        return ours

    def fetch_each(self, files: Sequence[RemoteFile], *, discard: bool = False) -> Iterator[Path | RunError]:
        """Each file's path, or why it could not be had, in order; a few are fetched ahead in parallel.

        With `discard`, our own copy goes once the caller asks for the next; if the caller fails, it stays.
        Many failures in a row mean that the fault is not the files', and are raised.
        """

        def attempt(file: RemoteFile) -> Path | RunError:
            try:
                return self.fetch(file)
            except RunError as error:
                return error

        self._stopped.clear()
        threads, failures_in_a_row = self._web.services.parallel_downloads, 0
        # Without `stop`, Ctrl-C would wait for gigabytes.
        with closing(stream_map(attempt, files, threads=threads, stop=self._stopped.set)) as results:
            for file, result in zip(files, results, strict=True):
                failures_in_a_row = failures_in_a_row + 1 if isinstance(result, RunError) else 0
                if failures_in_a_row == _FAILURES_OF_AN_OUTAGE:
                    raise RunError(f"{failures_in_a_row} downloads in a row failed. {result}")
                yield result
                if discard and isinstance(result, Path) and result not in self._places(file)[:-1]:
                    result.unlink(missing_ok=True)

    def _places(self, file: RemoteFile) -> list[Path]:
        """Where a copy may be, ours last."""
        theirs = [file.path_in(self._held), self._held / file.name] if self._held else []
        return [*theirs, file.path_in(self._folder)]

    def _part(self, file: RemoteFile) -> Path:
        return file.path_in(self._folder).with_name(f"{file.md5}.part")

    def _download(self, file: RemoteFile, target: Path) -> None:
        part = self._part(file)
        for _ in range(_WHOLE_COPIES_TRIED):
            part.touch()
            # A round that adds bytes renews the attempts, so a large file survives any number of cuts.
            while (held := _size(part)) < file.size:
                self._web.patiently(lambda: self._extend(file, part, beyond=held), file.name)
            if file.matches(part):
                part.replace(target)
                return
            part.unlink()
        raise RunError(
            f"{file.name} failed its MD5 check in {_WHOLE_COPIES_TRIED} downloads from "
            f"{self._web.services.gdc}. If it comes from a manifest, export a new one."
        )

    def _extend(self, file: RemoteFile, part: Path, *, beyond: int) -> None:
        """Make the part longer than `beyond`, or raise."""
        offset = _size(part)
        headers = {"Accept-Encoding": "identity"}
        if offset:
            headers["Range"] = f"bytes={offset}-{file.size - 1}"
        url = f"{self._web.services.gdc}/data/{file.id}"
        try:
            with self._web.reply(url, file.name, headers=headers) as reply:
                start = _start_of(reply, file, offset)
                with part.open("r+b") as stream:
                    stream.truncate(stream.seek(start))
                    for chunk in reply.iter_bytes():
                        if self._stopped.is_set():
                            raise RunError(f"The download of {file.name} was stopped.")
                        stream.write(chunk)
                        if stream.tell() > file.size:
                            break
        except httpx.RequestError:
            if _size(part) <= beyond:
                raise
        if _size(part) <= beyond:
            raise PassingFault("the reply ended early")


def _start_of(reply: httpx.Response, file: RemoteFile, offset: int) -> int:
    """Where the reply's bytes belong. A server may ignore the range and send the whole file."""
    resumed = reply.status_code == httpx.codes.PARTIAL_CONTENT
    if reply.is_error:
        raise PassingFault(f"the server's file is shorter than the {file.size} bytes listed")
    if resumed and not reply.headers.get("Content-Range", "").startswith(f"bytes {offset}-"):
        raise PassingFault("the server resumed at the wrong place")
    start = offset if resumed else 0
    length = reply.headers.get("Content-Length", str(file.size - start))
    if length != str(file.size - start) or "html" in reply.headers.get("Content-Type", ""):
        raise PassingFault(f"the server sent something other than the {file.size} bytes listed")
    return start


def _size(path: Path) -> int:
    return path.stat().st_size if path.is_file() else 0
