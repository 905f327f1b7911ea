"""Heavy steps: plan the tasks, compute the missing ones in batches, and collect them into tables."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sitesig.errors import RunError
from sitesig.lake.fingerprint import Work
from sitesig.lake.records import Record
from sitesig.pipeline.scope import Scope

# A step on another process takes seconds to start, so a batch holds minutes of work.
_BATCH_SECONDS = 120


@dataclass(frozen=True)
class Task:
    """A piece of work and what its computation needs; plain data, since it may cross to a worker."""

    work: Work
    arguments: Mapping[str, Any]
    seconds: float  # a rough cost, to size batches


@dataclass(frozen=True)
class Batch:
    tasks: tuple[Task, ...]
    done_before: int
    total: int


# Each task's work name, with None if it is stored, or with a cause that may pass, such as a locked file.
Attempts = dict[str, str | None]


@dataclass(frozen=True)
class Finished:
    task: Task
    record: Record | None
    failure: str | None

    def stored(self) -> Record:
        if self.record is None:
            raise RunError(
                f"An input changed during the run, so {self.task.work.name} is missing. Run again."
            )
        return self.record


@dataclass(frozen=True)
class FanOut:
    action: str
    plan: Callable[[Scope], list[Task]]
    compute: Callable[[Scope, Sequence[Task]], Iterator[str | None]]  # per task, in order: its failure
    collect: Callable[[Scope, list[Finished]], Record]
    prepare: Callable[[Scope, list[Task]], None] = lambda scope, missing: None

    def missing_batches(self, scope: Scope) -> list[Batch]:
        distinct = {task.work.name: task for task in self.plan(scope)}
        missing = [task for task in distinct.values() if not scope.lake.find(task.work)]
        self.prepare(scope, missing)
        batches, start, seconds = [], 0, 0.0
        for end, task in enumerate(missing, start=1):
            seconds += task.seconds
            if seconds >= _BATCH_SECONDS or end == len(missing):
                batches.append(Batch(tuple(missing[start:end]), start, len(missing)))
                start, seconds = end, 0.0
        return batches

    def run_batch(self, scope: Scope, batch: Batch) -> Attempts:
        # Another run, or a worker that died, may have done part of this batch since it was planned.
        left = [task for task in batch.tasks if not scope.lake.find(task.work)]
        attempts: Attempts = {}
        done = batch.done_before + len(batch.tasks) - len(left)
        scope.report_progress(self.action, done, batch.total)
        for task, failure in zip(left, self.compute(scope, left) if left else (), strict=True):
            attempts[task.work.name] = failure
            scope.report_progress(self.action, done + len(attempts), batch.total)
        return attempts

    def finish(self, scope: Scope, attempts: Attempts) -> Record:
        scope.pieces |= {name: True for name, failure in attempts.items() if failure is None}
        scope.postponed = sum(failure is not None for failure in attempts.values())

        def record(work: Work) -> Record | None:
            # Files that this step has just written are hashed when they are next read.
            return scope.lake.record(work.name) if scope.pieces.get(work.name) else scope.done(work)

        finished = [
            Finished(task, record(task.work), attempts.get(task.work.name)) for task in self.plan(scope)
        ]
        return self.collect(scope, finished)
