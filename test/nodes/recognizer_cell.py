"""A recognizer process, with the test's own process as its camera and arm."""

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseStamped
from object_recognition_msgs.action import ObjectRecognition
from rcl_interfaces.srv import SetParameters
from rclpy.action import ActionClient
from rclpy.parameter import Parameter
from rclpy.time import Time
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Float64MultiArray, Header
from vision_msgs.msg import Detection3DArray

from ipoly_ros.geometry.poses import look_at, make_pose, rotation_about
from ipoly_ros.io.recordings.transforms import SECOND
from ipoly_ros.nodes.conversions import from_pose, to_pose_stamped
from ipoly_ros.nodes.qos import LATCHED
from ipoly_ros.nodes.recognizer.sensor_poses import LONGEST_GAP
from ipoly_ros.nodes.sensor_messages import to_cloud
from ipoly_ros.planning.settings import StopSettings
from ipoly_ros.recognition.metrics import add_s
from ipoly_ros.simulation.objects import demo_objects
from ipoly_ros.simulation.rangefinder import Rangefinder, RangefinderSettings

MESHES = demo_objects()
TRUE_POSE = rotation_about((1, 2, 3), 0.7)
FIRST_VIEW = look_at((0.25, 0.1, 0.3), (0, 0, 0))
SECOND_VIEW = look_at((-0.25, 0.2, 0.2), (0, 0, 0))
PATIENCE = 60.0


def camera_over(name="bracket", pose=TRUE_POSE, **settings):
    settings = RangefinderSettings(width=320, height=240, **settings)
    return Rangefinder([MESHES[name].transformed(pose)], settings)


def table_with(places):
    """Return a camera over built-in objects that stand on a table at (x, y), and their poses."""
    poses = {
        name: make_pose(translation=(*place, -MESHES[name].vertices[:, 2].min()))
        for name, place in places.items()
    }
    placed = [MESHES[name].transformed(pose) for name, pose in poses.items()]
    return Rangefinder(placed, RangefinderSettings(width=320, height=240, table=True)), poses


def is_right(detection, name="bracket", pose=TRUE_POSE):
    """Whether a detection's best result is this object, within 2 mm of this pose."""
    best = detection.results[0]
    error = add_s(MESHES[name].vertices, from_pose(best.pose.pose), pose)
    return best.hypothesis.class_id == name and error < 0.002


class Cell:
    def __init__(self, bench, library, remappings=None, files=(), **parameters):
        self.bench, self.camera, self._publishers, self._stamp = bench, camera_over(), {}, 0
        self.views = bench.listen(PoseStamped, "next_view")
        self.hypotheses = bench.listen(Detection3DArray, "hypotheses")
        self.detections = bench.listen(Detection3DArray, "detections")
        self.information = bench.listen(Float64MultiArray, "posterior/information")
        self._reports = bench.listen(DiagnosticArray, "/diagnostics")
        self._client = ActionClient(bench.node, ObjectRecognition, "recognizer/recognize_objects")
        parameters = {
            "pose_source": "topic",
            "library": str(library),
            "stop.variance": 0.0,
            **parameters,
        }
        bench.start("recognizer", files, parameters, remappings)
        self.report(timeout=900.0)

    def reset(self, open_ended=True):
        """Begin a new run. One that is open-ended asks for more views, however good the first."""
        assert self.set("stop.variance", 0.0 if open_ended else StopSettings().variance).successful
        assert self.bench.call("recognizer/reset").success
        self.bench.spin(0.1)
        self._stamp = self.stamp() + LONGEST_GAP
        for messages in (self.views, self.hypotheses, self.detections, self.information):
            messages.clear()

    def wait(self, condition):
        return self.bench.wait(condition, PATIENCE)

    def log(self):
        return self.bench.logs()["recognizer"]

    def report(self, timeout=PATIENCE):
        """Return the values of the recognizer's next diagnostic report."""
        name = f"{self.bench.node.get_namespace()}/recognizer"
        self._reports.clear()
        found = self.bench.wait(
            lambda: [s for report in self._reports for s in report.status if s.name == name],
            timeout,
        )
        return {pair.key: pair.value for pair in found[-1].values} | {"level": found[-1].level}

    def wait_for_report(self, key, condition):
        """Return the first report whose value under `key` meets a condition."""
        for _ in range(20):
            if condition((report := self.report()).get(key, "0")):
                return report
        raise AssertionError(f"{key} never came right: {report}")

    def drops(self, cause):
        return int(self.report().get(f"dropped: {cause}", 0))

    def wait_for_drops(self, cause, count):
        self.wait_for_report(f"dropped: {cause}", lambda value: int(value) >= count)

    def set(self, name, value):
        parameters = [Parameter(name, value=value).to_parameter_msg()]
        answer = self.bench.call("recognizer/set_parameters", SetParameters, parameters=parameters)
        return answer.results[0]

    def latched(self, kind, topic):
        """Return what a subscriber that comes late gets."""
        messages = self.bench.listen(kind, topic, LATCHED)
        return self.wait(lambda: messages)[-1]

    def stamp(self):
        """Return the time now, or else one that is well past the last stamp's settling time."""
        self._stamp = max(self.bench.node.get_clock().now().nanoseconds, self._stamp + SECOND // 5)
        return self._stamp

    def header(self, stamp, frame="camera"):
        return Header(stamp=Time(nanoseconds=stamp).to_msg(), frame_id=frame)

    def publisher(self, kind, topic, qos=10):
        """Return a publisher, once the recognizer hears it."""
        if topic not in self._publishers:
            self._publishers[topic] = self.bench.node.create_publisher(kind, topic, qos)
            self.wait(self._publishers[topic].get_subscription_count)
            self.bench.spin(0.4)
        return self._publishers[topic]

    def unadvertise(self, *topics):
        for topic in set(topics) & set(self._publishers):
            self.bench.node.destroy_publisher(self._publishers.pop(topic))
        self.bench.spin(0.4)

    def send(self, topic, message):
        self.publisher(type(message), topic).publish(message)

    def send_pose(self, pose, stamp, frame="world"):
        self.send("sensor_pose", to_pose_stamped(pose, self.header(stamp, frame)))

    def cloud(self, pose, stamp):
        return to_cloud(self.camera.capture(pose).data.organised_points(), self.header(stamp))

    def answer(self, action):
        """Do something, and return the `hypotheses` that it brings."""
        count = len(self.hypotheses)
        action()
        self.wait(lambda: len(self.hypotheses) > count)
        self.bench.spin(0.05)
        return self.hypotheses[-1]

    def show(self, pose, stamp=None, change=lambda cloud: cloud):
        """Send a pose and the cloud from it, and return the `hypotheses` that they bring."""
        self.publisher(PointCloud2, "points")
        stamp = stamp or self.stamp()
        self.send_pose(pose, stamp)
        return self.answer(lambda: self.send("points", change(self.cloud(pose, stamp))))

    def follow_requests(self, is_done):
        """Show the first view, and then each `next_view`, until a condition holds."""
        self.pose = FIRST_VIEW
        for _ in range(25):
            self.views.clear()
            self.send_pose(self.pose, self.stamp())  # The sensor arrives, and settles.
            self.show(self.pose)
            self.wait(lambda: self.views or is_done())
            if not self.views:
                return
            self.pose = from_pose(self.views[-1].pose)
        raise AssertionError("the run did not end")

    def finish(self):
        """Begin a run, follow `next_view` until there are detections, and return them."""
        self.reset(open_ended=False)
        self.follow_requests(lambda: any(each.detections for each in self.detections))
        return self.detections[-1].detections

    def ask(self, limits=None):
        """Send a goal, and return the future of its result, or None if it is rejected."""
        self.wait(self._client.server_is_ready)
        goal = ObjectRecognition.Goal(use_roi=limits is not None, filter_limits=limits or [])
        self.wait((sent := self._client.send_goal_async(goal)).done)
        self.handle = sent.result()
        return self.handle.get_result_async() if self.handle.accepted else None

    def psi(self):
        return np.array(self.latched(Float64MultiArray, "posterior/information").data)
