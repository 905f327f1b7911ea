"""Where Dagster keeps a study's run history, which the command line and the UI share."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import dagster as dg
import yaml
from dagster._core.storage.event_log import SqliteEventLogStorage
from filelock import FileLock
from platformdirs import user_state_path

from sitesig.atomic import replacing
from sitesig.lake.fingerprint import digest_value
from sitesig.study.file import Study
from sitesig_dagster.cluster.services import DATABASE_VARIABLE, require_services

_CODE_LOCATION = """from sitesig.study.file import load_study
from sitesig_dagster.definitions import build_definitions

definitions = build_definitions(load_study({study!a}))
"""
# Dagster reads its home as a glob and as a URL. With one of these in it, it would miss its settings.
_PATTERN_CHARACTERS = set("[*?%#")


def dagster_home(study: Study) -> Path:
    """A folder beside the study file, outside the lake: Dagster's settings can name code to run."""
    home = study.path.parent / ".sitesig" / study.path.stem
    if set(str(home)) & _PATTERN_CHARACTERS:
        home = user_state_path("sitesig") / digest_value(str(study.path))
    settings = {
        "telemetry": {"enabled": False},
        "nux": {"enabled": False},
        # A run takes every core, so a second one at the same time would gain nothing.
        "concurrency": {"runs": {"max_concurrent_runs": 1}},
        "run_queue": {"dequeue_interval_seconds": 1},
        "compute_logs": {
            "module": "dagster._core.storage.noop_compute_log_manager",
            "class": "NoOpComputeLogManager",
        },
    }
    if study.settings.execution == "celery":
        require_services()
        # The workers have the cores, so several cohorts may run at once.
        settings |= {"storage": {"postgres": {"postgres_url": {"env": DATABASE_VARIABLE}}}, "concurrency": {}}
    with replacing(home / "dagster.yaml") as temporary:
        temporary.write_text(yaml.safe_dump(settings), encoding="utf-8")
    return home


def open_instance(home: Path) -> dg.DagsterInstance:
    # Dagster creates its tables on first use, which two processes must not do at once.
    with FileLock(home / "opening.lock"):
        return dg.DagsterInstance.from_config(str(home))


@contextmanager
def holding_event_log(instance: dg.DagsterInstance, run_id: str) -> Iterator[None]:
    """Dagster connects anew for each event, and SQLite syncs its file whenever the last connection closes."""
    storage = instance.event_log_storage
    with ExitStack() as held:
        if isinstance(storage, SqliteEventLogStorage):
            instance.all_logs(run_id)  # creates the run's database
            for shard in ("index", run_id):
                connection = held.enter_context(closing(sqlite3.connect(storage.path_for_shard(shard))))
                connection.execute("PRAGMA schema_version").fetchall()
        yield


def empty_folder() -> Path:
    """Dagster imports code, and reads a .env file, from its working folder. So that is never a study's."""
    folder = user_state_path("sitesig") / "empty"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def write_workspace(study: Study, home: Path) -> Path:
    """A code location that names the study itself, so that a worker needs to be told nothing."""
    # Python would prefer compiled code that came with the folder to what is written here.
    shutil.rmtree(home / "__pycache__", ignore_errors=True)
    code, workspace = home / "sitesig_study.py", home / "workspace.yaml"
    location = {
        "relative_path": code.name,
        "working_directory": str(empty_folder()),
        "location_name": "sitesig",
    }
    texts = {
        code: _CODE_LOCATION.format(study=str(study.path)),
        workspace: yaml.safe_dump({"load_from": [{"python_file": location}]}),
    }
    for path, text in texts.items():
        with replacing(path) as temporary:
            temporary.write_text(text, encoding="utf-8")
    return workspace
