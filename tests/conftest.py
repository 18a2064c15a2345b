import os

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_runtest_setup(item):
    if item.get_closest_marker("comfyui") and "COMFYUI_DIR" not in os.environ:
        pytest.skip("set COMFYUI_DIR to a ComfyUI checkout to run this")
