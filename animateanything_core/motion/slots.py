"""Time as the video models' VAEs pack it: frame 0 alone in a slot, then four frames to each."""

FRAMES_PER_SLOT = 4


def slot_count(frames: int) -> int:
    return (frames - 1) // FRAMES_PER_SLOT + 1
