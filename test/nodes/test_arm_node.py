"""The arm node as a process, in simulation and against servers that fail, stall and abort."""

import signal

import numpy as np
import pytest
from arm_servers import Controller, MoveIt
from geometry_msgs.msg import PoseArray, PoseStamped
from recognizer_cell import Cell, table_with
from sensor_msgs.msg import JointState, PointCloud2
from std_msgs.msg import Header, String
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage
from trajectory_msgs.msg import JointTrajectory

from ipoly_ros.geometry.poses import look_at
from ipoly_ros.nodes.conversions import (
    from_pose,
    from_transform,
    header_now,
    to_pose,
    to_pose_stamped,
)
from ipoly_ros.nodes.parameters import LAUNCH_ARGUMENTS
from ipoly_ros.nodes.qos import LATCHED
from ipoly_ros.nodes.sensor_messages import to_cloud
from ipoly_ros.robot.arm import Arm
from ipoly_ros.robot.description import BUILT_IN
from ipoly_ros.robot.settings import ArmSettings

TARGET = (0.5, 0.0, 0.0)
WORLD = Header(frame_id="world")
QUICK = {"arm.joint_speed": 2.0, "arm.joint_acceleration": 10.0, "arm.sensor_speed": 1.0}
REAL = {"patience": 1.5, "planning_time": 0.2, "controller_topic": "controller"}


@pytest.fixture(scope="module")
def model():
    arm = Arm(ArmSettings(urdf="ur5e"))
    arm.place(look_at((0.3, 0.0, 0.55), TARGET))
    return arm


class Recognizer:
    """Asks for views, and counts the rejections."""

    def __init__(self, ros, parameters):
        self.ros, self.rejections, self._asked = ros, 0, 0
        self.views = ros.node.create_publisher(PoseStamped, "next_view", LATCHED)
        self.poses = ros.listen(PoseStamped, "sensor_pose")
        self.plans = ros.listen(JointTrajectory, "arm/planned_trajectory", LATCHED)
        ros.node.create_service(Trigger, "recognizer/reject_view", self._on_reject)
        ros.start("arm", parameters=parameters)
        ros.wait(lambda: self.poses)

    def _on_reject(self, request, response):
        self.rejections += 1
        return response

    def ask(self, eye=None):
        """Ask for a view: by default a new one, on the other side from where the sensor is."""
        self._asked += 1
        side = -1 if self.poses[-1].pose.position.y > 0 else 1
        self.view = look_at(eye or (0.4, side * 0.2, 0.45 + 0.002 * self._asked), TARGET)
        self._send()

    def _send(self):
        self.views.publish(to_pose_stamped(self.view, WORLD))

    def has_arrived(self):
        return np.abs(from_pose(self.poses[-1].pose) - self.view)[:3, 2:].max() < 1e-3

    def arrives(self):
        before = self.rejections
        self.ask()
        self.ros.wait(self.has_arrived, 30)
        self.ros.spin(0.3)
        assert self.rejections == before

    def is_rejected(self, cause, eye=None):
        before, said = self.rejections, self.ros.logs()["arm"].count(cause)
        self.ask(eye)
        self.ros.wait(lambda: self.rejections > before, 30)
        assert self.ros.logs()["arm"].count(cause) == said + 1

    def is_kept(self, cause):
        """The fault is named, and the view is not blamed."""
        before, said = self.rejections, self.ros.logs()["arm"].count(cause)
        self.ask()
        self.ros.wait(lambda: self.ros.logs()["arm"].count(cause) > said, 30)
        self.ros.spin(0.2)
        assert self.rejections == before

    def wait_until_under_way(self):
        start = self.poses[-1].pose.position.y
        self.ros.wait(lambda: abs(self.poses[-1].pose.position.y - start) > 0.01, 30)

    def assert_halted(self):
        self.ros.spin(0.7)
        place = from_pose(self.poses[-1].pose)
        self.ros.spin(0.4)
        assert np.allclose(from_pose(self.poses[-1].pose), place) and not self.has_arrived()


class Lessor(Recognizer):
    """Repeats `view_request`, as the real recognizer does."""

    def __init__(self, ros, parameters):
        self.is_asking, self.is_alive = False, True
        self._requests = ros.node.create_publisher(PoseArray, "view_request", 1)
        self._clouds = ros.node.create_publisher(PointCloud2, "obstacles", LATCHED)
        self.header = WORLD
        self._clouds.publish(to_cloud(np.empty((0, 3)), WORLD))
        ros.node.create_timer(0.05, self._repeat)
        super().__init__(ros, parameters)

    def _send(self):
        self.is_asking = True
        super()._send()

    def _repeat(self):
        if self.is_alive:
            poses = [to_pose(self.view)] if self.is_asking else []
            self._requests.publish(PoseArray(header=self.header, poses=poses))

    def see(self, *points):
        self.header = header_now(self.ros.node, "world")
        self._clouds.publish(to_cloud(np.reshape(points, (-1, 3)), self.header))


def test_a_move_lasts_only_while_it_is_asked_for_and_its_path_is_clear(ros):
    user = Lessor(ros, {"arm.sensor_speed": 0.05})
    user.ask()
    user.wait_until_under_way()
    user.is_alive = False
    ros.spin(0.3)
    user.assert_halted()
    user.is_alive = True
    user.wait_until_under_way()
    user.is_asking = False
    user.assert_halted()

    user.ask()
    user.wait_until_under_way()
    ros.call("arm/stop")
    user.is_asking = False
    user.see()
    ros.spin(0.2)
    ros.call("arm/resume")
    user.assert_halted()

    user.header = header_now(ros.node, "world")
    user.ask()
    ros.wait(lambda: "Waiting for obstacles" in ros.logs()["arm"], 30)
    user.see((1.0, 0.0, 0.1))
    user.wait_until_under_way()
    user.see((1.0, 0.1, 0.1))
    user.wait_until_under_way()
    assert "on the path" not in ros.logs()["arm"]
    user.see(user.view[:3, 3])
    ros.wait(lambda: user.rejections, 30)
    assert "an obstacle is on the path" in ros.logs()["arm"]
    user.assert_halted()


def test_a_reset_and_the_death_of_the_real_recognizer_halt_a_move(ros, library):
    cell = Cell(ros, library, **{"arm.urdf": "ur5e"})
    poses = ros.listen(PoseStamped, "sensor_pose_of_arm")
    ros.start("arm", (), {"arm.sensor_speed": 0.03}, {"sensor_pose": "sensor_pose_of_arm"})
    cell.camera, _ = table_with({"bracket": TARGET[:2]})

    def travel(seconds):
        start = from_pose(cell.wait(lambda: poses)[-1].pose)
        ros.spin(seconds)
        return np.abs(from_pose(poses[-1].pose) - start).max()

    for end_the_run in (cell.reset, lambda: ros.processes.pop("recognizer").kill()):
        cell.show(from_pose(cell.wait(lambda: poses)[-1].pose))
        cell.wait(lambda: travel(0.2) > 0.001)
        end_the_run()
        ros.spin(1.0)
        assert travel(0.5) == 0
    assert "Arrived" not in ros.logs()["arm"]


def test_a_late_arm_takes_no_old_view_and_a_stopped_one_lets_it_expire(ros):
    old = header_now(ros.node, "world")
    old.stamp.sec -= 60
    latched = ros.node.create_publisher(PoseStamped, "next_view", LATCHED)
    latched.publish(to_pose_stamped(look_at((0.4, 0.2, 0.45), TARGET), old))
    user = Recognizer(ros, {"patience": 0.5})
    ros.wait(lambda: "Dropped next_view: its stamp" in ros.logs()["arm"], 30)
    ros.call("arm/stop")
    user.ask()
    ros.spin(0.8)
    ros.call("arm/resume")
    user.assert_halted()
    assert not user.plans


def test_endless_joints_may_be_reported_within_one_turn(ros, model, tmp_path):
    urdf = tmp_path / "endless.urdf"
    urdf.write_text(BUILT_IN["ur5e"].read_text().replace('"revolute"', '"continuous"'))
    robot = Controller(ros, model.chain.names, model.joints + np.eye(6)[0] * np.pi)
    robot.wraps = True
    turned = {"arm.urdf": str(urdf), "arm.base_pose": [0.0, 0.0, 0.0, 0.0, 0.0, 1.0, 0.0]}
    user = Recognizer(ros, {**REAL, **QUICK, **turned, "backend": "controller", "execute": True})
    pans = []
    for eye in [(0.4, 0.35, 0.45), (0.4, -0.35, 0.45), (0.4, 0.35, 0.45)]:
        user.ask(eye)
        ros.wait(lambda: user.has_arrived() or user.rejections, 30)
        pans.append(robot.joints[0])
    assert not user.rejections and min(pans) < np.pi < max(pans) and np.ptp(pans) < 2


def test_a_missing_controller_is_named_and_a_hang_up_halts(ros, model):
    robot = Controller(ros, model.chain.names, model.joints)
    real = {**REAL, "backend": "controller", "execute": True}
    user = Recognizer(ros, {**real, "controller_topic": "scaled", "patience": 0.8})
    user.is_kept(f"controller_topic could be {ros.node.get_namespace()}/controller")
    ros.node.create_subscription(JointTrajectory, "scaled", robot._take, 10)
    user.ask()
    user.wait_until_under_way()
    process = ros.processes.pop("arm")
    process.send_signal(signal.SIGHUP)
    ros.wait(lambda: len(robot.commands[-1].points) == 1, 10)
    assert process.wait(30) == 0


def test_launch_arguments_overrule_every_section_of_a_file(ros, tmp_path, monkeypatch):
    file = tmp_path / "cell.yaml"
    sections = ["/**: {ros__parameters: {group: a}}", "/**/arm: {ros__parameters: {execute: true}}"]
    file.write_text("\n".join(sections))
    monkeypatch.setenv(LAUNCH_ARGUMENTS, '{"execute": false}')
    ros.start("arm", [file], {"backend": "controller", "execute": False})
    ros.wait(lambda: "Ready" in ros.logs()["arm"])
    assert "plans only" in ros.logs()["arm"]


def test_simulated_arm_publishes_a_model_that_agrees_with_its_pose(ros, model):
    states, moving = ros.listen(JointState, "joint_states"), ros.listen(TFMessage, "/tf")
    fixed = ros.listen(TFMessage, "/tf_static", LATCHED)
    texts = ros.listen(String, "robot_description", LATCHED)
    user = Recognizer(ros, QUICK)
    user.arrives()
    ros.wait(lambda: fixed and texts)
    above = {t.child_frame_id: t for t in [*fixed[-1].transforms, *moving[-1].transforms]}
    frame, pose = "camera_optical_frame", np.eye(4)
    while frame != "world":
        frame, pose = above[frame].header.frame_id, from_transform(above[frame].transform) @ pose
    assert np.allclose(pose, from_pose(user.poses[-1].pose), atol=1e-6)
    assert model.chain.allows(np.array([state.position for state in states]))
    assert "<visual>" in texts[0].data

    user.is_rejected("no clear path", eye=(3.0, 0.0, 0.5))
    obstacles = ros.node.create_publisher(PointCloud2, "obstacles", LATCHED)
    obstacles.publish(to_cloud(np.array([[0.6, 0.0, 0.3]]), WORLD))
    ros.spin(0.5)
    user.is_rejected("no clear path", eye=(0.6, 0.0, 0.33))
    user.views.publish(to_pose_stamped(np.eye(4), Header(frame_id="map")))
    ros.wait(lambda: "Dropped next_view" in ros.logs()["arm"], 30)
    user.arrives()


def test_stop_holds_a_simulated_arm_until_resume(ros):
    user = Recognizer(ros, {})
    user.ask()
    user.wait_until_under_way()
    assert ros.call("arm/stop").success
    user.ask()
    user.assert_halted()
    ros.call("arm/resume")
    ros.wait(user.has_arrived, 30)
    assert user.rejections == 0


@pytest.mark.parametrize(("backend", "kind"), [("controller", Controller), ("moveit", MoveIt)])
def test_a_real_arm_only_plans_by_default(ros, model, backend, kind):
    robot = kind(ros, model.chain.names, model.joints)
    user = Recognizer(ros, {**REAL, "backend": backend})
    user.ask()
    ros.wait(lambda: user.plans, 30)
    ros.call("arm/stop")
    user.assert_halted()
    assert np.array_equal(robot.joints, model.joints)
    if backend == "controller":
        assert not robot.commands
        assert 0.1 < np.abs([point.velocities for point in user.plans[0].points]).max() <= 0.5
    else:
        assert not robot.executions and robot.stops == 0
        assert 0 < robot.goals[0].request.max_velocity_scaling_factor < 0.2


def test_controller_faults_reject_the_view_and_the_run_goes_on(ros, model):
    robot = Controller(ros, model.chain.names, model.joints)
    user = Recognizer(ros, {**REAL, **QUICK, "backend": "controller", "execute": True})
    user.arrives()
    for robot.fault, cause in [("abort", "stalled"), ("stray", "left its")]:
        user.is_rejected(cause)
        ros.wait(lambda: len(robot.commands[-1].points) == 1, 30)
    robot.fault = "inactive"
    user.is_kept("loaded but inactive")
    robot.fault = "slow"
    user.arrives()
    user.ask()
    user.wait_until_under_way()
    ros.call("arm/stop")
    user.assert_halted()
    ros.call("arm/resume")
    user.wait_until_under_way()
    robot.fault = "silent"
    ros.wait(lambda: "joint_states stopped" in ros.logs()["arm"], 30)
    robot.fault = "slow"
    ros.spin(1.5)
    user.ask()
    user.wait_until_under_way()
    assert ros.stop("arm") == 0
    ros.wait(lambda: len(robot.commands[-1].points) == 1, 10)


def test_moveit_faults_reject_the_view_and_the_run_goes_on(ros, model):
    robot = MoveIt(ros, model.chain.names, model.joints)
    mount = {"arm.sensor_link": "tool0", "arm.sensor_pose": [0.0, 0.0, 0.08, 0.0, 0.0, 0.0, 1.0]}
    user = Recognizer(ros, {**REAL, **mount, "backend": "moveit", "execute": True})
    user.arrives()
    asked = robot.ik_requests[-1]
    assert (asked.ik_link_name, asked.pose_stamped.header.frame_id) == ("tool0", "base_link")
    flange = from_pose(asked.pose_stamped.pose)
    assert np.allclose(flange[:3, 3] + 0.08 * flange[:3, 2], user.view[:3, 3], atol=1e-4)
    assert robot.goals[-1].planning_options.planning_scene_diff.world.collision_objects
    assert "wrist_3_link" in robot.attached[-1].touch_links
    for robot.fault, cause in [
        ("no ik", "NO_IK_SOLUTION"),
        ("wrong ik", "does not give that view"),
        ("ik stalls", "compute_ik did not answer"),
        ("refuse", "refused"),
        ("abort", "CONTROL_FAILED"),
        ("lie", "did not reach"),
        ("plans for long", "stalled"),
    ]:
        user.is_rejected(cause)
    ros.wait(lambda: robot.cancels, 30)
    executions = len(robot.executions)
    robot.fault = None
    user.assert_halted()  # The plan now comes, late, and must not be run.
    assert len(robot.executions) == executions
    for robot.fault, cause in [("group", "parameter group"), ("inactive", "loaded but inactive")]:
        user.is_kept(cause)
    robot.fault, robot.duration = None, 3.0
    user.ask()
    user.wait_until_under_way()
    ros.call("arm/stop")
    user.assert_halted()
    robot.duration = 0.4
    ros.call("arm/resume")
    ros.wait(user.has_arrived, 30)

    robot.fault, robot.duration, executions = "starts late", 3.0, len(robot.executions)
    user.ask()
    ros.wait(lambda: len(robot.executions) > executions, 30)
    process, start, stops = ros.processes.pop("arm"), robot.joints, robot.stops
    process.send_signal(signal.SIGINT)
    ros.wait(lambda: robot.stops > stops, 30)
    robot.fault = None
    ros.wait(lambda: process.poll() is not None, 30)
    ros.spin(0.2)
    assert not robot.is_moving and np.abs(robot.joints - start).max() < 0.15


def test_a_bad_urdf_is_one_line_and_status_2(ros, tmp_path):
    process = ros.start("arm", parameters={"arm.urdf": str(tmp_path / "missing.urdf")})
    assert process.wait(120) == 2
    assert "missing.urdf" in ros.logs()["arm"]
