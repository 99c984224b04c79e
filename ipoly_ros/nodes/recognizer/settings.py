"""The recognizer's parameters: the loop's settings, the sensor's, and its own."""

from __future__ import annotations

from dataclasses import dataclass, field

from ipoly_ros.loop import Settings
from ipoly_ros.nodes.recognizer.sensor_settings import SensorSettings
from ipoly_ros.robot.settings import ArmSettings
from ipoly_ros.settings import SettingsGroup, setting
from ipoly_ros.threads import DEFAULT_THREADS, MAX_THREADS


@dataclass(frozen=True)
class SaveSettings(SettingsGroup):
    """The arguments of the services that save, as a Trigger carries none."""

    name: str = setting("", "The name under which ~/save_unknown saves an object.")
    id: int = setting(0, "The id of that object. 0: the only unknown one.", 0)
    folder: str = setting("~/ipoly_runs", "Where ~/save_run makes a folder for each run.")


@dataclass(frozen=True)
class RecognizerSettings(Settings, SensorSettings):
    """Every parameter of the recognizer."""

    library: str = setting("", "A folder made by `ipoly enroll`. Empty: the built-in objects.")
    autostart: bool = setting(True, "Configure and activate without a lifecycle manager.")
    continuous: bool = setting(
        False, "After a result, ask for views again if the scene changes, with no ~/reset."
    )
    goal_timeout: float = setting(
        30.0, "Time after which a goal is answered with what is known (s).", 0.01, 86400.0
    )
    threads: int = setting(DEFAULT_THREADS, "The most threads for BLAS.", 1, MAX_THREADS)
    save: SaveSettings = field(default_factory=SaveSettings)
    arm: ArmSettings = field(default_factory=ArmSettings)


_CHANGEABLE = {"library", "goal_timeout"} | {
    name for name, _, _ in (*Settings().flattened(), *SaveSettings().flattened("save."))
}


def is_changeable(name: str) -> bool:
    """Return whether a parameter may be set while the node runs."""
    return name in _CHANGEABLE
