"""A recipe's phases, one after another."""

import inspect
import logging
from collections.abc import Callable, Sequence
from datetime import timedelta
from itertools import takewhile

import torch
from accelerate import Accelerator, InitProcessGroupKwargs

from ..errors import InputError
from .loop import STATE, check_unchanged, load_weights, train_phase
from .recipe import STAGE_OF_TASK, Recipe
from .tasks.autoencoders import FlowVaeTask, ImageVaeTask, VideoVaeTask
from .tasks.base import Run, Task
from .tasks.flow import FlowModelTask
from .tasks.video import AdapterTask, VideoModelTask

TASKS: dict[str, Callable[..., Task]] = {
    "image_vae": ImageVaeTask,
    "flow_vae": FlowVaeTask,
    "flow_model": FlowModelTask,
    "video_vae": VideoVaeTask,
    "video_model": VideoModelTask,
    "adapter": AdapterTask,
}
NEEDS = {
    "flow_model": ("image_vae", "flow_vae"),
    "video_model": ("video_vae",),
    "adapter": ("video_model",),
}
# The option that gives a pretrained model in place of what a task trains.
PRETRAINED = {
    "image_vae": "--stable-diffusion",
    "video_vae": "--cogvideox",
    "video_model": "--cogvideox",
}
# What each task leaves in the run's folder.
WRITES = {
    "flow_model": "flow_model.safetensors",
    "video_vae": "cogvideox/vae",
    "video_model": "cogvideox/transformer",
    "adapter": "adapter*.safetensors",
}
FINISHED = "finished"
BARRIER_TIMEOUT = timedelta(days=2)  # Caching one process's share of the clips can take this long.

log = logging.getLogger("animateanything")


def make_accelerator(recipe: Recipe) -> Accelerator:
    return Accelerator(
        mixed_precision=recipe.precision,
        cpu=not torch.cuda.is_available(),
        kwargs_handlers=[InitProcessGroupKwargs(timeout=BARRIER_TIMEOUT)],
    )


def train(run: Run, only: Sequence[str] = ()) -> None:
    """Run the phases that have not finished: all of them, or those in `only`."""
    phases = run.recipe.phases
    if unknown := [name for name in only if name not in phases]:
        raise InputError(f"'{unknown[0]}' is no phase. Use one of: {', '.join(phases)}.")
    chosen = [name for name in phases if name in only or not only]
    for index, name in enumerate(chosen):  # Check all first, since the last may start days later.
        _check(run, name, earlier=chosen[:index])
    _check_nothing_is_lost(run, {phases[name].task for name in chosen})
    for name in chosen:
        if (run.work / name / FINISHED).is_file():
            log.info("%s has already finished.", name)
        else:
            _train_one(run, name)
            run.accelerator.free_memory()


def _check(run: Run, name: str, earlier: Sequence[str]) -> None:
    phases = run.recipe.phases
    phase = phases[name]
    check_unchanged(run.work / name, phase)
    known = list(inspect.signature(TASKS[phase.task]).parameters)[1:]
    if unknown := [option for option in phase.options if option not in known]:
        raise InputError(f"{name} has no option '{unknown[0]}'. It has: {', '.join(known)}.")
    run.source(STAGE_OF_TASK[phase.task])

    def is_ready(other: str) -> bool:
        return other in earlier or (run.work / other / FINISHED).exists()

    if phase.after and not is_ready(phase.after):
        raise InputError(f"{name} starts from {phase.after}. Train that phase first.")
    if _is_given(run, phase.task):
        flag = PRETRAINED[phase.task]
        raise InputError(f"{name} would overwrite the model that {flag} names. Drop one of them.")
    before = list(takewhile(lambda other: other != name, phases))
    for task in NEEDS.get(phase.task, ()):
        makers = [other for other in before if phases[other].task == task]
        if makers and not _is_given(run, task):
            if waiting := [other for other in makers if not is_ready(other)]:
                raise InputError(f"{name} needs the {task}. Train {waiting[0]} to its end first.")
        elif not run.home(task).is_dir():
            other_way = f", or name one with {PRETRAINED[task]}" if task in PRETRAINED else ""
            raise InputError(
                f"{name} needs the {task} in the diffusers folder {run.home(task)}, which does not "
                f"exist. Train that first{other_way}."
            )


def _check_nothing_is_lost(run: Run, tasks: set[str]) -> None:
    """Refuse to overwrite models in a folder in which no run has begun."""
    if run.work.exists():
        return
    for file in (file for task in tasks & WRITES.keys() for file in run.folder.glob(WRITES[task])):
        raise InputError(
            f"{file} would be lost: it is from no run in this folder. Train into another folder, "
            "or move it away first."
        )


def _is_given(run: Run, task: str) -> bool:
    """Whether a pretrained model stands in for what `task` would train."""
    given = {"--stable-diffusion": run.stable_diffusion, "--cogvideox": run.cogvideox}
    return task in PRETRAINED and given[PRETRAINED[task]] is not None


def _train_one(run: Run, name: str) -> None:
    phase = run.recipe.phases[name]
    torch.manual_seed(phase.seed)
    task = TASKS[phase.task](run, **phase.options)
    if phase.after:
        load_weights(task, run.work / phase.after / STATE)
    train_phase(task, phase, run.recipe, run.work / name, run.accelerator)
    if run.accelerator.is_main_process:
        with torch.no_grad():
            task.export(phase.steps)
        (run.work / name / FINISHED).touch()
    run.accelerator.wait_for_everyone()
