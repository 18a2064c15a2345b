"""The old name of `Crop`, until its last users have followed."""

from .crop import Crop as Window

__all__ = ["Window"]
