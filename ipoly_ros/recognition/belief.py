"""The belief over objects, their poses and "none of these", view by view."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ipoly_ros.errors import InputError
from ipoly_ros.geometry.adapters import as_array, is_foreign
from ipoly_ros.geometry.view import View
from ipoly_ros.recognition.fusion import Fusion
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.recognition.observation.observation import Observation, observe
from ipoly_ros.recognition.registration.hypotheses import PoseHypotheses
from ipoly_ros.recognition.report import report
from ipoly_ros.recognition.result import Result
from ipoly_ros.recognition.search import search
from ipoly_ros.recognition.verification import likelihood
from ipoly_ros.settings import SettingsGroup, setting

CONTRADICTION = 12.0
"""A view contradicts the others when it raises the cost of their disagreement by this much."""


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
        0.002, "Standard deviation of the sensor's position in each view, in metres.", 0.0, 0.1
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

    def update(self, view: View) -> Result:
        """Take a view in. One that is unusable raises `InputError` and changes nothing."""
        observation = observe(view)
        self.noise, self.restarted = observation.noise.raw, False
        earlier = self._rivals.views if self._rivals else ()
        if not len(self.library) or any(observation.repeats(old) for old in earlier):
            return self.result
        rivals = self._rivals = self._weigh(observation).pruned()
        self.disagreement = float(np.sqrt(np.mean(rivals.fused.drifts[0] ** 2)))
        self.result = report(self.library, rivals, self.settings.confidence, self.result)
        return self.result

    def _weigh(self, observation: Observation) -> Fusion:
        before = self._rivals
        settled = before is not None and len(before.views) > 1
        thorough = self.settings.search == "thorough" and not settled
        if before is None:
            return self._alone(observation, search(self.library, observation, thorough))
        carried = before.carried_to(self.library, observation)
        found = search(self.library, observation, thorough, carried)
        together = before.extended(self.library, observation, carried, found)
        alone = self._alone(observation, PoseHypotheses.joined([carried, found]))
        inconsistency = together.fused.cost[np.argmin(together.costs)] - before.fused.cost[0]
        contradicts = (
            inconsistency > CONTRADICTION
            or together.costs.min() - before.costs[0] > likelihood.CORRUPT * together.weights.min()
        )
        self.restarted = bool(contradicts and max(before.unknown, alone.unknown) < 0.1)
        return alone if self.restarted else together

    def _alone(self, observation: Observation, fits: PoseHypotheses) -> Fusion:
        return Fusion((observation,), (fits,), self.settings.pose_error)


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
