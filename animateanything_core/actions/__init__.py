"""Actions: motion that is relative to a picture's subject, given out as ordinary strokes."""

from .action import ACTIONS, LIMITS, SIDES, Action
from .perform import Performance, perform

__all__ = ["ACTIONS", "LIMITS", "SIDES", "Action", "Performance", "perform"]
