"""How large a job may be. Each limit is checked before the work that it bounds begins."""

from .errors import InputError
from .motion.size import Size

MIN_SIDE = 16
MAX_SIDE = 4096
MAX_FRAMES = 1000
MAX_CLIP_PIXELS = 500_000_000  # 1080p at 241 frames; the flow alone is then 6 GB.


def check_clip(frames: int, size: Size) -> None:
    """Refuse a flow or video that is too small to move or too large to hold."""
    if not 2 <= frames <= MAX_FRAMES:
        raise InputError(f"A clip has 2 to {MAX_FRAMES} frames, not {frames}. Change the count.")
    if min(size) < MIN_SIDE or max(size) > MAX_SIDE:
        raise InputError(
            f"Each side must be {MIN_SIDE} to {MAX_SIDE} pixels, not {size}. Set another size."
        )
    if frames * size.pixels > MAX_CLIP_PIXELS:
        raise InputError(
            f"{frames} frames of {size} are over the limit of {MAX_CLIP_PIXELS // 10**6} million "
            f"pixels. Set a smaller size, or at most {MAX_CLIP_PIXELS // size.pixels} frames."
        )
