"""A view that brings its fits along, so that a belief need not search it again."""

from __future__ import annotations

from dataclasses import dataclass, field

from ipoly_ros.geometry.view import View
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.recognition.verification.finalists import Finalists


@dataclass(frozen=True, eq=False)
class FittedView(View):
    """A copy that `dataclasses.replace` makes has no fits, since they may no longer hold."""

    finalists: Finalists | None = field(default=None, init=False)

    @classmethod
    def of(cls, view: View, finalists: Finalists) -> FittedView:
        fitted = cls(view.points, view.T_world_sensor, view.scene, view.support)
        object.__setattr__(fitted, "finalists", finalists)
        return fitted


def finalists_of(view: View, library: Library) -> Finalists | None:
    """Return the fits that a view brings, if they are of this library."""
    finalists = view.finalists if isinstance(view, FittedView) else None
    return finalists if finalists is not None and finalists.library is library else None
