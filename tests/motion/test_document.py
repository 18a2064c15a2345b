import contextlib
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from animateanything_core.errors import InputError
from animateanything_core.motion.arrows import Arrow, Brush, Click, Hold
from animateanything_core.motion.document import document_schema, parse_document


def with_arrow(**fields):
    return json.dumps({"version": 1, "arrows": [{"points": [[0.1, 0.2]], **fields}]})


def test_the_shortest_document_takes_defaults():
    drawing = parse_document('{"version": 1, "arrows": [{"points": [[0.31, 0.62], [1.5, -1]]}]}')
    assert drawing.arrows == (Arrow(((0.31, 0.62), (1.5, -1.0))),)
    assert parse_document(" \n").arrows == ()


def test_whole_numbers_may_have_a_point():
    drawing = parse_document('{"version": 1.0, "arrows": [{"points": [[0, 0]], "layer": 2.0}]}')
    assert repr(drawing.arrows[0].layer) == "2"


def test_version_1_opens_whole():
    drawing = parse_document("""{"version": 1,
      "arrows": [{"points": [[0, 0], [1, 1]], "start": 0.1, "end": 0.9, "easing": "ease in",
                  "repeat": "loop", "pace": "points", "turn": 30, "steer": true, "grow": 2,
                  "layer": -1, "extent": "part",
                  "edits": [{"click": [0.5, 0.5], "subtract": true}]}],
      "holds": [{"anchor": "screen", "edits": [{"brush": [[0.2, 0.3]], "radius": 0.1}]}]}""")
    edits = (Click((0.5, 0.5), subtract=True),)
    assert drawing.arrows == (
        Arrow(
            ((0, 0), (1, 1)), 0.1, 0.9, "ease in", "loop", "points", 30, True, 2, -1, "part", edits
        ),
    )
    assert drawing.holds == (Hold((Brush(((0.2, 0.3),), 0.1),), "screen"),)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ('{"version": 1, "arrows": [', "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        ('{"arrows": []}', "has a version"),
        ('{"version": 4, "arrows": []}', "version 4.*Update"),
        (with_arrow(points=[[320, 200]]), r"arrows\[0\].points\[0\] must be .* fractions"),
        (with_arrow(points=[[float("nan"), 0]]), "points"),
        (with_arrow(points=[]), "points must be a list of 1"),
        (with_arrow(easeing="linear"), "unknown field, arrows.0..easeing"),
        (with_arrow(easing="bouncy"), "ease in-out"),
        (with_arrow(start=0.8, end=0.2), "later than its start"),
        (with_arrow(edits=[{"radius": 0.1}]), "brush"),
    ],
    ids=lambda value: value[:40],
)
def test_a_bad_document_is_named(text, names):
    with pytest.raises(InputError, match=names):
        parse_document(text)


anything = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.just("click"), inner),
)


@given(st.sampled_from(list(Arrow.__annotations__)), anything)
def test_any_value_gives_an_arrow_or_a_message(field, value):
    with contextlib.suppress(InputError):
        assert len(parse_document(with_arrow(**{field: value})).arrows) == 1


def test_the_editor_is_told_the_defaults_and_limits_that_the_parser_has():
    schema = json.loads(json.dumps(document_schema()))
    (plain,) = parse_document('{"version": 1, "arrows": [{"points": [[0, 0]]}]}').arrows
    for name in ("start", "end", "easing", "turn", "grow", "extent"):
        assert schema["defaults"][name] == getattr(plain, name)
    for grow in schema["limits"]["grow"]:
        text = json.dumps({"version": 1, "arrows": [{"points": [[0, 0]], "grow": grow}]})
        assert parse_document(text).arrows[0].grow == grow
    assert schema["choices"]["anchor"] == ["world", "screen"]
