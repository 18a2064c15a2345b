import pytest
from support.comfy_server import serve


@pytest.fixture(scope="session")
def comfy(tmp_path_factory):
    with serve(tmp_path_factory.mktemp("comfyui")) as server:
        yield server
