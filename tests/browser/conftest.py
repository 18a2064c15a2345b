import itertools

import pytest
from support import stand_in
from support.frontends import NEWEST, OLDEST, frontend
from support.studio import DRAG, Editor, Studio, chromium
from support.toy_scene import save_toy_pictures

HOSTS = list(itertools.product((OLDEST, NEWEST), ("classic", "nodes2")))


@pytest.fixture(scope="package")
def base(tmp_path_factory):
    return tmp_path_factory.mktemp("stand_in")


@pytest.fixture(scope="package")
def addresses(base):
    save_toy_pictures(base / "input")
    with stand_in.serve(base, frontend(OLDEST), frontend(NEWEST)) as found:
        yield dict(zip((OLDEST, NEWEST), found, strict=True))


@pytest.fixture(scope="package", params=HOSTS, ids="-".join)
def window(request, addresses, tmp_path_factory):
    """Loading the frontend takes seconds, so the tests on one host share a page."""
    version, renderer = request.param
    with chromium() as browser:
        studio = Studio(browser, addresses[version], nodes_2=renderer == "nodes2")
        studio.screenshots = tmp_path_factory.mktemp(f"{version}-{renderer}")
        yield studio


@pytest.fixture
def studio(window):
    window.start_afresh()
    yield window
    assert window.errors == []


@pytest.fixture
def editor(studio):
    """An empty editor, wired to Load Image as node 1."""
    nodes = [("LoadImage", (80, 130), {"image": "toy.png"}), (DRAG, (400, 130), {})]
    _, node_id = studio.build(nodes, [(0, 0, 1, "image")])
    editor = Editor(studio, node_id)
    editor.wait_for_preview()
    return editor
