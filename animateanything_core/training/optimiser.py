"""AdamW, and Muon (Jordan et al., https://kellerjordan.github.io/posts/muon/) beside it."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

MOMENTUM = 0.95
WEIGHT_DECAY = 0.01
ADAM_RMS = 0.2  # Muon's steps are scaled to AdamW's usual size, so one learning rate serves both.
MIN_MUON_SIDE = 8
WARM_UP, COOL_DOWN = 0.03, 0.6  # Shares of a phase.


class Muon(torch.optim.Optimizer):
    """Orthogonalised momentum. Unlike PyTorch's, it takes convolutions and batches matrices."""

    def __init__(self, weights: Iterable[nn.Parameter]):
        super().__init__(weights, {"lr": 0.0})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        (group,) = self.param_groups
        by_shape = defaultdict(list)
        for weight in group["params"]:
            if weight.grad is not None:
                by_shape[weight.shape].append(weight)
        for weights in by_shape.values():
            updates = torch.stack([self._nesterov(weight).flatten(1) for weight in weights])
            size = group["lr"] * ADAM_RMS * max(updates.shape[1:]) ** 0.5
            for weight, update in zip(weights, _newton_schulz(updates), strict=True):
                weight.mul_(1 - group["lr"] * WEIGHT_DECAY)
                weight.sub_(update.reshape(weight.shape), alpha=size)

    def _nesterov(self, weight: Any) -> Tensor:
        state = self.state[weight]
        if not state:
            state["momentum"] = torch.zeros_like(weight)
        return weight.grad.lerp(state["momentum"].lerp_(weight.grad, 1 - MOMENTUM), MOMENTUM)


def _newton_schulz(matrices: Tensor) -> Tensor:
    """`[N,R,C]` with singular values near 1, by five Newton-Schulz steps."""
    if matrices.shape[1] > matrices.shape[2]:
        return _newton_schulz(matrices.mT).mT
    x = matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-12)
    # A CPU without bfloat16 instructions multiplies in that type many times more slowly.
    x = x.to(torch.float32 if x.is_cpu else torch.bfloat16, memory_format=torch.contiguous_format)
    for _ in range(5):
        gram = x @ x.mT
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


def make_optimisers(weights: Iterable[nn.Parameter], name: str) -> list[torch.optim.Optimizer]:
    matrices: list[nn.Parameter] = []
    rest: list[nn.Parameter] = []
    for weight in weights:
        is_matrix = weight.ndim > 1 and min(len(weight), weight[0].numel()) >= MIN_MUON_SIDE
        (matrices if is_matrix and name == "muon" else rest).append(weight)
    adam = torch.optim.AdamW(rest, betas=(0.9, 0.99), weight_decay=WEIGHT_DECAY, foreach=True)
    return [adam, Muon(matrices)] if matrices else [adam]


def rate_factor(step: int, steps: int) -> float:
    """The factor on the learning rate at a step of a warmup-stable-decay schedule."""
    return min(1.0, (step + 1) / (WARM_UP * steps), (steps - step) / (COOL_DOWN * steps))
