"""The belief over objects, their poses and "none of these", view by view."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ipoly_ros.errors import InputError
from ipoly_ros.geometry.adapters import as_array, is_foreign
from ipoly_ros.geometry.sensor import POSE_ERROR
from ipoly_ros.geometry.view import View
from ipoly_ros.recognition.covariance import sensor_covariance
from ipoly_ros.recognition.fitted_view import finalists_of
from ipoly_ros.recognition.fusion import Fusion
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.recognition.observation.observation import Observation, observe
from ipoly_ros.recognition.report import report
from ipoly_ros.recognition.result import Result
from ipoly_ros.recognition.search import QUICK, STAGES, search
from ipoly_ros.recognition.verification.finalists import CLEARLY, Finalists
from ipoly_ros.settings import SettingsGroup, setting

CONTRADICTION = 12.0
"""A view contradicts the others when it raises the cost of the best hypothesis by this much."""

SURE = 0.1
"""Only views that are strangers with less than this probability can contradict each other."""


class Sighting(NamedTuple):
    """Where one view alone puts the best hypothesis. The covariance is in the sensor's frame."""

    T_world_sensor: np.ndarray
    T_sensor_model: np.ndarray
    covariance: np.ndarray


@dataclass(frozen=True)
class RecognitionSettings(SettingsGroup):
    """What recognition cannot learn from the data."""

    confidence: float = setting(
        0.98, "Probability that one object and pose need for the state `recognized`.", 0.5, 1.0
    )
    search: str = setting(
        "thorough",
        "How far the search widens while nothing fits: `quick` tries whole and partly hidden "
        "views; `thorough` also cluttered ones and small parts.",
        choices=("quick", "thorough"),
    )
    pose_error: float = setting(
        POSE_ERROR, "Standard deviation of the sensor's position in each view, in metres.", 0.0, 0.1
    )


class Belief:
    """What all views so far say about one object.

    Attributes:
        result: The present belief.
        noise: The sensor's noise in the last view, in metres.
        restarted: Whether the last view contradicted the others, so that it alone now counts.
        disagreement: How far the views' own poses of the object lie from their mean, in metres.
    """

    def __init__(self, library: Library, settings: RecognitionSettings | None = None) -> None:
        self.library = library
        self.settings = settings or RecognitionSettings()
        self.result = Result("unknown", unknown_probability=1.0)
        self.noise = 0.0
        self.restarted = False
        self.disagreement = 0.0
        self._rivals: Fusion | None = None

    @property
    def sightings(self) -> list[Sighting]:
        """One for each view that is kept."""
        if self._rivals is None:
            return []
        pairs = zip(self._rivals.views, self._rivals.hypotheses[0], strict=True)
        return [Sighting(v.T_world_sensor, f.T_sensor_file, sensor_covariance(f)) for v, f in pairs]

    def update(self, view: View) -> Result:
        """Take a view in. One that is unusable raises `InputError` and changes nothing."""
        found = finalists_of(view, self.library)
        observation = observe(view, found.seen if found else None)
        self.noise, self.restarted = observation.seen.noise.white, False
        earlier = self._rivals.views if self._rivals else ()
        if not len(self.library) or any(observation.repeats(old) for old in earlier):
            return self.result
        rivals = self._rivals = self._weigh(observation, found).pruned()
        self.disagreement = float(np.sqrt(np.mean(rivals.fused.drifts[0] ** 2)))
        self.result = report(self.library, rivals, self.settings.confidence, self.result)
        return self.result

    def _weigh(self, view: Observation, found: Finalists | None) -> Fusion:
        library, before = self.library, self._rivals
        is_thorough = self.settings.search == "thorough" and not (before and len(before.views) > 1)
        stages = STAGES if is_thorough else QUICK
        if before is None:
            return self._alone(view, found or search(library, view, stages))
        carried = before.carried_to(library, view)
        if found is None:
            found = Finalists(library, view.seen)
            found.add(carried.hypotheses[0][-1])
            if not (found.explained and self.result.state == "recognized"):
                search(library, view, stages, found)
        together, alone = carried.with_found(library, found.fits), self._alone(view, found)
        self.restarted = max(before.unknown, alone.unknown) < SURE and _has_moved(before, together)
        return alone if self.restarted else together.with_near_poses()

    def _alone(self, view: Observation, found: Finalists) -> Fusion:
        return Fusion((view,), tuple((fit,) for fit in found.fits), self.settings.pose_error)


def _has_moved(before: Fusion, together: Fusion) -> bool:
    """Return whether no hypothesis suits both the earlier views and the last.

    A sensor that has stayed where it was has no error of pose to blame.
    """
    best = int(np.argmin(together.costs))
    *_, previous, last = together.hypotheses[best]
    if np.allclose(together.views[-1].T_world_sensor, together.views[-2].T_world_sensor, atol=1e-4):
        apart = last.model.displacement(previous.T_model_sensor[None], last.T_model_sensor)[0]
        if apart > CLEARLY * last.resolution / 2:
            return True
    worse = together.costs[best] - before.costs[0]
    return bool(worse > CONTRADICTION or together.fused.strays[best, -1])


def recognize(
    library: Library, views: View | Iterable[View], settings: RecognitionSettings | None = None
) -> Result:
    """Return what one view, or several posed views, of an object show."""
    views = View(as_array(views)) if is_foreign(views) else views
    belief = Belief(library, settings)
    results = [belief.update(view) for view in ([views] if isinstance(views, View) else views)]
    if not results:
        raise InputError("there is no view to recognise")
    return results[-1]
