"""Everything that the recognizer publishes about a run."""

from __future__ import annotations

import time
from collections.abc import Sequence

import numpy as np
from geometry_msgs.msg import PoseArray, PoseStamped
from rclpy.duration import Duration
from rclpy.node import Node
from rclpy.qos import QoSProfile
from scipy.linalg import block_diag
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Float64MultiArray, Header
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection3DArray
from visualization_msgs.msg import MarkerArray

from ipoly_ros.loop import Status
from ipoly_ros.nodes.conversions import (
    header_now,
    to_multi_array,
    to_pose,
    to_pose_stamped,
    to_transform,
)
from ipoly_ros.nodes.qos import LATCHED
from ipoly_ros.nodes.recognizer.detections import Sighting, to_detections
from ipoly_ros.nodes.recognizer.markers import to_markers
from ipoly_ros.nodes.recognizer.settings import RecognizerSettings
from ipoly_ros.nodes.sensor_messages import to_cloud

CANDIDATES = 20
MARKER_SHARE = 0.2
"""The largest share of the time that goes into drawing."""


class Outputs:
    """The publishers, and what they last said.

    Attributes:
        is_final: Whether `detections` holds a result.
        has_ended: Whether it has held one since the run began.
    """

    def __init__(self, node: Node, settings: RecognizerSettings) -> None:
        self._node, self._settings = node, settings
        # A live request is repeated, so an arm that starts later never gets that of an ended run.
        lifespan = Duration(seconds=2 * settings.view_timeout + 1)
        request = QoSProfile(depth=1, durability=LATCHED.durability, lifespan=lifespan)
        self._next_view = node.create_publisher(PoseStamped, "next_view", request)
        self._candidates = node.create_publisher(PoseArray, "view_candidates", LATCHED)
        self._hypotheses = node.create_publisher(Detection3DArray, "hypotheses", LATCHED)
        self._detections = node.create_publisher(Detection3DArray, "detections", LATCHED)
        self._obstacles = node.create_publisher(PointCloud2, "obstacles", LATCHED)
        self._markers = node.create_publisher(MarkerArray, "markers", LATCHED)
        self._transforms = node.create_publisher(TFMessage, "/tf", 10)
        self._posterior = {
            name: node.create_publisher(Float64MultiArray, f"posterior/{name}", LATCHED)
            for name in ("coefficients", "information", "frames")
        }
        self._status = Status()
        self._sightings: Sequence[Sighting] = ()
        self._asked_at = self._draw_at = 0.0
        self._is_drawn = True
        self.is_final = self.has_ended = False

    @property
    def request(self) -> np.ndarray | None:
        """The view that is asked for. After a result the arm is the user's, so there is none."""
        return None if self.has_ended and not self._settings.continuous else self._status.next_view

    def publish(
        self, status: Status, sightings: Sequence[Sighting], header: Header, final: bool
    ) -> None:
        """Publish a view's outcome, starting with what the sensor's carrier waits for."""
        changed = status is not self._status or not status.tracks
        self._status, self._sightings = status, sightings
        if changed:
            points = np.vstack([np.empty((0, 3)), *(sighting.points for sighting in sightings)])
            self._obstacles.publish(to_cloud(points, header))
        self._ask_for_view()
        self._hypotheses.publish(to_detections(sightings, header, final=False))
        if not changed:
            return
        poses = [to_pose(pose) for pose in status.candidates[:CANDIDATES]]
        self._candidates.publish(PoseArray(header=header, poses=poses))
        self._publish_posterior()
        if final or self.is_final:
            self._detections.publish(to_detections(sightings if final else (), header, final=True))
        self.is_final, self._is_drawn = final, False
        self.has_ended |= final
        self._publish_frames()

    def clear(self) -> None:
        """Withdraw what the last run published."""
        if self._sightings:
            self.publish(Status(), (), self._header(), final=False)
        self.has_ended = False

    def poll(self) -> None:
        """Repeat what must stay alive, and draw if anyone looks."""
        now = time.monotonic()
        if now - self._asked_at > self._settings.view_timeout:
            self._ask_for_view()
        self._publish_frames()
        if not self._is_drawn and now >= self._draw_at and self._markers.get_subscription_count():
            header = Header(frame_id=self._settings.fixed_frame)
            self._markers.publish(to_markers(self._status, self._sightings, header))
            self._is_drawn, self._draw_at = True, now + (time.monotonic() - now) / MARKER_SHARE

    def _header(self) -> Header:
        return header_now(self._node, self._settings.fixed_frame)

    def _ask_for_view(self) -> None:
        if (view := self.request) is not None:
            self._next_view.publish(to_pose_stamped(view, self._header()))
            self._asked_at = time.monotonic()

    def _publish_posterior(self) -> None:
        """Publish the joint posterior of all objects, whose Psi is block-diagonal."""
        posteriors = {track.id: track.posterior for track in self._status.tracks}
        coefficients = np.concatenate([[], *(each.coefficients for each in posteriors.values())])
        blocks = [each.information for each in posteriors.values()]
        frames = [
            (number, *each.polynomial.centre, each.polynomial.scale)
            for number, each in posteriors.items()
        ]
        for name, values, labels in (
            ("coefficients", coefficients, ("term",)),
            ("information", block_diag(np.empty((0, 0)), *blocks), ("row", "column")),
            ("frames", np.reshape(frames, (-1, 5)), ("object", "id_x_y_z_scale")),
        ):
            self._posterior[name].publish(to_multi_array(values, labels))

    def _publish_frames(self) -> None:
        if self.is_final:
            header, prefix = self._header(), f"{self._node.get_namespace()}/object_".lstrip("/")
            frames = [to_transform(s.pose, header, f"{prefix}{s.id}") for s in self._sightings]
            self._transforms.publish(TFMessage(transforms=frames))
