import io
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from skimage import data
from support.video import block_flow

from animateanything_core.errors import InputError
from animateanything_core.guidance.reference import fitted_to_video
from animateanything_core.guidance.same_picture import check_first_frames, check_flows_picture
from animateanything_core.motion.flow import THUMBNAIL
from animateanything_core.motion.size import Size, resize_picture
from animateanything_core.render.preview import first_frame

SIZE = Size(192, 128)
CAT, CUP = (resize_picture(torch.from_numpy(x) / 255, SIZE) for x in (data.cat(), data.coffee()))
FLOW = replace(block_flow(SIZE, 3), thumbnail=resize_picture(CAT, THUMBNAIL))


def compressed(picture):
    file = io.BytesIO()
    Image.fromarray((255 * picture).byte().numpy()).save(file, "JPEG", quality=30)
    return torch.from_numpy(np.array(Image.open(file))) / 255


def latent(picture):
    return 2 * picture.permute(2, 0, 1)[:, ::4, ::4] - 1


def test_a_resized_or_compressed_picture_is_the_same_one(caplog):
    for picture in (CAT, compressed(CAT), resize_picture(CAT, Size(100, 67))):
        check_flows_picture(picture, FLOW.fitted(Size(64, 64)))
        check_first_frames(latent(CAT), latent(resize_picture(picture, SIZE)))
    check_first_frames(torch.ones(3, 8, 8), torch.full((3, 8, 8), 1.01))
    assert not caplog.text


def test_another_picture_is_noticed_unless_only_the_camera_moves(caplog):
    pan = block_flow(SIZE, 3, box=(0, 0, 0, 0), pan=(8, 0))
    check_flows_picture(CUP, replace(pan, thumbnail=FLOW.thumbnail))
    assert not caplog.text
    check_flows_picture(CUP, FLOW)
    assert "not the picture that the flow was drawn on" in caplog.text
    with pytest.raises(InputError, match="starts from another picture"):
        check_first_frames(latent(CAT), latent(CUP))


def test_the_first_frame_is_refused_in_place_of_the_picture():
    cut = FLOW.fitted(Size(128, 128))
    flies_in = replace(FLOW, source=FLOW.scene.retimed(lambda time: 1 - time))
    for flow, picture in ((cut, CAT), (flies_in, CAT.where(~FLOW.subject[..., None], 1))):
        flow = replace(flow, thumbnail=resize_picture(picture, THUMBNAIL))
        with pytest.raises(InputError, match="flow's first frame"):
            check_flows_picture(first_frame(picture, flow), flow)


def test_a_landscape_video_says_how_much_of_a_portraits_motion_it_cuts_off(caplog):
    face = block_flow(Size(128, 256), 3, box=(40, 20, 90, 110), travel=(8, 0))
    fitted_to_video(face, 3, Size(128, 72))
    assert "top and bottom. That leaves out 8" in caplog.text
