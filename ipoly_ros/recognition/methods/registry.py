"""The recognition methods, by name."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ipoly_ros.errors import SettingsError

if TYPE_CHECKING:
    from ipoly_ros.recognition.belief import Belief, RecognitionSettings
    from ipoly_ros.recognition.models.library import Library

METHODS = ("cascade", "coefficients", "invariants", "classes", "quadric")


def make_belief(method: str, library: Library, settings: RecognitionSettings) -> Belief:
    """Return an empty belief over the library's objects, which this method updates."""
    from ipoly_ros.recognition.belief import Belief

    if method not in METHODS:
        raise SettingsError(f"method must be one of {', '.join(METHODS)}, not {method!r}")
    if method == "cascade":
        return Belief(library, settings)
    from ipoly_ros.recognition.methods.belief import MethodBelief

    return MethodBelief(method, library, settings)
