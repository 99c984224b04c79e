"""Finding the objects in a tabletop frame, and the arm's part in a step of the loop."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import open3d as o3d

from benchmarks.data import ycb_library
from benchmarks.scenes import real_clouds, simulated_frame
from benchmarks.timing import Row, time_each, time_repeated
from ipoly_ros.geometry.poses import look_at, sphere_directions
from ipoly_ros.geometry.view import Frame, valid_points
from ipoly_ros.io.recordings.bop import BopScene
from ipoly_ros.loop import Loop
from ipoly_ros.perception.extract import extract_views
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.robot.arm import Arm
from ipoly_ros.robot.settings import ArmSettings

PEER = "Open3D 4 mm voxels, plane segmentation + DBSCAN"


def open3d_cloud(points: np.ndarray) -> o3d.geometry.PointCloud:
    return o3d.geometry.PointCloud(o3d.utility.Vector3dVector(valid_points(points).astype(float)))


def open3d_clusters(cloud: o3d.geometry.PointCloud) -> list[int]:
    """Thin the cloud first, without which DBSCAN takes seconds."""
    thinned = cloud.voxel_down_sample(0.004)
    _, plane = thinned.segment_plane(0.006, 3, 200)
    return thinned.select_by_index(plane, invert=True).cluster_dbscan(0.012, 10)


def _beside_open3d(work: str, frames: list[Frame], clouds: list[np.ndarray]) -> Row:
    theirs = list(map(open3d_cloud, clouds))
    extract_views(frames[0])
    ours, peer = time_each(extract_views, frames * 3), time_each(open3d_clusters, theirs)
    return Row(f"Find the objects in a tabletop frame: {work}", ours, PEER, peer)


def measure(data: Path) -> Iterator[Row]:
    scene = BopScene(data / "ycbv_frames")
    images = [scene.image(number) for number in scene.numbers]
    yield _beside_open3d(
        "real depth images", list(map(Frame, images)), [i.points() for i in images]
    )
    clouds = list(real_clouds(data).values())
    yield _beside_open3d("real organised clouds", list(map(Frame, clouds)), clouds)
    clouds = list(map(valid_points, clouds))
    yield _beside_open3d("the same, unorganised", list(map(Frame, clouds)), clouds)
    posed = (simulated_frame(data, seed) for seed in range(2000, 2012))
    frames = [Frame(frame.data, frame.T_world_sensor) for frame in posed]
    yield _beside_open3d("simulated", frames, [frame.data.points() for frame in frames])
    library = ycb_library(data)
    seconds = time_each(lambda frame: extract_views(frame, library=library), frames[:1] + frames)
    yield Row("The same, with recognition among 78 objects to settle doubts", seconds[1:])
    yield from _loop_rows(library, frames)
    yield from _arm_rows()


def _loop_rows(library: Library, frames: list[Frame]) -> Iterator[Row]:
    Loop(library).update(frames[0])
    runs = [(Loop(library), frame) for frame in frames]
    for work in ("The loop's first update among 3 to 6 objects", "The same frame again"):
        yield Row(work, time_each(lambda run: run[0].update(run[1]), runs))


def _arm_rows() -> Iterator[Row]:
    arm, centre = Arm(ArmSettings(urdf="ur5e")), np.array([0.55, 0.0, 0.05])
    poses = look_at(centre + 0.4 * sphere_directions(500)[:200], centre)
    arm.place(poses[0])
    arm.avoid(centre + np.random.default_rng(0).uniform(-0.12, 0.12, (5000, 3)))
    yield Row("Test 200 views for a UR5e's reach", time_repeated(lambda: arm.reachable(poses)))
    yield Row("Plan a UR5e's path to a view", time_each(arm.plan, poses[arm.reachable(poses)][::4]))
