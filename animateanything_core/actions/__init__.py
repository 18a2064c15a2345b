"""Actions: motion that is relative to a picture's subject, given out as ordinary strokes."""

from .action import LIMITS, SIDES, Action
from .perform import ACTIONS, Performance, perform

__all__ = ["ACTIONS", "LIMITS", "SIDES", "Action", "Performance", "perform"]
