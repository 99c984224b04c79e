"""Settings of the arm and of the cell round it."""

from __future__ import annotations

from dataclasses import dataclass

from ipoly_ros.errors import SettingsError
from ipoly_ros.settings import SettingsGroup, setting

_IDENTITY = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0)


@dataclass(frozen=True)
class ArmSettings(SettingsGroup):
    """Poses are x, y, z and a quaternion x, y, z, w. Boxes are in the fixed frame."""

    urdf: str = setting("", "The arm's URDF file, or ur5e for the built-in one; empty for no arm")
    base_pose: tuple[float, ...] = setting(_IDENTITY, "The URDF's root link in the fixed frame")
    sensor_link: str = setting("camera_optical_frame", "The URDF link that carries the sensor")
    sensor_pose: tuple[float, ...] = setting(_IDENTITY, "The optical frame in sensor_link")
    sensor_radius: float = setting(
        0.06, "A ball round a sensor that is not in the URDF, so not at sensor_link (m)", 0.0, 1.0
    )
    tool_link: str = setting("tool0", "The URDF link on whose z the gripper stands, for grasps")
    table_min: tuple[float, ...] = setting((-5.0, -5.0, -1.0), "Low corner of the table (m)")
    table_max: tuple[float, ...] = setting((5.0, 5.0, 0.0), "High corner of the table (m)")
    cell_min: tuple[float, ...] = setting((-10.0,) * 3, "Low corner of the arm's space (m)")
    cell_max: tuple[float, ...] = setting((10.0,) * 3, "High corner of the arm's space (m)")
    table_clearance: float = setting(0.02, "Kept from the table and the cell's walls (m)", 0.01, 1)
    object_clearance: float = setting(0.06, "Kept from what the sensor has seen (m)", 0.01, 1.0)
    joint_speed: float = setting(0.5, "Top speed of a joint, within its limit (rad/s)", 0.001, 10.0)
    joint_acceleration: float = setting(1.0, "Top acceleration of a joint (rad/s^2)", 0.001, 100.0)
    sensor_speed: float = setting(0.25, "Top speed of the sensor (m/s)", 0.001, 10.0)

    def __post_init__(self) -> None:
        super().__post_init__()
        for box in ("table", "cell"):
            corners = zip(getattr(self, f"{box}_min"), getattr(self, f"{box}_max"), strict=True)
            if any(low >= high for low, high in corners):
                raise SettingsError(f"{box}_min must be below {box}_max on every axis")

    @property
    def sensor_is_in_urdf(self) -> bool:
        """Whether the optical frame is itself a link."""
        return self.sensor_pose == _IDENTITY
