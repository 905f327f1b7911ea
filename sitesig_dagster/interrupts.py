"""Keeping Ctrl-C from being lost."""

import os
import signal
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Timer, current_thread, main_thread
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
    """An exception is lost if it strikes in a finaliser, or in native code that only prints it."""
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


@contextmanager
def raising_forgotten_interrupts() -> Iterator[None]:
    """Dagster holds Ctrl-C back until a run's next step, and forgets it after the last."""
    if current_thread() is not main_thread():  # no other gets signals
        yield
        return
    heard, told = socket.socketpair()
    with heard, told:
        heard.setblocking(False)
        told.setblocking(False)
        # Python writes each signal's number there, whichever handler is in place.
        former = signal.set_wakeup_fd(told.fileno(), warn_on_full_buffer=False)
        try:
            yield
        finally:
            signal.set_wakeup_fd(former)
        with suppress(BlockingIOError):
            if signal.SIGINT in heard.recv(4096):
                raise KeyboardInterrupt
