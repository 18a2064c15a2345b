"""Releases of ComfyUI's frontend, kept apart from whichever one is installed."""

import subprocess
import sys
import tempfile
from pathlib import Path

OLDEST, NEWEST = "1.45.20", "1.62.3"
CACHE = Path.home() / ".cache" / "animateanything-tests" / "frontends"


def frontend(version):
    """The folder that holds a release's index.html. pip fetches it the first time."""
    if not (CACHE / version).is_dir():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as target:
            pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
            wheel = f"comfyui-frontend-package=={version}"
            subprocess.run([*pip, "--target", target, wheel], check=True)
            Path(target, "comfyui_frontend_package", "static").rename(CACHE / version)
    return CACHE / version
