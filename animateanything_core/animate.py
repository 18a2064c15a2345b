"""What `animateanything animate` does with its options."""

import tempfile
from argparse import Namespace
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from itertools import count
from pathlib import Path

import torch
from torch import Tensor

from .actions import Action, perform
from .decompose.memo import TensorMemo
from .decompose.plate import with_plate
from .errors import InputError
from .footage import MATCHES, Memo, Take, Target, camera_from_footage, flow_from_footage
from .formats.camera_out import is_camera_file, write_camera
from .formats.cameras import read_camera
from .formats.cameras.recording import USUAL_DISTANCE
from .formats.depth import read_depth
from .formats.files import check_replaceable, frame_files, reading, write_errors
from .formats.flow_file import is_flow_file, read_flow, write_flow, write_scene
from .formats.keypoints import read_landmarks
from .formats.layer_sequences import check_layers_destination, layer_files, write_layers
from .formats.masks import read_mask
from .formats.pictures import read_picture
from .formats.tracks import read_drawing
from .formats.video_in import open_footage
from .formats.video_out import check_destination, write_clip
from .limits import check_output
from .motion.arrows import Drawing
from .motion.camera import CameraPath, Replay
from .motion.cutouts import AUTO, moving_spots
from .motion.depth import Depth
from .motion.flow import DEFAULT_FPS, DEFAULT_FRAMES, Flow
from .motion.notation import parse_moves
from .motion.size import Size
from .networks.checkpoint import FLOW_MODEL, Checkpoint
from .perception.analysis import Analyser
from .render.passes import Passes
from .render.preview import prepare, render_pictures
from .render.shutter import check_shutter
from .scene.build import Controls
from .scene.learned import make_flow

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
# The options in each value have an effect only with one of the options in its key.
DEPENDENT_OPTIONS = {
    ("model",): ("prompt", "steps", "seed", "fast", "adapter", "fit", "end_frame"),
    ("size",): ("window",),
    ("motion", "action"): ("mask", "landmarks"),
    ("mask",): ("mask_marks",),
    ("video",): ("start", "duration", "take", "quality", "match"),
}
# The options that name something to write.
OUTPUTS = ("save_camera", "save_flow", "save_scene", "save_layers", "output")


def animate(options: Namespace, memo: Memo) -> list[Path]:
    """Run the command on one picture, and return the paths that were written."""
    output = _output(options)
    _check_options(options, output)
    paths: dict[str, Path | None] = vars(options) | {"output": output}
    written = [path for name in OUTPUTS if (path := paths[name])]
    for path in written:
        _check_writable(path)
    picture = read_picture(options.picture)
    with torch.inference_mode():
        if options.save_camera:
            _save_camera(Size.of(picture), options, memo)
        if written == [options.save_camera]:
            return written
        flow = _flow(picture, options, memo)
        if options.save_flow:
            write_flow(flow, options.save_flow)
        if options.save_scene:
            write_scene(flow, options.save_scene)
        fills = TensorMemo()
        if options.save_layers:
            passes = Passes(prepare(picture, flow, fills), options.shutter or 0)
            write_layers(passes.names, passes.frames(), options.save_layers)
        if output:
            frames, fps = _frames(picture, flow, options, fills)
            write_clip(frames, output, options.fps or fps)
    return written


def _output(options: Namespace) -> Path | None:
    """Where the video goes, if anywhere. A name that the user did not choose is never reused."""
    inputs = [options.picture, options.motion, options.mask, options.video, options.flow]
    inputs += [options.plate, options.landmarks, options.end_frame]
    inputs += [Path(name) for name in (options.camera, options.depth) if name]
    inputs = [path for path in inputs if path and path.exists()]
    frames = frame_files(options.output, ".png") if options.output else []
    frames += layer_files(options.save_layers) if options.save_layers else []
    named = [path for name in OUTPUTS if (path := getattr(options, name))]
    for written in (*named, *frames):
        if written.exists() and any(map(written.samefile, inputs)):
            raise InputError(f"{written} is also an input, and would be lost. Write elsewhere.")
    if len({path.resolve() for path in named}) < len(named):
        raise InputError("Two of -o and the --save options name the same file. Give each its own.")
    if options.save_camera:
        check_replaceable([options.save_camera], is_camera_file)
    check_replaceable(filter(None, (options.save_flow, options.save_scene)), is_flow_file)
    if options.save_layers:
        check_layers_destination(options.save_layers)
    if options.output:
        check_destination(options.output)
        return Path(options.output)
    if named and not options.model:
        return None
    return unused_name(f"{options.picture.stem}-animated", ".mp4")


def unused_name(stem: str, suffix: str) -> Path:
    numbers = ("" if number == 1 else f"-{number}" for number in count(1))
    names = (Path(f"{stem}{number}{suffix}") for number in numbers)
    return next(name for name in names if not name.exists())


def _check_writable(path: Path) -> None:
    """Fail on an unwritable path before the minutes of sampling, not after."""
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    with write_errors(path):
        tempfile.TemporaryFile(dir=path if path.is_dir() else folder).close()


def _check_options(options: Namespace, output: Path | None) -> None:
    for needed, name in ((key, name) for key, names in DEPENDENT_OPTIONS.items() for name in names):
        if getattr(options, name) is not None and not any(vars(options)[key] for key in needed):
            flag, others = name.replace("_", "-"), " or --".join(needed)
            raise InputError(f"--{flag} does nothing without --{others}. Add that, or drop it.")
    if options.shutter is not None:
        check_shutter(options.shutter)
        if not (options.save_layers or (output and not options.model)):
            raise InputError("--shutter blurs the preview, which this does not write. Drop it.")
    if options.window is not None and not 0 <= options.window <= 1:
        raise InputError(f"--window must be from 0 to 1, not {options.window:g}.")
    if options.fps is not None and not 1 <= options.fps <= 240:
        raise InputError(f"--fps must be from 1 to 240, not {options.fps:g}.")


def _take(options: Namespace) -> Take:
    take = {"motion": options.take, "quality": options.quality}
    take |= {"start": options.start, "duration": options.duration}
    given = {name: value for name, value in take.items() if value is not None}
    return Take(**given, analyser=_analyser())


def _save_camera(size: Size, options: Namespace, memo: Memo) -> None:
    """Write the path of --camera or --video, with intrinsics for a picture of `size`."""
    camera, take = _camera(options.camera), _take(options)
    if (camera is None) == (options.video is None or take.motion == "subject"):
        raise InputError(
            "--save-camera writes one camera. Give either --camera, or --video without "
            "--take subject."
        )
    frames = DEFAULT_FRAMES if options.frames is None else options.frames
    check_output(frames, size.chosen())
    if camera is None:
        footage = open_footage(options.video)
        with reading(options.video):
            camera = CameraPath().then(
                Replay(camera_from_footage(footage, frames, take, memo=memo))
            )
    views = camera.views(frames, size, USUAL_DISTANCE)
    write_camera(views, options.fps or DEFAULT_FPS, options.save_camera)


def _flow(picture: Tensor, options: Namespace, memo: Memo) -> Flow:
    size = Size.of(picture).chosen(*options.size or ())
    reference = read_flow(options.flow) if options.flow else None
    if reference and not options.size:
        size = reference.size_on(Size.of(picture))
    frames = options.frames
    if frames is None:
        frames = reference.frames if reference else DEFAULT_FRAMES
    check_output(frames, size)
    controls = Controls(_drawing(picture, options, frames), _camera(options.camera), reference)
    controls = replace(controls, loop=options.loop)
    if options.depth:
        depth = Depth.flat() if options.depth == "flat" else read_depth(options.depth)
        controls = replace(controls, depth=depth)
    if options.video:
        whole = Size.of(picture).covering(size)
        take = replace(_take(options), target=Target(picture, match=options.match or MATCHES[0]))
        footage = open_footage(options.video)
        with reading(options.video):
            reference = flow_from_footage(footage, frames, whole, take, memo=memo)
        controls = replace(controls, reference=reference)
    controls = replace(controls, hide_borders=options.hide_borders)
    if options.window is not None:
        controls = replace(controls, place=options.window)
    network = None
    if options.flow_model:
        from .networks.flow_model import FlowModel

        network = Checkpoint.open(options.flow_model, FLOW_MODEL).load(FlowModel).to(DEVICE)
    if options.plate is None:
        return make_flow(picture, controls, frames, size, _analyser(), network)
    plate = read_picture(options.plate)
    flow = make_flow(picture, controls, frames, size, _analyser(), network)
    return with_plate(flow, picture, plate)


def _drawing(picture: Tensor, options: Namespace, frames: int) -> Drawing | None:
    seconds = frames / (options.fps or DEFAULT_FPS)
    actions = [Action.parse(text, seconds=seconds) for text in options.action or ()]
    if not (options.motion or actions):
        return None
    drawing = read_drawing(options.motion, Size.of(picture)) if options.motion else Drawing()
    if options.motion and drawing.is_empty:
        raise InputError(f"{options.motion} has no arrows or holds. Draw some, or drop --motion.")
    if options.mask:
        mask = read_mask(options.mask, options.mask_marks or AUTO, moving_spots(drawing))
        drawing = replace(drawing, mask=mask)
    if options.landmarks:
        drawing = replace(drawing, faces=read_landmarks(options.landmarks))
    for action in actions:
        drawing = perform(picture, action, drawing, _analyser()).drawing
    return drawing


def _camera(text: str | None) -> CameraPath | None:
    if text is None:
        return None
    # A word is a preset even if a folder has that name, as after `-o orbit`.
    path = Path(text)
    if path.is_file() or path.name != text or path.suffix[1:].isalpha():
        return CameraPath().then(Replay(read_camera(path)))
    try:
        return parse_moves(text)
    except InputError:
        if not (text and path.is_dir()):
            raise
        return CameraPath().then(Replay(read_camera(path)))


def _frames(
    picture: Tensor, flow: Flow, options: Namespace, fills: TensorMemo
) -> tuple[Iterable[Tensor], float]:
    if not options.model:
        return render_pictures(picture, flow, fills, options.shutter or 0), DEFAULT_FPS
    from .cogvideox.generate import generate_video
    from .cogvideox.settings import Settings

    steps = 50 if options.steps is None else options.steps
    return generate_video(
        picture,
        flow,
        options.model,
        options.prompt or "",
        steps,
        options.seed or 0,
        options.adapter,
        fast=bool(options.fast),
        fit=options.fit or Settings.fit,
        end_frame=options.end_frame and read_picture(options.end_frame),
    )


@cache
def _analyser() -> Analyser:
    return Analyser(DEVICE)
