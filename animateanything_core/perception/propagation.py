"""Video object segmentation: masks of a first frame, propagated through a clip by SAM 2.1."""

from collections.abc import Callable, Iterator
from typing import Any

from torch import Tensor

from .analysis import Analyser
from .models import SAM_VIDEO, normalised
from .precision import fast_on_cpu

# The first frame and the latest two. SAM's own seven take a third longer, and follow no better.
MEMORY_FRAMES = 3


def propagate_masks(
    analyser: Analyser, frames: Tensor, masks: Tensor, on_frame: Callable[[], object]
) -> list[Tensor]:
    """Mask logits `[K,S/4,S/4]` in each of `frames` `[F,S,S,3]` uint8, where S is `SAM_VIDEO_SIDE`.

    `masks` `[K,S,S]` bool are K objects in the first frame. One that is out of sight has no
    positive logit.
    """

    def propagate(model: Any, clip: Tensor) -> Iterator[Tensor]:
        from transformers import Sam2VideoInferenceSession

        # Set here, since in the config it would also change the shape of a checkpoint weight.
        model.num_maskmem = MEMORY_FRAMES
        session = Sam2VideoInferenceSession(inference_device=clip.device, dtype=model.dtype)
        for index, mask in enumerate(masks):
            session.add_mask_inputs(session.obj_id_to_idx(index), 0, mask[None, None].float())
        session.obj_with_new_inputs = list(range(len(masks)))
        for index, frame in enumerate(clip):
            pixels = normalised(frame[None] / 255)
            with fast_on_cpu():
                result = model(inference_session=session, frame_idx=index, frame=pixels)
            yield result.pred_masks[:, 0].float()
            on_frame()

    return analyser.run(SAM_VIDEO, frames, propagate)
