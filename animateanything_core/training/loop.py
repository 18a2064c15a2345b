"""The training loop of one phase.

A step's clips and random numbers follow from its number alone, so a checkpoint needs only weights
and optimisers to resume exactly.
"""

import json
import logging
from collections import defaultdict
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.data import DataLoader
from tqdm import tqdm

from ..errors import InputError
from .data.cache import Tensors, label, read, write
from .optimiser import make_optimisers, rate_factor
from .recipe import Phase, Recipe
from .report import write_contact_sheet, write_losses
from .tasks.base import Task

STATE = "state.safetensors"
MAX_GRADIENT_NORM = 1.0

log = logging.getLogger("animateanything")


def train_phase(
    task: Task, phase: Phase, recipe: Recipe, folder: Path, accelerator: Accelerator
) -> None:
    """Train `task` to the end of its phase, from the checkpoint in `folder` if there is one."""
    model = accelerator.prepare(task)
    weights = task.trainable()
    optimisers = make_optimisers(weights.values(), phase.optimiser)
    losses = _resume(folder / STATE, task, optimisers) if (folder / STATE).is_file() else []

    steps = range(len(losses), phase.steps)
    batches = _batches(len(task.examples), phase, steps, accelerator)
    loader = DataLoader(task.examples, batch_sampler=batches, num_workers=recipe.workers)
    quiet = not accelerator.is_main_process
    progress = tqdm(
        steps, folder.name, phase.steps, initial=steps.start, disable=quiet, mininterval=2
    )
    for step, batch in zip(progress, loader, strict=True):
        seeds = np.random.SeedSequence([phase.seed, step, accelerator.process_index])
        torch.manual_seed(int(seeds.generate_state(1)[0]))
        # On a CPU, fused attention's backward pass in bfloat16 takes as long as all the rest.
        with sdpa_kernel(SDPBackend.MATH) if accelerator.device.type == "cpu" else nullcontext():
            loss = model({name: tensor.to(accelerator.device) for name, tensor in batch.items()})
            accelerator.backward(loss)
        if not accelerator.clip_grad_norm_(weights.values(), MAX_GRADIENT_NORM).isfinite():
            raise InputError(
                f"{folder.name} diverged at step {step + 1}. Lower its learning_rate, delete "
                f"{folder} and train again."
            )
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = phase.learning_rate * rate_factor(step, phase.steps)
            optimiser.step()
            optimiser.zero_grad()
        losses.append(accelerator.reduce(loss.detach(), "mean").item())
        progress.set_postfix(loss=f"{np.mean(losses[-50:]):.4f}", refresh=False)
        if not quiet and (len(losses) % recipe.save_every == 0 or len(losses) == phase.steps):
            _save(folder / STATE, task, optimisers, losses, phase)
            write_losses(losses, folder)
            with torch.no_grad():
                write_contact_sheet(
                    task.validation_clips(), folder / f"sample-{len(losses):06}.png"
                )
    accelerator.wait_for_everyone()


def check_unchanged(folder: Path, phase: Phase) -> None:
    """Refuse to resume under other settings, which would give neither run's weights."""
    if (folder / STATE).is_file() and json.loads(label(folder / STATE, "phase")) != asdict(phase):
        raise InputError(
            f"{folder} was trained with other settings for this phase. Put them back, delete that "
            f'folder to start again, or add a new phase with "after": "{folder.name}".'
        )


def load_weights(task: Task, file: Path) -> None:
    """Weights that the checkpoint lacks, like a filter that was off, stay as initialised."""
    try:
        task.load_state_dict(_under("weights.", read(file)), strict=False)
    except RuntimeError as error:
        raise InputError(
            f"{file} holds a network of other sizes. Put them back, or use a new folder."
        ) from error


def _batches(
    count: int, phase: Phase, steps: range, accelerator: Accelerator
) -> Iterator[list[int]]:
    """This process's share of one endless stream of shuffled passes over the examples."""
    epoch, order = -1, np.empty(0, int)
    for step in steps:
        first = (step * accelerator.num_processes + accelerator.process_index) * phase.batch
        batch = []
        for place in range(first, first + phase.batch):
            if place // count != epoch:
                epoch = place // count
                order = np.random.default_rng([phase.seed, epoch]).permutation(count)
            batch.append(int(order[place % count]))
        yield batch


def _save(
    file: Path,
    task: Task,
    optimisers: list[torch.optim.Optimizer],
    losses: list[float],
    phase: Phase,
) -> None:
    tensors: Tensors = {f"weights.{name}": weight for name, weight in task.trainable().items()}
    for number, optimiser in enumerate(optimisers):
        for index, state in optimiser.state_dict()["state"].items():
            tensors |= {f"optimiser{number}.{index}.{key}": value for key, value in state.items()}
    write(file, tensors | {"losses": torch.tensor(losses)}, {"phase": json.dumps(asdict(phase))})


def _resume(file: Path, task: Task, optimisers: list[torch.optim.Optimizer]) -> list[float]:
    load_weights(task, file)
    tensors = read(file)
    for number, optimiser in enumerate(optimisers):
        states: dict[int, Tensors] = defaultdict(dict)
        for name, value in _under(f"optimiser{number}.", tensors).items():
            index, key = name.split(".")
            states[int(index)][key] = value
        optimiser.load_state_dict(optimiser.state_dict() | {"state": states})
    log.info("%s resumes after step %d.", file.parent.name, len(tensors["losses"]))
    return tensors["losses"].tolist()


def _under(prefix: str, tensors: Tensors) -> Tensors:
    return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}
