"""Splitting and joining parts by the library's objects that explain them.

Geometry proposes sets of cells, most likely first, and each is recognised until all the surface
is explained. A model that fits claims every cell that lies on it, across parts. What no model
explains stays as geometry had it, so a stranger is not carved into objects of the library.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from ipoly_ros.errors import InputError
from ipoly_ros.geometry.poses import invert, look_at, make_pose, transform_points
from ipoly_ros.geometry.view import View
from ipoly_ros.perception.outlines import best_cut, convex_area, fill
from ipoly_ros.perception.scene import Scene
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.recognition.result import Candidate, Result
from ipoly_ros.recognition.scene.quick_detection import detect_quickly

MAX_TRIES = 40
"""The most recognitions spent on one frame."""
FAR = 1e3
MOSTLY = 0.85
CONVEX = 0.88
SHOWN = 0.35
"""A model is sure only if this share of its outline was seen: a sliver fits too many."""
FEWEST = 12
"""Fewer cells than this are not worth a recognition."""


@dataclass(frozen=True, eq=False)
class _Claim:
    """A posed model's distance from every cell, in tolerances; it explains those under 1.

    Only a claim that is sure may split what geometry holds together.
    """

    misfit: np.ndarray
    sure: bool


class ModelSegmenter:
    """Finds the objects of one scene, with the library's help where geometry is in doubt."""

    def __init__(
        self, scene: Scene, library: Library, known: Sequence[Candidate], search: bool
    ) -> None:
        self._scene, self._library = scene, library
        self._known = [candidate for candidate in known if candidate.label in library]
        self._tries = MAX_TRIES if search else 0

    def recognise(self, view: View) -> Result | None:
        """Return what a view shows, or None if it is unusable or the tries are spent."""
        self._tries -= 1
        try:
            return detect_quickly(self._library, view) if self._tries >= 0 else None
        except InputError:
            return None

    def objects_among(self, parts: list[int]) -> list[np.ndarray]:
        """Return the cells of each object that some neighbouring parts form."""
        scene = self._scene
        groups = scene.objects_among(parts)
        if not groups or (len(groups) == 1 and self._is_plain(groups[0])):
            return [scene.cells_of(group) for group in groups]
        cells = scene.cells_of(parts)
        claims = [self._claim(each, cells, each.probability > 0.4) for each in self._known]
        claims = [claim for claim in claims if self._covers_a_part(claim, parts)]
        tried: list[np.ndarray] = []
        for proposal in self._proposals(groups, claims) if self._tries > 0 else ():
            if self._tries <= 0:
                break
            if len(proposal) < FEWEST or _is_among(proposal, tried):
                continue
            tried.append(proposal)
            if claim := self._try(proposal, cells):
                claims.append(claim)
        return self._share_out(groups, parts, _best_first(claims))

    def _try(self, proposal: np.ndarray, cells: np.ndarray) -> _Claim | None:
        """Recognise a proposal, and return its model's claim on all the `cells` if it fits."""
        result = self.recognise(self._scene.view(proposal))
        if result is None or result.state == "unknown":
            return None
        best = result.candidates[0]
        is_shown = not self._scene.grid.runs_out_of_sight(proposal) and (
            len(proposal) > SHOWN * self._cells_covered(best)
        )
        claim = self._claim(best, cells, is_shown and result.unknown_probability < 0.05)
        return claim if np.mean(claim.misfit[proposal] < 1) > 0.5 else None

    def _cells_covered(self, candidate: Candidate) -> float:
        """Return how many cells the convex outline of a posed model would cover."""
        T_sensor_model = invert(self._scene.frame.T_world_sensor) @ candidate.pose
        model = self._library[candidate.label]
        points = transform_points(T_sensor_model, model.surface.surfels[:500, :3] + model.centre)
        facing = points @ look_at(np.zeros(3), points.mean(axis=0))[:3, :3]
        return convex_area(facing[:, :2] / facing[:, 2:]) / self._scene.grid.pitch**2

    def _is_plain(self, group: list[int]) -> bool:
        cells = self._scene.cells_of(group)
        largest = max(len(self._scene.parts.cells[part]) for part in group)
        return largest > 0.95 * len(cells) and fill(cells, self._scene.grid.columns) > CONVEX

    def _claim(self, candidate: Candidate, cells: np.ndarray, sure: bool) -> _Claim:
        grid, model = self._scene.grid, self._library[candidate.label]
        T_centre_sensor = make_pose(translation=-model.centre) @ invert(candidate.pose)
        T_centre_sensor = T_centre_sensor @ self._scene.frame.T_world_sensor
        points = transform_points(
            T_centre_sensor.astype(np.float32), grid.points.take(cells, axis=0)
        )
        near = np.einsum("nd,nd->n", points, points) < (0.75 * model.size + 0.01) ** 2
        distances = model.distances(points.compress(near, axis=0) + model.centre)
        tolerance = 0.004 + 2 * grid.noise * np.linalg.norm(T_centre_sensor[:3, 3])
        misfit = np.full(len(grid.points), FAR, np.float32)
        misfit[cells[near]] = distances / tolerance
        return _Claim(misfit, sure)

    def _covers_a_part(self, claim: _Claim, parts: list[int]) -> bool:
        return any(np.mean(claim.misfit[self._scene.parts.cells[p]] < 1) > 0.25 for p in parts)

    def _proposals(self, groups: list[list[int]], claims: list[_Claim]) -> Iterator[np.ndarray]:
        """Yield sets of cells to recognise, passing over what the growing `claims` explain."""
        scene = self._scene
        objects = sorted(map(scene.cells_of, groups), key=len, reverse=True)
        yield from (cells for cells in objects if _is_open(cells, claims))
        for run in scene.touching_runs(groups):
            cells = np.concatenate([scene.cells_of(group) for group in run])
            if len(doubted := _unexplained(cells, _sure(claims))) > 0.03 * len(cells):
                yield doubted
                if _is_open(cells, claims):
                    yield cells
        for group in groups:
            if _is_open(scene.cells_of(group), claims):
                pieces = self._pieces(group, claims)
                yield from (cells for cells in pieces if _is_open(cells, _sure(claims)))

    def _pieces(self, group: list[int], claims: list[_Claim]) -> Iterator[np.ndarray]:
        """Yield an object's parts, its halves as a stack and side by side, and what is left."""
        scene = self._scene
        cells = scene.cells_of(group)
        parts = (scene.parts.cells[part] for part in sorted(group))
        yield from islice((part for part in parts if _is_open(part, _sure(claims))), 3)
        stacked = [scene.support.heights(scene.grid.points[cells])] if scene.support else []
        for level in (*stacked, None):
            if len(_unexplained(cells, _sure(claims))) > 0.7 * len(cells):
                yield from best_cut(cells, scene.grid.columns, level)
        if _is_open(cells, _sure(claims)):
            yield _unexplained(cells, _sure(claims))

    def _share_out(
        self, groups: list[list[int]], parts: list[int], claims: list[_Claim]
    ) -> list[np.ndarray]:
        """Give each claim its cells, and leave the rest as geometry groups them."""
        shares: list[list[np.ndarray]] = [[] for _ in claims]
        specks = sorted(set(parts).difference(*groups))
        left_over = []
        for group in groups + [[part] for part in specks]:
            for number, cells in self._divide(group, claims):
                if number is not None:
                    shares[number].append(cells)
                elif group[0] not in specks:
                    left_over.append(cells)
        return [np.concatenate(share) for share in shares if share] + left_over

    def _divide(
        self, group: list[int], claims: list[_Claim]
    ) -> Iterator[tuple[int | None, np.ndarray]]:
        """Yield the pieces of one object of geometry, each with its claim or None."""
        scene = self._scene
        whole = scene.cells_of(group)
        counts = [np.count_nonzero(claim.misfit[whole] < 1) for claim in claims]
        if max(counts, default=0) == 0 or max(counts) > max(len(whole) - FEWEST, 0.9 * len(whole)):
            yield (int(np.argmax(counts)) if any(counts) else None), whole
            return
        owners = {part: _owners(scene.parts.cells[part], claims) for part in group}
        present = sorted({int(n) for each in owners.values() for n in np.unique(each)} - {-1})
        if not any(claims[number].sure for number in present):
            yield (int(np.argmax(counts)) if max(counts) > len(whole) / 2 else None), whole
            return
        rest = [part for part in group if owners[part][0] < 0]
        apart = [each for each in scene.objects_among(rest) if self._is_apart(each, group)]
        yield from ((None, scene.cells_of(each)) for each in apart)
        for part in sorted(set(group).difference(*apart)):
            cells, numbers = scene.parts.cells[part], owners[part]
            if numbers[0] < 0:
                numbers[:] = present[np.argmin([claims[n].misfit[cells].min() for n in present])]
            yield from ((int(number), cells[numbers == number]) for number in np.unique(numbers))

    def _is_apart(self, rest: list[int], group: list[int]) -> bool:
        """Return whether unexplained parts are an object of their own, not a feature of one."""
        scene = self._scene
        body = scene.bodies[min(rest)]
        is_large = len(scene.cells_of(rest)) > 0.15 * len(scene.cells_of(group))
        return len(rest) < len(group) and is_large and body.stands and not body.is_thin


def _unexplained(cells: np.ndarray, claims: Sequence[_Claim]) -> np.ndarray:
    for claim in claims:
        cells = cells[claim.misfit[cells] >= 1]
    return cells


def _is_open(cells: np.ndarray, claims: Sequence[_Claim]) -> bool:
    return len(_unexplained(cells, claims)) > (1 - MOSTLY) * len(cells)


def _sure(claims: Sequence[_Claim]) -> list[_Claim]:
    return [claim for claim in claims if claim.sure]


def _is_among(cells: np.ndarray, tried: list[np.ndarray]) -> bool:
    """Return whether nearly the same set has been tried."""
    alike = (other for other in tried if 0.9 < len(other) / len(cells) < 1.1)
    return any(np.isin(cells, other).mean() > 0.93 for other in alike)


def _best_first(claims: list[_Claim]) -> list[_Claim]:
    """Keep the claims that explain the most, dropping those that mostly repeat a better one."""
    kept: list[_Claim] = []
    for claim in sorted(
        claims, key=lambda each: -np.maximum(1 - each.misfit**2, 0).sum() * (1 + each.sure / 2)
    ):
        cells = np.flatnonzero(claim.misfit < 1)
        if len(_unexplained(cells, kept)) > max(0.3 * len(cells), FEWEST / 2):
            kept.append(claim)
    return kept


def _owners(cells: np.ndarray, claims: list[_Claim]) -> np.ndarray:
    """Return the claim of each cell of a part, or -1 for all if the claims leave most of it open.

    A part is cut only between sure claims that together explain it. Otherwise it stays whole, so
    that what does not fit still counts against the model.
    """
    misfits = np.array([claim.misfit[cells] for claim in claims]).reshape(-1, len(cells))
    fits = misfits < 1
    if fits.any(axis=0).mean() < 0.5:
        return np.full(len(cells), -1)
    alone = (fits & (fits.sum(axis=0) == 1)).sum(axis=1)
    rivals = np.flatnonzero((alone >= FEWEST) & [claim.sure for claim in claims])
    if len(rivals) > 1 and fits[rivals].any(axis=0).mean() >= MOSTLY:
        return rivals[misfits[rivals].argmin(axis=0)]
    best = np.argmax(np.maximum(1 - misfits**2, 0).sum(axis=1))
    return np.full(len(cells), best if fits[best].mean() >= 0.5 else -1)
