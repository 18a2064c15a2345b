"""A motion document with each field that version 3 added opens whole. Never change `v3/`."""

from pathlib import Path

from animateanything_core.motion.arrows import Arrow, Key
from animateanything_core.motion.document import parse_document


def test_arrows_that_add_and_express_keep_their_fields_and_their_face():
    drawing = parse_document((Path(__file__).with_name("v3") / "motion.json").read_text("utf-8"))
    key = Key(blink=1, smile=-0.5, brows=0.5, gaze_x=0.25, gaze_y=-0.25, stretch=0.75)
    at_end = {"blink": 0.5, "smile": 1, "brows": -1, "gaze_x": -0.5, "gaze_y": 0.75}
    assert drawing.arrows == (
        Arrow(((0.5, 0.5), (0.5, 0.4)), adds=True, auto_shadow=False, stretch=1.5),
        Arrow(((0.3, 0.3), (0.3, 0.3)), times=(0, 1), keys=(key, Key()), **at_end),
    )
    (face,) = drawing.faces
    assert (len(face.points), face.points[0], face.points[-1]) == (468, (0.2, 0.2), (0.45, 0.37))
