"""A recognizer process with the public meshes, and a camera that feeds it over topics."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from benchmarks.data import ycb_library, ycb_meshes
from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.geometry.poses import look_at, sphere_directions
from ipoly_ros.io.library.store import LibraryStore
from ipoly_ros.nodes.bench import Bench
from ipoly_ros.nodes.conversions import header_now, to_pose_stamped
from ipoly_ros.nodes.sensor_messages import to_cloud
from ipoly_ros.simulation.rangefinder import Rangefinder, RangefinderSettings
from ipoly_ros.simulation.stage import random_poses

Shot = tuple[np.ndarray, PointCloud2]


def shots(mesh: Mesh, count: int, rng: np.random.Generator, table: bool = False) -> list[Shot]:
    """Return poses spread above an object, 0.5 m away, and their 640x480 clouds."""
    placed = mesh.transformed(random_poses([mesh], rng, table)[0])
    camera = Rangefinder([placed], RangefinderSettings(table=table), int(rng.integers(2**31)))
    poses = look_at(placed.centre + 0.5 * sphere_directions(3 * count)[:count], placed.centre)
    return [
        (pose, to_cloud(camera.capture(pose).data.organised_points(), Header())) for pose in poses
    ]


class TopicCamera:
    """Publishes posed clouds to a recognizer that it has started."""

    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.poses = bench.node.create_publisher(PoseStamped, "sensor_pose", 100)
        self.clouds = bench.node.create_publisher(PointCloud2, "points", 2)
        bench.wait(lambda: self.clouds.get_subscription_count(), 900)
        bench.call("recognizer/reset")

    def send(self, pose: np.ndarray, cloud: PointCloud2) -> None:
        header = header_now(self.bench.node, "world")
        self.poses.publish(to_pose_stamped(pose, header))
        cloud.header = Header(stamp=header.stamp, frame_id="camera")
        self.clouds.publish(cloud)


@contextmanager
def running_recognizer(data: Path, parameters: dict[str, Any]) -> Iterator[TopicCamera]:
    """Yield a camera for a recognizer whose library holds every mesh of `data`."""
    with tempfile.TemporaryDirectory() as folder, Bench(Path(folder)) as bench:
        store = LibraryStore(Path(folder) / "library")
        for model in ycb_library(data):
            store.add(model, ycb_meshes(data)[model.name])
        fixed = {"library": str(store.path), "pose_source": "topic", "accept_moving": True}
        bench.start("recognizer", parameters=fixed | parameters)
        yield TopicCamera(bench)
