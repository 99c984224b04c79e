"""Finding the library's objects in a whole frame, with no mask.

Poses come from the tracks, from the pieces that geometry separates, from smooth patches and from
pairs of points. Whichever source a pose has, it is verified on the pixels that it explains, and the
surest claims are accepted first, so that they take their pixels from the rest.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice

import numpy as np

from ipoly_ros.errors import InputError
from ipoly_ros.geometry.poses import invert, make_pose
from ipoly_ros.perception.foreground import Foreground
from ipoly_ros.perception.scene import Scene
from ipoly_ros.perception.support import diameter
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.recognition.models.model import Model
from ipoly_ros.recognition.observation.object_image import ObjectImage
from ipoly_ros.recognition.observation.observation import observe
from ipoly_ros.recognition.result import Candidate
from ipoly_ros.recognition.scene.candidates import LEAST_SUPPORT, Proposal, Proposer
from ipoly_ros.recognition.scene.explanation import Explanation
from ipoly_ros.recognition.search import QUICK, search
from ipoly_ros.recognition.verification.finalists import NEARLY_RIGHT, Finalists
from ipoly_ros.recognition.verification.fit import Fit
from ipoly_ros.recognition.verification.residual_image import FITS, SEEN_THROUGH, UNEXPLAINED

SURE, LIKELY = -1.5, 0.5
"""Log-odds of a stranger: a claim below the first is accepted at once, and one below the second
when nothing surer has taken its pixels."""

UNEXPECTED = 2.0
"""Clutter offers very many poses. So both bounds are this much lower for a model that no other
claim vouches for."""

VOUCHED = 4.0
"""A model is expected once the log-odds against a stranger of all its claims add up to this."""

WHOLE = 0.9
"""A piece that geometry separates is a fit's whole view if each is this share of the other."""

PATCHES_A_ROUND, ROUNDS = 6, 5
REFERENCES = 300
"""The most points of a round that vote for a model of which copies have been found. For any other,
a third as many do."""

SUSPECTS = 3
MOST_FLUSH, FLUSH_SURE = 8, -2.5
MOST_FAILURES = 7
"""A round gives up an expected model when this many of its proposals in a row fail verification,
and all other models when this many of theirs have."""


class Detection:
    """The search of one frame.

    Attributes:
        pieces: The fits of each piece that geometry separates and that was tried, by its number.
        inherited: The claims that came from a track whose label is sure.
    """

    def __init__(self, scene: Scene, library: Library, pieces: Sequence[np.ndarray]) -> None:
        self.scene, self.library, self._cells = scene, library, pieces
        self.explanation = Explanation(Foreground.of(scene))
        self.pieces: dict[int, Finalists] = {}
        self.inherited: list[Finalists] = []
        self._doubtful: list[Finalists] = []
        self._flush: list[Finalists] = []
        self._sought: list[Finalists | None] = []
        self._failed: dict[str, list[np.ndarray]] = {}

    def follow(self, known: Sequence[Candidate]) -> None:
        """Claim the pixels of the objects that are still about where they were."""
        image = self.explanation.foreground.image
        T_world_image = self.scene.frame.T_world_sensor @ image.T_sensor_image
        for candidate in (each for each in known if each.label in self.library):
            model_id = self.library.names.index(candidate.label)
            T_centre_file = make_pose(None, -self.library.models[model_id].centre)
            pose = T_centre_file @ invert(candidate.pose) @ T_world_image
            claim = self.explanation.verify(self.library, model_id, pose)
            self._sought.append(claim)
            if self._offer(claim) and claim and candidate.probability > 0.98:
                self.inherited.append(claim)

    def search(self) -> None:
        """Explain as much of the rest as the library can."""
        if self.library.scenery:
            self._search_clutter(self.library.of_scenery, ROUNDS)
            self.settle()
        if len(self.library):
            self._search_pieces()
            self._search_clutter(self.library, ROUNDS)
            sure = len(self.explanation.claims)
            self.settle()
            if len(self.explanation.claims) > sure:
                self._search_clutter(self.library, 1)

    def settle(self) -> None:
        """Accept the doubtful claims that nothing surer has displaced.

        One whose only fault is surface that goes on flush with it is accepted too, since a
        neighbour may yet explain that. If none does, its result will say so.
        """
        explanation = self.explanation
        for claim in sorted(self._doubtful, key=lambda each: each.fits[0].odds):
            if self._odds(claim) < LIKELY and explanation.admits(claim.fits[0]):
                explanation.accept(claim)
        for claim in sorted(self._flush, key=lambda each: each.fits[0].odds)[:MOST_FLUSH]:
            fit = claim.fits[0]
            if explanation.admits(fit) and explanation.without_overflow(fit).odds < FLUSH_SURE:
                explanation.accept(claim)
        self._doubtful, self._flush = [], []

    def free_share(self, cells: np.ndarray) -> float:
        """Return the share of some cells of the grid that no claim explains."""
        return float(np.mean(self.owners_of(cells) == 0))

    def owners_of(self, cells: np.ndarray) -> np.ndarray:
        """Return one more than the number of the claim that explains each cell, or 0."""
        return self.explanation.foreground.image.sample(
            self.explanation.owners, self.scene.grid.points[cells]
        )

    def _is_expected(self, model: Model) -> bool:
        fits = (claim.fits[0] for claim in self.explanation.claims + self._doubtful)
        return sum(max(-fit.odds, 0.0) for fit in fits if fit.model is model) > VOUCHED

    def _odds(self, claim: Finalists) -> float:
        """Return a claim's log-odds of a stranger, given how it was come by."""
        is_expected = claim in self._sought or self._is_expected(claim.fits[0].model)
        return claim.fits[0].odds + (0.0 if is_expected else UNEXPECTED)

    def _offer(self, claim: Finalists | None) -> bool:
        """Accept a claim if it is sure, and keep it for later if it is likely."""
        if claim is None or not self.explanation.admits(claim.fits[0]):
            return False
        if self._odds(claim) > SURE:
            self._doubtful += [claim] * (claim.fits[0].odds < LIKELY)
            self._flush += [claim] * _only_overflows(claim.fits[0])
            return False
        if self._is_a_feature(claim.fits[0]):
            return False
        self.explanation.accept(claim)
        return True

    def _is_a_feature(self, fit: Fit) -> bool:
        """A flange's hub is no ring, even if the flange has a fault and the ring has none."""
        open_claims = (*self._doubtful, *self._flush, *self.pieces.values())
        nearly = (c.fits[0] for c in open_claims if c.fits[0].contradicted < NEARLY_RIGHT / 2)
        explanation = self.explanation
        return any(
            explanation.is_part_of(fit, each) and explanation.admits(each) for each in nearly
        )

    def _search_pieces(self) -> None:
        """Objects that stand apart need no more than the search of a single view."""
        ground, largest = self.explanation.foreground, self.library.extremes[2]
        for number, cells in enumerate(self._cells):
            sample = self.scene.grid.points[cells[:: len(cells) // 200 + 1]]
            if self.free_share(cells) < 0.5 or diameter(sample) > 1.3 * largest:
                continue
            view = self.scene.view(cells)
            rows, columns = ground.image.pixels_of(view.points)
            if not len(rows):
                continue
            floor = ground.floor @ invert(ground.image.T_sensor_image)
            with suppress(InputError):
                seen = ObjectImage.cut_from(ground.image, rows, columns, floor)
                self.pieces[number] = search(self.library, observe(view, seen), QUICK)
        for found in sorted(self.pieces.values(), key=lambda each: -each.fits[0].squares[FITS, 0]):
            self._offer_piece(found)

    def _offer_piece(self, found: Finalists) -> None:
        """The piece may be more than one object, or only a part of one."""
        fit = found.fits[0]
        fitting = fit.kinds == FITS
        own = np.count_nonzero(fitting & fit.seen.own[fit.image.window])
        free = np.count_nonzero(
            fitting & self.explanation.is_free[fit.seen.source][fit.image.window]
        )
        if own > WHOLE * free and (fit.odds < SURE or own > WHOLE * fit.seen.area):
            self._sought.append(found)
            self._offer(found)
        elif own > 0.3 * fit.seen.area and fit.squares[SEEN_THROUGH, 2] < 0.1 * own:
            self._offer(self.explanation.regrown(self.library, fit, self.explanation.is_free))

    def _search_clutter(self, library: Library, rounds: int) -> None:
        """Patches show which models may be there. Pairs of points then find all copies of those."""
        if not any(self.free_share(c) > 1 - WHOLE for c in [self.scene.raised, *self._cells]):
            return
        proposer = Proposer(self.explanation, *library.extremes[1:])
        patches, copies = proposer.open_patches(), dict[Model, int]()
        for number in range(rounds):
            before, proposals = len(self.explanation.claims), []
            for patch in islice(patches, PATCHES_A_ROUND):
                proposals += proposer.from_patch(library, patch)
            support = Counter(dict.fromkeys(range(min(len(library), SUSPECTS)), 0.0))
            for proposal in proposals:
                area = library.models[proposal.model_id].area
                support[proposal.model_id] += proposal.support**2 * area**0.5
            claims = (each for each in self.explanation.claims if each.library is library)
            found = Counter(claim.fits[0].model_id for claim in claims)
            suspects = [n for n, _ in support.most_common(SUSPECTS if not number else 1)]
            for model_id in dict.fromkeys([*found, *suspects]):
                model, count = library.models[model_id], found[model_id]
                if count > copies.get(model, -1):  # Else its last vote found nothing.
                    copies[model] = count
                    references = REFERENCES if count > 1 else REFERENCES // 3
                    proposals += proposer.from_pairs(library, model_id, references)
            self._verify(library, proposer, proposals)
            if len(self.explanation.claims) == before and number:
                break

    def _verify(self, library: Library, proposer: Proposer, proposals: Iterable[Proposal]) -> None:
        """Verify proposals from the best supported down, skipping those that lose their pixels."""
        failures = Counter[Model | None]()
        for proposal in sorted(proposals, key=lambda each: -each.support):
            model = library.models[proposal.model_id]
            is_expected = self._is_expected(model)
            if failures[model if is_expected else None] >= MOST_FAILURES:
                continue
            if not is_expected and failures[model] >= MOST_FAILURES // 3:
                continue
            if proposer.support(library, proposal) < max(LEAST_SUPPORT, 0.7 * proposal.support):
                continue
            failed = self._failed.setdefault(model.name, [])
            if (
                failed
                and model.displacement(np.array(failed), proposal.T_model_image).min()
                < 0.06 * model.size
            ):
                continue
            claim = self.explanation.verify(library, proposal.model_id, proposal.T_model_image)
            if self._offer(claim):
                failures[model] = 0
            else:
                failures.update([model] if is_expected else [model, None])
                failed += [
                    proposal.T_model_image,
                    *([claim.fits[0].T_model_image] if claim else []),
                ]


def _only_overflows(fit: Fit) -> bool:
    """Return whether a fit is mostly in sight, and its one fault is surface that it lacks."""
    through, lacking = fit.squares[[SEEN_THROUGH, UNEXPLAINED], 2] / fit.seen.area
    return bool(through < 0.01 < 5 * lacking and fit.contradicted < 0.5 and fit.visible > 0.6)
