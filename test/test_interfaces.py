"""The subsets in scripts/interfaces are the upstream types on the wire."""

import re
from pathlib import Path

from rosbags.typesys import Stores, get_types_from_msg, get_typestore

INTERFACES = Path(__file__).parents[1] / "scripts" / "interfaces"
PARTS = {"msg": [""], "srv": ["_Request", "_Response"], "action": ["_Goal", "_Result", "_Feedback"]}

# The start of each RIHS01 hash, from the upstream files at the versions in NOTICE.md. A hash
# covers every nested type, so only the outermost types are listed.
UPSTREAM = {
    "moveit_msgs/ExecuteTrajectory_Goal": "122c13ff4a956c23",
    "moveit_msgs/ExecuteTrajectory_Result": "3e14bcde8c7f1e21",
    "moveit_msgs/ExecuteTrajectory_Feedback": "34714d62682bd45c",
    "moveit_msgs/MoveGroup_Goal": "c4b2fcc2b5cb3c44",
    "moveit_msgs/MoveGroup_Result": "e1c88c48322bf467",
    "moveit_msgs/MoveGroup_Feedback": "9e997733020bceeb",
    "moveit_msgs/GetPositionIK_Request": "d0ace2d97ee2beef",
    "moveit_msgs/GetPositionIK_Response": "1c11b97586ef9d64",
    "object_recognition_msgs/ObjectRecognition_Goal": "b52cf1254845e81e",
    "object_recognition_msgs/ObjectRecognition_Result": "8b5e84ac5c6b84f9",
    "object_recognition_msgs/ObjectRecognition_Feedback": "315bb992825e4226",
    "tf2_msgs/TFMessage": "e369d0f05a23ae52",
    "vision_msgs/Detection3DArray": "793f5eab9595ac1c",
}


def outermost_hashes(paths):
    """Return the hash of each message, and part of a service or action, that no other holds."""
    types = {}
    for path in paths:
        package, texts = path.parts[-3], re.split(r"^---.*", path.read_text(), flags=re.MULTILINE)
        for part, text in zip(PARTS[path.parent.name], texts, strict=True):
            types |= get_types_from_msg(text, f"{package}/msg/{path.stem}{part}")
    store = get_typestore(Stores.ROS2_JAZZY)
    store.register(types)
    nested = str([fields for _, fields in types.values()])
    return {
        name.replace("/msg", ""): store.hash_rihs01(name).removeprefix("RIHS01_")[:16]
        for name in types
        if f"'{name}'" not in nested
    }


def test_the_types_have_the_upstream_hashes():
    assert outermost_hashes(INTERFACES.glob("*/*/*.*")) == UPSTREAM


def test_the_notice_gives_each_package_a_version_and_a_licence():
    notice = (INTERFACES / "NOTICE.md").read_text()
    listed = re.findall(r"^\| `(\w+)` \| [\d.]+ \| \w+", notice, re.MULTILINE)
    assert listed == sorted(path.name for path in INTERFACES.iterdir() if path.is_dir())
