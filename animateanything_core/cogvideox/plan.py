"""Which steps a run takes, and what `fast` saves on each.

The plan depends on the settings alone. No weights or content are consulted, so a count that is
made with one model holds for every other.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from .schedule import CLEAN, sampling_timesteps
from .settings import Settings

MOTION_TIMESTEP = 819  # Motion is decided above this timestep, or above a guidance's last one.
STRIDE = 2.5  # How many ordinary steps one fast step covers, on average.
SPACING_POWER = 1.35  # Fast steps shorten toward the end. Even ones would flatten faint texture.
DETAIL_TIMESTEP = 350  # Below this only detail is added, and the negative prompt is left out.


@dataclass(frozen=True)
class SamplingStep:
    """One step, from timestep `t` to the less noisy `t_prev`.

    Attributes:
        lossy: whether kernels that round to 8 bits may be used.
        second_order: whether the multistep solver may use the last estimate, made at the same cfg.
    """

    t: int
    t_prev: int
    cfg: float
    lossy: bool = False
    second_order: bool = False


def plan_steps(settings: Settings, timesteps: Sequence[int]) -> list[SamplingStep]:
    times = sampling_timesteps(settings.steps, timesteps)
    settled = min(MOTION_TIMESTEP, *timesteps) if settings.fast else CLEAN
    steps = [SamplingStep(t, t_prev, settings.cfg) for t, t_prev in pairwise(times) if t > settled]
    last_cfg = None
    for t, t_prev in pairwise(_fast_timesteps(times[len(steps) :])):
        cfg = settings.cfg if t > DETAIL_TIMESTEP else 1.0
        steps.append(SamplingStep(t, t_prev, cfg, lossy=True, second_order=cfg == last_cfg))
        last_cfg = cfg
    return steps


def _fast_timesteps(usual: list[int]) -> list[int]:
    """Fewer timesteps than `usual`, from the same start to `CLEAN`."""
    count, span = max(1, round((len(usual) - 1) / STRIDE)), usual[0] - CLEAN
    times = {CLEAN + round(span * (left / count) ** SPACING_POWER) for left in range(count + 1)}
    return sorted(times, reverse=True)


def passes(steps: Sequence[SamplingStep]) -> int:
    """How many times the transformer runs."""
    return sum(1 if step.cfg == 1 else 2 for step in steps)
