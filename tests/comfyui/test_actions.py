"""The templates that animate a subject or a face, as Chromium queues them.

MediaPipe's weights are not to be had in a test, so landmarks are put on its links instead.
"""

import shutil
import uuid

import av
import numpy as np
import pytest
import torch
from PIL import Image
from skimage import data
from support.comfy_server import REPOSITORY, serve
from support.footage import SIZE, Scene
from support.keypoints import face, face_landmarks
from support.studio import Studio, chromium
from support.templates import template

from animateanything_core.motion.size import Size

pytestmark = [pytest.mark.comfyui, pytest.mark.browser, pytest.mark.weights]

RATE, SECONDS = 8, 10


@pytest.fixture(scope="module")
def comfy(tmp_path_factory):
    base = tmp_path_factory.mktemp("actions")
    for folder in ("custom_nodes", "input/products"):
        (base / folder).mkdir(parents=True)
    shutil.copy(REPOSITORY / "tests/support/probe_nodes.py", base / "custom_nodes")
    Image.fromarray(data.astronaut()[:256, 96:352]).save(base / "input/example.png")
    Image.fromarray(data.coffee()[::2, ::2]).save(base / "input/products/cup.png")
    Image.new("RGB", (96, 128), "grey").save(base / "input/products/blank.png")
    with serve(base) as server:
        yield server


@pytest.fixture(scope="module")
def studio(comfy):
    with chromium() as browser:
        yield Studio(browser, comfy.url)


def prompt_of(studio, name):
    """The template's prompt, and the ids of its nodes by type."""
    studio.open(template(name))
    prompt = studio.prompt()
    return prompt, {node["class_type"]: key for key, node in prompt.items()}


def give_landmarks(comfy, prompt, key, faces, size):
    value, name = face_landmarks(faces, size), uuid.uuid4().hex
    for (found,) in value["frames"]:
        found["landmarks_xy"] = found["landmarks_xy"].tolist()
    torch.save(value, comfy.base / f"input/{name}.pt")
    prompt[key] = {"class_type": "Give", "inputs": {"name": name}}


def frames_of(comfy, saved):
    with av.open(comfy.path(saved)) as video:
        return np.array([frame.to_ndarray(format="gray") for frame in video.decode(video=0)], int)


def test_a_folder_of_products_floats_and_one_with_no_subject_is_named(comfy, studio):
    prompt, ids = prompt_of(studio, "04 Float products")
    prompt[ids["LoadImage"]] = prompt[ids["LoadImageDataSetFromFolder"]]
    prompt[ids["LoadImage"]]["inputs"]["folder"] = "products"
    outputs = comfy.run(prompt)
    shown, (saved,) = outputs[ids["AAAction"]], outputs[ids["SaveVideo"]]["images"]
    assert "left out: This picture has no clear subject" in " ".join(shown["aa_notes"])
    (subject,) = (np.array(Image.open(comfy.path(each)), int) for each in shown["images"])
    change = np.abs(subject - data.coffee()[::2, ::2]).max(2)
    assert change[60, 140] < 3 and change[10, 290] > 30  # The cup is lit, and the table dimmed.
    frames = frames_of(comfy, saved)
    assert np.abs(frames[24] - frames[0]).mean() > 3 * np.abs(frames[-1] - frames[0]).mean()


def test_a_portrait_idles(comfy, studio):
    prompt, ids = prompt_of(studio, "05 Idle portraits with MediaPipe")
    mesh = face(128 + 120j, 55, eyes=0.16)
    give_landmarks(comfy, prompt, ids["MediaPipeFaceLandmarker"], [mesh], Size(256, 256))
    (saved,) = comfy.run(prompt)[ids["SaveVideo"]]["images"]
    change = np.abs((frames := frames_of(comfy, saved)) - frames[0]).mean(0)
    assert len(frames) == 49 and change[80:160, 90:170].mean() > 3 * change[:40, 220:].mean()


def test_a_talking_portrait_decodes_only_its_seconds_and_keeps_their_sound(comfy, studio):
    with av.open(str(comfy.base / "input/talk.mp4"), "w") as file:
        video, sound = file.add_stream("libx264", RATE), file.add_stream("aac", 8000, layout="mono")
        video.codec_context.width, video.codec_context.height = SIZE
        for picture in Scene(RATE * SECONDS, speed=(0.5, 0)).pictures():
            file.mux(video.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        tone = np.sin(np.arange(8000 * SECONDS, dtype="f4") / 3)[None] / 2
        samples = av.AudioFrame.from_ndarray(tone, format="fltp", layout="mono")
        samples.sample_rate = 8000
        file.mux([*sound.encode(samples), *sound.encode(), *video.encode()])
    prompt, ids = prompt_of(studio, "07 Talking portrait from a clip")
    prompt[ids["LoadVideo"]]["inputs"]["file"] = "talk.mp4"
    prompt[ids["Video Slice"]]["inputs"] |= {"start_time": 4, "duration": 1}
    wired = prompt[ids["AAFlowFromVideo"]]["inputs"]
    clip = [face(66 + frame / 2 + 80j, 25, gap=0.02 * frame) for frame in range(RATE)]
    give_landmarks(comfy, prompt, wired["video_keypoints"][0], clip, SIZE)
    give_landmarks(
        comfy, prompt, wired["image_keypoints"][0], [face(128 + 120j, 55)], Size(256, 256)
    )
    inputs = {"value": [ids["GetImageSize"], 2], "name": "decoded"}
    outputs = comfy.run(prompt | {"keep": {"class_type": "Keep", "inputs": inputs}})
    assert torch.load(comfy.base / "input/decoded.pt", weights_only=True) == RATE
    (saved,) = outputs[ids["SaveVideo"]]["images"]
    with av.open(comfy.path(saved)) as file:
        heard = np.hstack([frame.to_ndarray() for frame in file.decode(audio=0)])
    assert len(frames_of(comfy, saved)) == 15 and heard[:, 1000:7000].std() > 0.3
