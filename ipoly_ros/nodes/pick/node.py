"""The `pick` node, an example to copy: it asks for the parts, and prints the first one's grasp."""

from __future__ import annotations

import sys

import rclpy
from action_msgs.msg import GoalStatus
from geometry_msgs.msg import PoseArray
from object_recognition_msgs.action import ObjectRecognition
from rclpy.action import ActionClient
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.signals import SignalHandlerOptions

PATIENCE = 30
"""Seconds to wait for the recognizer, and then for the grasps."""


def first_grasp(node: Node) -> str:
    """Return a line that gives the best grasp. Raises LookupError if there is none."""
    heard: list[PoseArray] = []
    latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
    node.create_subscription(PoseArray, "grasps", lambda message: heard.append(message), latched)
    client = ActionClient(node, ObjectRecognition, "recognizer/recognize_objects")
    if not client.wait_for_server(PATIENCE):
        raise LookupError("no recognizer is running")

    rclpy.spin_until_future_complete(node, sent := client.send_goal_async(ObjectRecognition.Goal()))
    if not sent.result().accepted:
        raise LookupError("the recognizer refused the goal")
    rclpy.spin_until_future_complete(node, answer := sent.result().get_result_async())
    found = answer.result().result.recognized_objects
    if answer.result().status != GoalStatus.STATUS_SUCCEEDED:
        raise LookupError("the recognizer is sure of nothing, or had no data; see /diagnostics")
    if not found.objects:
        raise LookupError("nothing is there")

    # The grasps of a result have its stamp.
    for _ in range(10 * PATIENCE):
        if ours := [each for each in heard if each.header.stamp == found.header.stamp]:
            break
        rclpy.spin_once(node, timeout_sec=0.1)
    name = found.objects[0].type.key
    if not ours or not ours[-1].poses:
        raise LookupError(f"{name} has no clear grasp")
    at, turn = ours[-1].poses[0].position, ours[-1].poses[0].orientation
    return (
        f"grasp {name} in {found.header.frame_id}: position {at.x:.4f} {at.y:.4f} {at.z:.4f} m, "
        f"quaternion (xyzw) {turn.x:.4f} {turn.y:.4f} {turn.z:.4f} {turn.w:.4f}"
    )


def main() -> int:
    rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    try:
        print(first_grasp(Node("pick")))
        return 0
    except LookupError as error:
        print(error, file=sys.stderr)
        return 1
    finally:
        rclpy.shutdown()
