"""`animateanything animate` on a folder: the same options for each of its pictures."""

import logging
from argparse import Namespace
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from .animate import OUTPUTS, animate, unused_name
from .errors import InputError
from .footage import Memo
from .formats.files import numbered_files, reading
from .formats.pictures import PICTURE_SUFFIXES

NAME = "{}"  # In a path option, this stands for the picture's name.
log = logging.getLogger("animateanything")


def animate_folder(options: Namespace) -> Iterator[Path]:
    """Yields the paths written. A picture that fails is logged, and the others are still made."""
    with reading(options.picture):
        pictures = numbered_files(options.picture, PICTURE_SUFFIXES)
        if not pictures:
            raise InputError("It holds no pictures. Name a picture, or a folder of them.")
    options = Namespace(**vars(options) | {"output": _output(options)})
    for name in OUTPUTS:
        if (path := getattr(options, name)) and NAME not in str(path):
            raise InputError(
                f"Every picture would be written to {path}. Put {NAME} in that name, which stands "
                "for the picture's."
            )
    stems = Counter(picture.stem.casefold() for picture in pictures)
    memo, failed = Memo(), []  # A reference clip is tracked once for all.
    for picture in pictures:
        name = picture.stem if stems[picture.stem.casefold()] == 1 else picture.name
        try:
            yield from animate(_for_picture(options, picture, name), memo)
        except InputError as error:
            failed.append(picture.name)
            log.warning("%s is left out: %s", picture.name, error)
    if failed:
        raise InputError(f"{len(failed)} of {len(pictures)} pictures failed: {', '.join(failed)}.")


def _output(options: Namespace) -> Path | None:
    """The videos' path. If -o is a folder or is missing, the file name contains `NAME`."""
    if (output := options.output) is None:
        if any(getattr(options, name) for name in OUTPUTS) and not options.model:
            return None
        output = unused_name(f"{options.picture.resolve().name}-animated", "")
    is_file = output.suffix and not output.is_dir()
    return output if is_file or NAME in str(output) else output / f"{NAME}.mp4"


def _for_picture(options: Namespace, picture: Path, name: str) -> Namespace:
    files = {
        key: type(value)(str(value).replace(NAME, name))
        for key, value in vars(options).items()
        if isinstance(value, Path) or (key in ("camera", "depth") and value)
    }
    return Namespace(**vars(options) | files | {"picture": picture})
