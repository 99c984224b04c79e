"""Reading a serial arm from its URDF."""

from __future__ import annotations

import io
import math
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import urchin

from ipoly_ros.errors import InputError, SettingsError
from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.geometry.poses import from_quaternion, invert, look_at
from ipoly_ros.robot.chain import Chain
from ipoly_ros.robot.settings import ArmSettings

BUILT_IN = {"ur5e": Path(__file__).with_name("ur5e.urdf")}
MAX_JOINTS = 12
_MOVING = ("revolute", "continuous", "prismatic")
_UNUSED = ("visual", "inertial", "transmission", "material")


@dataclass(frozen=True, eq=False)
class Description:
    """An arm, from the URDF's root to the sensor.

    Attributes:
        text: The URDF.
        robot: The whole tree of links and joints.
        chain: The joints that move the sensor.
        solids: Each collision shape, with the number of the chain's frame that it is given in.
            Joints off the chain, such as a gripper's, are taken at zero.
        link_frames: The number of the chain's frame that each link moves with.
        link_poses: Each link's pose in that frame.
        T_world_root: The pose of the root link.
        T_link_sensor: The optical frame in the sensor's link.
    """

    text: str
    robot: urchin.URDF
    chain: Chain
    solids: list[tuple[int, Mesh]]
    link_frames: dict[str, int]
    link_poses: dict[str, np.ndarray]
    T_world_root: np.ndarray
    T_link_sensor: np.ndarray


def read_description(settings: ArmSettings) -> Description:
    """Return the arm that the settings name."""
    if not settings.urdf:
        raise SettingsError("arm.urdf must name a URDF file, or ur5e")
    T_world_root, T_link_sensor = (
        from_quaternion(pose[:3], pose[3:]) for pose in (settings.base_pose, settings.sensor_pose)
    )
    path = BUILT_IN.get(settings.urdf) or Path(settings.urdf).expanduser()
    try:
        tree = ElementTree.parse(path).getroot()
        text = ElementTree.tostring(tree, encoding="unicode")
        robot = _load(tree, path)
        joints = _joints_to(robot, settings.sensor_link)
        chain, places = _chain(robot, joints, T_world_root, settings.sensor_link, T_link_sensor)
        solids = [solid for link in robot.links for solid in _solids(link, *places[link.name])]
    except Exception as error:  # urchin and the mesh readers raise all kinds on a faulty file.
        raise InputError(f"{path}: {error}".splitlines()[0]) from error
    if not any(frame for frame, _ in solids):
        raise InputError(f"{path}: no moving link has a <collision> shape to keep clear")
    link_frames = {name: frame for name, (frame, _) in places.items()}
    link_poses = {name: pose for name, (_, pose) in places.items()}
    return Description(
        text, robot, chain, solids, link_frames, link_poses, T_world_root, T_link_sensor
    )


def _load(tree: ElementTree.Element, path: Path) -> urchin.URDF:
    """Load the links, joints and collision shapes, so that missing visual meshes do no harm."""
    for element in list(tree.iter()):
        if "xacro" in element.tag:
            raise InputError("this is a xacro file; expand it with `xacro FILE > arm.urdf`")
        element[:] = [child for child in element if child.tag not in _UNUSED]
    for element in tree.iter("mesh"):
        _prepare_mesh(element, path.parent)
    stream = io.BytesIO(ElementTree.tostring(tree))
    stream.name = str(path)
    return urchin.URDF.load(stream)


def _prepare_mesh(element: ElementTree.Element, folder: Path) -> None:
    """Give urchin a plain path, and a scale that includes the unit that a COLLADA file states."""
    name = element.get("filename", "").removeprefix("file://")
    element.set("filename", name)
    if name.lower().endswith(".dae"):
        unit = ElementTree.parse(urchin.utils.get_filename(folder, name)).find("{*}asset/{*}unit")
        metres = 1.0 if unit is None else float(unit.get("meter", 1.0))
        scales = element.get("scale", "1 1 1").split()
        element.set("scale", " ".join(str(metres * float(scale)) for scale in scales))


def _joints_to(robot: urchin.URDF, link: str) -> list[urchin.Joint]:
    """Return the moving joints from the root to a link."""
    if link not in robot.link_map:
        raise InputError(f"arm.sensor_link {link!r} is none of {', '.join(robot.link_map)}")
    above = {joint.child: joint for joint in robot.joints}
    joints: list[urchin.Joint] = []
    while joint := above.get(link):
        if joint.mimic or joint.joint_type not in (*_MOVING, "fixed"):
            raise InputError(f"{joint.name} is a mimic, planar or floating joint")
        if joint.joint_type != "fixed":
            joints.insert(0, joint)
        link = joint.parent
    if not 1 <= len(joints) <= MAX_JOINTS:
        raise InputError(f"1 to {MAX_JOINTS} joints must move the sensor, not {len(joints)}")
    return joints


def _chain(
    robot: urchin.URDF,
    joints: list[urchin.Joint],
    T_world_root: np.ndarray,
    tip: str,
    T_tip_sensor: np.ndarray,
) -> tuple[Chain, dict[str, tuple[int, np.ndarray]]]:
    """Return the chain, and for each link its frame's number and its pose in that frame."""
    origins = np.zeros((len(joints) + 1, 4, 4))
    places = {robot.base_link.name: (0, T_world_root)}
    waiting = [robot.base_link.name]
    for parent in waiting:
        frame, pose = places[parent]
        for joint in (joint for joint in robot.joints if joint.parent == parent):
            places[joint.child] = frame, pose @ joint.origin
            if joint in joints:
                along_axis = look_at(np.zeros(3), joint.axis)
                origins[frame] = pose @ joint.origin @ along_axis
                places[joint.child] = frame + 1, invert(along_axis)
            waiting.append(joint.child)
    _, T_frame_tip = places[tip]
    origins[-1] = T_frame_tip @ T_tip_sensor
    low, high, speeds = np.array([_limits(joint) for joint in joints]).T.copy()
    sliding = np.array([joint.joint_type == "prismatic" for joint in joints])
    if not (np.isfinite(origins).all() and (low < high).all()):
        raise InputError("every joint needs a finite origin, and a lower limit below its upper")
    return Chain(tuple(j.name for j in joints), origins, sliding, low, high, speeds), places


def _limits(joint: urchin.Joint) -> tuple[float, float, float]:
    """Return the lowest and highest position and the top speed."""
    speed = joint.limit.velocity if joint.limit and joint.limit.velocity > 0 else math.inf
    if joint.joint_type == "continuous":
        return -math.inf, math.inf, speed
    return joint.limit.lower or 0.0, joint.limit.upper or 0.0, speed


def _solids(link: urchin.Link, frame: int, pose: np.ndarray) -> list[tuple[int, Mesh]]:
    solids = []
    for collision in link.collisions:
        source = collision.geometry.mesh
        scale = 1.0 if source is None or source.scale is None else source.scale
        for mesh in collision.geometry.meshes:
            solid = Mesh(mesh.vertices * scale, mesh.faces).transformed(pose @ collision.origin)
            solids.append((frame, solid))
    return solids
