"""A flow as the point tracks that other video models are steered by."""

import json
from dataclasses import dataclass

import torch
from torch import Tensor

from ..errors import InputError
from ..motion.arrows import Drawing
from ..motion.flow import Flow
from ..motion.masks import grow, shrink
from ..motion.size import Size
from ..render.visibility import visible

WAN_TRACK_SAMPLES = 121  # WanTrackToVideo spreads exactly this many over a clip of any length.
MAX_TORA_TRACKS = 9  # Tora's encoder mistakes a longer list for a single string.
CLUSTERED_PIXELS = 2000


@dataclass(frozen=True, eq=False)
class PointTracks:
    """Points followed through a video.

    Attributes:
        positions: `[F,N,2]` float32, (x, y) in pixels.
        seen: `[F,N]` bool, false while a point is covered or out of frame.
    """

    positions: Tensor
    seen: Tensor

    def as_socket(self) -> dict[str, Tensor]:
        """ComfyUI's TRACKS."""
        return {"track_path": self.positions, "track_visibility": self.seen}

    def as_json(self) -> str:
        """KJNodes' nested coordinate string."""
        return json.dumps([_points(track) for track in self.positions.unbind(1)])


def point_tracks(
    flow: Flow, frames: int, size: Size, points: int | Tensor, still: bool = True
) -> PointTracks:
    """Tracks of the flow in the middle of a video of `size`.

    `points` is `[N,2]`, the flow's pixels to follow, or how many to choose at most. With `still`,
    some of those chosen lie on what does not move, which tells a model to keep the camera still.
    """
    if not still and not flow.vectors[..., ::2, ::2].any():
        raise InputError("Nothing moves in this flow, so it has no tracks. Add some motion.")
    if flow.loops:  # Its last frame is not its end, so its tracks cannot be stretched afterwards.
        flow = flow.retimed(frames)
    cover = flow.size.covering(size)
    scale = torch.tensor(cover) / torch.tensor(flow.size)
    corner, sides = torch.tensor(size.centred_in(cover)), torch.tensor(size)

    def in_video(pixels: Tensor) -> Tensor:
        return (pixels + 0.5) * scale - 0.5 - corner

    def in_frame(positions: Tensor) -> Tensor:
        return ((positions >= 0) & (positions <= sides - 1)).all(-1)

    allowed = in_frame(in_video(flow.size.grid().permute(1, 2, 0)))
    if isinstance(points, int):
        if not still:
            allowed &= torch.stack([frame.any(0) for frame in flow.vectors]).any(0)
        rows, columns = _pick_points(flow, allowed, points)
    elif ((in_video(points) < -1) | (in_video(points) > sides)).any():
        raise InputError(
            f"An arrow starts outside a video of {size}. Give the video the picture's shape."
        )
    else:
        last = torch.tensor(flow.size) - 1
        columns, rows = torch.minimum(points.round().long().clamp(min=0), last).unbind(1)
    starts = torch.stack([columns, rows], 1)
    seen = torch.stack([visible(flow, frame, rows, columns) for frame in range(flow.frames)])
    # The chosen points make a flow one pixel high, which is retimed as any other is.
    few = flow.vectors[:, :, None, rows, columns]
    thin = Flow.of(few, flow.depth[:, None, rows, columns], seen[:1], ~seen[:, None]).retimed(
        frames
    )
    positions = in_video(starts + thin.vectors[:, :, 0].mT).contiguous()
    hidden = thin.depth[:, 0].isinf() if thin.hidden is None else thin.hidden[:, 0]
    return PointTracks(positions, ~hidden & in_frame(positions))


def arrow_starts(drawing: Drawing, flow: Flow) -> Tensor:
    """`[N,2]`: the flow's pixel under the start of each arrow and pin."""
    if not drawing.arrows:
        raise InputError("The arrows input holds no arrow. Draw one, or unplug it.")
    starts = torch.tensor([arrow.points[0] for arrow in drawing.arrows], dtype=torch.float32)
    return flow.window.whole.to_pixels(starts) - torch.tensor(flow.window.rect[:2])


def _pick_points(flow: Flow, allowed: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Rows and columns of points: half on the subject, half on the rest, none near the outline."""
    margin = max(flow.size) // 100 + 1
    inner = shrink(flow.subject, margin)
    regions = (inner if inner.any() else flow.subject, ~grow(flow.subject, 2 * margin))
    areas = [region & allowed for region in regions if (region & allowed).any()] or [allowed]
    if not areas[0].any():
        raise InputError("All the motion lies outside a video of this shape. Set another size.")
    shares = [count] if len(areas) == 1 else [count - count // 2, count // 2]
    spots = torch.cat(
        [_cluster_centres(flow, area, n) for area, n in zip(areas, shares, strict=True) if n]
    )
    return spots[:, 0], spots[:, 1]


def _cluster_centres(flow: Flow, area: Tensor, count: int) -> Tensor:
    """(row, column) `[N,2]` of the pixels nearest `count` k-means centres of position and path."""
    pixels = area.nonzero()
    shuffled = torch.randperm(len(pixels), generator=torch.Generator().manual_seed(0))
    spots = pixels[shuffled[:CLUSTERED_PIXELS]]
    moments = torch.linspace(0, flow.frames - 1, 5)[1:].ceil().long()
    paths = flow.vectors[:, :, spots[:, 0], spots[:, 1]][moments].flatten(0, 1).T
    features = torch.cat([spots, paths.clamp(-max(flow.size), max(flow.size)) / 2], 1)
    # Farthest-point sampling seeds every separate thing, and Lloyd's steps move in from its edge.
    seeds, distance = [0], torch.full((len(spots),), torch.inf)
    while len(seeds) < min(count, len(spots)):
        distance = torch.minimum(distance, (features - features[seeds[-1]]).norm(dim=1))
        seeds.append(int(distance.argmax()))
    centres = features[seeds]
    for _ in range(5):
        nearest = torch.cdist(features, centres).argmin(1)[:, None].expand_as(features)
        centres = centres.scatter_reduce(0, nearest, features, "mean", include_self=False)
    return spots[torch.cdist(centres, features).argmin(1).unique()]


def wan_track_string(flow: Flow, size: Size, points: int | Tensor) -> str:
    """For WanTrackToVideo, where a track can be hidden only by ending early."""
    tracks = point_tracks(flow, WAN_TRACK_SAMPLES, size, points)
    last_seen = (tracks.seen * torch.arange(WAN_TRACK_SAMPLES)[:, None]).amax(0).tolist()
    paths = zip(tracks.positions.unbind(1), last_seen, strict=True)
    return json.dumps([_points(path[: last + 1]) for path, last in paths])


def tora_strings(flow: Flow, frames: int, size: Size, points: int | Tensor) -> list[str]:
    """One flat string for each track. Tora paints them on a canvas, so they must stay on it."""
    if isinstance(points, int):
        points = min(points, MAX_TORA_TRACKS)
    elif len(points) > MAX_TORA_TRACKS:
        raise InputError(
            f"Tora takes {MAX_TORA_TRACKS} tracks, and there are {len(points)} arrows and pins. "
            "Delete some, or unplug the arrows input."
        )
    tracks = point_tracks(flow, frames, size, points, still=False)
    positions = torch.minimum(tracks.positions.clamp(min=0), torch.tensor(size) - 1)
    return [json.dumps(_points(track)) for track in positions.unbind(1)]


def _points(track: Tensor) -> list[dict[str, float]]:
    return [{"x": round(x, 2), "y": round(y, 2)} for x, y in track.tolist()]
