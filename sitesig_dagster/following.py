"""Progress of a run whose steps are in other processes, read from Dagster's event log."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dagster as dg

from sitesig.pipeline import progress
from sitesig_dagster.assets.metadata import ACTION

_SECONDS_BETWEEN_LOOKS = 2


@contextmanager
def following(instance: dg.DagsterInstance, tags: dict[str, str], name: str, assets: int) -> Iterator[None]:
    ended, done = threading.Event(), Counter[str]()

    def show(event: Any) -> None:
        if event.is_step_materialization:
            action, more, total = "assets", 1, assets
        elif ACTION in (metadata := event.step_output_data.metadata):
            action, more, total = (metadata[key].value for key in (ACTION, "done", "of"))
        else:
            return
        done[action] += more
        progress.report(f"{name}: {action}", done[action], total)

    def follow() -> None:
        kinds, cursor = {dg.DagsterEventType.STEP_OUTPUT, dg.DagsterEventType.ASSET_MATERIALIZATION}, None
        while not ended.wait(_SECONDS_BETWEEN_LOOKS):
            for run in instance.get_runs(dg.RunsFilter(tags=tags)):
                page = instance.get_records_for_run(run.run_id, cursor, kinds)
                cursor = page.cursor
                for record in page.records:
                    show(record.event_log_entry.dagster_event)

    thread = threading.Thread(target=follow, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
