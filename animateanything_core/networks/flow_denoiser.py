"""Stage 1's two U-Nets (figure 3).

The Camera Reference Model (CRM) encodes the picture under the camera's motion. The Flow Generation
Model (FGM) reads its features through reference attention.
"""

from functools import partial
from typing import Any

import torch
from diffusers import UNet2DConditionModel, UNetMotionModel
from einops import repeat
from torch import Tensor, nn

from .added_attention import PROMPT, AddedAttention, Context
from .trajectory import TrajectoryEncoder
from .zero import zeroed


class FlowDenoiser(nn.Module):
    """The CRM, the FGM and the trajectory encoder, as one denoiser of flow latents.

    Args:
        unet: the config of Stable Diffusion's `UNet2DConditionModel`.
        frames: how many are generated, which is all but frame 0.
        vae_stride: pixels along each side of a latent cell.
    """

    prompt: Tensor

    def __init__(self, unet: dict[str, Any], frames: int, vae_stride: int, prompt_tokens: int):
        super().__init__()
        self.crm: Any = UNet2DConditionModel.from_config(unet)
        config = self.crm.config
        heads, widths = config.attention_head_dim, config.block_out_channels
        self.fgm: Any = UNetMotionModel(
            # Noisy flow, hint, picture and the hint's mask.
            in_channels=3 * config.in_channels + 1,
            out_channels=config.out_channels,
            down_block_types=[_with_motion(kind) for kind in config.down_block_types],
            up_block_types=[_with_motion(kind) for kind in config.up_block_types],
            block_out_channels=widths,
            layers_per_block=config.layers_per_block,
            norm_num_groups=config.norm_num_groups,
            cross_attention_dim=config.cross_attention_dim,
            num_attention_heads=heads,
            motion_num_attention_heads=heads,
            motion_max_seq_length=frames,
        )
        for name, module in self.fgm.named_modules():
            if ".motion_modules." in name and name.endswith(".proj_out"):
                zeroed(module)
        self.trajectory = TrajectoryEncoder(
            vae_stride, widths, config.layers_per_block, heads, config.norm_num_groups
        )
        self.register_buffer("prompt", torch.zeros(prompt_tokens, config.cross_attention_dim))

        self._levels = _block_levels(self.crm)
        for network in (self.crm, self.fgm):
            for name in self._levels:
                block = network.get_submodule(name)
                block.attn2 = AddedAttention(name, block.attn2)
        self._freeze_past_last_tap()

    def start_from(self, unet: dict[str, Tensor], prompt: Tensor) -> None:
        """Take Stable Diffusion's weights. Both U-Nets then compute just what it does."""
        state = {name.replace(".attn2.", ".attn2.text."): value for name, value in unet.items()}
        self.crm.load_state_dict(state, strict=False)
        narrow, wide = state["conv_in.weight"], torch.zeros_like(self.fgm.conv_in.weight)
        wide[:, : narrow.shape[1]] = narrow
        self.fgm.load_state_dict(state | {"conv_in.weight": wide}, strict=False)
        self.prompt.copy_(prompt)

    def start_afresh(self) -> None:
        """With no pretrained weights, zero the noisy input's weights and each residual branch.

        The conditions then reach the output undisturbed, and are learned first.
        """
        for name, layer in self.named_modules():
            if name.endswith(".conv2"):
                zeroed(layer)
        nn.init.zeros_(self.fgm.conv_in.weight[:, : self.crm.config.in_channels])

    def enable_gradient_checkpointing(self) -> None:
        self.crm.enable_gradient_checkpointing()
        self.fgm.enable_gradient_checkpointing()
        self.trajectory.gradient_checkpointing = True

    def camera(self, rays: Tensor) -> Context:
        """The CRM's context, from Plücker rays `[B,F,6,H,W]`. It is the same at every step."""
        levels = [planes.movedim(1, -1) for planes in self.trajectory(rays.flatten(0, 1))]
        context: Context = {name: levels[level] for name, level in self._levels.items()}
        return context | {PROMPT: self.prompt.expand(len(rays) * rays.shape[1], -1, -1)}

    def forward(
        self, noisy: Tensor, timesteps: Tensor, hint: Tensor, picture: Tensor, camera: Context
    ) -> Tensor:
        """The prediction for flow latents `[B,F,C,h,w]` at `timesteps` `[B]`.

        `hint` is `[B,F,C+1,h,w]`, a latent and its mask; `picture` is a latent `[B,C,h,w]`.
        """
        pictures = repeat(picture, "b c h w -> b f c h w", f=noisy.shape[1])
        reference = self._reference(pictures, timesteps, camera)
        inputs = torch.cat([noisy, hint, pictures], 2).transpose(1, 2)
        return self.fgm(inputs, timesteps, reference).sample.transpose(1, 2)

    def _reference(self, pictures: Tensor, timesteps: Tensor, camera: Context) -> Context:
        """The FGM's context: each CRM block's tokens just after its camera attention."""
        reference = {PROMPT: camera[PROMPT]}

        def tap(name: str, _module: object, _inputs: object, tokens: Tensor) -> None:
            reference[name] = tokens.view(camera[name].shape)

        hooks = [
            self.crm.get_submodule(name).norm3.register_forward_hook(partial(tap, name))
            for name in self._levels
        ]
        try:
            self.crm(pictures.flatten(0, 1), timesteps.repeat_interleave(pictures.shape[1]), camera)
        finally:
            for hook in hooks:
                hook.remove()
        return reference

    def _freeze_past_last_tap(self) -> None:
        """Freeze the CRM after its last tap. DDP would wait forever for those gradients."""
        last = list(self._levels)[-1]
        transformer = self.crm.get_submodule(last.rsplit(".", 2)[0])
        unused = [self.crm.get_submodule(last).ff, transformer.proj_out]
        for layer in (*unused, self.crm.conv_norm_out, self.crm.conv_out):
            layer.requires_grad_(False)


def _with_motion(block_type: str) -> str:
    return block_type.replace("2D", "Motion")


def _block_levels(unet: Any) -> dict[str, int]:
    """Each transformer block's name, in the order they run, and its level; 0 is the finest."""
    deepest = len(unet.down_blocks) - 1
    stages = [(f"down_blocks.{level}", level) for level in range(deepest + 1)]
    stages += [("mid_block", deepest)]
    stages += [(f"up_blocks.{deepest - level}", level) for level in range(deepest, -1, -1)]
    return {
        name: level
        for stage, level in stages
        for name, module in unet.get_submodule(stage).named_modules(prefix=stage)
        if hasattr(module, "attn2")
    }
