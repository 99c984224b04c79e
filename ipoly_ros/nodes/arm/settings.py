"""Parameters of the arm node."""

from __future__ import annotations

from dataclasses import dataclass, field

from ipoly_ros.robot.settings import ArmSettings
from ipoly_ros.settings import SettingsGroup, setting


@dataclass(frozen=True)
class ArmNodeSettings(SettingsGroup):
    """The arm itself is the group `arm`, which the recognizer shares."""

    arm: ArmSettings = field(default_factory=lambda: ArmSettings(urdf="ur5e"))
    backend: str = setting(
        "simulated", "What moves the arm", choices=("simulated", "controller", "moveit")
    )
    execute: bool = setting(False, "Move a real arm; otherwise its moves are only planned")
    fixed_frame: str = setting("world", "The frame of next_view, the obstacles and the boxes")
    sensor_frame: str = setting(
        "", "If not empty, publish arm.sensor_pose on /tf_static as a frame of this name"
    )
    start_eye: tuple[float, ...] = setting((0.3, 0.0, 0.55), "Where a simulated sensor starts (m)")
    start_target: tuple[float, ...] = setting((0.5, 0.0, 0.0), "What it looks at first (m)")
    controller_topic: str = setting(
        "/joint_trajectory_controller/joint_trajectory", "Where the controller takes trajectories"
    )
    group: str = setting("ur_manipulator", "MoveIt's planning group")
    planning_time: float = setting(5.0, "Time that MoveIt may take to plan (s)", 0.01, 600.0)
    patience: float = setting(
        3.0, "A move fails when a server is silent, or the arm stalls, for so long (s)", 0.1, 600.0
    )
    request_timeout: float = setting(
        0.5, "A move halts when view_request has been silent for so long (s)", 0.2, 60.0
    )
    goal_tolerance: float = setting(0.005, "A joint this near its goal has arrived (rad)", 1e-5, 1)
    path_tolerance: float = setting(0.05, "A joint this far off its path fails it (rad)", 1e-4, 10)
