"""The `animateanything` command: the same core as the nodes, without ComfyUI."""

import argparse
import logging
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from .errors import InputError
from .training.commands import add_commands


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See {self.prog} --help.")


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    logging.basicConfig(format="%(message)s")
    logging.getLogger("animateanything").setLevel(logging.INFO)
    try:
        options = _parser().parse_args(argv)
        options.run(options)
    except InputError as error:
        print(f"animateanything: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except SystemExit as exit_request:  # argparse leaves this way after --help.
        return int(exit_request.code or 0)
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="animateanything", description="Move a picture with arrows and a camera.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    demo = commands.add_parser("demo", help="animate a bundled photograph, with no download")
    demo.add_argument("-o", "--output", type=Path, default=Path("demo.mp4"), metavar="OUT")
    demo.set_defaults(run=_demo)

    animate = commands.add_parser("animate", help="animate your own picture")
    animate.set_defaults(run=_animate)
    add = animate.add_argument
    add("picture", type=Path, help="or a folder of them; {} in other names is then each one's")
    add("--motion", type=Path, metavar="FILE", help="a motion document, or another pack's tracks")
    add(
        "--action", action="append", metavar="NAME", help="move the subject: float, hop:amount=2..."
    )
    add(
        "--landmarks",
        type=Path,
        metavar="FILE",
        help="FACE_LANDMARKS as JSON, for a face's actions",
    )
    add("--mask", type=Path, metavar="FILE", help="what moves: white, or a cut-out")
    add("--mask-marks", choices=("auto", "white", "black"), help="which part of the mask moves")
    add("--camera", metavar="FILE|PRESET", help="a pose file, or moves like orbit:20+dolly:10")
    add("--depth", metavar="FILE|flat", help="a picture with white near, or distances as .npy")
    reference = animate.add_mutually_exclusive_group().add_argument
    reference("--video", type=Path, metavar="CLIP|FOLDER", help="take the motion of this footage")
    reference("--flow", type=Path, metavar="FILE", help="take the motion of a saved flow")
    add("--start", type=float, metavar="SECONDS", help="where to begin; with --video")
    add("--duration", type=float, metavar="SECONDS", help="how much to take; with --video")
    add("--take", metavar="all|camera|subject", help="whose motion; with --video")
    add("--quality", metavar="standard|draft", help="draft is faster; with --video")
    add("--match", metavar="parts|position", help="how the subjects pair up; with --video")
    add("--frames", type=int, metavar="N", help="default: 49, or as many as --flow has")
    add("--loop", action="store_true", help="make the frame after the last be the first")
    add("--size", type=_size, metavar="WxH", help="default: the picture's, at most 1280 a side")
    add("--window", type=float, metavar="0..1", help="where a --size of another shape lies")
    add("--hide-borders", action="store_true", help="zoom in until no invented border shows")
    add("--plate", type=Path, metavar="FILE", help="the picture without what moves")
    add("--shutter", type=float, metavar="DEGREES", help="motion blur, 0 to 360; 180 is film's")
    add("--fps", type=float, metavar="N", help="default: 16, or the video model's own")
    add("--model", type=Path, metavar="FOLDER", help="render with this CogVideoX diffusers folder")
    add("--prompt", metavar="TEXT", help="what the video shows; with --model")
    add("--steps", type=int, metavar="N", help="default: 50; with --model")
    add("--seed", type=int, metavar="N", help="default: 0; with --model")
    add("--fast", action="store_true", default=None, help="trade detail for time; with --model")
    add("--fit", choices=("auto", "pad", "crop"), help="onto the model's shape; with --model")
    add("--end-frame", type=Path, metavar="PICTURE", help="what the video ends on; with --model")
    add("--flow-model", type=Path, metavar="FILE", help="make the flow with a trained stage 1")
    add("--adapter", type=Path, metavar="FILE", help="steer with a trained stage 2; with --model")
    add("--save-flow", type=Path, metavar="FILE", help="write the flow as safetensors")
    add("--save-scene", type=Path, metavar="FILE", help="write the scene, a small file for --flow")
    add("--save-layers", type=Path, metavar="FOLDER", help="write each layer as RGBA frames")
    add("--save-camera", type=Path, metavar="FILE", help="write the camera as RealEstate10K rows")
    add("-o", "--output", type=Path, metavar="OUT", help="a folder, .gif, .webp or (default) .mp4")
    add_commands(commands)
    return parser


def _size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"\s*([1-9]\d*)\s*[xX*\u00d7]\s*([1-9]\d*)\s*", text)):
        raise argparse.ArgumentTypeError(f"'{text}' is no size; write it like 720x480")
    return int(match[1]), int(match[2])


# PyTorch takes seconds to import, which --help and a typing mistake should not wait for.


def _demo(options: argparse.Namespace) -> None:
    from .demo import write_demo

    write_demo(options.output)
    print(f"Wrote {options.output}")


def _animate(options: argparse.Namespace) -> None:
    import torch

    from .animate import animate
    from .batch import animate_folder
    from .footage import Memo

    # Freeing a large block raises glibc's mmap and trim thresholds, so each frame then reuses the
    # last one's memory without page faults. That affects the whole process, so only the command
    # does it.
    torch.empty(31 * 2**20, dtype=torch.uint8)
    for path in animate_folder(options) if options.picture.is_dir() else animate(options, Memo()):
        print(f"Wrote {path}")
