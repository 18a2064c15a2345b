"""Work on several frames at once.

A frame is many small tensor operations. PyTorch's own threads synchronise after each of them, so
one frame per core is faster, and far faster on a busy machine.
"""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TypeVar

import torch

MAX_WORKERS = 8  # More would only wait for the GIL, and each holds a frame's working set.

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_in_order(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map`, running a few items ahead on the CPU's cores."""
    pool, workers = _pool()
    in_callers_mode = torch.inference_mode(torch.is_inference_mode_enabled())(work)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(in_callers_mode, item))
            if len(pending) > workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


def on_one_core(work: Callable[[], Result]) -> Result:
    """For work that is too small to gain from PyTorch's threads, and stalls if a core is busy."""
    return next(map_in_order(lambda _: work(), [None]))


@cache
def _pool() -> tuple[ThreadPoolExecutor, int]:
    threads = torch.get_num_threads()
    workers = min(threads, MAX_WORKERS)
    all_started = threading.Barrier(workers)

    def keep_to_one_core(_: int) -> None:
        # The first call initialises this thread's count, and would otherwise override the next
        # line.
        torch.get_num_threads()
        torch.set_num_threads(1)
        all_started.wait()

    pool = ThreadPoolExecutor(workers, "animateanything")
    list(pool.map(keep_to_one_core, range(workers)))
    torch.set_num_threads(threads)  # The count is per thread, but new ones copy the last one set.
    return pool, workers
