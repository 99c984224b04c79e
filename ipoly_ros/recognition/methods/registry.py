"""The recognition methods, by name."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ipoly_ros.errors import SettingsError

if TYPE_CHECKING:
    from ipoly_ros.geometry.view import View
    from ipoly_ros.recognition.belief import RecognitionSettings
    from ipoly_ros.recognition.models.library import Library
    from ipoly_ros.recognition.recogniser import Recogniser

METHODS = ("cascade", "coefficients", "invariants", "classes", "quadric")


def make_belief(method: str, library: Library, settings: RecognitionSettings) -> Recogniser[View]:
    """Return an empty belief over the library's objects, which this method updates."""
    from ipoly_ros.recognition.belief import Belief

    if method not in METHODS:
        raise SettingsError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
    if method == "cascade":
        return Belief(library, settings)
    from ipoly_ros.recognition.methods.belief import MethodBelief

    return MethodBelief(method, library, settings)
