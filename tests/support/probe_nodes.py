"""A node pack for tests, which puts any value on a link and takes any value off one."""

from pathlib import Path

import folder_paths
import torch


class AddressVae:
    """Has Wan's shapes. Its first latent frame holds each cell's own column and row, from 1."""

    def encode(self, clip):
        frames, height, width, _ = clip.shape
        latent = torch.zeros(1, 16, (frames + 3) // 4, height // 8, width // 8)
        latent[0, 0, 0] = 1 + torch.arange(width // 8)
        latent[0, 1, 0] = 1 + torch.arange(height // 8)[:, None]
        return latent


class Give:
    RETURN_TYPES = ("*",)
    FUNCTION = "give"

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {"name": ("STRING",)}}

    def give(self, name):
        if name == "vae":
            return (AddressVae(),)
        path = Path(folder_paths.get_input_directory(), f"{name}.pt")
        return (torch.load(path, weights_only=True),)


class Keep:
    RETURN_TYPES = ()
    FUNCTION = "keep"
    OUTPUT_NODE = True

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {"value": ("*",), "name": ("STRING",)}}

    def keep(self, value, name):
        torch.save(value, Path(folder_paths.get_input_directory(), f"{name}.pt"))
        return ()


class JoinBatch:
    RETURN_TYPES = ("*",)
    FUNCTION = "join"

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": dict.fromkeys("abc", ("*",))}

    def join(self, a, b, c):
        return (torch.cat([a, b, c]),)


class JoinList(JoinBatch):
    OUTPUT_IS_LIST = (True,)

    def join(self, a, b, c):
        return ([a, b, c],)


NODE_CLASS_MAPPINGS = {each.__name__: each for each in (Give, Keep, JoinBatch, JoinList)}
