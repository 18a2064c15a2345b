"""Clips, pictures and depth as cameras, editors and renderers really save them."""

import struct
from io import BytesIO

import av
import numpy as np
import pytest
import torch
from PIL import Image, ImageCms
from skimage import data

from animateanything_core.errors import InputError
from animateanything_core.formats.depth import depth_from_socket, read_depth
from animateanything_core.formats.pictures import read_picture
from animateanything_core.formats.video_in import open_footage, open_video

CUP = np.ascontiguousarray(data.coffee()[::4, ::4][:96, :144])


def encode(path, frames, codec="libx264", prepare=lambda stream: None, **options):
    """At 25 fps, with the encoder's own B-frames."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 25, options)
        stream.codec_context.width, stream.codec_context.height = frames[0].width, frames[0].height
        prepare(stream)
        for index, frame in enumerate(frames):
            frame.pts = index
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return open_footage(path)


def counting(count):
    """Frames whose two halves show their index, in base 32."""
    digits = (np.array(divmod(index, 32), "u1") for index in range(count))
    return [np.tile(8 * pair.repeat(16)[None, :, None], (32, 1, 3)) for pair in digits]


def as_frames(pictures):
    return [av.VideoFrame.from_ndarray(picture, format="rgb24") for picture in pictures]


def take(footage, start=0, end=np.inf, most=1000):
    return footage.excerpt(start, end, most, lambda picture: picture).pictures


def indices(pictures):
    return [32 * round(p[:, :8].mean() / 8) + round(p[:, -8:].mean() / 8) for p in pictures]


def test_a_title_that_is_not_utf8_does_not_stop_the_clip(tmp_path):
    def title(stream):
        stream.container.metadata["title"] = "cafe"

    path = tmp_path / "a.mp4"
    encode(path, as_frames(counting(3)), prepare=title)
    path.write_bytes(path.read_bytes().replace(b"cafe", "café".encode("latin-1")))
    assert indices(take(open_footage(path))) == [0, 1, 2]


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        *((f"a.{suffix}", "libx264") for suffix in ("avi", "ts", "flv", "mkv", "mov")),
        ("b.avi", "mpeg4"),
        ("b.ts", "mpeg2video"),
    ],
)
def test_every_frame_is_found_among_b_frames_and_rare_key_frames(tmp_path, name, codec):
    options = {"bf": "2", "g": "250", "sc_threshold": "0", "b_strategy": "0", "qmax": "2"}
    if codec != "libx264":
        options["sc_threshold"] = "1000000000"
    short = encode(tmp_path / name, as_frames(counting(17)), codec, **options)
    assert indices(take(short)) == list(range(17))
    long = encode(tmp_path / name, as_frames(counting(601)), codec, **options)
    assert long.length == pytest.approx(24)
    for first in (150, 250, 462, 597):
        assert indices(take(long, first / 25, (first + 3) / 25)) == [*range(first, first + 4)]
    assert indices(take(long, most=4)) == [0, 200, 400, 600]


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_a_clip_is_turned_and_mirrored_as_its_tag_says(tmp_path, turns, mirrored):
    def tag(stream):
        stream.set_display_rotation(90 * turns, hflip=mirrored)

    shown = take(encode(tmp_path / "a.mp4", as_frames([CUP] * 2), prepare=tag, crf="5"))[0]
    expected = np.rot90(CUP, turns)[:, :: -1 if mirrored else 1]
    assert np.abs(shown - expected.astype(int)).mean() < 5


@pytest.mark.parametrize(
    ("transfer", "signals"),
    # The levels of an 18% grey card (26 nits) and for reference white, then a highlight.
    [(16, (0.38, 0.58, 0.75)), (18, (0.38, 0.75, 1.0))],
)
def test_hdr_has_the_contrast_and_colour_of_ordinary_video(tmp_path, transfer, signals):
    def tag(stream):
        codec = stream.codec_context
        stream.codec_context.pix_fmt, codec.color_trc = "yuv420p10le", transfer
        codec.colorspace = codec.color_primaries = 9

    # Then BT.709's red in 10-bit levels. HLG's is in scene light, which a display shows darker.
    red = (np.array({16: (531, 351, 257), 18: (639, 269, 164)}[transfer]) - 64) / 876
    bars = np.array([[0] * 3, *([level] * 3 for level in signals), red])
    picture = np.tile((65535 * bars).astype("u2").repeat(16, 0), (16, 1, 1))
    frame = av.VideoFrame.from_ndarray(picture, format="rgb48le")
    frames = [frame.reformat(format="yuv420p10le", dst_colorspace=9) for _ in range(2)]
    shown = take(encode(tmp_path / "a.mp4", frames, prepare=tag, crf="5"))[0]
    black, grey, white, highlight, red = shown[8, 8::16].tolist()
    assert black == pytest.approx([0] * 3, abs=2) and grey == pytest.approx([100] * 3, abs=3)
    assert 235 < min(white) < min(highlight)
    assert red[0] == pytest.approx({16: 240, 18: 222}[transfer], abs=3) and max(red[1:]) < 25


def test_an_animated_webp_keeps_its_rate_and_its_held_frames(tmp_path):
    order = [0, 1, 2, 2, 2, 3, 4, 4]
    first, *rest = (Image.fromarray(counting(5)[index]) for index in order)
    first.save(path := tmp_path / "a.webp", save_all=True, append_images=rest, duration=125)
    footage = open_footage(path)
    assert (footage.fps, footage.timed, indices(take(footage))) == (8, True, order)
    assert indices(take(open_video(BytesIO(path.read_bytes()), 0.5, 0.375))) == order[4:7]
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(InputError, match=r"a\.webp: The WebP is damaged"):
        open_footage(path)


def swapped_profile():
    """sRGB with its red and blue primaries exchanged."""
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    red, blue = (profile.index(tag) for tag in (b"rXYZ", b"bXYZ"))
    struct.pack_into("4s", profile, red, b"bXYZ")
    struct.pack_into("4s", profile, blue, b"rXYZ")
    return bytes(profile)


@pytest.mark.parametrize(("mode", "suffix"), [("RGB", "jpg"), ("RGBA", "png"), ("P", "png")])
def test_a_colour_profile_is_applied(tmp_path, mode, suffix):
    image = Image.new("RGB", (8, 8), (204, 102, 0)).convert(mode)
    image.save(path := tmp_path / f"a.{suffix}", icc_profile=swapped_profile())
    assert read_picture(path)[0, 0].tolist() == pytest.approx([0, 0.4, 0.8], abs=0.02)


def test_a_damaged_colour_profile_is_left_out_with_a_warning(tmp_path, caplog):
    Image.new("RGB", (8, 8), (255, 0, 0)).save(tmp_path / "a.png", icc_profile=b"damaged")
    assert read_picture(tmp_path / "a.png")[0, 0].tolist() == [1, 0, 0]
    assert "colour profile" in caplog.text


def save_exr(path, **channels):
    pytest.importorskip("OpenEXR").File({}, channels).write(str(path))
    return path


@pytest.mark.parametrize("dtype", ["f2", "f4"])
@pytest.mark.parametrize("names", ["Z", "V", "Y", "R G B", "ViewLayer.Depth.Z"])
def test_an_exr_depth_pass_is_distance_with_the_sky_behind(tmp_path, names, dtype):
    distance = np.array([[2, 4, 1e10 if dtype == "f4" else 65504]] * 2, dtype)
    channels = dict.fromkeys(names.split(), distance) | {"A": np.ones_like(distance)}
    if names.endswith("Z"):
        channels |= {name: np.full_like(distance, index) for index, name in enumerate("RGB")}
    depth = read_depth(save_exr(tmp_path / "a.exr", **channels))
    assert depth.distance[0].tolist() == [2, 4, 12] and depth.in_camera_units


def test_other_exr_files(tmp_path):
    ramp = np.array([[0, 1]] * 2, "f4")
    assert read_depth(save_exr(tmp_path / "a.exr", Y=ramp)).distance[0].tolist() == [10, 1]
    with pytest.raises(InputError, match="in colour"):
        read_depth(path := save_exr(tmp_path / "a.exr", R=5 * ramp, G=ramp, B=0 * ramp))
    path.write_bytes(path.read_bytes()[:-10])
    with pytest.raises(InputError, match=r"a\.exr: It is damaged"):
        read_depth(path)


@pytest.mark.parametrize(
    "empty", [torch.zeros(1, 64, 64), torch.ones(1, 64, 64), torch.zeros(1, 90, 120, 3)]
)
def test_an_empty_mask_is_no_depth(empty):
    with pytest.raises(InputError, match="depth map is empty"):
        depth_from_socket(empty)


def test_a_mask_puts_its_white_part_in_front_and_one_shade_is_said_to_be_flat(caplog):
    mask = torch.zeros(1, 30, 30)
    mask[:, 10:20, 10:20] = 1
    distance = depth_from_socket(mask).distance
    assert distance[15, 15] < distance[0, 0]
    depth_from_socket(torch.full((1, 30, 30), 0.5))
    assert "flat card" in caplog.text
