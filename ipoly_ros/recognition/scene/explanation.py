"""A consistent set of posed models: each pixel explained once, and no two solids in one place."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ipoly_ros.geometry.poses import invert, transform_points
from ipoly_ros.geometry.raster import render
from ipoly_ros.perception.foreground import Foreground
from ipoly_ros.perception.pinhole_image import cropped
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.recognition.models.model import Model
from ipoly_ros.recognition.observation.object_image import ObjectImage
from ipoly_ros.recognition.registration.cluttered import share_inside
from ipoly_ros.recognition.verification.finalists import Finalists
from ipoly_ros.recognition.verification.fit import Fit
from ipoly_ros.recognition.verification.residual_image import FITS, SEEN_THROUGH

FEWEST_PIXELS = 40
MOST_SEEN_THROUGH = 0.25
"""A pose with more than this share of its pixels in free space is beyond repair."""

HOPELESS = 3.5
"""Log-odds of a stranger, on the pixels that fit best, from which no mask will recover."""

LARGER = 1.5
SAME_MASK = 0.04
"""A mask that changes by less than this share of itself, in slivers only, needs no new fit."""

OVERFLOW_REACH = 0.07
"""Surface that continues a face is the object's up to this share of its size from the model."""

MOST_INSIDE = 0.06
"""Two solids are in one place if this share of either's surface is well inside the other."""


class Explanation:
    """The claims that have been accepted in one frame.

    Attributes:
        is_free: The pixels that could be an object's, and that no claim explains.
        owners: For each pixel, one more than the number of the claim that explains it, or 0.
    """

    def __init__(self, foreground: Foreground) -> None:
        self.foreground = foreground
        self.claims: list[Finalists] = []
        self.is_free = foreground.wanted.copy()
        self.owners = np.zeros(self.is_free.shape, np.int16)

    def tolerance_of(self, model: Model) -> float:
        """Return how far a roughly registered model may be from the points that it explains."""
        ground = self.foreground
        return 0.008 * model.size + 2.5 * ground.error + ground.pixel + 2 * model.tolerance

    def verify(
        self, library: Library, model_id: int, T_model_image: np.ndarray
    ) -> Finalists | None:
        """Let a posed model find its own mask among the free pixels, and verify it on that."""
        model, ground = library.models[model_id], self.foreground
        rows, columns = self._near(model, T_model_image)
        if len(rows) < FEWEST_PIXELS:
            return None
        floor = ground.floor @ invert(ground.image.T_sensor_image)
        seen = ObjectImage.cut_from(ground.image, rows, columns, floor)
        seen = replace(seen, unclaimed=self.is_free[seen.source].copy())
        rough = Fit(model_id, model, seen, T_model_image)
        if rough.squares[SEEN_THROUGH, 1] > MOST_SEEN_THROUGH * seen.area:
            return None
        if len(model.near_symmetry.near_poses) == 1 and rough.odds > HOPELESS:
            return None
        finalists = self.regrown(library, rough, self.is_free)
        if finalists and self._has_outgrown(finalists.fits[0]):
            return self.regrown(library, finalists.fits[0], self.is_free)
        return finalists

    def regrown(self, library: Library, fit: Fit, allowed: np.ndarray) -> Finalists | None:
        """Verify a fit anew, on the `allowed` pixels that it explains or that continue it."""
        window, seen = fit.image.window, fit.seen
        unclaimed = allowed[seen.source].copy()
        allowed = unclaimed[window].copy()
        fitting = (fit.kinds == FITS) & allowed
        if np.count_nonzero(fitting) < FEWEST_PIXELS:
            return None
        reach = round(OVERFLOW_REACH * fit.model.size / seen.pixel) + 4
        own, had = fitting | fit.overflow(fitting, allowed, reach), seen.own[window]
        changed = (own != had) & (fit.kinds != FITS)
        is_sliver = not (
            changed[1:, 1:] & changed[1:, :-1] & changed[:-1, 1:] & changed[:-1, :-1]
        ).any()
        if not (is_sliver and np.count_nonzero(own != had) < SAME_MASK * seen.area):
            fit = Fit(
                fit.model_id, fit.model, seen.with_own(own, window, unclaimed), fit.T_model_image
            )
        finalists = Finalists(library, fit.seen)
        finalists.add(fit)
        return finalists

    def without_overflow(self, fit: Fit) -> Fit:
        """Verify a fit on no more than the pixels that it explains."""
        seen, window = fit.seen, fit.image.window
        seen = seen.with_own((fit.kinds == FITS) & seen.own[window], window, seen.unclaimed)
        return Fit(fit.model_id, fit.model, seen, fit.T_model_image)

    def is_part_of(self, fit: Fit, larger: Fit) -> bool:
        """Return whether another fit explains most of one's pixels too, and many more."""
        (window, fitting), (around, others) = self._fitting(fit), self._fitting(larger)
        if np.count_nonzero(others) < LARGER * np.count_nonzero(fitting):
            return False
        explained = np.zeros_like(self.is_free)
        explained[around] = others
        return bool(explained[window][fitting].mean() > 0.7)

    def admits(self, fit: Fit) -> bool:
        """Return whether a fit's pixels are still mostly free, and its solid clear of others."""
        fitting = fit.kinds == FITS
        free = fitting & self.is_free[fit.seen.source][fit.image.window]
        taken = fitting & (self.owners[fit.seen.source][fit.image.window] > 0)
        if np.count_nonzero(free) < max(3 * int(np.count_nonzero(taken)), FEWEST_PIXELS):
            return False
        return not any(self._overlap(fit, claim.fits[0]) for claim in self.claims)

    def accept(self, finalists: Finalists) -> None:
        """Give the best fit the free pixels that it explains."""
        self.claims.append(finalists)
        window, fitting = self._fitting(finalists.fits[0])
        self.owners[window][fitting & self.is_free[window]] = len(self.claims)
        self.is_free[window] &= ~fitting

    def _fitting(self, fit: Fit) -> tuple[tuple[slice, slice], np.ndarray]:
        """Return a window of the frame, and which of its pixels a fit explains."""
        (rows, columns), fitting = fit.seen.source, fit.kinds == FITS
        top, left = (
            rows.start + rows.step * fit.image.top,
            columns.start + rows.step * fit.image.left,
        )
        if rows.step > 1:
            fitting = fitting.repeat(rows.step, axis=0).repeat(rows.step, axis=1)
        window = slice(top, top + fitting.shape[0]), slice(left, left + fitting.shape[1])
        height, width = self.is_free[window].shape
        return window, fitting[:height, :width]

    def _has_outgrown(self, fit: Fit) -> bool:
        """Return whether a fit explains many unclaimed pixels that its mask lacks."""
        beyond = (fit.seen.unclaimed & ~fit.seen.own)[fit.image.window] & (fit.kinds == FITS)
        return bool(np.count_nonzero(beyond) > SAME_MASK * fit.seen.area)

    def _overlap(self, first: Fit, second: Fit) -> bool:
        motion = first.T_model_image @ invert(second.T_model_image)
        if np.linalg.norm(motion[:3, 3]) > (first.model.size + second.model.size) / 2:
            return False
        depth = max(first.tolerance, second.tolerance) + 0.01 * first.model.size
        return any(
            share_inside(tuple(a.model.surface), b.model.surface.surfels[:256], pose, depth)
            > MOST_INSIDE
            for a, b, pose in ((first, second, motion), (second, first, invert(motion)))
        )

    def _near(self, model: Model, T_model_image: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the free pixels whose depth is about that of a posed model."""
        image, pose = self.foreground.image, invert(T_model_image)
        points = transform_points(pose, model.surface.surfels[:200, :3])
        if points[:, 2].min() <= 0:
            return np.empty(0, int), np.empty(0, int)
        pixels, size = image.camera.project(points), (image.camera.width, image.camera.height)
        left, top = np.clip(pixels.min(axis=0) - 3, 0, np.subtract(size, 1)).astype(int).tolist()
        right, bottom = np.clip(pixels.max(axis=0) + 4, 1, size).astype(int).tolist()
        window = slice(top, bottom), slice(left, right)
        rendered = render(model.solid.mesh, pose, cropped(image.camera, *window))[0]
        with np.errstate(invalid="ignore"):
            near = np.abs(image.depth[window] - rendered) < 1.5 * self.tolerance_of(model)
        rows, columns = np.nonzero(near & self.is_free[window])
        return rows + top, columns + left
