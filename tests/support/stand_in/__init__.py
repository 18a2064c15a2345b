"""Enough of ComfyUI's server for its real frontend to run our real nodes and routes.

It runs in a process of its own, because it puts modules in the place of ComfyUI's.
"""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def serve(base, *frontends):
    """Yields one address for each frontend folder, or a single one that serves no page."""
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(base / "hub"), "OMP_NUM_THREADS": "1"}
    with subprocess.Popen(
        [sys.executable, "-m", "support.stand_in.server", base, *(frontends or [base])],
        cwd=Path(__file__).parents[2],
        env={**os.environ, **offline},
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            addresses = process.stdout.readline().split()
            assert addresses, "The stand-in server did not start."
            yield addresses
        finally:
            process.kill()
