"""Which enrolled contour a curve is, and where: in any position, and partly missing."""

from __future__ import annotations

from collections.abc import Sequence

from numpy.typing import ArrayLike

from ipoly_ros.algebra.motions import MATCHINGS
from ipoly_ros.errors import LibraryError, SettingsError
from ipoly_ros.recognition.contours.model import ContourModel
from ipoly_ros.recognition.contours.search import find_matches, make_query
from ipoly_ros.recognition.contours.weighing import weigh
from ipoly_ros.recognition.methods.registry import METHODS
from ipoly_ros.recognition.result import Result

TOLERANCES = {"rigid": 0.014, "similarity": 0.028, "affine": 0.014}
"""The misfit at which a nearly whole contour is as probable as "none of these"."""


def recognize_contour(
    models: Sequence[ContourModel],
    points: ArrayLike,
    matching: str = "rigid",
    method: str = "cascade",
    confidence: float = 0.95,
    tolerance: float | None = None,
) -> Result:
    """Return the belief over the models for a curve (n, 2). Poses are 3x3, and never mirror.

    Args:
        matching: How the curve may differ from its model: `rigid`, `similarity` (at any scale)
            or `affine`.
        method: One of `registry.METHODS`, but for `quadric`.
        confidence: The probability that one model and one pose need to be `recognized`.
        tolerance: The RMS misfit beyond noise, as a share of the curve's size, at which it is
            as likely to be a stranger. The default depends on `matching`.
    """
    if matching not in MATCHINGS:
        raise SettingsError(f"matching must be one of {', '.join(MATCHINGS)}, not {matching!r}")
    tolerance = TOLERANCES[matching] if tolerance is None else tolerance
    if not 0.001 <= tolerance <= 0.2:
        raise SettingsError(f"tolerance must be between 0.001 and 0.2, not {tolerance}")
    if method not in METHODS or method == "quadric":
        choices = ", ".join(name for name in METHODS if name != "quadric")
        raise SettingsError(f"for contours, method must be one of {choices}, not {method!r}")
    if not 0 < confidence <= 1:
        raise SettingsError(f"confidence must be between 0 and 1, not {confidence}")
    if not models:
        raise LibraryError("the library holds no contours")
    query = make_query(points, matching)
    if method == "cascade":
        return weigh(find_matches(models, query), query, confidence, tolerance)
    from ipoly_ros.recognition.contours.methods import apply_method

    return apply_method(method, models, query, confidence, tolerance)
