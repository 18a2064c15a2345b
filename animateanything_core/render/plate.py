"""The former home of the clean plate."""

from ..decompose.plate import plate_request, with_plate

__all__ = ["plate_request", "with_plate"]
