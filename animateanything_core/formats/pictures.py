"""Picture files."""

import logging
import struct
import warnings
from io import BytesIO
from pathlib import Path

import cv2
import numpy as np
import torch
from PIL import Image, ImageCms, ImageOps
from torch import Tensor

from ..errors import InputError
from .files import reading

PICTURE_SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".webp", ".bmp", ".tif", ".tiff", ".avif"})


def decode_picture(path: Path) -> Image.Image:
    """Decode a picture file, and apply its EXIF orientation."""
    with reading(path), path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)
        try:
            image = Image.open(file)
            image.load()
            ImageOps.exif_transpose(image, in_place=True)
        except Image.DecompressionBombError as error:
            raise InputError("It has over 178 million pixels. Scale it down.") from error
        except (OSError, SyntaxError, ValueError, TypeError, struct.error) as error:
            raise InputError(
                "It is damaged, or no picture that can be read. Save it as PNG or JPEG."
            ) from error
    return image


def read_picture(path: str | Path) -> Tensor:
    """sRGB `[H,W,3]` in 0..1. Alpha is dropped, as ComfyUI's Load Image drops it."""
    image = decode_picture(Path(path))
    if image.mode != "F" and not image.mode.startswith("I"):
        return torch.from_numpy(np.array(_to_srgb(image, Path(path).name))).float().div_(255)
    # Pillow's own conversion would clip these modes at 255.
    grey = torch.from_numpy(np.array(image, "f4")) / (1 if image.mode == "F" else 65535)
    return grey.nan_to_num().clamp(0, 1)[..., None].repeat(1, 1, 3)


def _to_srgb(image: Image.Image, name: str) -> Image.Image:
    if profile := image.info.get("icc_profile"):
        opaque = image.convert({"CMYK": "CMYK", "L": "L", "LA": "L"}.get(image.mode, "RGB"))
        try:
            source, srgb = ImageCms.getOpenProfile(BytesIO(profile)), ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(opaque, source, srgb, outputMode="RGB") or image
        except ImageCms.PyCMSError:
            logging.getLogger("animateanything").warning(
                "%s has a colour profile that does not fit it, and is taken as sRGB.", name
            )
    return image.convert("RGB")


def to_bytes(picture: Tensor) -> np.ndarray:
    """Pictures `[...,H,W,C]` in 0..1 as contiguous uint8."""
    if not picture.is_cpu:  # Converting on the device cuts the transfer to a quarter.
        return (picture * 255).round_().clamp_(0, 255).byte().contiguous().cpu().numpy()
    # OpenCV scales, rounds and clips in one pass, and wakes none of PyTorch's spinning threads.
    channels, rows = picture.shape[-1], picture.detach().float().flatten(0, -3)
    end = rows.storage_offset() + rows.stride(0) * (len(rows) - 1) + 4 * rows.shape[1]
    # The renderer's frames are the first three of four channels, which is slow to copy.
    padded = (
        channels == 3 and rows.stride()[1:] == (4, 1) and 4 * end <= rows.untyped_storage().size()
    )
    values = (
        rows.as_strided((*rows.shape[:2], 4), rows.stride()) if padded else rows.contiguous()
    ).numpy()
    levels = cv2.addWeighted(values, 255, values, 0, 0, dtype=cv2.CV_8U)
    return (cv2.cvtColor(levels, cv2.COLOR_RGBA2RGB) if padded else levels).reshape(picture.shape)
