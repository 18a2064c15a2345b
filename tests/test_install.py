"""What pip is asked for. docs/development.md says what that gave on an old and a new ComfyUI."""

import asyncio
import importlib.metadata
import importlib.util
import runpy
import sys
import zipfile
from pathlib import Path

import pytest
from packaging.requirements import Requirement

REPOSITORY = Path(__file__).parents[1]
OPENCV = "opencv_if_missing"


def listed(name):
    """As ComfyUI-Manager reads it: a line at a time."""
    lines = (REPOSITORY / name).read_text().splitlines()
    return [text for line in lines if (text := line.partition("#")[0].strip())]


def test_the_manager_skips_no_line_and_is_given_no_script():
    *packages, folder = listed("requirements.txt")
    assert {Requirement(line).name for line in packages} == {
        "transformers",
        "safetensors",
        "threadpoolctl",
        "scikit-image",
    }
    assert folder == f"./{OPENCV}"
    assert not (REPOSITORY / "install.py").exists()


def test_pip_takes_the_requirements_from_any_folder():
    joined = (REPOSITORY / "requirements.txt").read_text().replace("\\\n", "")
    assert not any(OPENCV in line.partition("#")[0] for line in joined.splitlines())


def test_diffusers_is_fitted_to_the_installed_transformers():
    names = [Requirement(line).name for line in listed("requirements-cogvideox.txt")]
    assert names.index("transformers") < names.index("huggingface-hub") < names.index("diffusers")


@pytest.mark.parametrize(
    ("numpy", "has_opencv", "asked"),
    [
        ("2.4.6", False, ["opencv-python-headless>=4.8"]),
        ("1.26.4", False, ["opencv-python-headless>=4.8,<4.12"]),
        ("1.26.4", True, []),
    ],
)
def test_opencv_is_required_only_where_there_is_none_and_never_raises_numpy(
    monkeypatch, tmp_path, numpy, has_opencv, asked
):
    (record := tmp_path / f"numpy-{numpy}.dist-info").mkdir()
    (record / "METADATA").write_text(f"Name: numpy\nVersion: {numpy}\n")
    if has_opencv:
        (tmp_path / "cv2").mkdir()
    monkeypatch.setattr("site.getsitepackages", lambda: [str(tmp_path)])
    monkeypatch.setattr("site.ENABLE_USER_SITE", False)
    name = runpy.run_path(str(REPOSITORY / OPENCV / "backend.py"))["build_wheel"](str(tmp_path))
    with zipfile.ZipFile(tmp_path / name) as wheel:
        (built,) = zipfile.Path(wheel).iterdir()
        assert (importlib.metadata.PathDistribution(built).requires or []) == asked


def test_without_opencv_the_pack_names_the_command(monkeypatch):
    spec = importlib.util.spec_from_file_location("bare_pack", REPOSITORY / "__init__.py")
    monkeypatch.setitem(sys.modules, spec.name, pack := importlib.util.module_from_spec(spec))
    spec.loader.exec_module(pack)
    monkeypatch.setitem(sys.modules, "cv2", None)
    with pytest.raises(ImportError, match=rf"needs OpenCV.*pip install -r .*{OPENCV}"):
        asyncio.run(pack.comfy_entrypoint())
