"""Progress of long work, for whoever is listening in this process."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

Listener = Callable[[str, int, int], None]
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
        listener(action, done, total)
