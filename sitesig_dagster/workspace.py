"""The code location that Dagster's own commands load: the study named by SITESIG_STUDY."""

import os
from pathlib import Path

import dagster as dg

from sitesig.study.file import STUDY_FILE, load_study
from sitesig_dagster.definitions import build_definitions


@dg.definitions
def definitions() -> dg.Definitions:
    """Without the variable, the working folder's study; without that, the demo, written on first use."""
    path = os.environ.get("SITESIG_STUDY") or (STUDY_FILE if Path(STUDY_FILE).exists() else None)
    return build_definitions(load_study(path or _demo_study()))


def _demo_study() -> Path:
    from sitesig.synthetic.demo import DEMO_FOLDER, write_demo

    existing = DEMO_FOLDER / STUDY_FILE
    return existing if existing.exists() else write_demo(DEMO_FOLDER, seed=0)
