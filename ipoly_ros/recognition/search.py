"""The cascade: from one view to the few posed models that explain it best.

The index proposes poses. Ever fewer of them are aligned with ever more effort. The search widens
only while nothing explains the view.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ipoly_ros.geometry.poses import transform_points
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.recognition.models.surface import distances_to
from ipoly_ros.recognition.observation.observation import Observation
from ipoly_ros.recognition.proposals.index import Index, Seeds
from ipoly_ros.recognition.proposals.moments import describe
from ipoly_ros.recognition.proposals.oriented_points import oriented_point_seeds
from ipoly_ros.recognition.registration.hypotheses import PoseHypotheses
from ipoly_ros.recognition.registration.icp import HIDDEN, LEAST, MISSING, OUTLIERS, SCALE
from ipoly_ros.recognition.registration.levels import CLOSE, FINE, ROUGH, fit
from ipoly_ros.recognition.verification import likelihood

OCCLUDED = 0.06
MOSTLY_SEEN = 0.6
CLUTTERED = 0.04
IN_REACH = 15.0
CUTS = 8
MOST_ANCHORED = 100


def search(
    library: Library,
    observation: Observation,
    thorough: bool = True,
    known: PoseHypotheses | None = None,
) -> PoseHypotheses:
    """Return the best distinct fits of the view, cheapest first.

    `known` are fits from earlier views. Where one explains the view, the search stays short.
    """
    return _Search(library, observation).run(thorough, known)


class _Search:
    def __init__(self, library: Library, observation: Observation) -> None:
        self.library, self.observation = library, observation

    def run(self, thorough: bool, known: PoseHypotheses | None) -> PoseHypotheses:
        found: list[PoseHypotheses] = []
        for seeds, index, screened in self._stages(thorough):
            if len(seeds.model_ids):
                found.append(self._verify(self.observation, seeds, index, screened))
            if self._explained(PoseHypotheses.joined([*found, known] if known else found), index):
                break
        fits = self._best(*found)
        cluttered = fits.statistics[0, OUTLIERS] > CLUTTERED
        plain = index is self.library.whole_views and not cluttered
        if plain or fits.odds[0] > likelihood.CLEARLY:
            return fits
        if thorough and cluttered:
            fits = self._best(fits, self._without_clutter(fits))
        return self._with_twins(fits)

    def _best(self, *found: PoseHypotheses) -> PoseHypotheses:
        return PoseHypotheses.joined(found).best(16, 6, self.observation.radius, 0.05)

    def _with_twins(self, fits: PoseHypotheses) -> PoseHypotheses:
        """Lay the leader's look-alikes where it lies, so that it never wins by luck."""
        twins = self.library.twins(self.library.models[fits.model_ids[0]])
        if not twins:
            return fits
        seeds = Seeds(np.array(list(twins)), np.array(list(twins.values())) @ fits.poses[0])
        return self._best(fits, fit(self.library, self.observation, seeds, FINE))

    def _without_clutter(self, fits: PoseHypotheses) -> PoseHypotheses:
        """Search again for the points that the best fit explains.

        Clutter misleads the index and the screening, so an object may have been found and its
        look-alike missed.
        """
        points, areas = self.observation.points, self.observation.areas
        surface = self.library.models[fits.model_ids[0]].surface
        apart = distances_to(surface, transform_points(fits.poses[0], points[:, :3]))
        kept = apart <= np.quantile(apart, max(1.0 - fits.statistics[0, OUTLIERS], 0.5))
        signature, centroid = describe(points[kept, :3], areas[kept])
        sifted = replace(
            self.observation, points=points[kept], signature=signature, centroid=centroid
        )
        whole, cut = self.library.whole_views, self.library.cut_views
        seeds = [
            whole.propose(signature, centroid, 48, 5),
            cut.propose(signature, centroid, 100, 8),
        ]
        return self._verify(sifted, Seeds.joined(seeds), whole, 16)

    def _stages(self, thorough: bool) -> Iterator[tuple[Seeds, Index, int]]:
        """Yield proposals, the index to search again for the leaders, and how many to screen."""
        whole, moments = (
            self.library.whole_views,
            (self.observation.signature, self.observation.centroid),
        )
        seeds = whole.propose(*moments, 48, 5)
        if self.observation.occluded < OCCLUDED:
            yield seeds, whole, 10
        cut = self.library.cut_views
        yield Seeds.joined([seeds, cut.propose(*moments, 500, 24)]), cut, 32
        if not thorough:
            return
        parts = Seeds.joined(cut.propose(*part, 100, 12) for part in _cuts(self.observation))
        yield parts, cut, 32
        if self.observation.silhouette > MOSTLY_SEEN:
            return
        model_ids = np.array(list(dict.fromkeys([*parts.model_ids, *range(len(self.library))])))
        yield (
            oriented_point_seeds(self.library, self.observation, model_ids[:MOST_ANCHORED]),
            cut,
            48,
        )

    def _screen(
        self, sifted: Observation, seeds: Seeds, count: int, per_object: int, reach: float
    ) -> PoseHypotheses:
        rough = fit(self.library, sifted, seeds, ROUGH)
        kept = rough.best(count, per_object, self.observation.radius, 0.2)
        return fit(self.library, sifted, kept[kept.costs < kept.costs[0] + reach], CLOSE)

    def _verify(
        self, sifted: Observation, seeds: Seeds, index: Index, screened: int
    ) -> PoseHypotheses:
        """Screen proposals, look for other poses of the leaders, and fit the best finely.

        `sifted` is the view, or the part of it that is no clutter. The fine fits are of all of it.
        """
        radius, moments = self.observation.radius, (sifted.signature, sifted.centroid)
        close = self._screen(sifted, seeds, screened, 2 + screened // 16, 40.0)
        leaders = close.best(2 + screened // 8, 1, radius, 0.0)
        rivals = leaders.model_ids[leaders.costs < leaders.costs[0] + IN_REACH]
        # Where objects compete, a pose that was missed would hand the answer to the wrong one.
        count, tried = (14 + screened, 6) if len(rivals) == 1 else (80, 20)
        again = Seeds.joined(index.propose(*moments, count, count, only) for only in rivals)
        close = PoseHypotheses.joined(
            [close, self._screen(sifted, again, tried * len(rivals), tried, 20.0)]
        )
        close = close.best(4 * len(rivals) + 2, 5, radius, 0.1)
        close = close[close.costs < close.costs[0] + IN_REACH]
        return fit(self.library, self.observation, close, FINE)

    def _explained(self, fits: PoseHypotheses, index: Index) -> bool:
        best = fits[np.argsort(fits.costs)[:1]]
        unseen = best.statistics[0, MISSING] + best.statistics[0, HIDDEN]
        if index is self.library.whole_views and unseen > 0.1 * self.observation.area:
            return False
        excess_scale = best.statistics[0, SCALE] / best.statistics[0, LEAST]
        return bool(excess_scale < 2 and best.odds[0] < -likelihood.CLEARLY)


def _cuts(observation: Observation) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Describe the view with each side cut off in turn, which drops any clutter on that side."""
    points = np.ascontiguousarray(observation.points[:, :3])
    for angle in np.arange(CUTS) * 2 * np.pi / CUTS:
        order = np.argsort(points[:, :2] @ (np.cos(angle), np.sin(angle)))
        kept = order[: int(0.7 * len(order))]
        yield describe(points[kept], observation.areas[kept])
