"""Streaming over all cores. Threads suffice: codecs, kernels and inference all release the GIL."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from itertools import groupby, islice
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def core_count() -> int:
    """The cores that this process may use, which on a cluster is fewer than the machine has."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def most_in_flight(threads: int) -> int:
    """How many items `stream_map` has begun and not yet handed over, at most."""
    return 2 * threads + 1


def batched(items: Iterator[Item], size: int) -> Iterator[list[Item]]:
    return iter(lambda: list(islice(items, size)), [])


def stream_map(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    threads: int | None = None,
    stop: Callable[[], None] = lambda: None,
) -> Generator[Result]:
    """`map` on threads, in order, holding only a few results at a time.

    `stop` is called before waiting for the threads to end, so that slow calls can give up.
    """
    threads = threads or core_count()
    if threads == 1:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) == most_in_flight(threads):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        stop()
        pool.shutdown(cancel_futures=True)


def share_cores(
    function: Callable[[Item, int | None], Result], items: Iterable[Item], is_small: Callable[[Item], bool]
) -> Iterator[Result]:
    """Call `function(item, threads)`: small items one to a core, and a large one on all, to bound memory."""
    for small, group in groupby(items, is_small):
        run = list(group)
        if small:
            yield from stream_map(lambda item: function(item, 1), run)
        else:
            yield from (function(item, None) for item in run)


def map_kernels(function: Callable[[Item], Result], items: Sequence[Item], threads: int) -> Iterator[Result]:
    """`map` for calls so short that starting threads would show. `function` must not call this again."""
    return (map if min(threads, len(items)) <= 1 else _kept_pool(threads, os.getpid()).map)(function, items)


@cache
def _kept_pool(threads: int, _process: int) -> ThreadPoolExecutor:
    """One for each process, since a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(threads)


def map_linear_algebra(function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """Many small problems go one to a core; a few share the cores within each product."""
    if len(items) < 2 * core_count():
        yield from map(function, items)
        return
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):
        yield from stream_map(function, items)
