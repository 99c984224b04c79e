"""Settings of the planners and of the stop rule."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ipoly_ros.errors import SettingsError
from ipoly_ros.settings import SettingsGroup, setting

PLANNERS = ("auto", "det", "identity", "volume", "variance", "farthest", "random")
STOP_RULES = ("both", "variance", "confidence", "volume")
USUAL_STANDOFF = 0.4
BY_SIZE = -1.0
SHAPE_SHARE = 0.02
"""Unless a limit is set, a surface must be known to this share of its object's RMS radius."""
VOLUME_SHARE = 0.06
"""The geometric mean of the principal variances is about this share of the largest."""
_FAR = 1e7


@dataclass(frozen=True)
class ProbeSettings(SettingsGroup):
    """A touch probe or single beam, which measures one point at a time."""

    step: float = setting(0.012, "Distance between contacts, in the tangent plane (m).", 1e-5)
    approach: float = setting(0.04, "The probe starts this far from the surface (m).", 1e-5)
    noise: float = setting(0.001, "Standard deviation of a contact from the surface (m).", 1e-7)
    radius: float = setting(0.05, "Rough radius of the object, for the prior (m).", 1e-4)
    degree: int = setting(2, "Degree of the estimated surface.", 2, 6)
    max_contacts: int = setting(600, "The budget of measurements.", 1, 5000)


@dataclass(frozen=True)
class PlanningSettings(SettingsGroup):
    """How the next view is chosen, and where the sensor may go."""

    planner: str = setting("auto", "The criterion for the next view.", choices=PLANNERS)
    sensor: str = setting(
        "camera",
        "The kind of sensor; `fixed` is a camera that never moves.",
        choices=("camera", "fixed", "probe"),
    )
    candidates: int = setting(200, "Directions that are scored after each view.", 8, 2000)
    standoff: float = setting(
        0.0,
        "Distance from the sensor to where it aims (m). 0: as near as the objects' size and the "
        "sensor's range allow.",
        0.0,
        100.0,
    )
    min_range: float = setting(0.15, "The sensor stays this far from every object (m).", 0.0)
    max_range: float = setting(3.0, "The sensor measures nothing farther away (m).", 0.01)
    field_of_view: float = setting(
        0.85, "The narrower field of view (rad), for clouds; a depth image has its own.", 0.01, 3.0
    )
    max_incidence: float = setting(
        1.25, "Surface seen at a wider angle to its normal is not measured (rad).", 0.3, 1.55
    )
    min_elevation: float = setting(0.35, "The lowest view above a support (rad).", 0.0, 1.5)
    workspace_min: tuple[float, float, float] = setting(
        (-_FAR,) * 3, "Low corner of the box that the sensor stays in, fixed frame (m)."
    )
    workspace_max: tuple[float, float, float] = setting(
        (_FAR,) * 3, "High corner of the box that the sensor stays in, fixed frame (m)."
    )
    max_step: float = setting(_FAR, "The longest move between two views (m).", 1e-3)
    view_cost: float = setting(0.25, "The travel that `auto` gives to save one view (m).", 1e-3)
    seed: int = setting(0, "Seed of the `random` planner.", 0, 2**31 - 1)
    probe: ProbeSettings = ProbeSettings()

    def __post_init__(self) -> None:
        super().__post_init__()
        corners = zip(self.workspace_min, self.workspace_max, strict=True)
        if any(low >= high for low, high in corners):
            raise SettingsError("workspace_min must be below workspace_max on every axis")
        if max(self.min_range, self.standoff) >= self.max_range:
            raise SettingsError("min_range and standoff must be below max_range")

    @property
    def usual_standoff(self) -> float:
        """The stand-off, or one that suits most cameras: for a first view, with nothing known."""
        return self.standoff or USUAL_STANDOFF


@dataclass(frozen=True)
class StopSettings(SettingsGroup):
    """When a run ends."""

    rule: str = setting(
        "both", "What must hold; `both` is `variance` and `confidence`.", choices=STOP_RULES
    )
    variance: float = setting(
        BY_SIZE,
        "Limit on the largest coefficient variance (m^2). -1: (2% of the object's radius)^2, or "
        "what the allowed views can give.",
        BY_SIZE,
    )
    volume: float = setting(
        BY_SIZE,
        "Limit on the uncertainty volume, as the geometric mean variance (m^2). -1: by the "
        "object's size.",
        BY_SIZE,
    )
    max_views: int = setting(20, "The budget of views.", 1, 1000)
    parts: int = setting(
        0, "End as soon as this many parts are recognized, and look only for that. 0: all.", 0, 1000
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if any(BY_SIZE < limit < 0 for limit in (self.variance, self.volume)):
            raise SettingsError("a limit on the variance or the volume is -1, or at least 0")
        if self.parts and self.rule in ("variance", "volume"):
            raise SettingsError(f"stop.parts counts recognized parts, which `{self.rule}` does not")

    def variance_limit(self, scale: float) -> float:
        """Return the limit on the variance (m²) of an object of this RMS radius."""
        return (SHAPE_SHARE * scale) ** 2 if self.variance == BY_SIZE else self.variance

    def volume_limit(self, scale: float) -> float:
        """Return the limit on the uncertainty volume (m²) of an object of this RMS radius."""
        return VOLUME_SHARE * (SHAPE_SHARE * scale) ** 2 if self.volume == BY_SIZE else self.volume

    @property
    def asks_what_views_can_give(self) -> bool:
        """Whether a shape is good enough once no allowed view would add to it."""
        return self.rule == "confidence" or (self.rule == "both" and self.variance == BY_SIZE)

    def in_force(self) -> StopSettings:
        """Return the settings that a planner obeys: a count of parts is met by confidence."""
        return replace(self, rule="confidence") if self.parts else self
