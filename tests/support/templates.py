"""The pack's templates."""

import json

import pytest

from .comfy_server import REPOSITORY

FOLDER = REPOSITORY / "example_workflows"
TEMPLATES = sorted(path.stem for path in FOLDER.glob("*.json"))
NEWER_NODES = {"MiniMaxH3ImageToVideo"}  # ComfyUI's own, from a release after the oldest host.


def template(name):
    return json.loads((FOLDER / f"{name}.json").read_text("utf-8"))


def skip_if_host_is_too_old(studio, name):
    for kind in NEWER_NODES & {node["type"] for node in template(name)["nodes"]}:
        if not studio.page.evaluate("(kind) => kind in LiteGraph.registered_node_types", kind):
            pytest.skip(f"this ComfyUI has no {kind}")
