"""The loop's settings, and the sensor model and the tracks that they describe."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import partial

from ipoly_ros.estimation.posterior.views import PosteriorSettings
from ipoly_ros.geometry.sensor import POSE_ERROR, SensorModel
from ipoly_ros.perception.settings import PerceptionSettings
from ipoly_ros.planning.settings import PlanningSettings, StopSettings
from ipoly_ros.recognition.belief import RecognitionSettings
from ipoly_ros.recognition.methods.registry import METHODS, make_belief
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.settings import SettingsGroup, setting
from ipoly_ros.tracking.track import Track


@dataclass(frozen=True)
class Settings(SettingsGroup):
    """Every setting of the loop, in groups."""

    method: str = setting("cascade", "The recognition method.", choices=tuple(METHODS))
    recognition: RecognitionSettings = field(default_factory=RecognitionSettings)
    perception: PerceptionSettings = field(default_factory=PerceptionSettings)
    posterior: PosteriorSettings = field(default_factory=PosteriorSettings)
    planning: PlanningSettings = field(default_factory=PlanningSettings)
    stop: StopSettings = field(default_factory=StopSettings)

    def sensor_model(self) -> SensorModel:
        """Return the sensor as the settings describe it.

        The tighter of two ranges holds. The pose error has two names: either sets it, and of two
        values the larger holds.
        """
        planning, perception = self.planning, self.perception
        stated = {self.recognition.pose_error, self.posterior.pose_error} - {POSE_ERROR}
        return SensorModel(
            half_angle=planning.field_of_view / 2,
            min_range=max(planning.min_range, perception.min_range),
            max_range=min(planning.max_range, perception.max_range),
            max_incidence=planning.max_incidence,
            pose_error=max(stated, default=POSE_ERROR),
        )

    def track_maker(self, library: Library) -> partial[Track]:
        """Return a function that makes an empty track."""
        error = self.sensor_model().pose_error
        recognition = replace(self.recognition, pose_error=error)
        new_belief = partial(make_belief, self.method, library, recognition)
        return partial(Track, library, new_belief, replace(self.posterior, pose_error=error))
