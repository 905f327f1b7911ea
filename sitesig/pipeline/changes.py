"""The step that says how a cohort differs from its previous results."""

from collections.abc import Mapping

import pandas as pd

from sitesig.lake.fingerprint import Work
from sitesig.lake.records import Record, StoredFile
from sitesig.lake.schema import read_frame
from sitesig.lake.store import Draft
from sitesig.lake.tables.clinical import LABELS, PATIENTS
from sitesig.lake.tables.results import COHORT_CHANGES, OUTCOME_BIAS
from sitesig.lake.tables.slides import SLIDE_MANIFEST
from sitesig.pipeline.scope import Scope

# Each kind of thing: its table, the columns that may name it, and the column whose change counts.
_TRACKED = {
    "patient": (PATIENTS, ["patient"], "site"),
    "label": (LABELS, ["slide", "patient"], "label"),
    "slide": (SLIDE_MANIFEST, ["slide"], "digest"),
    "verdict": (OUTCOME_BIAS, ["condition"], "verdict"),
}
State = Mapping[str, StoredFile]


def track_changes(scope: Scope) -> Record:
    now = {kind: scope.file(table) for kind, (table, _, _) in _TRACKED.items()}
    before = _previous_state(scope, now)

    def make(draft: Draft) -> None:
        changes = pd.concat(_compare(scope, kind, before[kind], now[kind]) for kind in _TRACKED)
        COHORT_CHANGES.write(changes, draft.file(COHORT_CHANGES.file_name))
        draft.facts = {"before": before, "now": now}

    states = {"before": before, "now": now}
    inputs = {
        f"{kind}s {when}": file.sha256 for when, state in states.items() for kind, file in state.items()
    }
    return scope.once(Work(COHORT_CHANGES.name, 1, inputs), make)


def _previous_state(scope: Scope, now: State) -> State:
    """The last state that differs from this one, so that a run that finds nothing new keeps the changes."""
    manifest = scope.lake.current(scope.cohort_name, COHORT_CHANGES.asset)
    record = manifest and scope.lake.record(f"{COHORT_CHANGES.name}/{manifest.fingerprint}")
    if not record:
        return now
    before, last = (
        {kind: StoredFile(**file) for kind, file in record.facts[when].items()} for when in ("before", "now")
    )
    previous = before if all(last[kind].sha256 == now[kind].sha256 for kind in now) else last
    return previous if all(map(scope.lake.holds, previous.values())) else now


def _compare(scope: Scope, kind: str, before: StoredFile, after: StoredFile) -> pd.DataFrame:
    _, names, value = _TRACKED[kind]

    def values(file: StoredFile) -> dict[tuple[str, str], str]:
        rows = read_frame(scope.path(file)).dropna(subset=value)
        outcomes = rows.get("outcome", [""] * len(rows))
        keys = zip(rows[names[0]].fillna(rows[names[-1]]), outcomes, strict=True)
        return dict(zip(keys, rows[value], strict=True))

    old, new = values(before), values(after)
    rows = [
        (kind, _change(key in old, key in new), key[0], key[1] or None, old.get(key), new.get(key))
        for key in sorted(old.keys() | new.keys())
        if old.get(key) != new.get(key)
    ]
    return pd.DataFrame(rows, columns=COHORT_CHANGES.column_names)


def _change(was_there: bool, is_there: bool) -> str:
    return "changed" if was_there and is_there else "removed" if was_there else "added"
