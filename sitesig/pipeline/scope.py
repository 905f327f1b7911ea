"""What a step works through. It notes every table and setting that the step reads, for the manifest."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, cast

import pandas as pd

from sitesig.errors import RunError
from sitesig.lake.fingerprint import Work, digest_value, plain
from sitesig.lake.records import Manifest, Record, StoredFile
from sitesig.lake.schema import Table, read_frame
from sitesig.lake.store import Draft
from sitesig.lake.tables import TABLES
from sitesig.pipeline import progress
from sitesig.study.file import Study
from sitesig.study.settings import GIVEN_SCORES, Cohort, StudySettings

_COHORT_PREFIX = "cohort."
# Steps also read properties, which the user knows by the keys that they follow from.
_KEY_BEHIND = {
    **dict.fromkeys(("outcome_names", "patient_columns", "labelled_columns"), "outcomes"),
    "has_slides": "slides",
    "from_tcga": "gdc",
    "mosaic_conditions": "mosaics",
}

Read = TypeVar("Read")
_last_read: dict[Callable[["Scope"], Any], tuple["Scope", Any]] = {}


@contextmanager
def freeing_recalled() -> Iterator[None]:
    """Afterwards free what `Scope.recall` keeps, which can be a cohort's features."""
    try:
        yield
    finally:
        _last_read.clear()


class NotComputed(Exception):
    """A dry run has reached work that the lake does not hold."""


class _Noting:
    """Stands in for a settings object, and notes which of its keys are read."""

    def __init__(self, settings: Any, notes: dict[str, Any], prefix: str = "") -> None:
        self._settings, self._notes, self._prefix = settings, notes, prefix

    def __getattr__(self, key: str) -> Any:
        value = getattr(self._settings, key)
        self._notes[self._prefix + key] = plain(value)
        return value


class Scope:
    """One step's view of one cohort, or of the whole study if `cohort_name` is None."""

    def __init__(
        self, study: Study, cohort_name: str | None, run: str | None = None, *, dry: bool = False
    ) -> None:
        self.dry = dry
        self.study = study
        self.cohort_name = cohort_name
        self.lake = study.open_lake(run)
        self.pieces: dict[str, bool] = {}  # record name -> whether this step computed it
        self.postponed = 0  # tasks that failed for a cause that may pass
        self._settings_read: dict[str, Any] = {}
        self._upstream: dict[tuple[str | None, str], Manifest] = {}
        self._checked: dict[tuple[str | None, str], tuple[Manifest | None, str | None]] = {}

    def of_cohort(self, name: str) -> "Scope":
        """A view of one cohort for a step that spans them. Its work counts as this step's."""
        scope = Scope(self.study, name, self.lake.run, dry=self.dry)
        scope.pieces, scope._checked = self.pieces, self._checked
        return scope

    @property
    def settings(self) -> StudySettings:
        return cast(StudySettings, _Noting(self.study.settings, self._settings_read))

    @property
    def cohort(self) -> Cohort:
        cohort = self.study.settings.cohorts[cast(str, self.cohort_name)]
        return cast(Cohort, _Noting(cohort, self._settings_read, _COHORT_PREFIX))

    @property
    def cohort_names(self) -> list[str]:
        return list(self.settings.cohorts)

    @property
    def conditions(self) -> list[str]:
        """The names under which the cohort has results; the first is the headline."""
        if self.cohort.scores.columns:
            return [GIVEN_SCORES]
        return list(self.cohort.features) or [*self.settings.conditions, *self.settings.other_encoders]

    def report_progress(self, action: str, done: int, total: int) -> None:
        progress.report(f"{self.cohort_name or 'study'}: {action}", done, total)

    def announce(self, message: str) -> None:
        progress.announce(f"{self.cohort_name}: {message}")

    def why_outdated(self, cohort: str | None, asset: str) -> str | None:
        """Why the asset's current manifest cannot be used, or None if it can."""
        return self._check(cohort, asset)[1]

    def _check(self, cohort: str | None, asset: str) -> tuple[Manifest | None, str | None]:
        if (cohort, asset) not in self._checked:
            manifest = self.lake.current(cohort, asset)
            problem = self._find_change(manifest) if manifest else f"{asset} has not been materialised"
            self._checked[cohort, asset] = manifest, problem
        return self._checked[cohort, asset]

    def _find_change(self, manifest: Manifest) -> str | None:
        for key, value in manifest.settings.items():
            holder: Any = self.study.settings
            if key.startswith(_COHORT_PREFIX):
                holder = holder.cohorts.get(manifest.cohort)
            name = key.removeprefix(_COHORT_PREFIX)
            if plain(getattr(holder, name, None)) != value:
                return f"`{_KEY_BEHIND.get(name, name)}` has changed since {manifest.asset} was materialised"
        for cohort, asset, version in manifest.upstream:
            current, problem = self._check(cohort, asset)
            if problem or current is None:
                return problem
            if current.version != version:
                return f"{asset} has changed since {manifest.asset} was materialised"
        return None

    def manifest(self, asset: str, cohort: str | None = None) -> Manifest:
        """An upstream asset. One that is out of date is refused, so no result mixes two states."""
        cohort = cohort or self.cohort_name
        manifest, problem = self._check(cohort, asset)
        if problem or manifest is None:
            raise RunError(f"{problem}. Materialise it and what follows it, or use `sitesig run`.")
        self._upstream[cohort, asset] = manifest
        return manifest

    def file(self, table: Table, cohort: str | None = None) -> StoredFile:
        return self.manifest(table.asset, cohort).files[table.file_name]

    def path(self, file: StoredFile) -> Path:
        if not self.lake.holds(file):
            raise RunError(
                f"{self.lake.path(file.path)} is missing or damaged. `sitesig run` makes it again."
            )
        return self.lake.path(file.path)

    def record(self, name: str) -> Record:
        """The record of work that an upstream table names."""
        if (record := self.lake.record(name)) is None:
            raise RunError(f"The record {name} is missing or damaged. `sitesig run` makes it again.")
        return record

    def frame(
        self, table: Table, cohort: str | None = None, *, columns: list[str] | None = None
    ) -> pd.DataFrame:
        return read_frame(self.path(self.file(table, cohort)), columns)

    def recall(self, read: Callable[["Scope"], Read]) -> Read:
        """`read(self)`, kept until the study or a table that it read changes, since steps ask many times.

        `read` may use nothing but settings and tables, and what it returns is shared, so must not be changed.
        """
        reader, value = _last_read.pop(read, (None, None))
        if reader is None or not self._would_read_as(reader):
            del value  # it can be large
            reader = Scope(self.study, self.cohort_name)
            reader._checked = self._checked
            value = read(reader)
        _last_read[read] = reader, value
        self._upstream |= reader._upstream
        self._settings_read |= reader._settings_read
        return cast(Read, value)

    def _would_read_as(self, other: "Scope") -> bool:
        return (self.study, self.cohort_name) == (other.study, other.cohort_name) and all(
            self._check(*place) == (manifest, None) for place, manifest in other._upstream.items()
        )

    def require_unchanged(self, path: Path, digest: str) -> None:
        """Call after reading a user's file, so that no result is stored under its old content."""
        if self.lake.digest(path) != digest:
            raise RunError(f"{path} changed during the run. Run the study again.")

    def done(self, work: Work) -> Record | None:
        """The record of finished work, which then counts as a piece of this step."""
        record = self.lake.find(work)
        if record:
            self.pieces.setdefault(work.name, False)
        return record

    def once(self, work: Work, make: Callable[[Draft], None]) -> Record:
        """Call `make` unless this very work is already in the lake."""
        if record := self.done(work):
            return record
        if self.dry:
            raise NotComputed(work.name)
        # A manifest must be the same whether its work was computed or reused, so `make` notes nothing.
        noted = dict(self._settings_read), dict(self._upstream)
        with self.lake.writing(work) as draft:
            make(draft)
        self._settings_read, self._upstream = noted
        self.pieces[work.name] = True
        return cast(Record, self.lake.record(work.name))

    def derive(
        self,
        operation: str,
        version: int,
        make: Callable[[], Mapping[Table, pd.DataFrame]],
        *,
        reads: Iterable[Table] = (),
        records: Iterable[Record] = (),
        inputs: Mapping[str, str] | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> Record:
        """`once`, for tables that are made from upstream tables, other work's records and other inputs."""
        digests = {table.file_name: self.file(table).sha256 for table in reads}
        if pieces := [(record.name, record.content_digest) for record in records]:
            # Their order counts: it says which slide or condition each one is for.
            digests |= {**dict(pieces), "order": digest_value(pieces)}

        def write(draft: Draft) -> None:
            for table, frame in make().items():
                table.write(frame, draft.file(table.file_name))

        return self.once(Work(operation, version, {**digests, **(inputs or {})}, settings or {}), write)

    def publish(self, asset: str, record: Record) -> Manifest:
        """Make the record's files current, less the tables that belong to the step's other assets."""
        of_others = {table.file_name for table in TABLES if table.asset != asset}
        manifest = Manifest(
            asset=asset,
            cohort=self.cohort_name,
            fingerprint=record.fingerprint,
            files={name: file for name, file in record.files.items() if name not in of_others},
            pieces=sorted(self.pieces),
            upstream=sorted(((*key, read.version) for key, read in self._upstream.items()), key=str),
            settings=self._settings_read,
        )
        self.lake.publish(manifest)
        return manifest
