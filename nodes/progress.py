"""A node's progress bar and its Cancel button."""

from collections.abc import Callable, Iterable, Iterator
from itertools import count
from typing import TypeVar

from comfy import model_management
from comfy.utils import ProgressBar

Item = TypeVar("Item")


def progress(total: int = 100) -> Callable[[float], None]:
    """A function to call with the share of the work done. It raises once the run is cancelled."""
    bar = ProgressBar(total)

    def report(share: float) -> None:
        model_management.throw_exception_if_processing_interrupted()
        bar.update_absolute(round(total * share))

    return report


def ticker(total: int) -> Callable[[], None]:
    """As `progress`, to call after each of `total` steps."""
    report, done = progress(total), count(1)
    return lambda: report(next(done) / total)


def counted(items: Iterable[Item], total: int) -> Iterator[Item]:
    """The `total` items, each of which moves the bar on."""
    tick = ticker(total)
    for item in items:
        tick()
        yield item
