"""How long one command, call or page keeps a user waiting, as a row of a Markdown table."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

HEADER = "| Seconds | Peak GB |\n|---|--:|--:|"
SITESIG = [sys.executable, "-m", "sitesig_dagster"]


def time_command(name: str, *arguments: object, cwd: Path | str | None = None) -> float:
    start = time.perf_counter()
    process = subprocess.Popen([*SITESIG, *map(str, arguments)], cwd=cwd, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        raise SystemExit(f"{name} failed.")
    print(f"| {name} | {seconds:.1f} | {usage.ru_maxrss * 1024 / 1e9:.2f} |", flush=True)
    return seconds


@contextmanager
def timing(name: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    print(f"| {name} | {time.perf_counter() - start:.2f} | |", flush=True)
