"""One contender's process. It reads one JSON request a line and answers each with one line."""

import json
import os
import sys
import time
from importlib import import_module
from pathlib import Path

from benchmarks.contenders import Work


def measure(work: Work, seconds: float) -> dict[str, float]:
    """Repeat `work` for at least `seconds`, and at least once."""
    items, repeats, elapsed, start = 0.0, 0, 0.0, time.perf_counter()
    while not repeats or elapsed < seconds:
        items += work()
        repeats += 1
        elapsed = time.perf_counter() - start
    return {"rate": items / elapsed, "items": items / repeats}


def peak_bytes() -> int:
    # Not getrusage, whose peak starts at that of the parent process.
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) * 1024


def main() -> None:
    module, function = sys.argv[1].split(".")
    contender = getattr(import_module(f"benchmarks.contenders.{module}"), function)
    # Whatever a peer prints goes to the log, not among the answers.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    for request in map(json.loads, sys.stdin):
        answer = {}
        if "prepare" in request:
            work = contender(**request["prepare"])
        if "seconds" in request:
            answer = measure(work, request["seconds"]) | {"peak_bytes": peak_bytes()}
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main()
