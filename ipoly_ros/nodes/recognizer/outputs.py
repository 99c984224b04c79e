"""Everything that the recognizer publishes about a run."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np
from geometry_msgs.msg import PoseArray, PoseWithCovarianceStamped, TransformStamped
from rclpy.node import Node
from scipy.linalg import block_diag
from sensor_msgs.msg import Image
from std_msgs.msg import Float64MultiArray, Header
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection3DArray
from visualization_msgs.msg import MarkerArray

from ipoly_ros.geometry.view import Frame
from ipoly_ros.io.pictures.results import draw_results
from ipoly_ros.loop import Status
from ipoly_ros.nodes.conversions import (
    header_now,
    to_multi_array,
    to_pose,
    to_transform,
)
from ipoly_ros.nodes.qos import LATCHED
from ipoly_ros.nodes.recognizer.detections import Sighting, to_detections
from ipoly_ros.nodes.recognizer.drawing import Drawing
from ipoly_ros.nodes.recognizer.grasps import GraspPublisher
from ipoly_ros.nodes.recognizer.markers import to_markers
from ipoly_ros.nodes.recognizer.settings import RecognizerSettings
from ipoly_ros.nodes.recognizer.view_request import ViewRequest
from ipoly_ros.nodes.sensor_messages import to_image
from ipoly_ros.recognition.hand_eye import Mount
from ipoly_ros.recognition.models.library import Library

CANDIDATES = 20


class Outputs:
    """The publishers, and what they last said.

    Attributes:
        request: What the sensor's carrier is told.
        status: The loop's.
        sightings: The objects, in pick order.
        header: That of the last frame.
        is_final: Whether `detections` holds a result.
    """

    def __init__(self, node: Node, settings: RecognizerSettings) -> None:
        self._node, self._settings = node, settings
        self.request = ViewRequest(node, settings)
        self.grasps = GraspPublisher(node)
        self._candidates = node.create_publisher(PoseArray, "view_candidates", LATCHED)
        self._hypotheses = node.create_publisher(Detection3DArray, "hypotheses", LATCHED)
        self._detections = node.create_publisher(Detection3DArray, "detections", LATCHED)
        self._markers = Drawing(node, MarkerArray, "markers")
        self._picture = Drawing(node, Image, "picture")
        self._mount = node.create_publisher(PoseWithCovarianceStamped, "mount_correction", LATCHED)
        self._transforms = node.create_publisher(TFMessage, "/tf", 10)
        self._posterior = {
            name: node.create_publisher(Float64MultiArray, f"posterior/{name}", LATCHED)
            for name in ("coefficients", "information", "frames")
        }
        self.status = Status()
        self.sightings: Sequence[Sighting] = ()
        self.header = Header(frame_id=settings.fixed_frame)
        self._seen: dict[int, Header] = {}
        self._frames = TFMessage()
        self.is_final = False

    def publish(
        self, status: Status, sightings: Sequence[Sighting], header: Header, final: bool
    ) -> None:
        """Publish a frame's outcome. What it left unchanged is not published again."""
        changed = status is not self.status or final != self.is_final
        self.status, self.sightings, self.header = status, sightings, header
        self._seen = {s.id: self._seen.get(s.id, header) if s.missed else header for s in sightings}
        self._hypotheses.publish(to_detections(sightings, header, final=False))
        if changed:
            poses = [to_pose(pose) for pose in status.candidates[:CANDIDATES]]
            self._candidates.publish(PoseArray(header=header, poses=poses))
            self._publish_posterior()
            if final or self.is_final:
                answers = sightings if final else ()
                self._detections.publish(to_detections(answers, header, final=True))
            self.is_final, timeless = final, Header(frame_id=header.frame_id)
            self._markers.update(partial(to_markers, status, sightings, timeless))
        self._frames = TFMessage(transforms=list(map(self._frame_of, sightings if final else ())))
        self._publish_frames()

    def illustrate(self, frame: Frame, frame_header: Header, library: Library) -> None:
        """Offer a picture of the last outcome over its frame."""
        results = [sighting.result for sighting in self.sightings]
        self._picture.update(lambda: to_image(draw_results(frame, results, library), frame_header))

    def publish_mount(self, mount: Mount, header: Header) -> None:
        """Publish where the sensor truly is, in the frame that is stated for it."""
        message = PoseWithCovarianceStamped(header=header)
        message.pose.pose = to_pose(mount.T_stated_true)
        message.pose.covariance = mount.covariance.ravel()
        self._mount.publish(message)

    def clear(self) -> None:
        """Withdraw what the last run published."""
        header = header_now(self._node, self._settings.fixed_frame)
        self.request.withdraw()
        self.grasps.withdraw(header)
        if self.sightings or self.is_final:
            self.publish(Status(), (), header, final=False)
        self.request.ask(None, np.empty((0, 3)), header)

    def poll(self) -> None:
        """Repeat what must stay alive, and draw if anyone looks."""
        self.request.poll()
        self._publish_frames()
        for drawing in filter(Drawing.is_due, (self._markers, self._picture)):
            with self.request.kept_alive():
                drawing.publish()

    def _publish_posterior(self) -> None:
        """Publish the joint posterior of all objects, whose Psi is block-diagonal."""
        posteriors = {track.id: track.posterior for track in self.status.tracks}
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

    def _frame_of(self, sighting: Sighting) -> TransformStamped:
        """Return an object's TF frame, with the stamp of the last frame that showed it."""
        name = f"{self._node.get_namespace()}/object_{sighting.id}".lstrip("/")
        return to_transform(sighting.pose, self._seen[sighting.id], name)

    def _publish_frames(self) -> None:
        if self._frames.transforms:
            self._transforms.publish(self._frames)
