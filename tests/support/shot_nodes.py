"""A node pack that stands in for a video model, and writes down each time that it runs."""

import json
import weakref
from pathlib import Path

import folder_paths
import torch
from comfy import model_management

MADE = []


class Sample:
    """Repeats its last start frame. A file `stop` names a part, and the error to raise in it."""

    RETURN_TYPES = ("IMAGE", "AUDIO")
    FUNCTION = "sample"

    @classmethod
    def INPUT_TYPES(cls):
        numbers = dict.fromkeys(("length", "part", "seed"), ("INT",))
        required = {"start": ("IMAGE",), "flow": ("AA_FLOW",), "model": ("STRING",), **numbers}
        return {"required": required, "optional": {"end": ("IMAGE",), "guide": ("STRING",)}}

    @classmethod
    def IS_CHANGED(cls, seed, **_):
        return seed or float("nan")

    def sample(self, start, length, part, end=None, guide=None, **_):
        folder = Path(folder_paths.get_input_directory())
        if (stop := folder / "stop").exists() and stop.read_text().startswith(f"{part} "):
            is_cancel = stop.read_text().endswith("cancel")
            stop.unlink()
            cancel = model_management.InterruptProcessingException
            raise cancel() if is_cancel else torch.OutOfMemoryError("out of memory")
        run = {"part": part, "start": len(start), "end": end is not None, "guide": guide}
        with (folder / "runs").open("a") as file:
            print(json.dumps(run | {"alive": sum(made() is not None for made in MADE)}), file=file)
        frames = start[-1:].repeat(length, 1, 1, 1)
        MADE.append(weakref.ref(frames))
        return frames, {"waveform": torch.full((1, 2, 1000 * length), 0.1), "sample_rate": 16000}


class AddGuide:
    """As LTXVAddGuide, it fails without its picture."""

    RETURN_TYPES = ("STRING",)
    FUNCTION = "add"

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {"text": ("STRING",), "image": ("IMAGE",)}}

    def add(self, text, image):
        return (f"{text} and {len(image)} picture",)


NODE_CLASS_MAPPINGS = {"Sample": Sample, "AddGuide": AddGuide}
