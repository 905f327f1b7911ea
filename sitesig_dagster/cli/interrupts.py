"""Ctrl-C is an exception, and is lost if it strikes in a finaliser or in native code that only prints it."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Timer
from typing import Any

_SECONDS_TO_LEAVE_THAT_CODE = 0.05


def _resent(kind: type[BaseException]) -> bool:
    # By name, since most commands never import Dagster.
    is_interrupt = kind.__name__ in ("KeyboardInterrupt", "DagsterExecutionInterruptedError")
    if is_interrupt:
        Timer(_SECONDS_TO_LEAVE_THAT_CODE, os.kill, [os.getpid(), signal.SIGINT]).start()
    return is_interrupt


@contextmanager
def resending_lost_interrupts() -> Iterator[None]:
    printed, ignored = sys.excepthook, sys.unraisablehook

    def on_printed(kind: type[BaseException], *rest: Any) -> None:
        if not _resent(kind):
            printed(kind, *rest)

    def on_ignored(lost: "sys.UnraisableHookArgs") -> None:
        if not _resent(lost.exc_type):
            ignored(lost)

    sys.excepthook, sys.unraisablehook = on_printed, on_ignored
    try:
        yield
    finally:
        sys.excepthook, sys.unraisablehook = printed, ignored
