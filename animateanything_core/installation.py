"""What to tell a user whose Python lacks a package."""

import sys
from pathlib import Path

PACK = Path(__file__).resolve().parents[1]


def install_advice(cogvideox: bool = False) -> str:
    """The command that repairs this installation. Upgrading one package can break another."""
    if not (PACK / "nodes").is_dir():
        return "Install this pack with pip again."
    wanted = f'"{PACK / "requirements.txt"}" "{PACK / "opencv_if_missing"}"'
    if cogvideox:
        wanted = f'"{PACK / "requirements-cogvideox.txt"}"'
    return f'Close ComfyUI, and run: "{sys.executable}" -m pip install -r {wanted}'
