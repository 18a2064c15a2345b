"""CogVideoX's noise schedule, and steps along it.

Timesteps run from 999, pure noise, to 0; `CLEAN` follows. All coefficients are Python floats, so no
float64 tensor ever reaches a device.
"""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from pathlib import Path

import torch
from torch import Tensor

from ..errors import InputError
from ..formats.weights import read_json

PURE_NOISE, CLEAN = 999, -1
SCHEDULERS = ("ddim", "dpm")

_FIXED = {
    "prediction_type": "v_prediction",
    "beta_schedule": "scaled_linear",
    "rescale_betas_zero_snr": True,
    "num_train_timesteps": PURE_NOISE + 1,
}


class Schedule:
    """Scaled-linear betas with zero terminal SNR (Lin et al.). The defaults are the 5B models'."""

    def __init__(
        self, beta_start: float = 0.00085, beta_end: float = 0.012, snr_shift_scale: float = 1.0
    ):
        roots = torch.linspace(beta_start**0.5, beta_end**0.5, PURE_NOISE + 1, dtype=torch.float64)
        alpha_bar = (1 - roots**2).cumprod(0)
        alpha = (alpha_bar / (snr_shift_scale + (1 - snr_shift_scale) * alpha_bar)).sqrt()
        self._alphas = ((alpha - alpha[-1]) * alpha[0] / (alpha[0] - alpha[-1])).tolist()

    @classmethod
    def read(cls, path: Path) -> "Schedule":
        """From a diffusers scheduler_config.json, whichever scheduler class it names."""
        config = read_json(path)
        for name, value in _FIXED.items():
            if config.get(name, value) != value:
                raise InputError(
                    f"{path} sets {name} to {config[name]}, and CogVideoX needs {value}. "
                    "Restore the model's own file."
                )
        names = ("beta_start", "beta_end", "snr_shift_scale")
        return cls(**{name: config[name] for name in names if name in config})

    def alpha_sigma(self, t: int) -> tuple[float, float]:
        """The coefficients of x_t = alpha * x_0 + sigma * noise."""
        alpha = 1.0 if t == CLEAN else self._alphas[t]
        return alpha, math.sqrt(1 - alpha**2)

    def add_noise(self, clean: Tensor, noise: Tensor, t: int) -> Tensor:
        alpha, sigma = self.alpha_sigma(t)
        return alpha * clean + sigma * noise


def sampling_timesteps(steps: int, timesteps: Sequence[int] = (PURE_NOISE,)) -> list[int]:
    """From the first of `timesteps` to `CLEAN`, about 1000 / `steps` apart, landing on each."""
    times = []
    for start, end in pairwise([*sorted(set(timesteps), reverse=True), CLEAN]):
        count = max(1, round((start - end) * steps / (PURE_NOISE - CLEAN)))
        times += [round(start + 1 - (start - end) * i / count) - 1 for i in range(count)]
    return [*times, CLEAN]


class Solver:
    """Steps v-predicted latents from one timestep to the next.

    "ddim" is deterministic. "dpm" is DPM-Solver++ (2M, SDE), which adds fresh noise at each step.

    Attributes:
        estimate: the last step's prediction of the clean latents, x_0.
    """

    def __init__(self, schedule: Schedule, scheduler: str, generator: torch.Generator):
        self._schedule = schedule
        self.estimate = torch.empty(0)
        self._scheduler = scheduler
        self._generator = generator
        self._last_h = math.inf

    def step(
        self,
        latents: Tensor,
        velocity: Tensor,
        t: int,
        t_prev: int,
        second_order: bool = False,
        correct: Callable[[Tensor, int], Tensor] = lambda estimate, _: estimate,
    ) -> Tensor:
        """The latents at `t_prev`, from those at `t` and the predicted velocity.

        `second_order` turns "ddim" into DPM-Solver++ (2M), which can take longer steps. `correct`
        may change the estimate of the clean latents before it is used.
        """
        alpha, sigma = self._schedule.alpha_sigma(t)
        previous = self.estimate
        clean = self.estimate = correct(alpha * latents - sigma * velocity, t)
        if t_prev == CLEAN:
            return clean

        dpm = self._scheduler == "dpm"
        alpha_prev, sigma_prev = self._schedule.alpha_sigma(t_prev)
        decay = (alpha / sigma) / (alpha_prev / sigma_prev)
        h = -math.log(decay) if decay else math.inf  # The step in log(alpha / sigma).
        if (dpm or second_order) and math.isfinite(self._last_h):
            clean = clean + (clean - previous) * (h / (2 * self._last_h))
        self._last_h = h
        noise = (latents - alpha * clean) / sigma
        if dpm:
            fresh = torch.randn(latents.shape, generator=self._generator)
            noise = decay * noise + math.sqrt(1 - decay**2) * fresh
        return self._schedule.add_noise(clean, noise, t_prev)
