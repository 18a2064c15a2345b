import huggingface_hub
import pytest
import torch
from skimage import data
from support.card import Card, on_card
from support.scenes import flow_of, lawn
from support.tiny_depth import save_tiny_depth

from animateanything_core.errors import InputError
from animateanything_core.motion.arrows import Arrow, Click, Drawing
from animateanything_core.motion.depth import Depth
from animateanything_core.motion.notation import parse_moves
from animateanything_core.motion.size import Size
from animateanything_core.perception.analysis import Analyser
from animateanything_core.perception.models import DEPTH_ANYTHING
from animateanything_core.perception.segments import segment_at
from animateanything_core.scene.build import NoDepthError
from animateanything_core.scene.regions import find_bodies

FACE, CHEST, HELMET, SHUTTLE, WALL = (0.44, 0.22), (0.35, 0.6), (0.7, 0.8), (0.8, 0.3), (0.65, 0.1)


def value(planes, point):
    return planes[..., int(point[1] * planes.shape[-2]), int(point[0] * planes.shape[-1])]


@pytest.fixture(scope="module")
def astronaut():
    return torch.from_numpy(data.astronaut()) / 255


@pytest.fixture(scope="module")
def analyser():
    return Analyser()


@pytest.fixture
def offline(monkeypatch):
    def refuse(*_):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", refuse)


@pytest.mark.weights
class TestRealSam:
    @pytest.fixture
    def bodies(self, astronaut, analyser):
        return lambda *arrows: find_bodies(Drawing(arrows), astronaut, Size(256, 256), analyser)

    def test_arrows_on_one_object_are_grouped(self, bodies):
        person, shuttle = bodies(Arrow((FACE,)), Arrow((SHUTTLE,)), Arrow((CHEST,)))
        assert (person.arrows, shuttle.arrows) == ((0, 2), (1,))
        assert [bool(value(person.region, at)) for at in (CHEST, SHUTTLE, WALL)] == [
            True,
            False,
            False,
        ]

    def test_clicks_add_and_subtract_things(self, bodies):
        edits = Click(SHUTTLE), Click(FACE, subtract=True)
        (body,) = bodies(Arrow((CHEST,), edits=edits))
        assert [bool(value(body.region, at)) for at in (CHEST, SHUTTLE, FACE)] == [
            True,
            True,
            False,
        ]

    @pytest.mark.parametrize("extent", ["whole", "part"])
    def test_a_sideways_arrow_turns_a_face(self, astronaut, analyser, extent):
        turn = Drawing((Arrow((FACE, (0.48, 0.225)), extent=extent),))
        vectors = flow_of(2, analyser, astronaut, drawing=turn).vectors[-1]
        ear, face = (value(vectors, (x, 0.22))[0] for x in (0.54, 0.44))
        assert face == pytest.approx(0.04 * 512, abs=0.5) and ear < face / 2
        assert not value(vectors, (0.3, 0.45)).any()

    def test_a_picture_is_analysed_once(self, astronaut, analyser):
        assert analyser.of(astronaut.clone()) is analyser.of(astronaut)
        assert analyser.of(astronaut.flip(1)) is not analyser.of(astronaut)

    def test_a_model_on_disk_needs_no_network(self, bodies, astronaut, request):
        expected = bodies(Arrow((HELMET,)))[0].region
        request.getfixturevalue("offline")
        found = find_bodies(Drawing((Arrow((HELMET,)),)), astronaut, Size(256, 256), Analyser())
        assert found[0].region.equal(expected)


def test_depth_is_estimated_by_the_real_class_from_a_local_folder(tmp_path, offline):
    model, _ = save_tiny_depth(tmp_path)
    picture = torch.rand(1, 3, 4, 4, generator=torch.Generator().manual_seed(0))
    picture = torch.nn.functional.interpolate(picture, (518, 700), mode="bilinear")
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    with torch.inference_mode():
        expected = Depth.from_inverse(model((picture - mean) / deviation).predicted_depth[0])
    analyser = Analyser(folders=lambda: [tmp_path])
    found = analyser.of(picture[0].permute(1, 2, 0)).depth()
    assert expected.distance.std() > 0.1
    assert (found.as_picture() - expected.as_picture()).abs().mean() < 0.01
    assert flow_of(2, analyser, camera=parse_moves("truck")).vectors[1, 0].std() > 0.1


def test_a_travelling_camera_with_no_depth_stops(tmp_path, offline, monkeypatch):
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_: None)
    with pytest.raises(NoDepthError, match=r"needs depth.*Depth-Anything-V2-Small-hf.*flat"):
        flow_of(2, Analyser(folders=lambda: [tmp_path]), camera=parse_moves("dolly"))


def test_a_cut_off_model_is_named(tmp_path):
    _, folder = save_tiny_depth(tmp_path)
    weights = folder / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:20_000])
    with pytest.raises(InputError, match="damaged"):
        Analyser(folders=lambda: [tmp_path]).of(lawn()).depth()


def test_a_doubtful_hole_is_filled_but_a_doubtful_background_is_not():
    logits = torch.full((3, 256, 256), -0.5)
    logits[:, 64:192, 64:192] = 5
    logits[:, 100:150, 100:150] = -0.5
    region = segment_at(lambda points: logits, (0.3, 0.3), "whole") > 0
    assert region[66:190, 66:190].all()
    assert not region[:60].any()


@pytest.mark.parametrize("room", ["granted", "refused", "overstated"])
def test_on_a_pretend_gpu_a_model_asks_for_room_and_else_runs_on_the_cpu(tmp_path, room):
    save_tiny_depth(tmp_path)
    card, asked, places = Card(), [], []

    def reserve(size):
        asked.append(size)
        return room != "refused"

    def forward(model, pixels):
        places.append((on_card(pixels), on_card(next(model.parameters()))))
        if on_card(pixels) and room == "overstated":
            raise torch.OutOfMemoryError
        return [pixels + 1]

    analyser = Analyser(card.device, lambda: [tmp_path], reserve)
    model = analyser.model(DEPTH_ANYTHING)
    with card:
        (result,) = analyser.run(DEPTH_ANYTHING, torch.ones(2), forward)
    gpu, cpu = (True, True), (False, False)
    assert places == {"granted": [gpu], "refused": [cpu], "overstated": [gpu, cpu]}[room]
    assert len(asked) == 1 and result.tolist() == [2, 2]
    assert not on_card(result) and not any(map(on_card, model.parameters()))


def square(left, top, right, bottom, inside=8.0, outside=-8.0):
    logits = torch.full((256, 256), outside)
    logits[top:bottom, left:right] = inside
    return logits


@pytest.mark.parametrize(
    "largest", [square(0, 0, 256, 256), square(0, 60, 240, 160), square(40, 40, 220, 220, 0.3)]
)
def test_the_picture_a_backdrop_and_a_guess_are_not_the_object(largest):
    thing = square(100, 130, 160, 190)
    candidates = torch.stack([thing, thing, torch.maximum(thing, largest)])
    assert (segment_at(lambda points: candidates, (0.5, 0.6), "whole") > 0).sum() == pytest.approx(
        3600, rel=0.02
    )


@pytest.mark.parametrize(("second", "expected"), [(150, 200), (105, 105)])
def test_a_mask_is_prompted_once_more_only_if_it_grew_a_lot(second, expected):
    """The parameters are the rows at which the second answer and the final region end."""
    answers = [square(100, 60, 150, bottom) for bottom in (100, second, 200, 240)]
    answers[0][answers[0] > 0] = torch.linspace(0.5, 3, 2000)  # Stability 0.8, so incomplete.
    answers = iter(answers)
    region = segment_at(lambda points: next(answers).expand(3, -1, -1), (0.5, 0.3), "whole") > 0
    assert region[:, 125].nonzero().max() + 1 == expected


@pytest.mark.parametrize(("doubt", "goes_along"), [(-1.0, True), (-2.3, False), (-6.0, False)])
def test_a_held_thing_goes_with_its_figure_and_a_bystander_does_not(doubt, goes_along):
    figure, cup = square(100, 60, 150, 200), square(150, 100, 175, 125)
    figure[cup > 0] = doubt

    def ask(points):
        return (cup if points[0][0] > 150 / 256 else figure).expand(3, -1, -1)

    assert bool(segment_at(ask, (0.5, 0.5), "whole")[112, 165] > 0) == goes_along
