"""Human faces that look toward the camera, by the LBP cascade that scikit-image ships."""

import cv2
from torch import Tensor

from ..motion.face import Face

MIN_FACE_SIDE = 0.08  # In long sides. A smaller head would show nothing of a turn.
TILTS = (0, -20, 20)  # Degrees. The cascade knows upright faces only.


def find_faces(picture: Tensor) -> list[Face]:
    """Likely faces in a picture `[H,W,3]` of a few hundred pixels a side, some more than once.

    The cascade is tuned for recall, so callers check each face against the figure's outline.
    """
    from skimage import data, feature

    height, width = picture.shape[:2]
    min_side, max_side = max(24, round(MIN_FACE_SIDE * max(height, width))), min(height, width)
    cascade, faces = feature.Cascade(data.lbp_frontal_face_cascade_filename()), []
    for tilt in TILTS:
        turn = cv2.getRotationMatrix2D((width / 2, height / 2), tilt, 1)
        upright = cv2.warpAffine(picture.contiguous().numpy(), turn, (width, height))
        for box in cascade.detect_multi_scale(
            upright, 1.1, 1.2, (min_side, min_side), (max_side, max_side), 3
        ):
            side = box["width"]
            x, y = cv2.invertAffineTransform(turn) @ (box["c"] + side / 2, box["r"] + side / 2, 1)
            faces.append(Face((x / width, y / height), (side / width, side / height)))
    return faces
