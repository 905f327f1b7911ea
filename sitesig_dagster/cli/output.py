"""What commands print: results on standard output, progress on standard error."""

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeRemainingColumn
from rich.table import Table
from rich.text import Text

from sitesig.pipeline import progress

_WIDTH_OF_A_PIPE = 10_000
_SECONDS_BETWEEN_LOG_LINES = 30


def say(message: str) -> None:
    Console(stderr=True, soft_wrap=True).print(Text(message))


def print_json(value: Any) -> None:
    from pydantic_core import to_json

    print(json.dumps(json.loads(to_json(value, inf_nan_mode="null", bytes_mode="base64", fallback=str))))


def print_table(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column in columns:
        table.add_column(Text(column), overflow="fold")
    for row in rows:
        table.add_row(*(Text(_cell(value)) for value in row))
    console = Console()
    if not console.is_terminal:
        console.width = _WIDTH_OF_A_PIPE
    console.print(table)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.6g}"
    return "" if value is None else str(value)


@contextmanager
def progress_bars() -> Iterator[None]:
    """Bars with the time left on a terminal; in a log, a line now and then."""
    console = Console(stderr=True)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn())
    bars = Progress(
        *columns,
        TimeRemainingColumn(elapsed_when_finished=True),
        console=console,
        disable=not console.is_terminal,
        speed_estimate_period=600,
    )
    tasks: dict[str, TaskID] = {}
    logged_at: dict[str, float] = {}

    def show(action: str, done: int, total: int) -> None:
        if action not in tasks:
            tasks[action] = bars.add_task(action, total=total)
        bars.update(tasks[action], completed=done)
        if bars.disable and bars.get_time() - logged_at.get(action, -math.inf) > _SECONDS_BETWEEN_LOG_LINES:
            logged_at[action] = bars.get_time()
            left = bars.tasks[tasks[action]].time_remaining
            say(f"{action}: {done} of {total}" + (f", about {math.ceil(left / 60)} min left" if left else ""))

    if not bars.disable:
        bars.start()
    try:
        with progress.listening(progress.Listener(say, show)):
            yield
    finally:
        if not bars.disable:
            bars.stop()
