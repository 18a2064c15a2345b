"""A node pack for tests, written as this pack's nodes are, that logs and raises on request."""

import logging
import sys
from concurrent.futures import ThreadPoolExecutor

import folder_paths
from comfy.utils import ProgressBar
from comfy_api.latest import ComfyExtension, io

log = logging.getLogger("animateanything")


def messages():
    """The pack's own module, under whatever name ComfyUI gave it."""
    return next(it for name, it in list(sys.modules.items()) if name.endswith(".nodes.messages"))


def say(script):
    """Carries out lines such as "warning: text", in which {models} is an absolute path."""
    for line in script.format(models=folder_paths.models_dir).splitlines():
        action, text = line.split(": ", 1)
        if action == "raise":
            raise messages().InputError(text)
        if action == "thread":
            with ThreadPoolExecutor(1) as pool:
                pool.submit(log.info, text).result()
        elif action == "status":
            messages().show_status(text)
        else:
            getattr(log, action)(text)


class Talk(io.ComfyNode):
    @classmethod
    def define_schema(cls):
        return io.Schema(
            node_id="Talk",
            inputs=[io.String.Input("now"), io.String.Input("later")],
            outputs=[io.Custom("PATCH").Output()],
            hidden=[io.Hidden.unique_id],
        )

    @classmethod
    def execute(cls, now, later):
        say(now)
        node_id = cls.hidden.unique_id

        def patch():
            with messages().messages_on(node_id):
                say(later)

        return io.NodeOutput(patch)


class RunPatch(io.ComfyNode):
    """Stands for KSampler: a node of another pack, which runs ours."""

    @classmethod
    def define_schema(cls):
        inputs = [io.Custom("PATCH").Input("patch"), io.Int.Input("steps", default=2)]
        return io.Schema(node_id="RunPatch", inputs=inputs, is_output_node=True)

    @classmethod
    def execute(cls, patch, steps):
        for _ in range(steps):
            patch()
        return io.NodeOutput()


class AnySampler(io.ComfyNode):
    """Takes steps as a sampler does, with no model."""

    @classmethod
    def define_schema(cls):
        inputs = [io.Model.Input("model", optional=True), io.Int.Input("steps", default=2)]
        return io.Schema(node_id="AnySampler", inputs=inputs, is_output_node=True)

    @classmethod
    def execute(cls, steps, model=None):
        ProgressBar(steps).update(steps)
        return io.NodeOutput()


class Talking(ComfyExtension):
    async def get_node_list(self):
        return [messages().with_messages(Talk), RunPatch, AnySampler]


async def comfy_entrypoint():
    return Talking()
