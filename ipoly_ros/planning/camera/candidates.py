"""The poses that the sensor may go to."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from ipoly_ros.errors import InputError
from ipoly_ros.estimation.posterior.patches import z_onto
from ipoly_ros.estimation.posterior.prior import directions
from ipoly_ros.estimation.samples import thinned
from ipoly_ros.geometry.poses import look_at, rotation_about, transform_points
from ipoly_ros.geometry.sensor import SAME_VIEW, SensorModel
from ipoly_ros.planning.settings import PlanningSettings
from ipoly_ros.tracking.motion import RANGE_MARGIN
from ipoly_ros.tracking.track import Track, model_patches

Reachable = Callable[[np.ndarray], np.ndarray]
"""Says which of the optical-frame poses (n, 4, 4) the sensor can reach."""

ROLLS = (np.pi / 2, -np.pi / 2, np.pi)
CLEARANCE = 1.2
"""The sensor keeps this multiple of its least range from a surface that is only expected."""
GUESS_MARGIN = 1.6
"""An object that may be a stranger may be this many times as large as it seems."""
IMPROBABLE = 0.02
OUTLINE = 96
"""Points that stand for one surface."""


def target_of(track: Track) -> tuple[np.ndarray, float]:
    """Return points (n, 3) of all that an object may be, and the margin that a view must leave."""
    result = track.belief.result
    if result.label is None or result.unknown_probability > IMPROBABLE:
        return track.expected.points, GUESS_MARGIN
    rivals = [
        transform_points(rival.pose, model_patches(track.library[rival.label], OUTLINE).points)
        for rival in result.hypotheses[1:]
        if rival.probability > IMPROBABLE
    ]
    return np.vstack([track.expected.points, thinned(track.points, OUTLINE // 2), *rivals]), 1.0


def candidate_poses(
    targets: Sequence[tuple[np.ndarray, float]],
    bodies: Sequence[np.ndarray],
    current: np.ndarray,
    support: np.ndarray | None,
    sensor: SensorModel,
    settings: PlanningSettings,
) -> np.ndarray:
    """Return poses (n, 4, 4) all round the targets, each with the roll nearest to the current.

    The sensor aims at the middle of what fits its field of view, and at the nearer side of what
    does not. Among several targets, the poses take turns at each and at all together. With no
    stand-off set, it comes as near as keeps its target in the field of view, but goes no farther
    than it is known to measure. It always keeps its least range from all the `bodies`.
    """
    outwards, groups = _directions(settings, support), list(targets)
    if len(groups) > 1:
        groups.append((np.vstack([points for points, _ in targets]), 1.0))
    farthest = settings.standoff or min(sensor.farthest, sensor.max_range)
    aims, distances = np.empty_like(outwards), np.full(len(outwards), farthest)
    for turn, (points, margin) in enumerate(groups):
        share = slice(turn, None, len(groups))
        aims[share] = _aims(points, outwards[share], farthest * math.tan(sensor.half_angle))
        if not settings.standoff:
            fitting = _fitting_distances(points, aims[share], outwards[share], sensor, margin)
            distances[share] = np.minimum(fitting, farthest)
    every = np.vstack([thinned(points, 2 * OUTLINE) for points in bodies])
    gap = sensor.min_range * (1.05 if settings.standoff else CLEARANCE)
    ahead, aside = _along_and_across(every, aims, outwards)
    clear = np.where(aside < gap, ahead + np.sqrt(np.maximum(gap**2 - aside**2, 0.0)), 0.0)
    distances = np.maximum(distances, clear.max(axis=1))
    return look_at(aims + distances[:, None] * outwards, aims, -current[:3, 1])


def is_blind_to(track: Track, pose: np.ndarray, sensor: SensorModel) -> bool:
    """Return whether an object's surface is before the sensor, nearer than it has ever measured."""
    surface = track.expected if track.belief.result.label else track.posterior.patches
    rays = surface.points - pose[:3, 3]
    ranges = np.linalg.norm(rays, axis=1)
    in_cone = rays @ pose[:3, 2] > ranges * math.cos(sensor.half_angle)
    return bool(ranges[in_cone].min(initial=np.inf) < RANGE_MARGIN * sensor.nearest)


def in_workspace(poses: np.ndarray, settings: PlanningSettings) -> np.ndarray:
    """Return which poses are in the workspace."""
    eyes = poses[:, :3, 3]
    return np.all((eyes >= settings.workspace_min) & (eyes <= settings.workspace_max), axis=1)


def is_fresh(poses: np.ndarray, excluded: Sequence[np.ndarray], sensor: SensorModel) -> np.ndarray:
    """Return which poses are not the same view as an excluded one."""
    return np.asarray(sensor.parallax(poses, np.array(excluded)).min(axis=1) > SAME_VIEW)


def within_reach(poses: np.ndarray, reachable: Reachable | None) -> tuple[np.ndarray, np.ndarray]:
    """Return the poses that can be reached, turned about their axis if need be, and which."""
    if reachable is None:
        return poses, np.ones(len(poses), bool)
    poses, reached = poses.copy(), np.zeros(len(poses), bool)
    for roll in (0.0, *ROLLS):
        left = np.flatnonzero(~reached)
        if not len(left):
            break
        turned = poses[left] @ rotation_about((0, 0, 1), roll)
        answers = np.asarray(reachable(turned), bool)
        if answers.shape != left.shape:
            raise InputError(f"the reachability test must answer for each of {len(left)} poses")
        poses[left[answers]], reached[left[answers]] = turned[answers], True
    return poses[reached], reached


def _along_and_across(
    points: np.ndarray, aims: np.ndarray, outwards: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return how far (aims, points) each point lies out along each line, and how far beside it."""
    points, aims = points - points[0], aims - points[0]
    ahead = outwards @ points.T - (outwards * aims).sum(axis=1, keepdims=True)
    squares = (aims**2).sum(axis=1, keepdims=True) + (points**2).sum(axis=1) - 2 * aims @ points.T
    return ahead, np.sqrt(np.maximum(squares - ahead**2, 0.0))


def _fitting_distances(
    points: np.ndarray, aims: np.ndarray, outwards: np.ndarray, sensor: SensorModel, margin: float
) -> np.ndarray:
    """Return the least distance from each aim at which the points are in the field of view."""
    ahead, aside = _along_and_across(thinned(points, 2 * OUTLINE), aims, outwards)
    return np.asarray(margin * (ahead + aside / math.tan(sensor.half_angle)).max(axis=1))


def _directions(settings: PlanningSettings, support: np.ndarray | None) -> np.ndarray:
    """Return evenly spread unit vectors over the sphere, or over the cap above the support."""
    if support is None:
        return directions(settings.candidates)
    share = (1.0 - math.sin(settings.min_elevation)) / 2
    cap = directions(math.ceil(settings.candidates / share))[: settings.candidates]
    return cap @ z_onto(support[:3]).T


def _aims(points: np.ndarray, outwards: np.ndarray, field: float) -> np.ndarray:
    """Return where to aim from each direction, given the radius that the field of view holds."""
    axes_first = points.T.copy()
    centre = (axes_first.min(axis=1) + axes_first.max(axis=1)) / 2
    offsets = points - centre
    radius = math.sqrt((offsets * offsets).sum(axis=1).max())
    spill = 1.0 - field / radius
    if spill <= 0:
        return np.broadcast_to(centre, outwards.shape)
    # Stretched to a ball, a long object gets as many aims along its sides as at its ends.
    spreads, axes = np.linalg.eigh(offsets.T @ offsets)
    round_offsets = (offsets @ axes / np.sqrt(spreads + 1e-3 * spreads[-1])) @ axes.T
    round_offsets /= np.linalg.norm(round_offsets, axis=1, keepdims=True) + 1e-12
    return centre + min(1.0, 1.3 * spill) * offsets[np.argmax(outwards @ round_offsets.T, axis=1)]
