"""The cascade: from one view to the few posed models that explain it best.

The index proposes poses. Ever fewer of them are registered with ever more points, and the last few
are verified on every pixel. The search widens only while nothing explains the view.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ipoly_ros.geometry.poses import invert, transform_points
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.recognition.models.surface import distances_to
from ipoly_ros.recognition.observation.observation import Observation
from ipoly_ros.recognition.proposals.index import Index, Seeds
from ipoly_ros.recognition.proposals.moments import describe
from ipoly_ros.recognition.proposals.oriented_points import oriented_point_seeds
from ipoly_ros.recognition.registration.hypotheses import PoseHypotheses
from ipoly_ros.recognition.registration.icp import OUTLIERS
from ipoly_ros.recognition.registration.levels import CLOSE, FINE, ROUGH, fit
from ipoly_ros.recognition.verification.finalists import CLEARLY, Finalists

OCCLUDED = 0.06
"""A view is not whole if something nearer makes this share of its outline."""

MOSTLY_SEEN = 0.6
"""A view is no small part of its object if the sensor saw past this share of its outline."""

CLUTTERED = 0.04
"""The share of outliers from which a view is searched again without them."""

IN_REACH, VERIFIED_REACH = 15.0, 9.0
"""How far above the best one's a cost may be for the next level, and for verification."""

HOPELESS = 8.0
"""A stage's nth hypothesis is verified only while the odds of a stranger are under this / n."""

MOST_VERIFIED, POSES_VERIFIED = 7, 4
CUTS = 8
MOST_ANCHORED = 100


def _whole(library: Library, view: Observation) -> Seeds:
    return library.whole_views.propose(view.signature, view.centroid, 48, 5)


def _cropped(library: Library, view: Observation) -> Seeds:
    cropped = library.cut_views.propose(view.signature, view.centroid, 500, 24)
    return Seeds.joined([_whole(library, view), cropped])


def _sides_cut_off(library: Library, view: Observation) -> Seeds:
    """Cut each side off the view in turn, which drops any clutter on that side."""
    points, seeds = np.ascontiguousarray(view.points[:, :3]), []
    for angle in np.arange(CUTS) * 2 * np.pi / CUTS:
        order = np.argsort(points[:, :2] @ (np.cos(angle), np.sin(angle)))
        kept = order[: int(0.7 * len(order))]
        seeds.append(library.cut_views.propose(*describe(points[kept], view.areas[kept]), 100, 12))
    return Seeds.joined(seeds)


def _one_spot(library: Library, view: Observation) -> Seeds:
    """Lay one smooth spot all over each of the likeliest models, which needs no outline."""
    likeliest = dict.fromkeys([*_cropped(library, view).model_ids, *range(len(library))])
    return oriented_point_seeds(library, view, np.array(list(likeliest))[:MOST_ANCHORED])


class Stage(NamedTuple):
    """How poses are proposed, how many survive the first level, and which views need it."""

    propose: Callable[[Library, Observation], Seeds]
    screened: int
    suits: Callable[[Observation], bool] = lambda view: True


STAGES = (
    Stage(_whole, 10, lambda view: view.occluded < OCCLUDED),
    Stage(_cropped, 32),
    Stage(_sides_cut_off, 32),
    Stage(_one_spot, 48, lambda view: view.silhouette <= MOSTLY_SEEN),
)
QUICK = STAGES[:2]


def search(
    library: Library,
    observation: Observation,
    stages: tuple[Stage, ...] = STAGES,
    known: Finalists | None = None,
) -> Finalists:
    """Return the verified fits of a view. `known` holds any that there are already, and grows."""
    return _Search(library, observation, known or Finalists(library, observation.seen)).run(stages)


def rough_search(library: Library, observation: Observation) -> PoseHypotheses:
    """Return a few unverified poses for a view that may be any piece of its object."""
    rough = fit(library, observation, _cropped(library, observation), ROUGH)
    return fit(library, observation, rough.best(24, 4, observation.radius, 0.2), CLOSE)


class _Search:
    def __init__(self, library: Library, observation: Observation, finalists: Finalists) -> None:
        self.library, self.observation, self.finalists = library, observation, finalists
        self.found: list[PoseHypotheses] = []
        if finalists.fits:
            leader = finalists.fits[0]
            pose = leader.T_model_image @ invert(observation.T_data_image)
            seeds = Seeds(np.array([leader.model_id]), pose[None])
            self.found.append(fit(library, observation, seeds, FINE))

    def run(self, stages: tuple[Stage, ...]) -> Finalists:
        library, view, finalists = self.library, self.observation, self.finalists
        for stage in (stage for stage in stages if stage.suits(view)):
            is_whole, seeds = stage is STAGES[0], stage.propose(library, view)
            if len(seeds.model_ids):
                index = library.whole_views if is_whole else library.cut_views
                self._verify(self._register(view, seeds, index, stage.screened))
            if finalists.explained and (not is_whole or finalists.fits[0].visible > 0.9):
                break
        best = PoseHypotheses.joined(self.found).best(1, 1, view.radius, 0.0)
        if best.statistics[0, OUTLIERS] > CLUTTERED and len(stages) > len(QUICK):
            self._verify(self._without_clutter(best))
        if (leader := finalists.fits[0]).odds < CLEARLY:  # It must not win for want of a rival.
            model_ids, overlays = library.relatives(leader.model_id)
            if len(model_ids):
                pose = leader.T_model_image @ invert(view.T_data_image)
                self._verify(
                    fit(library, view, Seeds(model_ids, overlays @ pose), FINE), always=True
                )
        return finalists

    def _verify(self, hypotheses: PoseHypotheses, always: bool = False) -> None:
        """Verify those of a stage's hypotheses that are in reach of the best of any stage."""
        self.found.append(hypotheses)
        view, limit = self.observation, min(each.costs.min() for each in self.found)
        best = hypotheses.best(MOST_VERIFIED, POSES_VERIFIED, view.radius, 0.05)
        for place in range(np.count_nonzero(best.costs < limit + VERIFIED_REACH)):
            leaders = self.finalists.fits[:1]
            if place and not always and leaders and leaders[0].odds > HOPELESS / place:
                break
            self.finalists.verify(int(best.model_ids[place]), best.poses[place] @ view.T_data_image)

    def _without_clutter(self, best: PoseHypotheses) -> PoseHypotheses:
        """Search again for the points that the best fit explains.

        Clutter misleads the index and the screening, so an object may have been found and its
        look-alike missed.
        """
        points, areas = self.observation.points, self.observation.areas
        surface = self.library.models[best.model_ids[0]].surface
        apart = distances_to(surface, transform_points(best.poses[0], points[:, :3]))
        kept = apart <= np.quantile(apart, max(1.0 - best.statistics[0, OUTLIERS], 0.5))
        signature, centroid = describe(points[kept, :3], areas[kept])
        sifted = replace(
            self.observation, points=points[kept], signature=signature, centroid=centroid
        )
        cropped = self.library.cut_views.propose(signature, centroid, 100, 8)
        seeds = Seeds.joined([_whole(self.library, sifted), cropped])
        return self._register(sifted, seeds, self.library.whole_views, 16)

    def _screen(
        self, sifted: Observation, seeds: Seeds, count: int, per_object: int, reach: float
    ) -> PoseHypotheses:
        rough = fit(self.library, sifted, seeds, ROUGH)
        kept = rough.best(count, per_object, self.observation.radius, 0.2)
        return fit(self.library, sifted, kept[kept.costs < kept.costs[0] + reach], CLOSE)

    def _register(
        self, sifted: Observation, seeds: Seeds, index: Index, screened: int
    ) -> PoseHypotheses:
        """Screen proposals, look for other poses of the leaders, and fit the best finely.

        `sifted` is the view, or the part of it that is no clutter. The fine fits are of all of it.
        """
        radius, moments = self.observation.radius, (sifted.signature, sifted.centroid)
        close = self._screen(sifted, seeds, screened, 2 + screened // 16, 40.0)
        leaders = close.best(2 + screened // 8, 1, radius, 0.0)
        rivals = leaders.model_ids[leaders.costs < leaders.costs[0] + IN_REACH].tolist()
        rivals = list(dict.fromkeys(rivals + [each.model_id for each in self.finalists.fits[:1]]))
        # Where objects compete, a pose that was missed would hand the answer to the wrong one.
        count, tried = (14 + screened, 6) if len(rivals) == 1 else (80, 20)
        again = Seeds.joined(index.propose(*moments, count, count, only) for only in rivals)
        more = self._screen(sifted, again, tried * len(rivals), tried, 20.0)
        close = PoseHypotheses.joined([close, more]).best(4 * len(rivals) + 2, 5, radius, 0.1)
        close = close[close.costs < close.costs[0] + IN_REACH]
        return fit(self.library, self.observation, close, FINE)
