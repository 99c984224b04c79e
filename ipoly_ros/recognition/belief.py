"""The belief over objects, their poses and "none of these", view by view."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ipoly_ros.errors import InputError
from ipoly_ros.geometry.view import View
from ipoly_ros.recognition import likelihood
from ipoly_ros.recognition.evidence import Evidence, gather
from ipoly_ros.recognition.fits import Fits
from ipoly_ros.recognition.fusion import Hypotheses
from ipoly_ros.recognition.library import Library
from ipoly_ros.recognition.report import report
from ipoly_ros.recognition.result import Result
from ipoly_ros.recognition.search import search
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
        self._rivals: Hypotheses | None = None

    def update(self, view: View) -> Result:
        """Take a view in. One that is unusable raises `InputError` and changes nothing."""
        evidence = gather(view)
        self.noise, self.restarted = evidence.noise.raw, False
        earlier = self._rivals.views if self._rivals else ()
        if not len(self.library) or any(evidence.repeats(old) for old in earlier):
            return self.result
        rivals = self._rivals = self._weigh(evidence).pruned()
        self.disagreement = float(np.sqrt(np.mean(rivals.fused.drifts[0] ** 2)))
        self.result = report(self.library, rivals, self.settings.confidence, self.result)
        return self.result

    def _weigh(self, evidence: Evidence) -> Hypotheses:
        before = self._rivals
        settled = before is not None and len(before.views) > 1
        thorough = self.settings.search == "thorough" and not settled
        if before is None:
            return self._alone(evidence, search(self.library, evidence, thorough))
        carried = before.carried_to(self.library, evidence)
        found = search(self.library, evidence, thorough, carried)
        together = before.extended(self.library, evidence, carried, found)
        alone = self._alone(evidence, Fits.joined([carried, found]))
        strain = together.fused.cost[np.argmin(together.costs)] - before.fused.cost[0]
        contradicts = (
            strain > CONTRADICTION
            or together.costs.min() - before.costs[0] > likelihood.CORRUPT * together.weights.min()
        )
        self.restarted = bool(contradicts and max(before.unknown, alone.unknown) < 0.1)
        return alone if self.restarted else together

    def _alone(self, evidence: Evidence, fits: Fits) -> Hypotheses:
        return Hypotheses((evidence,), (fits,), self.settings.pose_error)


def recognize(
    library: Library, views: View | Iterable[View], settings: RecognitionSettings | None = None
) -> Result:
    """Return what one view, or several posed views, of an object show."""
    belief = Belief(library, settings)
    results = [belief.update(view) for view in ([views] if isinstance(views, View) else views)]
    if not results:
        raise InputError("there is no view to recognise")
    return results[-1]
