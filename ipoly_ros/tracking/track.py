"""All that is known of one object in the scene."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from ipoly_ros.estimation.posterior.patches import NO_PATCHES, Patches
from ipoly_ros.estimation.posterior.views import Posterior, PosteriorSettings
from ipoly_ros.estimation.samples import thinned
from ipoly_ros.geometry.poses import invert, transform_points
from ipoly_ros.geometry.range_image import RangeImage
from ipoly_ros.geometry.sensor import SAME_VIEW, SIGMAS, SensorModel
from ipoly_ros.geometry.view import View

if TYPE_CHECKING:
    from ipoly_ros.recognition.models.library import Library
    from ipoly_ros.recognition.models.model import Model
    from ipoly_ros.recognition.recogniser import Recogniser
    from ipoly_ros.recognition.result import Result

Reason = Literal[
    "sure", "unknown", "nothing left to see", "out of budget", "enough parts", "nothing there"
]

SAMPLES = 256
"""Patches of the surface that the planner expects."""
KEY_POINTS = 1024
"""Points of a view by which a move is noticed: a strip one pixel wide holds several."""
ONWARD = 4.0
"""Surface that the field of view cut off is expected to go on for this many patches."""
KEPT_VIEWS, KEPT_POINTS, KEPT_LOOKS = 48, 20_000, 200


@dataclass(frozen=True, eq=False)
class Sighting:
    """One view of an object, with the whole frame that it came from."""

    view: View
    image: RangeImage

    @cached_property
    def points(self) -> np.ndarray:
        """An even sample (n, 3) of the view, in the fixed frame."""
        return transform_points(self.view.T_world_sensor, thinned(self.view.points, KEY_POINTS))

    @cached_property
    def centre(self) -> np.ndarray:
        """The mean of the points."""
        return np.ones(len(self.points)) @ self.points / len(self.points)

    @cached_property
    def distance(self) -> float:
        """The range of the centre."""
        return float(np.linalg.norm(self.centre - self.image.pose[:3, 3]))

    def kept(self) -> Sighting:
        """Return a copy that outlives the caller's buffer."""
        return Sighting(View(self.view.points, self.view.T_world_sensor), self.image.kept)


class Track:
    """One object across views.

    Attributes:
        id: Stays the same for as long as the object is there, and is never used again.
        posterior: Over its surface.
        belief: Over what it is, and where.
        views: The posed views that showed new surface, thinned, as `enroll_views` takes them.
        key: The sighting against which a move is noticed.
        weighed_from: The sensor's pose in the last view that the belief was given.
        looks: The sensor's distinct poses since the object was first seen where it is now.
        is_fused: Whether the result rests on views from more than one place.
        shown: How many frames have shown it.
        missed: The frames since one last showed it.
        variance: The largest coefficient variance over the surface that can be observed (m²).
        reason: Why it needs no more views, or None while it does.
        corrected: The belief's result, less the error of the camera's mount, if that is known.
        rank: Its place in the pick order, from 1.
    """

    key: Sighting
    weighed_from: np.ndarray
    reason: Reason | None
    _cut_off: Patches

    def __init__(
        self,
        library: Library,
        new_belief: Callable[[], Recogniser[Any]],
        settings: PosteriorSettings,
    ) -> None:
        self.id, self.library, self.shown, self.missed = 0, library, 1, 0
        self.belief, self._new_belief = new_belief(), new_belief
        self.rank: int | None = None
        self.corrected: Result | None = None
        self._start(Posterior(settings))

    @property
    def result(self) -> Result:
        """The belief's result. Once the run has ended, `recognized` means that the rule held."""
        result = self.corrected or self.belief.result
        return replace(final_result(result, self.reason), rank=self.rank)

    @property
    def is_recognised(self) -> bool:
        """Whether the belief is sure of one object and pose."""
        return self.belief.result.state == "recognized"

    @property
    def points(self) -> np.ndarray:
        """A bounded, even sample (n, 3) of the measured surface, in the fixed frame."""
        return self.posterior.patches.points

    @property
    def noise(self) -> float:
        """How far (m) the sensor's noise and its pixels may put a point from the surface."""
        result = self.belief.result
        sigma = max(self.belief.noise, (result.residual or 0.0) if result.label else 0.0)
        return SIGMAS * math.sqrt(2) * sigma + self.key.image.pixel * self.key.distance

    @cached_property
    def expected(self) -> Patches:
        """Its whole surface, seen or not: the probable model's, or else the posterior's guess."""
        result = self.belief.result
        if result.label is None:
            closed = self.posterior.closed_surface(SAMPLES)
            return closed + self._cut_off.coarsened(closed.spacing)
        patches = model_patches(self.library[result.label], SAMPLES)
        return patches.transformed(result.candidates[0].pose)

    def gaps(self, points: np.ndarray) -> np.ndarray:
        """Return how far points of the fixed frame are from the surface that is known."""
        seen, result = self.posterior.patches, self.belief.result
        gaps = np.full(len(points), np.inf)
        if not self.is_recognised:  # Its points may hold bits of a neighbour; a model does not.
            gaps = np.maximum(seen.gaps(points) - seen.spacing / math.sqrt(2), 0.0)
        if result.label is not None:
            local = transform_points(invert(result.candidates[0].pose), points)
            gaps = np.minimum(gaps, self.library[result.label].distances(local))
        return gaps

    def update(self, sighting: Sighting, afresh: bool = False) -> bool:
        """Take a view in, and return whether it changed the result or the surface.

        With `afresh`, or if the belief finds a contradiction, all earlier views are dropped.

        Raises:
            InputError: The view is unusable. The track is then unchanged.
        """
        view, image, before = sighting.view, sighting.image, self.belief.result
        belief = self._new_belief() if afresh else self.belief
        posterior = Posterior(self.posterior.settings) if afresh else self.posterior
        seen = posterior.patches_of(view)
        result = belief.update(view)
        if belief.restarted:
            seen = (posterior := Posterior(posterior.settings)).patches_of(view)
        if posterior is not self.posterior:
            self._start(posterior)
        elif self.views:
            self.is_fused |= image.sensor.independence(image.pose, self.weighed_from) == 1
        self.belief, self.key, self.weighed_from = belief, sighting.kept(), image.pose
        grew = posterior.add(seen, image.pose[:3, 3])
        if grew:
            self._keep(view)
            guessed = (self._cut_off + _beyond(image, seen)).coarsened(seen.spacing)
            self._cut_off = guessed[posterior.patches.gaps(guessed.points) > seen.spacing]
        elif result is before:
            return False
        if grew or (before.state, before.label) != (result.state, result.label):
            self.reason = None
        self.__dict__.pop("expected", None)
        return True

    def look_from(self, pose: np.ndarray, sensor: SensorModel) -> None:
        """Note that the sensor has looked from a pose, whether or not it saw the object."""
        if (
            not self.looks
            or sensor.parallax(np.array(self.looks), pose[None]).min() > SAME_VIEW / 2
        ):
            self.looks.append(pose)

    def _start(self, posterior: Posterior) -> None:
        self.posterior, self.variance, self.is_fused = posterior, math.inf, False
        self.views: list[View] = []
        self.looks: deque[np.ndarray] = deque(maxlen=KEPT_LOOKS)
        self.reason = None
        self._cut_off = NO_PATCHES

    def _keep(self, view: View) -> None:
        if len(self.views) == KEPT_VIEWS:
            del self.views[1::2]
        points = thinned(view.points, KEPT_POINTS)
        self.views.append(View(points, view.T_world_sensor, None, view.support))


def final_result(result: Result, reason: Reason | None) -> Result:
    """Return the result as reported: a run that was cut short has recognised nothing."""
    if result.state == "recognized" and reason not in (None, "sure"):
        return replace(result, state="ambiguous", reason=f"the run ended first: {reason}")
    return result


def model_patches(model: Model, count: int) -> Patches:
    """Return at most `count` even patches of a model, in its file's frame."""
    surfels = model.surface.surfels[:count].astype(float)
    spacing = math.sqrt(model.area / len(surfels))
    return Patches(surfels[:, :3] + model.centre, surfels[:, 3:6], spacing)


def _beyond(image: RangeImage, seen: Patches) -> Patches:
    """Return where surface that the field of view cut off goes on, in its tangent planes.

    An object that only lies at the side of the field is not taken as cut off.
    """
    rays, axis = seen.points - image.pose[:3, 3], image.pose[:3, 2]
    ahead = rays @ axis
    aside = rays - ahead[:, None] * axis
    radii, rims = np.linalg.norm(aside, axis=1), ahead * math.tan(image.sensor.half_angle)
    cut = (radii > np.maximum(rims - seen.spacing, 0.0)) & (radii < rims / 2).any()
    normals, outward = seen.normals[cut], aside[cut] / radii[cut, None]
    onward = outward - (outward * normals).sum(axis=1, keepdims=True) * normals
    return Patches(seen.points[cut] + ONWARD * seen.spacing * onward, normals, seen.spacing)
