"""All that is known of one object in the scene."""

from __future__ import annotations

import copy
import dataclasses
import math
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np

from ipoly_ros.estimation.posterior.patches import NO_PATCHES, Patches
from ipoly_ros.estimation.posterior.views import Posterior, PosteriorSettings
from ipoly_ros.estimation.samples import thinned
from ipoly_ros.geometry.camera import DepthImage
from ipoly_ros.geometry.poses import transform_points
from ipoly_ros.geometry.view import Frame, View
from ipoly_ros.planning.stop import Reason, final_result
from ipoly_ros.planning.visibility import Sight

if TYPE_CHECKING:
    from ipoly_ros.recognition.belief import Belief
    from ipoly_ros.recognition.models.library import Library
    from ipoly_ros.recognition.models.model import Model
    from ipoly_ros.recognition.result import Result

SAMPLES = 256
"""Patches of the surface that the planner expects."""
OUTLINE = 96
IMPROBABLE = 0.02
KEPT_VIEWS = 48
KEPT_POINTS = 20_000
KEPT_LOOKS = 1000


class Track:
    """One object across views.

    Attributes:
        id: Stays the same for as long as the object is there, and is never used again.
        posterior: Over its surface.
        belief: Over what it is, and where.
        views: The posed views that showed new surface, thinned, as `enroll_views` takes them.
        last_frame: All that the sensor measured in the last of those views.
        looks: The sensor's poses since the object was first seen where it is now.
        expected: Its whole surface: the probable model's, or else the posterior's guess.
        variance: The largest coefficient variance over the surface that can be observed (m²).
        restarted: Whether its last view contradicted the earlier ones.
        reason: Why it needs no more views, or None while it does.
    """

    expected: Patches
    last_frame: Frame

    def __init__(
        self, library: Library, new_belief: Callable[[], Belief], settings: PosteriorSettings
    ) -> None:
        self.id, self.library, self.restarted = 0, library, False
        self.belief, self._new_belief = new_belief(), new_belief
        self.posterior = Posterior(settings)
        self.views: list[View] = []
        self.looks: deque[np.ndarray] = deque(maxlen=KEPT_LOOKS)
        self._cut_off = NO_PATCHES
        self.variance = math.inf
        self.reason: Reason | None = None

    @property
    def result(self) -> Result:
        """The belief's result. Once the run has ended, `recognized` means that the rule held."""
        return final_result(self.belief.result, self.reason)

    @property
    def points(self) -> np.ndarray:
        """A bounded, even sample (n, 3) of the measured surface, in the fixed frame."""
        return self.posterior.patches.points

    def update(self, view: View, pose: np.ndarray, sight: Sight, afresh: bool = False) -> bool:
        """Take a view in, and return whether it changed anything that planning depends on.

        `pose` is the optical frame's.
        With `afresh`, or if the belief finds a contradiction, all earlier views are dropped.

        Raises:
            InputError: The view is unusable. The track is then unchanged.
        """
        seen = self.posterior.patches_of(view)
        before = self.belief.result if self.views else None
        belief = self._new_belief() if afresh else self.belief
        result = belief.update(view)
        self.belief, self.restarted = belief, afresh or belief.restarted
        if self.restarted:
            self.posterior = Posterior(self.posterior.settings)
            self.views, self.reason, self._cut_off = [], None, NO_PATCHES
            self.looks.clear()
            seen = self.posterior.patches_of(view)
        grew = self.posterior.add(seen, view.T_world_sensor[:3, 3])
        if grew:
            self._keep(view)
            guessed = (self._cut_off + sight.beyond(pose, seen)).coarsened(seen.spacing)
            self._cut_off = guessed[self.posterior.patches.gaps(guessed.points) > seen.spacing]
        elif before is not None and (before.state, before.label) == (result.state, result.label):
            return False
        self.expected = self.expected_surface(SAMPLES)
        return True

    def expected_surface(self, count: int) -> Patches:
        """Return about `count` patches of the whole surface, seen or not, in the fixed frame."""
        result = self.belief.result
        if result.label is None:
            closed = self.posterior.closed_surface(count)
            return closed + self._cut_off.coarsened(closed.spacing)
        return model_patches(self.library[result.label], count).transformed(
            result.candidates[0].pose
        )

    def outline(self) -> np.ndarray | None:
        """Return points (n, 3) of all that the object may be, or None if it may be a stranger."""
        result = self.belief.result
        if result.label is None or result.unknown_probability > IMPROBABLE:
            return None
        rivals = [
            transform_points(rival.pose, self.library[rival.label].points[:OUTLINE])
            for rival in result.hypotheses[1:]
            if rival.probability > IMPROBABLE
        ]
        return np.vstack(
            [self.expected.points[:OUTLINE], thinned(self.points, OUTLINE // 2), *rivals]
        )

    def _keep(self, view: View) -> None:
        if len(self.views) == KEPT_VIEWS:
            del self.views[1::2]
        scene = view.points if view.scene is None else view.scene
        if isinstance(scene, DepthImage):
            self.last_frame = Frame(copy.deepcopy(scene), view.T_world_sensor)
        else:
            rows = thinned(np.reshape(scene, (-1, 3)), KEPT_POINTS)
            self.last_frame = Frame(rows.copy(), view.T_world_sensor)
        points = thinned(view.points, KEPT_POINTS)
        self.views.append(dataclasses.replace(view, points=points, scene=None))


def model_patches(model: Model, count: int) -> Patches:
    """Return at most `count` even patches of a model, in its file's frame."""
    points = model.points[:count]
    return Patches(points, model.normals[:count], math.sqrt(model.area / len(points)))
