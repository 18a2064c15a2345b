"""The paper's method (sections 3.3 and 3.4): a trained adapter, hooked onto the transformer."""

from contextlib import AbstractContextManager

import torch
from torch import Tensor, nn

from ...errors import InputError
from ...guidance.shots.part import PartFlow
from ...networks.checkpoint import fingerprint
from ..clip_inputs import ClipInputs
from ..host import GIB
from ..models import VideoModels
from ..settings import Settings
from .base import Guidance

ENCODER_COPIES = 5  # Peak memory, in copies of the flow encoder's widest activation.


class Adapter(Guidance):
    """Encodes the flow once, and feeds its tokens to the adapter at every step."""

    def __init__(self, inputs: ClipInputs, models: VideoModels, settings: Settings):
        super().__init__(inputs, models, settings)
        if models.adapter is None:
            raise InputError(
                "Guidance by adapter needs a trained one. Pick it in Load AA Models, or set "
                "guidance to auto."
            )
        self._checkpoint, path = models.adapter, models.adapter.weights.path
        if models.adapter.base != fingerprint(models.transformer):
            raise InputError(
                f"{path.name} was trained on another CogVideoX than {models.transformer.path}. "
                "Pick the model that it was trained on."
            )
        if (frames := models.adapter.config.get("frames")) != inputs.flow.frames:
            raise InputError(
                f"{path.name} fits only {frames} frames, not {inputs.flow.frames}. Set that count."
            )

    def start(self, noise: Tensor, generator: torch.Generator) -> Tensor:
        from ...networks.adapter import FlowAdapter

        host = self.models.host
        self._network = self._checkpoint.load(FlowAdapter)
        flow = self.inputs.flow
        own = flow.own_vectors if isinstance(flow, PartFlow) else flow.vectors
        vectors = self.inputs.framing.padded(own, 0)[None]

        def encode(device: torch.device) -> Tensor:
            return self._network.to(device).encode(vectors.to(device))

        widest = vectors.nbytes // 2 * self._network.encoder.conv_in.conv.out_channels
        host.make_room(host.device, ENCODER_COPIES * widest + GIB)
        tokens = host.if_it_fits(lambda: encode(host.device))
        if tokens is None:
            host.note("Memory ran out, so the flow is encoded on the CPU.")
            tokens = encode(torch.device("cpu"))
        self._tokens = tokens.to(host.device)
        self._network.to(host.device)
        return super().start(noise, generator)

    def attached(self, transformer: nn.Module) -> AbstractContextManager[object]:
        # A strength of 0.5 gives a gain of 1, as in training.
        return self._network.attached(transformer, lambda: self._tokens, 2 * self.settings.strength)
