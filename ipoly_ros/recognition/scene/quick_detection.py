"""A quick recognition that asks only whether some model explains a view."""

from __future__ import annotations

from ipoly_ros.geometry.view import View
from ipoly_ros.recognition.fusion import Fusion
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.recognition.observation.observation import Observation, observe
from ipoly_ros.recognition.proposals.index import Index
from ipoly_ros.recognition.registration.hypotheses import PoseHypotheses
from ipoly_ros.recognition.registration.levels import CLOSE, FINE, ROUGH, fit
from ipoly_ros.recognition.report import report
from ipoly_ros.recognition.result import Result
from ipoly_ros.recognition.verification import likelihood


def detect_quickly(library: Library, view: View) -> Result:
    """Return the first posed model that fits, or `unknown`.

    No rival is sought, so the label and its probability are not to be reported: a look-alike, or
    another pose of the same surface, divides a scene just as well.
    """
    observation = observe(view)
    best = _best_fit(library, observation, library.whole_views, proposed=48, screened=6)
    if best.odds[0] > -likelihood.CLEARLY:
        partly_hidden = _best_fit(
            library, observation, library.cut_views, proposed=400, screened=16
        )
        best = min(best, partly_hidden, key=lambda fits: fits.costs[0])
    return report(library, Fusion((observation,), (best,), 0.0), 1.0, Result("unknown"))


def _best_fit(
    library: Library, observation: Observation, index: Index, proposed: int, screened: int
) -> PoseHypotheses:
    seeds = index.propose(observation.signature, observation.centroid, proposed, screened)
    rough = fit(library, observation, seeds, ROUGH).best(screened, 2, observation.radius, 0.2)
    close = fit(library, observation, rough[rough.costs < rough.costs[0] + 40.0], CLOSE)
    return fit(library, observation, close.best(1, 1, observation.radius, 0.0), FINE)
