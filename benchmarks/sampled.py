"""`python -m benchmarks.sampled OUT.json ARGUMENTS`: a sitesig command, and what its wall time went on."""

import atexit
import json
import sys
import threading
import time
import traceback
from collections import Counter
from pathlib import Path
from types import FrameType

from sitesig_dagster.cli.main import main

WORKING = "decoding, normalising, embedding and fitting"
_STORING = "storing and loading"
_OTHER = "imports, planning, tables, the report and Dagster"
# Of the innermost frame that has any, the first match counts.
_KINDS = (
    (_STORING, ("lake/", "arrays.py", "atomic.py", "pipeline/datasets.py")),
    (_STORING, ("slides/tile_file.py:write", "slides/tile_file.py:_images", "slides/overview_file.py:write")),
    (_STORING, ("models/heads.py:save", "models/heads.py:load", "models/sources.py", "models/prepared.py")),
    ("statistics", ("slides/statistics.py",)),
    (WORKING, ("slides/", "stain/", "models/")),
    (WORKING, ("bias/corrections.py", "bias/cross_validation.py", "bias/clinical_baseline.py")),
    ("statistics", ("bias/", "folds/")),
    (_OTHER, ("report/", "pipeline/", "clinical/")),
)
_PACKAGE = f"{Path(__file__).resolve().parents[1]}/sitesig/"
_INTERVAL = 0.05


def _kind(frame: FrameType) -> str | None:
    calls = [outer.f_code for outer, _ in traceback.walk_stack(frame)]
    if any(call.co_filename.startswith("<frozen importlib") for call in calls):
        return _OTHER
    for call in calls:
        place = f"{call.co_filename.removeprefix(_PACKAGE)}:{call.co_name}"
        if kind := next((kind for kind, places in _KINDS if place.startswith(places)), None):
            return kind
    return None


def _sample(seconds: Counter[str]) -> None:
    """Each interval is shared among the threads that are busy in sitesig at its end."""
    last = time.perf_counter()
    while True:
        time.sleep(_INTERVAL)
        awake = (
            one for one in sys._current_frames().values() if one.f_code.co_filename != threading.__file__
        )
        kinds = list(filter(None, map(_kind, awake))) or [_OTHER]
        start, last = last, time.perf_counter()
        for kind in kinds:
            seconds[kind] += (last - start) / len(kinds)


if __name__ == "__main__":
    out, seconds = Path(sys.argv.pop(1)), Counter[str]()
    threading.Thread(target=_sample, args=[seconds], daemon=True).start()
    atexit.register(lambda: out.write_text(json.dumps(seconds.copy())))
    main()
