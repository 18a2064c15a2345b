"""A node's progress bar and its Cancel button."""

from collections.abc import Callable

from comfy import model_management
from comfy.utils import ProgressBar


def ticker(total: int) -> Callable[[], None]:
    """A function to call after each of `total` steps. It raises once the run is cancelled."""
    bar = ProgressBar(total)

    def tick() -> None:
        model_management.throw_exception_if_processing_interrupted()
        bar.update(1)

    return tick
