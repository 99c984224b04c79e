"""From what a frame's search has explained to one view for each object, known or not."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from ipoly_ros.errors import InputError
from ipoly_ros.geometry.view import View
from ipoly_ros.perception.scene import Scene
from ipoly_ros.perception.support import diameter
from ipoly_ros.recognition.fitted_view import FittedView
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.recognition.observation.observation import observe
from ipoly_ros.recognition.result import Candidate
from ipoly_ros.recognition.scene.detection import Detection
from ipoly_ros.recognition.search import QUICK, search
from ipoly_ros.recognition.verification.finalists import Finalists

MOSTLY = 0.75
"""If one model explains this share of a piece that stands alone, the rest counts against it: a
stranger is not trimmed into an object of the library."""

UNTOUCHED = 0.15
"""A piece or a part is left over whole if claims explain less than this share of it."""

LEAST_LEFT_OVER = 0.5
"""Among known objects, what is left is an object if it is this share of their usual image."""


def object_views(
    scene: Scene, library: Library, known: Sequence[Candidate], may_search: bool
) -> list[View]:
    """Return a view of each object: those that models explain, with their fits, and the rest."""
    groups = [] if scene.is_one_object() else scene.groups()
    pieces = [scene.cells_of(group) for group in groups]
    detection = Detection(scene, library, pieces)
    detection.follow(known)
    if may_search:
        detection.search()
    detection.settle()
    return list(_Views(scene, library, detection).all(groups, pieces))


class _Views:
    def __init__(self, scene: Scene, library: Library, detection: Detection) -> None:
        self.scene, self.library, self.detection = scene, library, detection
        self.claims = detection.explanation.claims

    def all(self, groups: list[list[int]], pieces: list[np.ndarray]) -> Iterator[View]:
        scene, detection, absorbed = self.scene, self.detection, set[int]()
        everywhere = np.bincount(detection.owners_of(scene.raised), minlength=len(self.claims) + 1)
        if not groups and not self.claims and scene.is_one_object():
            yield scene.whole_view()
        for number, (group, cells) in enumerate(zip(groups, pieces, strict=True)):
            counts = np.bincount(detection.owners_of(cells), minlength=len(everywhere))
            owner, fits = (
                int(counts[1:].argmax()) + 1 if self.claims else 0,
                detection.pieces.get(number),
            )
            if counts[0] > (1 - UNTOUCHED) * len(cells):
                yield FittedView.of(scene.view(cells), fits) if fits else scene.view(cells)
            elif self._is_alone(owner, counts, everywhere):
                if fits is self.claims[owner - 1] or counts[0] > 0.02 * len(cells):
                    absorbed.add(owner)
                    yield FittedView.of(scene.view(cells), fits) if fits else scene.view(cells)
            else:
                yield from self._left_over(group, np.flatnonzero(counts[1:]) + 1, everywhere)
        for owner, claim in enumerate(self.claims, 1):
            if owner not in absorbed and claim.library is self.library:
                yield self._view_of(owner, claim)

    def _is_alone(self, owner: int, counts: np.ndarray, everywhere: np.ndarray) -> bool:
        """Return whether one claim and one piece are mostly each other."""
        others = counts[1:].sum() - counts[owner]
        is_most = counts[owner] > MOSTLY * counts.sum() and counts[owner] > 0.9 * everywhere[owner]
        return (
            bool(is_most and others < 0.02 * counts.sum())
            and self.claims[owner - 1].library is self.library
        )

    def _left_over(
        self, group: list[int], owners: np.ndarray, everywhere: np.ndarray
    ) -> Iterator[View]:
        """Yield the strangers in a piece that holds known objects. What is round those is a bin."""
        scene, detection = self.scene, self.detection
        parts = [p for p in group if detection.free_share(scene.parts.cells[p]) > 1 - 2 * UNTOUCHED]
        fits = [self.claims[owner - 1].fits[0] for owner in owners]
        centres = np.array([np.linalg.inv(fit.T_model_sensor)[:3, 3] for fit in fits])
        usual = np.median(
            [everywhere[owner] / max(f.visible, 0.3) for owner, f in zip(owners, fits, strict=True)]
        )
        rests = scene.objects_among(parts) if parts else []
        if any(scene.surrounds(rest, centres) for rest in rests):
            widest = 1.2 * max(fit.model.size for fit in fits)
            parts = [p for p in parts if diameter(scene.grid.points[scene.parts.cells[p]]) < widest]
            rests = scene.touching(parts)
        for cells in map(scene.cells_of, rests):
            cells = cells[detection.owners_of(cells) == 0]
            if len(cells) > LEAST_LEFT_OVER * usual or (
                len(owners) == 1 and len(cells) > 0.2 * usual
            ):
                yield scene.view(cells)

    def _view_of(self, owner: int, claim: Finalists) -> View:
        """Give back the pixels that later claims explain, and seek the rivals of what is left."""
        explanation, found = self.detection.explanation, claim
        owners = explanation.owners[claim.seen.source]
        if ((owners != 0) & (owners != owner) & claim.seen.own).any():
            allowed = np.zeros_like(explanation.is_free)
            allowed[claim.seen.source] = explanation.is_free[claim.seen.source] | (owners == owner)
            found = explanation.regrown(self.library, claim.fits[0], allowed) or claim
        view = self.scene.view_of(found.seen.own_points())
        if claim not in self.detection.inherited and claim not in self.detection.pieces.values():
            with suppress(InputError):
                search(self.library, observe(view, found.seen), QUICK, found)
        return FittedView.of(view, found)
