"""Runs the `comfyui` and `native` tests and the sampler's benchmark on the GPU, if there is one.

It prints a short report to paste into an issue, which names no folder of the user's.
"""

import os
import platform
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path
from xml.etree import ElementTree

import torch

PACKAGES = ("torch", "transformers", "diffusers", "numpy", "av")
REPOSITORY = Path(__file__).parents[1]
MAX_FAILURES = 15


def summary(results: Path) -> list[str]:
    """From pytest's JUnit file: the counts, and the names of the first tests that failed."""
    cases = ElementTree.parse(results).findall(".//testcase")
    failed = [case for case in cases if {"failure", "error"} & {child.tag for child in case}]
    skipped = sum(case.find("skipped") is not None for case in cases)
    counts = f"{len(cases) - len(failed) - skipped} passed, {len(failed)} failed, {skipped} skipped"
    names = (f"  {case.get('classname')}::{case.get('name')}" for case in failed[:MAX_FAILURES])
    return [f"Tests: {counts}", *names]


def main() -> None:
    if "COMFYUI_DIR" not in os.environ:
        sys.exit("Set COMFYUI_DIR to your ComfyUI's folder, and COMFYUI_PYTHON to its Python.")
    device = torch.cuda.get_device_name() if torch.cuda.is_available() else None
    device = device or ("Apple GPU" if torch.backends.mps.is_available() else None)
    lines = [
        f"{device or 'No GPU'}, {platform.platform()}, Python {platform.python_version()}",
        ", ".join(f"{name} {metadata.version(name)}" for name in PACKAGES),
    ]
    environment = os.environ | {"COMFYUI_GPU": "1" if device else ""}
    with tempfile.TemporaryDirectory() as folder:
        results = Path(folder, "results.xml")
        tests = [sys.executable, "-m", "pytest", "-q", "-m", "comfyui", f"--junitxml={results}"]
        subprocess.run([*tests, *sys.argv[1:]], cwd=REPOSITORY, env=environment)
        lines += summary(results)
    # In a process of its own, so that a crash on the card still leaves a report.
    benchmark = [sys.executable, "-m", "benchmarks", "sampler"]
    timed = subprocess.run(benchmark, cwd=REPOSITORY, stdout=subprocess.PIPE, text=True)
    lines += timed.stdout.splitlines()
    if timed.returncode:
        lines.append(f"The sampler's benchmark stopped with status {timed.returncode}.")
    print("\nPaste this into an issue:\n", "```", *lines, "```", sep="\n")


if __name__ == "__main__":
    main()
