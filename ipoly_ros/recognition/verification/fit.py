"""One posed model, registered with one view at full resolution and compared with every pixel."""

from __future__ import annotations

import math
from functools import cached_property
from weakref import WeakKeyDictionary

import numpy as np

from ipoly_ros.geometry.poses import invert, make_pose
from ipoly_ros.perception.pinhole_image import cropped
from ipoly_ros.recognition.models.model import Model
from ipoly_ros.recognition.observation.object_image import ObjectImage
from ipoly_ros.recognition.registration.dense import least_scale, register
from ipoly_ros.recognition.verification import pixel_statistics as pixels
from ipoly_ros.recognition.verification.overflow import flush_pixels
from ipoly_ros.recognition.verification.residual_image import (
    BESIDE,
    BLANK,
    FAR,
    FITS,
    HIDDEN,
    SEEN_THROUGH,
    UNEXPLAINED,
    ResidualImage,
    residual_image,
)
from ipoly_ros.recognition.verification.weights import weights

OUTLIER = 4.0
"""A residual of this many standard deviations contradicts the model."""

FEW_PIXELS = 3

FEATURES, FAULTS = 53, 35
"""How many features a fit has, and how many, from the first on, can only speak against it."""

FACETS = 4e-4
"""The facets of a mesh seem to hold a motion that its curved faces leave free, with up to this
share of the information on the firmest."""

RANGE_ERROR = 0.003
"""A sensor whose pixels share errors also misjudges every range by about this share."""


class Fit:
    """The pose is refined at once, and the pixels are compared when first needed.

    Attributes:
        model_id: The model's number in its library.
        contrasts: What has been found of this fit beside each rival, which `rivals` keeps.
    """

    def __init__(
        self, model_id: int, model: Model, seen: ObjectImage, T_model_image: np.ndarray
    ) -> None:
        self.model_id, self.model, self.seen = model_id, model, seen
        self.registration = register(model, seen, T_model_image)
        self.contrasts: WeakKeyDictionary[Fit, np.ndarray] = WeakKeyDictionary()

    @property
    def T_model_image(self) -> np.ndarray:
        """The pose, to the model's centred frame."""
        return self.registration.T_model_image

    @cached_property
    def T_model_sensor(self) -> np.ndarray:
        return self.T_model_image @ invert(self.seen.image.T_sensor_image)

    @property
    def T_sensor_file(self) -> np.ndarray:
        """The pose of the model file's own frame."""
        return invert(self.T_model_sensor) @ make_pose(None, -self.model.centre)

    @cached_property
    def tolerance(self) -> float:
        """The least distance from the model that contradicts it."""
        matters = self.model.detail if self.model.exact else 3 * self.model.tolerance
        return max(OUTLIER * self.registration.scale, matters, 0.5 * self.seen.pixel)

    @property
    def sharpness(self) -> float:
        """1 if the errors of neighbouring pixels are independent, and towards 0 as edges smear."""
        return 1.0 / (1.0 + (2 * self.registration.shared / self.seen.pixel) ** 2)

    @property
    def resolution(self) -> float:
        """The smallest difference from the model that would have shown, in depth and across."""
        return max(self.tolerance, 2 * self.seen.pixel + 6 * self.registration.shared)

    @cached_property
    def image(self) -> ResidualImage:
        return residual_image(self.model, self.seen, self.T_model_image)

    @cached_property
    def kinds(self) -> np.ndarray:
        """What each pixel of `image` says."""
        image = self.image
        kinds = pixels.kinds_of(
            image.residuals, self.seen.own, image.top, image.left, self.tolerance
        )
        beside = image.residuals == -FAR
        if np.count_nonzero(beside) > FEW_PIXELS:
            kinds[beside & ~self.overflow(kinds == FITS, beside, max(kinds.shape))] = BESIDE
        return kinds

    def overflow(self, fitting: np.ndarray, allowed: np.ndarray, reach: int) -> np.ndarray:
        """Return those pixels of `image` that continue a face, up to `reach` from a fitting one."""
        window, image = self.image.window, self.seen.image
        depth, lens = image.depth[window].copy(), cropped(image.camera, *window).lens
        model = self.image.triangles, self.model.solid.planes, self.T_model_image
        return flush_pixels(depth, fitting, allowed, *model, lens, 0.75 * self.tolerance, reach)

    @cached_property
    def squares(self) -> np.ndarray:
        return pixels.squares(self.kinds)

    @cached_property
    def spread(self) -> tuple[float, float, float]:
        return pixels.spread_of(self.image.residuals, self.kinds)

    @property
    def residual(self) -> float:
        """The root-mean-square distance from the model of the points that it explains."""
        return self.spread[0]

    @property
    def visible(self) -> float:
        """The share of the model's image that nothing else hides."""
        covered = max(np.count_nonzero(self.image.rendered < np.inf), 1)
        return float((1.0 - self.squares[HIDDEN, 0] / covered) * (1.0 - self.image.outside))

    @property
    def contradicted(self) -> float:
        """The pixels that speak against the fit, but for slivers, as a share of the object's."""
        wrong = self.squares[[SEEN_THROUGH, UNEXPLAINED, BESIDE, BLANK], 1]
        return float(wrong @ (1.0, 1.0, 1.0, 0.1)) / self.seen.area

    @cached_property
    def misfit(self) -> float:
        """A rough measure of what the fit gets wrong, by which a view's best fit is chosen."""
        lacking = 1.0 - self.squares[FITS, 0] / self.seen.area
        scale = math.log(self.registration.scale / least_scale(self.seen))
        return float(self.contradicted + 0.1 * lacking + 0.2 * scale)

    @cached_property
    def odds(self) -> float:
        """The log-odds that the view is of something else than this model at this pose."""
        return float(weights().open_set.log_odds(self.features))

    @cached_property
    def features(self) -> np.ndarray:
        """What the odds are judged by: the `FAULTS`, then what may speak either way."""
        seen, model, squares, scale = self.seen, self.model, self.squares, self.registration.scale
        area, least, (_, usual_block, worst_block) = seen.area, least_scale(seen), self.spread
        image, reach = self.image, self.tolerance + 0.5 * seen.pixel
        outline = pixels.outline_counts(
            image.rendered, self.kinds, seen.image.depth, image.top, image.left, reach
        )
        outline = outline[:-1] / max(outline[-1], 1.0) + 0.02
        wrong = squares[[SEEN_THROUGH, UNEXPLAINED]]
        blocks = (max(round(math.sqrt(area) / across), 2) for across in (20, 8))
        faults = [
            (100 * squares[BLANK, 1] / area + 1) ** (self.sharpness * (1 - seen.measured_around)),
            *(wrong[:, [1, 2]].ravel() + 1) ** (self.sharpness * model.exact),
            *(wrong[:, : pixels.LARGEST] / area + (4e-3, 2e-3, 1e-3, 1e-3, 1e-3)).ravel(),
            *(wrong[:, [1, 2, pixels.LARGEST]] + 1).ravel(),
            *squares[BESIDE, [0, 2, 4]] / area + (4e-3, 1e-3, 1e-3),
            *squares[BLANK, [1, 4]] / area + 0.005,
            squares[BLANK, pixels.LARGEST] + 2,
            scale / math.hypot(least, model.tolerance),
            scale / (seen.noise.total + model.tolerance + 0.1 * seen.pixel),
            scale / (seen.pixel * math.sqrt(area)) + 0.002,
            usual_block / scale + 0.1,
            worst_block / scale + 0.3,
            self.registration.edge_error + 0.35 * (not self.registration.edge_error),
            (image.sunk + self.tolerance) / self.tolerance,
            outline[pixels.FLUSH],
        ]
        either_way = [
            *outline[[pixels.STEP, pixels.IN_FRONT, pixels.NO_DEPTH]],
            squares[FITS, 0] / area + 0.1,
            squares[HIDDEN, 1] / area + 0.05,
            image.outside + 0.05,
            area + 50,
            scale / seen.pixel,
            seen.noise.white / seen.pixel + 0.03,
            seen.noise.smooth / least + 0.2,
            seen.measured_around + 0.1,
            1 + model.exact,
            1 + (model.tolerance > 0),
            *self._stiffness() + 0.003,
            *(
                pixels.relief_explained(image.rendered, image.residuals, self.kinds, block, scale)
                for block in blocks
            ),
        ]
        return np.log([*faults, *either_way])

    def _stiffness(self) -> np.ndarray:
        """Return how firmly the view holds its three loosest motions, relative to its firmest.

        Many objects share a plane or a sphere, and those slide in themselves.
        """
        stiffness = self._principal[0]
        return np.abs(stiffness[:3]) / (stiffness[-1] + 1e-12)

    @cached_property
    def _principal(self) -> tuple[np.ndarray, np.ndarray]:
        """The information's principal values, least first, and motions, all on one scale."""
        lengths = np.array([4 / self.model.size] * 3 + [1.0] * 3)
        values, motions = np.linalg.eigh(self.registration.information * np.outer(lengths, lengths))
        return values, lengths[:, None] * motions

    @cached_property
    def covariance(self) -> np.ndarray:
        """Of a small turn and shift in the model's frame, if the sensor judges ranges rightly."""
        values, motions = self._principal
        values = np.maximum(values - FACETS * values[-1], 0.0) + 16 / self.model.size**2
        shift = np.diag([0.0] * 3 + [0.1 * self.registration.shared**2] * 3)
        return (motions / values) @ motions.T + shift

    @cached_property
    def whole_covariance(self) -> np.ndarray:
        """The same, with the error of range that moves a whole view along its rays."""
        eye, shared = self.T_model_image[:3, 3], self.registration.shared
        in_range = (1.0 - self.sharpness) * RANGE_ERROR**2 + shared**2 / (eye @ eye)
        covariance = self.covariance.copy()
        covariance[3:, 3:] += in_range * np.outer(eye, eye)
        return covariance
