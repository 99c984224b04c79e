"""How an object may be gripped.

A grasp frame is midway between the finger tips, or on the lip of a suction cup. Its z is the way
in which the gripper approaches, and the fingers close along its y.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ipoly_ros.errors import InputError, SettingsError
from ipoly_ros.geometry.poses import from_quaternion, to_quaternion
from ipoly_ros.settings import SettingsGroup, Spec, setting

_POSE = Spec((0.0,) * 7, "x, y, z and a quaternion x, y, z, w")


@dataclass(frozen=True)
class Gripper(SettingsGroup):
    """A gripper as boxes. The defaults are about those of an 85 mm parallel gripper."""

    opening: float = setting(0.085, "Between the open fingers; 0 for a suction cup (m)", 0.0, 1.0)
    finger: tuple[float, ...] = setting(
        (0.022, 0.012, 0.045), "The x, y and z of one finger, or of the cup (m)", 0.001, 1.0
    )
    palm: tuple[float, ...] = setting(
        (0.075, 0.125, 0.11), "The same of all between the fingers and the flange (m)", 0.001, 1.0
    )
    approach: float = setting(0.1, "The straight way in that must be clear too (m)", 0.0, 1.0)

    @property
    def length(self) -> float:
        """From the flange to the grasp frame."""
        return self.finger[2] + self.palm[2]

    @property
    def span(self) -> float:
        """The farthest that what it grips can be from the grasp frame."""
        return self.finger[2] + self.opening / 2

    def boxes(self) -> np.ndarray:
        """Return the corners (n, 2, 3), in the grasp frame, of what it sweeps on its way in."""
        width, thickness, reach = self.finger
        aside = (self.opening + thickness) / 2
        tips = [(0.0, -aside, 0.0), (0.0, aside, 0.0)] if self.opening else [(0.0, 0.0, 0.0)]
        fronts = np.array([*tips, (0.0, 0.0, -reach)])
        sides = np.array([*[(width, thickness, reach)] * len(tips), self.palm])
        half = sides * (0.5, 0.5, 0.0)
        lengths = (sides + self.approach) * (0.0, 0.0, 1.0)
        return np.stack([fronts - half - lengths, fronts + half], axis=1)


@dataclass(frozen=True, eq=False)
class Grasps:
    """An object's grasps.

    Attributes:
        T_model_grasps: Poses (n, 4, 4) in the model file's own frame, the preferred first.
        gripper: What must fit round the object.
    """

    T_model_grasps: np.ndarray = field(default_factory=lambda: np.empty((0, 4, 4)))
    gripper: Gripper = field(default_factory=Gripper)

    @classmethod
    def from_json(cls, content: Any) -> Grasps:
        """Build from what `to_json` gives, or a file of grasps holds."""
        if not isinstance(content, Mapping) or not isinstance(content.get("grasps"), list):
            raise InputError("expected `grasps`, a list of poses, and perhaps `gripper`")
        if strange := set(content) - {"grasps", "gripper"}:
            raise InputError(f"{min(map(str, strange))!r} is neither `grasps` nor `gripper`")
        if not isinstance(shape := content.get("gripper", {}), Mapping):
            raise InputError("`gripper` takes lines of the form `name: value`")
        poses = []
        for number, values in enumerate(content["grasps"], 1):
            try:
                pose = _POSE.checked(f"a pose ({_POSE.description})", values)
                poses.append(from_quaternion(pose[:3], pose[3:]))
            except (InputError, SettingsError) as error:
                raise InputError(f"grasp {number}: {error}") from error
        gripper = Gripper().updated({str(name): value for name, value in shape.items()})
        return cls(np.reshape(poses, (-1, 4, 4)), gripper)

    def to_json(self) -> dict[str, Any]:
        """Return plain values, to a nanometre."""
        poses = [np.r_[pose[:3, 3], to_quaternion(pose)] for pose in self.T_model_grasps]
        return {
            "gripper": {name: np.array(at).tolist() for name, at, _ in self.gripper.flattened()},
            "grasps": (np.round(poses, 9) + 0.0).tolist(),
        }

    def check_near(self, points: np.ndarray) -> None:
        """Refuse a grasp that cannot touch a model's points (n, 3): it is in another unit."""
        for number, pose in enumerate(self.T_model_grasps, 1):
            if (gap := np.linalg.norm(points - pose[:3, 3], axis=1).min()) > self.gripper.span:
                raise InputError(
                    f"grasp {number} is {gap:.3f} m from the object; "
                    "give it in metres, in the frame of the object's file"
                )
