"""The `rangefinder` node: a simulated depth camera or probe over objects at random poses."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from geometry_msgs.msg import PoseStamped
from rclpy.node import Node
from sensor_msgs.msg import CameraInfo, Image, PointCloud2
from std_msgs.msg import Header
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection3DArray

from ipoly_ros.errors import InputError, SettingsError
from ipoly_ros.geometry.camera import DepthImage
from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.geometry.poses import invert, make_pose
from ipoly_ros.geometry.view import Frame
from ipoly_ros.io.geometry_files import read_mesh
from ipoly_ros.nodes.conversions import from_pose, header_now, to_pose_stamped, to_transform
from ipoly_ros.nodes.parameters import declare_settings
from ipoly_ros.nodes.qos import LATCHED
from ipoly_ros.nodes.recognizer.detections import Sighting, to_detections
from ipoly_ros.nodes.runner import run_node
from ipoly_ros.nodes.sensor_messages import to_camera_info, to_cloud, to_image
from ipoly_ros.recognition.result import Candidate, Result
from ipoly_ros.settings import setting
from ipoly_ros.simulation.objects import demo_objects
from ipoly_ros.simulation.pile import MOST_PARTS, USUAL_PARTS, Pile
from ipoly_ros.simulation.rangefinder import Probe, Rangefinder, RangefinderSettings
from ipoly_ros.simulation.stage import Placed, random_poses, start_pose
from ipoly_ros.threads import limit_threads

POSE_RATE = 20.0


@dataclass(frozen=True)
class RangefinderNodeSettings(RangefinderSettings):
    """The scene, and how the sensor moves and publishes."""

    objects: str = setting(
        "mouse_2", "Built-in objects or mesh files in metres, separated by commas."
    )
    scene: str = setting(
        "objects", "Each object once, or a pile of them.", choices=("objects", "bin")
    )
    parts: int = setting(0, f"How many lie in the bin; 0 is {USUAL_PARTS}.", 0, MOST_PARTS)
    position: tuple[float, float, float] = setting(
        (0.0, 0.0, 0.0), "The middle of the scene in the fixed frame (m).", -1e4, 1e4
    )
    seed: int = setting(0, "Seeds the poses and the noise.", 0)
    sensor: str = setting("camera", "The kind of sensor.", choices=("camera", "probe"))
    output: str = setting(
        "points", "A cloud, or a depth image with camera_info.", choices=("points", "depth")
    )
    publish_mask: bool = setting(False, "Publish the objects' true labels on mask.")
    rate: float = setting(5.0, "Frames a second, unless triggered.", 0.1, 1000.0)
    triggered: bool = setting(False, "Publish only when the service trigger is called.")
    follow_arm: bool = setting(False, "Ride on sensor_pose, rather than jump to next_view.")
    standoff: float = setting(0.4, "Least distance of the first view (m).", 0.01, 100.0)
    fixed_frame: str = setting("world", "The frame of the scene.")
    sensor_frame: str = setting("camera_optical_frame", "The sensor's optical frame.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.parts and self.scene != "bin":
            raise SettingsError("parts is for scene:=bin")


class RangefinderNode(Node):
    """Renders a frame once for each pose, so that a run does not depend on timing."""

    def __init__(self) -> None:
        super().__init__("rangefinder")
        limit_threads()
        settings = declare_settings(self, RangefinderNodeSettings(), foreign=("arm.",))
        self._settings = settings
        self._T_world_scene = make_pose(translation=settings.position)
        self._truth = self.create_publisher(Detection3DArray, "truth", LATCHED)
        meshes = [_find_mesh(entry) for entry in settings.objects.split(",")]
        set_up = self._set_up_bin if settings.scene == "bin" else self._set_up_objects
        self._sensor, self._pose = set_up(meshes, np.random.default_rng(settings.seed))
        self._arm_header: Header | None = None
        self._frame: Frame = self._sensor.capture(self._pose)
        self._connect_outputs()
        if settings.follow_arm:
            self.create_subscription(PoseStamped, "sensor_pose", self._move, 1)
        else:
            self.create_subscription(PoseStamped, "next_view", self._move, LATCHED)
            self._poses = self.create_publisher(PoseStamped, "sensor_pose", 10)
            self._transforms = self.create_publisher(TFMessage, "/tf", 10)
            self.create_timer(1 / POSE_RATE, self._publish_pose)
        if settings.triggered:
            self.create_service(Trigger, "trigger", self._on_trigger)
        else:
            self.create_timer(1 / settings.rate, self._publish_frame)

    def _set_up_objects(
        self, named: list[tuple[str, Mesh]], rng: np.random.Generator
    ) -> tuple[Rangefinder, np.ndarray]:
        """Return a sensor that faces objects in a ring, and its first pose."""
        poses = random_poses([mesh for _, mesh in named], rng, self._settings.table)
        placed = self._show([Placed(*each, pose) for each, pose in zip(named, poses, strict=True)])
        return self._new_sensor(placed), start_pose(placed, rng, self._settings.standoff)

    def _set_up_bin(
        self, named: list[tuple[str, Mesh]], rng: np.random.Generator
    ) -> tuple[Rangefinder, np.ndarray]:
        """Return a sensor over a bin, and its first pose."""
        pile = self._pile = Pile.drop(dict(named), self._settings.parts or USUAL_PARTS, rng)
        self.create_subscription(PoseStamped, "picked", self._pick, 10)
        shift, distance = self._T_world_scene, max(self._settings.standoff, pile.working_distance)
        sensor = self._new_sensor(self._show(pile.parts), pile.bin.transformed(shift))
        return sensor, shift @ pile.overhead(rng, distance)

    def _new_sensor(self, surfaces: list[Mesh], *scenery: Mesh) -> Rangefinder:
        kind = Probe if self._settings.sensor == "probe" else Rangefinder
        return kind(surfaces, self._settings, self._settings.seed, scenery)

    def _show(self, parts: Sequence[Placed]) -> list[Mesh]:
        """Publish where the objects truly are, and return their surfaces in the fixed frame."""
        parts = [replace(p, T_world_model=self._T_world_scene @ p.T_world_model) for p in parts]
        results = [Result("recognized", (Candidate(p.name, 1.0, p.T_world_model),)) for p in parts]
        truth = [
            Sighting(number, result, part.surface.vertices, part.mesh)
            for number, (part, result) in enumerate(zip(parts, results, strict=True), 1)
        ]
        self._truth.publish(
            to_detections(truth, header_now(self, self._settings.fixed_frame), True)
        )
        return [part.surface for part in parts]

    def _pick(self, message: PoseStamped) -> None:
        """Take out the part that a result's pose stands for, and let the rest settle."""
        pose = self._pose_in(message)
        if pose is not None and self._pile.parts:
            self._pile = self._pile.without(self._pile.nearest(invert(self._T_world_scene) @ pose))
            self._sensor.show(self._show(self._pile.parts))
            self._frame = self._sensor.capture(self._pose)

    def _connect_outputs(self) -> None:
        if self._settings.output == "points":
            self._points = self.create_publisher(PointCloud2, "points", 2)
        else:
            self._depth = self.create_publisher(Image, "depth", 2)
            self._camera_info = self.create_publisher(CameraInfo, "camera_info", 2)
        if self._settings.publish_mask:
            self._mask = self.create_publisher(Image, "mask", 2)

    def _move(self, message: PoseStamped) -> None:
        if (pose := self._pose_in(message)) is not None:
            self._pose = pose
            if self._settings.follow_arm:
                self._arm_header = message.header

    def _pose_in(self, message: PoseStamped) -> np.ndarray | None:
        try:
            if message.header.frame_id != self._settings.fixed_frame:
                raise InputError(f"it is in {message.header.frame_id!r}, not the fixed frame")
            return from_pose(message.pose)
        except InputError as error:
            self.get_logger().warning(f"Ignored a pose: {error}", throttle_duration_sec=10.0)
            return None

    def _publish_pose(self) -> Header:
        header = header_now(self, self._settings.fixed_frame)
        self._poses.publish(to_pose_stamped(self._pose, header))
        transform = to_transform(self._pose, header, self._settings.sensor_frame)
        self._transforms.publish(TFMessage(transforms=[transform]))
        return header

    def _on_trigger(self, request: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        response.success = self._publish_frame()
        return response

    def _publish_frame(self) -> bool:
        """Publish a frame with the stamp of its pose, if the pose is known."""
        settings = self._settings
        posed = self._arm_header if settings.follow_arm else self._publish_pose()
        if posed is None:
            return False
        if not np.array_equal(self._frame.T_world_sensor, self._pose):
            self._frame = self._sensor.capture(self._pose)
        image, mask = self._frame.data, self._frame.mask
        assert isinstance(image, DepthImage) and mask is not None
        header = Header(stamp=posed.stamp, frame_id=settings.sensor_frame)
        if settings.publish_mask:
            self._mask.publish(to_image(mask.astype(np.uint16), header))
        if settings.output == "points":
            self._points.publish(to_cloud(image.organised_points(), header))
        else:
            self._camera_info.publish(to_camera_info(image.camera, header))
            self._depth.publish(to_image(image.depth, header))
        return True


def _find_mesh(entry: str) -> tuple[str, Mesh]:
    """Return the name and the mesh of a built-in object or a file."""
    built_in, name = demo_objects(), entry.strip()
    if name in built_in:
        return name, built_in[name]
    path = Path(name).expanduser()
    if not path.is_file():
        raise SettingsError(f"objects: {name!r} is no file, and none of {', '.join(built_in)}")
    return path.stem, read_mesh(path)


def main() -> int:
    return run_node(RangefinderNode)


if __name__ == "__main__":
    sys.exit(main())
