"""One line of the benchmark's table, and the timing behind it."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    work: str
    seconds: float
    baseline: str = ""
    baseline_seconds: float | None = None

    def __str__(self) -> str:
        line = f"{self.work:<66}{self.seconds:8.3f} s"
        if self.baseline_seconds is None:
            return line
        ratio = self.baseline_seconds / self.seconds
        return f"{line}   {ratio:5.1f}x {self.baseline} ({self.baseline_seconds:.2f} s)"


def median_seconds(work: Callable[[], object], runs: int = 3) -> float:
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)
