"""Deciding which track each view of a frame belongs to, and which tracks are no longer there."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Sequence

import numpy as np

from ipoly_ros.estimation.samples import thinned
from ipoly_ros.geometry.camera import DepthImage
from ipoly_ros.geometry.poses import invert, transform_points
from ipoly_ros.geometry.view import Frame, View, valid_points
from ipoly_ros.planning.visibility import Sight
from ipoly_ros.tracking.track import KEPT_POINTS, Track

SAMPLE = 48
SLACK = 0.005
"""How far apart two views may place the same surface, in metres."""
AROUND = np.array([[0, 0, 0], [1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0]])
GUESS_SLACK = 1.2
"""How far a guessed surface may be from the true one, as a share of the object's scale."""


def assign(
    views: Sequence[View], tracks: Sequence[Track]
) -> tuple[dict[Track, list[View]], list[View]]:
    """Return each track's views, and the views of no track.

    The view that suits a track best may lie loosely on it. Further ones, such as the pieces of
    a partly hidden object, join it only if they lie on it closely.
    """
    if not views or not tracks:
        return {}, list(views)
    samples = [_sample(view) for view in views]
    gaps = np.array([[_gap(points, track) for track in tracks] for points in samples])
    owned: dict[Track, list[View]] = {}
    strays = []
    for index in np.argsort(gaps.min(axis=1), kind="stable"):
        view = views[index]
        for column in np.argsort(gaps[index]):
            track = tracks[column]
            loose = 0.0 if track in owned else _looseness(track)
            if gaps[index, column] < SLACK + loose:
                owned.setdefault(track, []).append(view)
                break
        else:
            strays.append(index)
    return owned, [views[index] for index in sorted(strays)]


def joined(pieces: Sequence[View]) -> View:
    """Return several views of one frame as one."""
    if len(pieces) == 1:
        return pieces[0]
    return dataclasses.replace(pieces[0], points=np.vstack([piece.points for piece in pieces]))


def continues(view: View, track: Track, pose: np.ndarray, sight: Sight) -> bool:
    """Return whether a view and all of a track's overflow the field of view.

    Such views show too little to tell where an object ends, so they are taken as of one object.
    """
    axis = view.T_world_sensor[:3, :3].T @ pose[:3, 2]

    def overflows(points: np.ndarray) -> bool:
        rays = thinned(points, 256)
        return (rays @ axis / np.linalg.norm(rays, axis=1)).min() < math.cos(sight.half_angle)

    return overflows(view.points) and all(overflows(earlier.points) for earlier in track.views)


def is_gone(track: Track, frame: Frame) -> bool:
    """Return whether the sensor sees through most of the surface that it measured before."""
    return _seen_through(thinned(track.points, SAMPLE), frame) > 0.5


def has_changed(track: Track, view: View, frame: Frame) -> bool:
    """Return whether a view and a track's earlier ones put surface in each other's free space.

    The belief notices that of an object that it has recognised, but cannot for any other.
    """
    if track.belief.result.state == "recognized":
        return False
    arrived = _seen_through(_sample(view), track.last_frame)
    return max(arrived, _seen_through(thinned(track.points, SAMPLE), frame)) > 0.3


def is_part_of(track: Track, other: Track) -> bool:
    """Return whether a track lies on a larger one, as a piece that was once taken for an object."""
    if (other.posterior.area, track.id) <= (track.posterior.area, other.id):
        return False
    apart = np.linalg.norm(track.posterior.polynomial.centre - other.posterior.polynomial.centre)
    if apart > track.posterior.ellipsoid.radii[2] + other.posterior.ellipsoid.radii[2]:
        return False
    return _gap(thinned(track.points, SAMPLE), other, share=0.8) < SLACK / 2


def _sample(view: View) -> np.ndarray:
    return transform_points(view.T_world_sensor, thinned(view.points, SAMPLE))


def _gap(points: np.ndarray, track: Track, share: float = 0.5) -> float:
    """Return the distance within which a share of the points lie from what a track knows."""
    seen, result = track.posterior.patches, track.belief.result
    gaps = np.full(len(points), np.inf)
    if result.state != "recognized":  # Its points may hold bits of a neighbour; a model does not.
        gaps = np.maximum(seen.gaps(points) - 0.7 * seen.spacing, 0.0)
    if result.label is not None:
        local = transform_points(invert(result.candidates[0].pose), points)
        gaps = np.minimum(gaps, track.library[result.label].distances(local))
    return float(np.sort(gaps)[int(share * len(gaps))])


def _looseness(track: Track) -> float:
    """A recognised object is where its model is. The far side of any other is only guessed."""
    scale = track.posterior.polynomial.scale
    return scale * (0.25 if track.belief.result.state == "recognized" else GUESS_SLACK)


def _seen_through(points: np.ndarray, frame: Frame) -> float:
    """Return the share of points (fixed frame) around which a frame measured only farther things.

    An invalid pixel, or a direction in which a cloud has no point, is no evidence.
    """
    local = transform_points(invert(frame.T_world_sensor), points)
    if isinstance(frame.data, DepthImage):
        camera, local = frame.data.camera, local[local[:, 2] > SLACK]
        pixels = np.rint(camera.project(local + SLACK * AROUND[:, None]))
        inside = pixels.clip(0, (camera.width - 1, camera.height - 1))
        depth = frame.data.depth[inside[..., 1].astype(int), inside[..., 0].astype(int)]
        beyond = (depth > local[:, 2] + SLACK) & (inside == pixels).all(axis=-1)
        return np.count_nonzero(beyond.all(axis=0)) / len(points)
    scene = valid_points(thinned(np.reshape(frame.data, (-1, 3)), KEPT_POINTS))
    ranges, distances = np.linalg.norm(scene, axis=1), np.linalg.norm(local, axis=1)[:, None]
    near = local @ (scene / ranges[:, None]).T > distances * np.cos(SLACK / (distances + SLACK))
    blocked = (near & (ranges <= distances + SLACK)).any(axis=1)
    return float(np.mean(near.any(axis=1) & ~blocked))
