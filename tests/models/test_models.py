"""ComfyUI's modules have names like `utils`, so the tests that import them run in its Python."""

import pytest
from support.comfy_server import run_in_comfyui

pytestmark = [pytest.mark.comfyui, pytest.mark.native]


def test_what_differs_between_models():
    run_in_comfyui("-m", "pytest", "-q", "tests/models/model_cases.py")
