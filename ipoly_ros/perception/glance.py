"""A quick recognition that asks only whether some model explains a view."""

from __future__ import annotations

from ipoly_ros.geometry.view import View
from ipoly_ros.recognition import likelihood
from ipoly_ros.recognition.evidence import Evidence, gather
from ipoly_ros.recognition.fits import Fits
from ipoly_ros.recognition.fitting import CLOSE, FINE, ROUGH, fit
from ipoly_ros.recognition.fusion import Hypotheses
from ipoly_ros.recognition.index import Index
from ipoly_ros.recognition.library import Library
from ipoly_ros.recognition.report import report
from ipoly_ros.recognition.result import Result


def glance(library: Library, view: View) -> Result:
    """Return the first posed model that fits, or `unknown`.

    No rival is sought, so the label and its probability are not to be reported: a look-alike, or
    another pose of the same surface, divides a scene just as well.
    """
    evidence = gather(view)
    best = _best_fit(library, evidence, library.whole_views, proposed=48, screened=6)
    if best.odds[0] > -likelihood.CLEARLY:
        partly_hidden = _best_fit(library, evidence, library.cut_views, proposed=400, screened=16)
        best = min(best, partly_hidden, key=lambda fits: fits.costs[0])
    return report(library, Hypotheses((evidence,), (best,), 0.0), 1.0, Result("unknown"))


def _best_fit(
    library: Library, evidence: Evidence, index: Index, proposed: int, screened: int
) -> Fits:
    seeds = index.propose(evidence.signature, evidence.centroid, proposed, screened)
    rough = fit(library, evidence, seeds, ROUGH).best(screened, 2, evidence.radius, 0.2)
    close = fit(library, evidence, rough[rough.costs < rough.costs[0] + 40.0], CLOSE)
    return fit(library, evidence, close.best(1, 1, evidence.radius, 0.0), FINE)
