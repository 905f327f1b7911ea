"""Running a contender in processes of its own, with every core at its disposal."""

import json
import os
import subprocess
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.environments import WORK, python_of
from sitesig.errors import RunError
from sitesig.parallel import core_count

_THREAD_LIMITS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "OPENCV_FOR_THREADS_NUM",
    "TF_NUM_INTRAOP_THREADS",
    "TF_NUM_INTEROP_THREADS",
    "VIPS_CONCURRENCY",
)


@dataclass(frozen=True)
class Contender:
    name: str
    function: str
    environment: str
    # One single-threaded process on each core; otherwise one process, which uses the cores itself.
    per_core: bool = True
    # Part of the name of the cases that it cannot run.
    cannot: str | None = None


@dataclass(frozen=True)
class Case:
    name: str
    settings: dict[str, Any]
    # Smaller settings to warm up on, where running the case itself twice would take too long.
    warm_up: dict[str, Any] | None = None
    # A single item cannot be divided among processes: only one of them is given it.
    single: bool = False


@dataclass(frozen=True)
class Result:
    rate: float
    items: float
    peak_bytes: int


def run(contender: Contender, cases: list[Case], seconds: float) -> dict[str, Result]:
    """By name, each case's rate over at least `seconds`, after imports, preparation and a warm-up."""
    log = WORK / "logs" / f"{contender.function}.log"
    log.parent.mkdir(parents=True, exist_ok=True)
    variables = {name: value for name, value in os.environ.items() if name not in _THREAD_LIMITS}
    variables |= dict.fromkeys(_THREAD_LIMITS if contender.per_core else (), "1")
    variables |= {"CUDA_VISIBLE_DEVICES": "", "HF_HUB_DISABLE_TELEMETRY": "1"}
    command = [python_of(contender.environment), "-m", "benchmarks.contenders.worker", contender.function]
    with ExitStack() as stack:
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        pipes["stderr"] = stack.enter_context(log.open("w"))
        workers = [
            stack.enter_context(
                subprocess.Popen(command, cwd=Path(__file__).parents[1], env=variables, **pipes)
            )
            for _ in range(core_count() if contender.per_core else 1)
        ]
        try:
            return {
                case.name: _run_case(case, workers[:1] if case.single else workers, seconds)
                for case in cases
                if not (contender.cannot and contender.cannot in case.name)
            }
        except (json.JSONDecodeError, BrokenPipeError) as error:
            raise RunError(f"{contender.name} failed; see {log}") from error


def _run_case(case: Case, workers: list[subprocess.Popen], seconds: float) -> Result:
    def prepare(settings: dict[str, Any]) -> list[dict]:
        return [{"prepare": settings | {"shard": (number, len(workers))}} for number in range(len(workers))]

    _ask(workers, [request | {"seconds": 0} for request in prepare(case.warm_up or case.settings)])
    if case.warm_up:
        _ask(workers, prepare(case.settings))
    answers = _ask(workers, [{"seconds": seconds}] * len(workers))
    return Result(*(sum(answer[key] for answer in answers) for key in ("rate", "items", "peak_bytes")))


def _ask(workers: list[Any], requests: list[dict]) -> list[dict]:
    """All workers start on their request together."""
    for worker, request in zip(workers, requests, strict=True):
        print(json.dumps(request, default=str), file=worker.stdin, flush=True)
    return [json.loads(worker.stdout.readline()) for worker in workers]
