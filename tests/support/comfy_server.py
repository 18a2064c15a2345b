"""A real ComfyUI with this pack in it, on loopback, in a folder of its own."""

import json
import os
import socket
import subprocess
import sys
import time
import urllib.error
import urllib.request
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]
PACK_FOLDER = "Any Folder-Name"


class PromptError(Exception):
    """ComfyUI refused a prompt, or one of its nodes raised."""


@dataclass
class Comfy:
    """`base` holds input/, output/, temp/ and models/."""

    url: str
    base: Path
    process: subprocess.Popen

    @property
    def log(self):
        return (self.base / "server.log").read_text(errors="replace")

    def get(self, route):
        with urllib.request.urlopen(self.url + route, timeout=120) as response:
            return json.load(response)

    def post(self, route, body):
        request = urllib.request.Request(
            self.url + route, json.dumps(body).encode(), {"Content-Type": "application/json"}
        )
        with urllib.request.urlopen(request, timeout=120) as response:
            return json.loads(response.read() or "null")

    def queue(self, prompt):
        try:
            return self.post("/prompt", {"prompt": prompt})["prompt_id"]
        except urllib.error.HTTPError as error:
            raise PromptError(error.read().decode()) from None

    def wait(self, prompt_id, timeout=300):
        """The prompt's outputs, by node id."""
        deadline = time.monotonic() + timeout
        while not (history := self.get(f"/history/{prompt_id}")):
            assert time.monotonic() < deadline, self.log[-3000:]
            time.sleep(0.03)
        for kind, details in history[prompt_id]["status"]["messages"]:
            if kind in ("execution_error", "execution_interrupted"):
                raise PromptError(details.get("exception_message", kind))
        return history[prompt_id]["outputs"]

    def run(self, prompt):
        return self.wait(self.queue(prompt))

    def path(self, saved):
        """The file that an entry of a node's output names."""
        return self.base / saved["type"] / saved["subfolder"] / saved["filename"]


@contextmanager
def serve(base, environment=None, options=()):
    """Start the checkout that COMFYUI_DIR names, with COMFYUI_PYTHON or this interpreter."""
    for folder in ("custom_nodes", "input", "models"):
        (base / folder).mkdir(parents=True, exist_ok=True)
    (base / "custom_nodes" / PACK_FOLDER).symlink_to(REPOSITORY, target_is_directory=True)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    command = [
        *(os.environ.get("COMFYUI_PYTHON", sys.executable), "main.py"),
        *(() if os.environ.get("COMFYUI_GPU") else ("--cpu",)),
        *("--listen", "127.0.0.1", "--port", str(port), "--disable-api-nodes"),
        *("--base-directory", str(base), "--database-url", "sqlite:///:memory:"),
        *options,
    ]
    with (base / "server.log").open("w") as log:
        process = subprocess.Popen(
            command,
            cwd=os.environ["COMFYUI_DIR"],
            env={**os.environ, **(environment or {})},
            stdout=log,
            stderr=subprocess.STDOUT,
        )
    comfy = Comfy(f"http://127.0.0.1:{port}", base, process)
    try:
        deadline = time.monotonic() + 240
        while "To see the GUI" not in comfy.log:
            assert process.poll() is None and time.monotonic() < deadline, comfy.log[-3000:]
            time.sleep(0.2)
        yield comfy
    finally:
        process.kill()
        process.wait()


def run_in_comfyui(*arguments):
    """Run ComfyUI's Python, which for tests needs pytest, hypothesis and scikit-image too."""
    command = [os.environ.get("COMFYUI_PYTHON", sys.executable), *arguments]
    run = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-5000:] + run.stderr[-2000:]
