"""Knowing in a moment that a run would have nothing to do, however large the study."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from sitesig.errors import explain
from sitesig.lake.fingerprint import digest_value
from sitesig.lake.query import CATALOG_FILE
from sitesig.lake.records import library_versions
from sitesig.lake.sealed import read_sealed, write_sealed
from sitesig.lineage.dossier import REPORT_FILE
from sitesig.models.sources import is_downloaded
from sitesig.pipeline.graph import steps_of
from sitesig.pipeline.scope import Scope
from sitesig.pipeline.staleness import own_reason
from sitesig.study.file import Study


class IdleNote:
    """What a complete run said. It holds while code, study, sources and lake stay the same."""

    def __init__(self, study: Study, assets: Collection[str], cohorts: Sequence[str]) -> None:
        self._study, self._lake = study, study.open_lake()
        self._steps = [
            (cohort, step)
            for step in steps_of(study)
            for cohort in (cohorts if step.per_cohort else [None])
            if step.name in assets
        ]
        self._name = f"idle-{digest_value([str(study.path), sorted(assets), cohorts])}.json"
        models = (study.settings.model, *study.settings.other_encoders.values())
        encoders = [study.locate(model.encoder) for model in models if not is_downloaded(model.encoder)]
        code = (stamp for stamp in _stamps([Path(__file__).parents[1]]) if "__pycache__" not in stamp[0])
        # Taken before the run, so that a change during it shows.
        self._before = digest_value(
            [study.settings, library_versions(), sorted(code), sorted(_stamps(encoders))]
        )

    def recall(self) -> dict[str, Any] | None:
        note = read_sealed(self._lake.root / "seen" / self._name)
        if not note or note.get("state") != self._state():
            return None
        try:
            moved = any(
                own_reason(self._study, cohort, step) for cohort, step in self._steps if step.reads_sources
            )
        except Exception as error:
            if explain(error):
                return None  # the run meets it too, and says so
            raise
        return None if moved else note["said"]

    def keep(self, said: dict[str, Any]) -> None:
        state, scope = self._state(), Scope(self._study, None)
        # Another run may have changed the lake since this one's steps.
        if not any(scope.why_outdated(cohort, step.name) for cohort, step in self._steps):
            write_sealed(self._lake.folder("seen") / self._name, {"state": state, "said": said})

    def _state(self) -> str:
        root, front = self._lake.root, self._lake.front
        places = [
            root / "files",
            root / "manifests",
            front / "current",
            front / CATALOG_FILE,
            front / REPORT_FILE,
        ]
        return digest_value([self._before, sorted(_stamps(places))])


def _stamps(places: Iterable[Path | os.DirEntry[str]]) -> Iterator[tuple[str, int, int, int]]:
    for place in places:
        if place.is_dir():
            yield from _stamps(list(os.scandir(place)))
        else:
            with suppress(FileNotFoundError):
                status = place.stat()
                yield os.fspath(place), status.st_size, status.st_mtime_ns, status.st_ctime_ns
