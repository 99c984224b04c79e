"""The `teacher` node: saves where the gripper is as a grasp of the part that it is on."""

from __future__ import annotations

import time
from dataclasses import dataclass, replace

import numpy as np
from geometry_msgs.msg import TransformStamped
from rclpy.node import Node
from rclpy.qos import QoSProfile
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection3DArray

from ipoly_ros.errors import InputError, IpolyError, SettingsError
from ipoly_ros.geometry.poses import invert
from ipoly_ros.io.grasp_files import save_grasps, stored_model
from ipoly_ros.io.library.store import LibraryStore
from ipoly_ros.io.recordings.transforms import TransformTree
from ipoly_ros.nodes.conversions import from_pose
from ipoly_ros.nodes.parameters import declare_settings
from ipoly_ros.nodes.qos import LATCHED
from ipoly_ros.nodes.recognizer.detections import UNKNOWN
from ipoly_ros.nodes.runner import run_node
from ipoly_ros.recognition.models.grasps import Grasps
from ipoly_ros.settings import SettingsGroup, setting

FRESH = 1.0
"""A transform that came longer ago says nothing of where the gripper is (s)."""
TF_DEPTH = 100
"""As tf2's listener has."""


@dataclass(frozen=True)
class TeacherSettings(SettingsGroup):
    """Parameters of the teacher."""

    library: str = setting("", "The recognizer's library")
    grasp_frame: str = setting("", "The TF frame between the finger tips; z points forward")


class Teacher(Node):
    """Keeps the first result that it hears, since the gripper then hides the part or moves it."""

    def __init__(self) -> None:
        super().__init__("teacher")
        self._settings = settings = declare_settings(self, TeacherSettings())
        if not (settings.library and settings.grasp_frame):
            raise SettingsError("set the parameters library and grasp_frame")
        self._store = LibraryStore(settings.library)
        self._store.entries()
        self._parts: list[tuple[str, np.ndarray]] = []
        self._fixed_frame = ""
        self._transforms: dict[str, tuple[float, TransformStamped]] = {}
        static = QoSProfile(depth=TF_DEPTH, durability=LATCHED.durability)
        self.create_subscription(Detection3DArray, "detections", self._on_detections, LATCHED)
        self.create_subscription(TFMessage, "/tf", lambda tf: self._keep(tf, FRESH), TF_DEPTH)
        self.create_subscription(TFMessage, "/tf_static", lambda tf: self._keep(tf, np.inf), static)
        self.create_service(Trigger, "~/teach", self._on_teach)

    def _on_detections(self, message: Detection3DArray) -> None:
        if self._parts:
            return
        sure = [each.results[0] for each in message.detections if len(each.results) == 1]
        self._parts = [
            (each.hypothesis.class_id, from_pose(each.pose.pose))
            for each in sure
            if each.hypothesis.class_id != UNKNOWN
        ]
        self._fixed_frame = message.header.frame_id
        if self._parts:
            names = ", ".join(name for name, _ in self._parts)
            self.get_logger().info(f"Ready for {names}: put the gripper on one, and call ~/teach.")

    def _keep(self, message: TFMessage, life: float) -> None:
        for transform in message.transforms:
            self._transforms[transform.child_frame_id] = time.monotonic() + life, transform

    def _gripper_pose(self) -> np.ndarray:
        tree = TransformTree()
        for child, (expiry, each) in self._transforms.items():
            if expiry > time.monotonic():
                place, turn = each.transform.translation, each.transform.rotation
                tree.add(each.header, child, place, turn, static=True)
        return tree.lookup(self._fixed_frame, self._settings.grasp_frame, 0)

    def _teach(self) -> str:
        """Add the gripper's pose to the grasps of the part that it is nearest to."""
        if not self._parts:
            raise InputError("no part has been recognized yet")
        T_world_grasp, options = self._gripper_pose(), []
        for name, T_world_model in self._parts:
            model, pose = stored_model(self._store, name), invert(T_world_model) @ T_world_grasp
            options.append((np.linalg.norm(model.points - pose[:3, 3], axis=1).min(), model, pose))
        gap, model, T_model_grasp = min(options, key=lambda option: option[0])
        grasps = model.grasps or Grasps()
        if gap > grasps.gripper.span:
            raise InputError(f"the gripper is {gap:.3f} m from the nearest part, {model.name}")
        poses = np.concatenate([grasps.T_model_grasps, T_model_grasp[None]])
        save_grasps(self._store, model.name, replace(grasps, T_model_grasps=poses))
        return f"saved grasp {len(poses)} of {model.name}; call recognizer/reload_library to use it"

    def _on_teach(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        try:
            response.message, response.success = self._teach(), True
        except IpolyError as error:
            response.message = str(error)
        return response


def main() -> int:
    return run_node(Teacher)
