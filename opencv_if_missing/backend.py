"""A build backend (PEP 517) for an empty package, whose requirements suit the Python it goes into.

A requirements file cannot ask for "any build of OpenCV", and the four builds overwrite one another.
"""

import site
import zipfile
from importlib import metadata
from pathlib import Path
from typing import Any

NAME = "animateanything_opencv_if_missing-1"


def requirements(folders: list[str]) -> list[str]:
    """For a Python whose packages are in `folders`."""
    if any(next(Path(folder).glob("cv2*"), None) for folder in folders):
        return []
    numpy = next(iter(metadata.distributions(name="numpy", path=folders)), None)
    # From 4.12 OpenCV would raise numpy to 2, under packs that were compiled for numpy 1.
    newest = ",<4.12" if numpy and numpy.version.startswith("1.") else ""
    return [f"opencv-python-headless>=4.8{newest}"]


def build_wheel(wheel_directory: str, *_: Any, **__: Any) -> str:
    # pip takes these folders off the import path while it builds, so they are read directly.
    folders = site.getsitepackages() + [site.getusersitepackages()] * bool(site.ENABLE_USER_SITE)
    name, version = NAME.split("-")
    fields = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    files = {
        "METADATA": fields + [f"Requires-Dist: {each}" for each in requirements(folders)],
        "WHEEL": ["Wheel-Version: 1.0", "Root-Is-Purelib: true", "Tag: py3-none-any"],
        "RECORD": [f"{NAME}.dist-info/{file},," for file in ("METADATA", "WHEEL", "RECORD")],
    }
    path = Path(wheel_directory, f"{NAME}-py3-none-any.whl")
    with zipfile.ZipFile(path, "w") as wheel:
        for file, lines in files.items():
            wheel.writestr(f"{NAME}.dist-info/{file}", "\n".join(lines) + "\n")
    return path.name
