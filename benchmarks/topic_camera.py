"""A recognizer process with the public meshes, and a camera that feeds it over topics."""

from __future__ import annotations

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from geometry_msgs.msg import PoseStamped
from object_recognition_msgs.action import ObjectRecognition
from rclpy.action import ActionClient
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from benchmarks.data import ycb_library, ycb_meshes
from ipoly_ros.geometry.camera import DepthImage
from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.geometry.poses import look_at, sphere_directions
from ipoly_ros.geometry.view import Frame
from ipoly_ros.io.library.store import LibraryStore
from ipoly_ros.nodes.bench import Bench
from ipoly_ros.nodes.conversions import header_now, to_pose_stamped
from ipoly_ros.nodes.sensor_messages import to_cloud
from ipoly_ros.simulation.rangefinder import Rangefinder, RangefinderSettings
from ipoly_ros.simulation.stage import random_poses

Shot = tuple[np.ndarray, PointCloud2]
OVERHEAD = look_at((0.0, -0.35, 0.65), (0.0, 0.0, 0.0))


def shots(mesh: Mesh, count: int, rng: np.random.Generator, table: bool = False) -> list[Shot]:
    """Return poses spread above an object, 0.5 m away, and their 640x480 clouds."""
    placed = mesh.transformed(random_poses([mesh], rng, table)[0])
    camera = Rangefinder([placed], RangefinderSettings(table=table), int(rng.integers(2**31)))
    poses = look_at(placed.centre + 0.5 * sphere_directions(3 * count)[:count], placed.centre)
    return [to_shot(camera.capture(pose)) for pose in poses]


def to_shot(frame: Frame) -> Shot:
    points = frame.data.organised_points() if isinstance(frame.data, DepthImage) else frame.data
    return frame.T_world_sensor, to_cloud(points, Header())


def six_on_a_table(meshes: Sequence[Mesh], rng: np.random.Generator) -> list[Mesh]:
    """Return six objects, drawn from those that fit together in the view from `OVERHEAD`."""
    small = [mesh for mesh in meshes if np.linalg.norm(mesh.extent) < 0.2]
    chosen = [small[index] for index in rng.choice(len(small), 6, replace=False)]
    return list(map(Mesh.transformed, chosen, random_poses(chosen, rng, table=True)))


class TopicCamera:
    """Publishes posed clouds to a recognizer that it has started."""

    def __init__(self, bench: Bench) -> None:
        self.bench = bench
        self.poses = bench.node.create_publisher(PoseStamped, "sensor_pose", 100)
        self.clouds = bench.node.create_publisher(PointCloud2, "points", 2)
        bench.wait(lambda: self.clouds.get_subscription_count(), 900)
        bench.call("recognizer/reset")
        self._goals = ActionClient(bench.node, ObjectRecognition, "recognizer/recognize_objects")
        bench.wait(self._goals.server_is_ready)

    def send(self, pose: np.ndarray, cloud: PointCloud2) -> None:
        header = header_now(self.bench.node, "world")
        self.poses.publish(to_pose_stamped(pose, header))
        cloud.header = Header(stamp=header.stamp, frame_id="camera")
        self.clouds.publish(cloud)

    def answer_goal(self, shot: Shot, cancel: bool = False) -> Any:
        """Send a goal, and then a cloud or a cancel. Return the goal's status and result."""
        self.bench.wait((sent := self._goals.send_goal_async(ObjectRecognition.Goal())).done)
        outcome = sent.result().get_result_async()
        if cancel:
            sent.result().cancel_goal_async()
        else:
            self.send(*shot)
        self.bench.wait(outcome.done)
        return outcome.result()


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
