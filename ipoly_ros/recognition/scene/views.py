"""From what a frame's search has explained to one view for each object, known or not."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from ipoly_ros.errors import InputError
from ipoly_ros.geometry.view import View
from ipoly_ros.perception.container import find_container
from ipoly_ros.perception.scene import Scene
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

UNTOUCHED, SLIVER = 0.15, 0.02
"""Shares of a piece: it is left over whole if claims explain less than the first, and the second
is what edges account for."""

LEAST_LEFT_OVER = 0.4
"""Among known objects, what is left is an object if it is this share of their usual image."""


def object_views(
    scene: Scene, library: Library, known: Sequence[Candidate], may_search: bool
) -> list[View]:
    """Return a view of each object: those that models explain, with their fits, and the rest."""
    groups = [] if scene.is_one_object() else scene.groups()
    detection = Detection(scene, library, [scene.cells_of(group) for group in groups])
    detection.follow(known)
    if may_search:
        detection.search()
    detection.settle()
    if not groups and not detection.explanation.claims and scene.is_one_object():
        return [scene.whole_view()]
    return list(_Views(scene, library, detection).of(groups))


class _Views:
    """Owners are numbered as in `Explanation.owners`: from 1, and 0 is nobody."""

    def __init__(self, scene: Scene, library: Library, detection: Detection) -> None:
        self.scene, self.library, self.detection = scene, library, detection
        self.claims = dict(enumerate(detection.explanation.claims, 1))
        self.objects = {n: claim for n, claim in self.claims.items() if claim.library is library}
        self.owners = np.zeros(len(scene.grid.points), int)
        self.owners[scene.raised] = detection.owners_of(scene.raised)
        self.areas = self._counts(scene.raised)

    def of(self, groups: list[list[int]]) -> Iterator[View]:
        scene, objects, loose = self.scene, dict(self.objects), []
        sizes = [claim.fits[0].model.size for claim in objects.values()]
        usual_size = float(np.median(sizes)) if sizes else self.library.extremes[2]
        bin_ = find_container(scene, self._free([p for g in groups for p in g]), usual_size)
        for number, group in enumerate(groups):
            cells, fits = scene.cells_of(group), self.detection.pieces.get(number)
            counts = self._counts(cells)
            owner = self._only_owner(counts)
            if bin_ is not None and (bin_.parts & {*group} or bin_.holds(scene.grid.points[cells])):
                loose += [part for part in self._free(group) if part not in bin_.parts]
            elif counts[0] > (1 - UNTOUCHED) * len(cells) or (
                owner and (fits is objects[owner] or counts[0] > SLIVER * len(cells))
            ):
                objects.pop(owner, None)
                yield FittedView.of(scene.view(cells), fits) if fits else scene.view(cells)
            elif not owner and (parts := self._free(group)):
                yield from self._left_over(scene.objects_among(parts), np.flatnonzero(counts))
        if loose:
            yield from self._left_over(scene.touching(loose), np.array(list(objects)))
        yield from (self._view_of(*item) for item in objects.items())

    def _counts(self, cells: np.ndarray) -> np.ndarray:
        return np.bincount(self.owners[cells], minlength=len(self.claims) + 1)

    def _free(self, parts: list[int]) -> list[int]:
        """Return those parts that claims leave mostly unexplained."""
        return [p for p in parts if np.mean(self.owners[self.scene.parts.cells[p]] > 0) < 0.3]

    def _only_owner(self, counts: np.ndarray) -> int:
        """Return the object that is most of a piece and nearly all in it, with no other; or 0."""
        owner = max(self.objects, key=counts.__getitem__, default=0)
        is_most = counts[owner] > max(MOSTLY * counts.sum(), 0.9 * self.areas[owner])
        return owner if is_most and counts[1:].sum() - counts[owner] < SLIVER * counts.sum() else 0

    def _left_over(self, rests: list[list[int]], neighbours: np.ndarray) -> Iterator[View]:
        """Yield the strangers among what known objects leave, but not the bits of hidden ones."""
        fits = {n: self.objects[n].fits[0] for n in neighbours.tolist() if n in self.objects}
        images = [self.areas[n] / max(fit.visible, 0.3) for n, fit in fits.items()]
        least = LEAST_LEFT_OVER * np.median(images) if images else 0.0
        for cells in map(self.scene.cells_of, rests):
            if len(cells := cells[self.owners[cells] == 0]) > least:
                yield self.scene.view(cells)

    def _view_of(self, owner: int, claim: Finalists) -> View:
        """Give back the pixels that later claims explain, and seek the rivals of what is left."""
        explanation, found = self.detection.explanation, claim
        owners = explanation.owners[claim.seen.source]
        if np.count_nonzero((owners != 0) & (owners != owner) & claim.seen.own) > 8:
            allowed = np.zeros_like(explanation.is_free)
            allowed[claim.seen.source] = explanation.is_free[claim.seen.source] | (owners == owner)
            found = explanation.regrown(self.library, claim.fits[0], allowed) or claim
        view = self.scene.view_of(found.seen.own_points())
        was_searched = found in self.detection.pieces.values()
        if not was_searched and claim not in self.detection.inherited:
            with suppress(InputError):
                search(self.library, observe(view, found.seen), QUICK, found)
        return FittedView.of(view, found)
