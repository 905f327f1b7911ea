"""Progress of long work, for whoever is listening in this process."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass(frozen=True)
class Listener:
    on_message: Callable[[str], None]
    on_progress: Callable[[str, int, int], None] = lambda action, done, total: None


_listeners: list[Listener] = []


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.remove(listener)


def report(action: str, done: int, total: int) -> None:
    for listener in _listeners:
        listener.on_progress(action, done, total)


def announce(message: str) -> None:
    for listener in _listeners:
        listener.on_message(message)
