"""Speed of the posterior, of scoring views, and of the loop's whole update."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.data import ycb_library, ycb_meshes
from benchmarks.timing import Row, time_each, time_repeated
from ipoly_ros.estimation.posterior.views import Posterior
from ipoly_ros.geometry.camera import Camera
from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.geometry.poses import look_at, random_rotation
from ipoly_ros.geometry.view import View
from ipoly_ros.kernels import kernel
from ipoly_ros.loop import Loop, Settings
from ipoly_ros.planning.camera.candidates import candidate_poses, target_of
from ipoly_ros.planning.camera.criteria import score
from ipoly_ros.planning.camera.prediction import predict
from ipoly_ros.simulation.rangefinder import Rangefinder, RangefinderSettings
from ipoly_ros.simulation.run import Trial, explore

VOXELS = 64
RAYS = Camera.from_field_of_view(160, 120, RangefinderSettings().field_of_view)
FREE, UNKNOWN, OCCUPIED = 0, 1, 2


def measure(data: Path) -> Iterator[Row]:
    meshes = list(ycb_meshes(data).values())
    yield from _fold(ycb_meshes(data)["ycb_pitcher_base"])
    yield from _score(data, meshes[::8])
    yield from _update(data, meshes[::3])


def _fold(mesh: Mesh) -> Iterator[Row]:
    """Fold views that fill much of the image into one posterior."""
    import open3d

    sensor, rng = (
        Rangefinder([mesh], RangefinderSettings(field_of_view=0.4)),
        np.random.default_rng(0),
    )
    views = []
    for _ in range(25):
        frame = sensor.capture(look_at(mesh.centre + 0.5 * random_rotation(rng)[0], mesh.centre))
        views.append(View.from_depth(frame.data, None, frame.T_world_sensor))
    first, late = Posterior(), Posterior()
    first.update(views[0])
    for number in range(999):
        late.update(views[number % 10])

    def fold(posterior: Posterior) -> list[float]:
        pairs = [(copy.deepcopy(posterior), view) for view in views[10:]]
        return time_each(lambda pair: pair[0].update(pair[1]), pairs)

    clouds = [
        open3d.geometry.PointCloud(open3d.utility.Vector3dVector(v.points)) for v in views[10:]
    ]
    peer = time_each(lambda cloud: cloud.voxel_down_sample(0.005).estimate_normals(), clouds)
    second, size = fold(first), f"{np.mean([len(view.points) for view in views]):,.0f} points"
    work = "Fold a 640x480 cloud into the posterior"
    yield Row(work, second, "Open3D 5 mm voxels + normals", peer, size)
    yield Row("The same, as the 1,000th view", fold(late), "the 2nd view", second)


def _score(data: Path, meshes: list[Mesh]) -> Iterator[Row]:
    """Place and score the candidates after one view of an object on a table."""
    settings, ours, peer = Settings().updated({"planning.planner": "det"}), [], []
    for seed, mesh in enumerate(meshes):
        trial = _trial(mesh, seed)
        loop, frame = Loop(ycb_library(data), settings), trial.sensor.capture(trial.start)
        status = loop.update(frame)
        sensor = settings.sensor_model().after(frame, status.tracks[0].views)

        def plan(loop=loop, status=status, sensor=sensor) -> np.ndarray:
            (track,), here = status.tracks, status.path[0]
            around = [target_of(track)], [track.expected.points]
            poses = candidate_poses(*around, here, loop.support, sensor, settings.planning)
            predictions = predict(status.tracks, status.tracks, poses, sensor)
            score(
                predictions, status.path, settings.planning, settings.stop, np.random.default_rng(0)
            )
            return poses

        ours += time_repeated(plan, 5)
        grid = _voxel_grid(frame, status.tracks[0].expected.points)
        peer += time_repeated(lambda p=plan(), g=grid: _cast(p, RAYS.lens, *g), 1)  # noqa: B008
    name = f"compiled ray casting, {RAYS.width}x{RAYS.height} rays in {VOXELS}³ voxels"
    yield Row("Score 200 candidate views", ours, name, peer)


def _update(data: Path, meshes: list[Mesh]) -> Iterator[Row]:
    """Time whole runs with no masks: segmentation, belief, posterior, stop rule and planning."""
    new, repeated = [], []
    for seed, mesh in enumerate([meshes[0], *meshes]):
        trial, loop = _trial(mesh, seed), Loop(ycb_library(data))
        frames = [replace(f, mask=None) for f, _ in explore(loop, trial.sensor, trial.start)]
        loop.reset()
        seconds = time_each(loop.update, frames)
        again = replace(trial.sensor.capture(frames[-1].T_world_sensor), mask=None)
        if seed:
            new += seconds
            repeated += time_each(loop.update, [again])
    work = "The loop's whole update, 640x480, 78 objects"
    yield Row(work, new, note=f"{1 / np.median(new):.0f} Hz")
    yield Row("The same, for a frame from the same pose", repeated)


def _trial(mesh: Mesh, seed: int) -> Trial:
    sensor = RangefinderSettings(table=True)
    return Trial.draw(mesh, np.random.default_rng(seed), sensor, Settings().planning)


def _voxel_grid(frame, surface: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Return a cube about the object, carved by one depth image, with its corner and voxel."""
    bounds = Mesh(surface)
    side = 1.5 * bounds.extent.max() / VOXELS
    corner = bounds.centre - VOXELS * side / 2
    centres = corner + (np.indices((VOXELS,) * 3).reshape(3, -1).T + 0.5) * side
    local = (centres - frame.T_world_sensor[:3, 3]) @ frame.T_world_sensor[:3, :3]
    columns, rows = frame.data.camera.project(local).round().clip(0, (639, 479)).astype(int).T
    behind = local[:, 2] - frame.data.depth[rows, columns]
    states = np.select(
        [centres[:, 2] < 0, behind < -side, behind < side], [OCCUPIED, FREE, OCCUPIED], UNKNOWN
    )
    return states.astype(np.uint8).reshape((VOXELS,) * 3), corner, side


@kernel
def _cast(poses, lens, grid, corner, side):
    """The peer: count the unknown voxels that each view's rays pass before they are blocked.

    Rays are clipped to the grid, and advance one voxel at a step.
    """
    fx, fy, cx, cy = lens
    gains, start, ray = np.zeros(len(poses)), np.empty(3), np.empty(3)
    for view in range(len(poses)):
        pose = poses[view]
        for row in range(int(2 * cy + 1)):
            for column in range(int(2 * cx + 1)):
                x, y = (column - cx) / fx, (row - cy) / fy
                enter, leave, norm = 0.0, 1e9, math.sqrt(x * x + y * y + 1)
                for k in range(3):
                    start[k] = (pose[k, 3] - corner[k]) / side
                    ray[k] = (pose[k, 0] * x + pose[k, 1] * y + pose[k, 2]) / norm
                    near, far = -start[k] / ray[k], (VOXELS - start[k]) / ray[k]
                    enter, leave = max(enter, min(near, far)), min(leave, max(near, far))
                t = enter + 0.5
                while t < leave - 0.01:
                    i, j = int(start[0] + t * ray[0]), int(start[1] + t * ray[1])
                    state = grid[i, j, int(start[2] + t * ray[2])]
                    if state == OCCUPIED:
                        break
                    gains[view] += state
                    t += 1.0
    return gains
