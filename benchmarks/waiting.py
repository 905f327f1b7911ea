"""How long one command, call or page keeps a user waiting, as a row of a Markdown table."""

import resource
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

HEADER = "| Seconds | Peak GB |\n|---|--:|--:|"
SITESIG = [sys.executable, "-m", "sitesig_dagster"]


class Cost(NamedTuple):
    seconds: float
    gigabytes: float


def time_command(
    name: str, *arguments: object, cwd: Path | str | None = None, program: Sequence[str] = SITESIG
) -> Cost:
    # A child's peak memory starts at its parent's, so a bare interpreter runs it and reports.
    line = [sys.executable, "-I", __file__, *program, *map(str, arguments)]
    result = subprocess.run(line, cwd=cwd, stdout=subprocess.PIPE, check=False)
    if result.returncode:
        raise SystemExit(f"{name} failed.")
    seconds, kibibytes = map(float, result.stdout.split())
    cost = Cost(seconds, kibibytes * 1024 / 1e9)
    print(f"| {name} | {cost.seconds:.1f} | {cost.gigabytes:.2f} |", flush=True)
    return cost


@contextmanager
def timing(name: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    print(f"| {name} | {time.perf_counter() - start:.2f} | |", flush=True)


if __name__ == "__main__":
    start = time.perf_counter()
    code = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
    print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
    sys.exit(code)
