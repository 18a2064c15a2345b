"""Actions: preset motions that adapt to a picture's subject, and become ordinary arrows."""

from .action import ACTIONS, LIMITS, SIDES, Action
from .perform import Performance, perform

__all__ = ["ACTIONS", "LIMITS", "SIDES", "Action", "Performance", "perform"]
