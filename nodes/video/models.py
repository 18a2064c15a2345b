"""What an AA_MODELS link carries."""

from dataclasses import dataclass
from typing import Any

from ...animateanything_core.cogvideox.architecture import model_class
from ...animateanything_core.cogvideox.models import VideoModels
from ...animateanything_core.errors import InputError
from ...animateanything_core.networks.checkpoint import Checkpoint
from .host import ComfyHost


@dataclass(frozen=True, eq=False)
class Models:
    """The models that Load AA Models picked, and the host that loads them.

    Attributes:
        cogvideox: None if `auto` found none, which is fine for the flow and its preview.
        flow_model: the paper's stage 1.
        why_missing: the error that nodes which need CogVideoX then raise.
    """

    host: ComfyHost
    cogvideox: VideoModels | None
    flow_model: Checkpoint | None = None
    why_missing: str = ""

    def video(self) -> VideoModels:
        if self.cogvideox is None:
            raise InputError(self.why_missing)
        return self.cogvideox

    def load_flow_model(self) -> Any:
        """The network on its device, or None if none was picked."""
        if (checkpoint := self.flow_model) is None:
            return None
        model_class("UNetMotionModel")  # Without diffusers, this says how to install it.
        from ...animateanything_core.networks.flow_model import FlowModel

        network = self.host.keep("flow model", checkpoint, lambda: checkpoint.load(FlowModel))
        self.host.place(network, self.host.device, network.working_memory())
        return network
