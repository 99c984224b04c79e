"""Simulated and real views, each with its true object and pose."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import trimesh
from scipy.ndimage import maximum_filter

from benchmarks.sensors import as_matched, waves, with_flaws
from ipoly_ros.geometry.camera import Camera, DepthImage
from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.geometry.poses import make_pose, random_rotation
from ipoly_ros.geometry.raster import render
from ipoly_ros.geometry.view import View
from ipoly_ros.io.recordings.bop import BopScene


@dataclass(frozen=True)
class Query:
    name: str
    pose: np.ndarray
    view: View


@dataclass(frozen=True)
class Shot:
    """How a view is simulated.

    Attributes:
        ripple: Noise that neighbouring pixels share, as structured light and stereo have.
        step: The unit that depth is rounded to.
        flawed: Whether grazing surface and single pixels are lost, and edges give mixed returns.
        hidden: The share of the object's pixels behind a nearer board.
        ragged: Whether that board's edge is wavy, and not straight.
        backdrop: `none` leaves invalid pixels round the object, `wall` puts one behind it, `table`
            lays it on a plane, and `cloud` gives the object's points alone.
        segmented: Whether the table is known, and the mask is what stands clear of it.
        clutter: The share of the masked points that belong to a neighbouring surface.
        window: The share of the object's pixels that a narrow, round field of view keeps.
        off_axis: How far the object may lie from the optical axis, as an angle.
        mask_error: How far the mask is shifted, in metres at the object.
    """

    camera: Camera = Camera()  # noqa: RUF009
    distance: float = 0.5
    noise: float = 0.001
    ripple: float = 0.0
    step: float = 0.0
    flawed: bool = False
    hidden: float = 0.0
    ragged: bool = False
    backdrop: str = "none"
    segmented: bool = False
    clutter: float = 0.0
    window: float = 1.0
    off_axis: float = 0.05
    mask_error: float = 0.0


def simulate(name: str, mesh: Mesh, shot: Shot, rng: np.random.Generator) -> Query:
    """Look at a mesh in a random orientation."""
    rotation = random_rotation(rng)
    place = shot.distance * np.array([*rng.uniform(-shot.off_axis, shot.off_axis, 2), 1.0])
    pose = make_pose(rotation, place - rotation @ mesh.centre)
    depth = render(mesh, pose, shot.camera)[0]
    mask = np.isfinite(depth)
    nearest, farthest = depth[mask].min(), depth[mask].max()
    depth[~mask] = farthest + 0.15 if shot.backdrop == "wall" else np.nan
    if shot.backdrop == "table":
        table = _table_under(mesh.transformed(pose), rng)
        depth[~mask] = _depth_of(table, shot.camera)[~mask]
    mask = _spoil(depth, mask, nearest, shot, rng)
    if shot.flawed:
        depth = with_flaws(depth, shot.camera, rng)
    if shot.ripple:
        depth, mask = as_matched(depth, mask, shot.camera, shot.ripple, rng)
    depth += shot.noise * rng.standard_normal(depth.shape, np.float32)
    if shot.step:
        depth = shot.step * np.rint(depth / shot.step)
    image = DepthImage(depth, shot.camera)
    if shot.backdrop == "table" and shot.segmented:
        return Query(name, pose, _segmented(image, mask, table, nearest, shot))
    if shot.mask_error:
        shift = shot.mask_error * shot.camera.fx / shot.distance * rng.normal(size=2)
        mask = np.roll(mask, np.rint(shift).astype(int), (0, 1))
    view = View.from_depth(image, mask)
    return Query(name, pose, View(view.points) if shot.backdrop == "cloud" else view)


def _segmented(
    image: DepthImage, mask: np.ndarray, table: np.ndarray, nearest: float, shot: Shot
) -> View:
    """Level the table to the measured depth, and take what stands on it round the mask."""
    heights = np.nan_to_num(image.organised_points() @ table[:3] + table[3], nan=-1.0)
    level = heights[~mask & (np.abs(heights) < 0.01)]
    offset = np.median(level) if len(level) else 0.0
    raised = heights - offset > 0.001 + 2.5 * (shot.noise + shot.ripple)
    mask = maximum_filter(mask, 11 if shot.ripple else 1) & raised & (image.depth > nearest - 0.02)
    return View(image.points(mask), scene=image, support=table - (0, 0, 0, offset))


def _table_under(mesh: Mesh, rng: np.random.Generator) -> np.ndarray:
    """Return a plane that touches the mesh, seen from 20 to 90 degrees above it."""
    turn, rise = rng.uniform(0, 2 * np.pi), np.radians(rng.uniform(20, 90))
    up = np.array([np.cos(rise) * np.cos(turn), np.cos(rise) * np.sin(turn), -np.sin(rise)])
    return np.append(up, -np.min(mesh.vertices @ up))


def _depth_of(plane: np.ndarray, camera: Camera) -> np.ndarray:
    rays = DepthImage(np.ones((camera.height, camera.width)), camera).organised_points()
    return plane[3] / np.maximum(-rays @ plane[:3], plane[3] / 3.0)


def _spoil(
    depth: np.ndarray, mask: np.ndarray, nearest: float, shot: Shot, rng: np.random.Generator
) -> np.ndarray:
    """Draw the board, the clutter and the window into the depth. Return the mask that is left."""
    rows, columns = np.indices(depth.shape)
    angle = rng.uniform(0, 2 * np.pi)
    along = rows * np.sin(angle) + columns * np.cos(angle)
    if shot.hidden:
        span = np.ptp(along[mask])
        edge = along + (0.2 * span * waves(depth.shape, 0.4 * span + 2, rng) if shot.ragged else 0)
        board = edge > np.quantile(edge[mask], 1 - shot.hidden)
        depth[board], mask = nearest - 0.05, mask & ~board
    if shot.clutter:
        edge = np.argmin(np.where(mask, along, np.inf))
        apart = np.hypot(rows - rows.flat[edge], columns - columns.flat[edge])
        count = int(mask.sum() * shot.clutter / (1 - shot.clutter))
        patch = ~mask & (apart <= np.sort(apart[~mask])[count])
        slope = rng.uniform(-0.5, 0.5) * shot.distance / shot.camera.fx
        depth[patch] = depth.flat[edge] + 0.005 + slope * (along[patch] - along.flat[edge])
        mask |= patch
    if shot.window < 1:
        middle = rng.choice(np.flatnonzero(mask))
        apart = np.hypot(rows - rows.flat[middle], columns - columns.flat[middle])
        outside = apart > np.quantile(apart[mask], shot.window)
        depth[outside], mask = np.nan, mask & ~outside
    return mask


def real_frames(data: Path) -> Iterator[Query]:
    """Yield the masked objects of the YCB-Video frames."""
    scene = BopScene(data / "ycbv_frames")
    for number in scene.numbers:
        image, truths = scene.image(number), scene.truth(number)
        for instance, mask in scene.masks(number).items():
            truth = truths[instance]
            yield Query(truth.name, truth.T_sensor_model, View.from_depth(image, mask))


def bunny_mesh(data: Path) -> Mesh:
    mesh = trimesh.load(data / "bunny" / "stanford_bunny.ply")
    return Mesh(mesh.vertices, mesh.faces)


def bunny_scans(data: Path) -> Iterator[Query]:
    """Yield the ten laser scans of the Stanford bunny."""
    for scan, pose in json.loads((data / "bunny" / "poses.json").read_text()).items():
        points = trimesh.load(data / "bunny" / f"{scan}.ply").vertices
        yield Query("stanford_bunny", np.array(pose), View(points))
