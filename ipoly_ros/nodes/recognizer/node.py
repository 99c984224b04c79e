"""The `recognizer` node: frames in; the next view and, at the end, detections out."""

from __future__ import annotations

from collections.abc import Callable

from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from std_srvs.srv import Trigger

from ipoly_ros.errors import InputError, IpolyError
from ipoly_ros.nodes.parameters import current_settings, declare_settings
from ipoly_ros.nodes.recognizer.active_run import ActiveRun
from ipoly_ros.nodes.recognizer.goals import GoalServer
from ipoly_ros.nodes.recognizer.health import Health
from ipoly_ros.nodes.recognizer.outputs import Outputs
from ipoly_ros.nodes.recognizer.session import Session
from ipoly_ros.nodes.recognizer.settings import RecognizerSettings, is_changeable
from ipoly_ros.nodes.recognizer.view_request import PERIOD
from ipoly_ros.nodes.runner import run_node
from ipoly_ros.perception.obstacles import IsRobot
from ipoly_ros.threads import limit_threads

REPORT_PERIOD = 1.0


class Recognizer(LifecycleNode):
    """Configuring loads the library and compiles the kernels. Activating begins a run."""

    def __init__(self) -> None:
        super().__init__("recognizer")
        settings = declare_settings(self, RecognizerSettings(), is_changeable)
        limit_threads(settings.threads)
        self._health, self._outputs = Health(self), Outputs(self, settings)
        self._session: Session | None = None
        self._run: ActiveRun | None = None
        self._is_robot: IsRobot | None = None
        if settings.autostart:
            # Outside a transition an error reaches the runner, which ends the process with it.
            self._configure()
            self.trigger_configure()
            self._activate()
            self.trigger_activate()
        self._offer("~/reset", self._reset)
        self._offer("~/reject_view", lambda run: run.reject_view())
        self._offer("~/reload_library", self._reload_library)
        self._offer("~/save_unknown", self._save_unknown)
        self._offer("~/save_run", self._save_run)
        self._goals = GoalServer(
            self,
            self._settings_for_goal,
            lambda goal: self._active().begin(goal),
            lambda goal: self._run.end(goal) if self._run else None,
        )
        # These must fire even when use_sim_time is set and no /clock comes, to say just that.
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(PERIOD, self._poll, clock=steady)
        self.create_timer(REPORT_PERIOD, self._report, clock=steady)

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._transition(self._configure)

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._transition(self._activate)

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self._transition(self.deactivate)

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._session = None
        return TransitionCallbackReturn.SUCCESS

    def on_shutdown(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.on_deactivate(state)
        return self.on_cleanup(state)

    def _transition(self, work: Callable[[], None]) -> TransitionCallbackReturn:
        try:
            work()
        except IpolyError as error:
            self.get_logger().error(str(error))
            return TransitionCallbackReturn.FAILURE
        return TransitionCallbackReturn.SUCCESS

    def _settings(self) -> RecognizerSettings:
        return current_settings(self, RecognizerSettings())

    def _load(self) -> Session:
        settings = self._settings()
        session = Session(settings)
        if session.arm is not None:
            from ipoly_ros.nodes.arm.joints import JointListener

            self._is_robot = self._is_robot or JointListener(self, session.arm).is_robot
            session.is_robot = self._is_robot
        count = len(session.library) + len(session.contours)
        self.get_logger().info(f"Ready with {count} objects of {settings.library or 'the demo'}")
        return session

    def _configure(self) -> None:
        self._session = self._session or self._load()

    def _activate(self) -> None:
        assert self._session is not None
        if self._run is None:
            self._run = ActiveRun(
                self, self._settings(), self._health, self._outputs, self._session
            )

    def deactivate(self) -> None:
        """End the run: halt the sensor, abort its goal, and withdraw its results."""
        if self._run is not None:
            self._run.destroy()
        self._run = None

    def _active(self) -> ActiveRun:
        if self._run is None:
            raise InputError("the recognizer is not active")
        return self._run

    def _settings_for_goal(self) -> RecognizerSettings:
        self._active()
        return self._settings()

    def _poll(self) -> None:
        if self._run is not None:
            self._run.poll()

    def _report(self) -> None:
        if self._run is None:
            self._health.report("waiting to be activated", {})
        else:
            self._run.report()

    def _offer(self, name: str, work: Callable[[ActiveRun], str]) -> None:
        """Offer a Trigger service that answers with what `work` returns, or with its error."""

        def serve(request: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
            try:
                response.message, response.success = work(self._active()), True
            except IpolyError as error:
                response.message = str(error)
            return response

        self.create_service(Trigger, name, serve)

    def _reset(self, run: ActiveRun) -> str:
        run.restart(run.session, self._settings())
        return "a new run has begun"

    def _reload_library(self, run: ActiveRun) -> str:
        self._session = self._load()
        run.restart(self._session, self._settings())
        return "the library is reloaded, and a new run has begun"

    def _save_unknown(self, run: ActiveRun) -> str:
        save = self._settings().save
        run.session.save_unknown(save.name, save.id)
        return f"{save.name!r} is saved, {self._reload_library(run)}"

    def _save_run(self, run: ActiveRun) -> str:
        settings, session = self._settings(), run.session
        folder = session.record.save(
            settings.save.folder, session.loop.settings, settings.fixed_frame
        )
        return str(folder)


def main() -> int:
    return run_node(Recognizer, Recognizer.deactivate)
