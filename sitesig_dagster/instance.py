"""Where Dagster keeps a study's run history, which the command line and the UI share."""

import os
from pathlib import Path

import yaml

from sitesig.lake.atomic import replacing
from sitesig.study.file import Study

STUDY_VARIABLE = "SITESIG_STUDY"


def dagster_home(study: Study) -> Path:
    """A folder beside the study file, outside the lake: Dagster's settings can name code to run."""
    home = study.path.parent / ".sitesig" / study.path.stem
    settings = {
        "telemetry": {"enabled": False},
        "nux": {"enabled": False},
        # A run takes every core, so a second one at the same time would gain nothing.
        "concurrency": {"runs": {"max_concurrent_runs": 1}},
        "compute_logs": {
            "module": "dagster._core.storage.noop_compute_log_manager",
            "class": "NoOpComputeLogManager",
        },
    }
    with replacing(home / "dagster.yaml") as temporary:
        temporary.write_text(yaml.safe_dump(settings), encoding="utf-8")
    return home


def ui_environment(study: Study) -> dict[str, str]:
    return {
        **os.environ,
        STUDY_VARIABLE: str(study.path),
        "DAGSTER_HOME": str(dagster_home(study)),
        "DAGSTER_DISABLE_TELEMETRY": "1",
    }
