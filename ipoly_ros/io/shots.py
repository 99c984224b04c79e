"""What every kind of input is read into."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ipoly_ros.errors import InputError, SettingsError
from ipoly_ros.geometry.view import Frame
from ipoly_ros.io.units import UNITS

_CLOUDS = {"units", "viewpoint"}
_IMAGES = {"units", "camera", "lens", "depth_scale"}
_BAGS = {"topic", "fixed_frame", "sensor_frame"}
OPTIONS_OF = {
    "a contour": set(),
    "a whole object": {"units"},
    "a cloud": _CLOUDS,
    "a depth image": _IMAGES | {"mask"},
    "a BOP scene": _IMAGES,
    "a bag of clouds": _CLOUDS | _BAGS,
    "a bag of depth images": _IMAGES | _BAGS,
}
"""The options that take effect on each sort of input. The others are refused."""

_SORTS = {
    "geometry": ["a cloud"],
    "depth": ["a depth image"],
    "scene": ["a BOP scene"],
    "bag": ["a bag of clouds", "a bag of depth images"],
}
_EXCLUSIVE = (("units", "depth_scale"), ("mask", "segment"), ("viewpoint", "sensor_frame"))


@dataclass(frozen=True)
class ReadOptions:
    """What the inputs do not say themselves. The command line's options have the same names.

    Attributes:
        posed: Whether every frame must be placed in a fixed frame, to be fused with others.
        segment: Whether to ignore masks, and to take a cloud for a scene.
    """

    posed: bool = False
    segment: bool = False
    units: str | None = None
    viewpoint: tuple[float, float, float] | None = None
    camera: str | None = None
    lens: str | None = None
    depth_scale: float | None = None
    mask: str | None = None
    topic: str | None = None
    fixed_frame: str | None = None
    sensor_frame: str | None = None

    def __post_init__(self) -> None:
        for first, second in _EXCLUSIVE:
            if getattr(self, first) and getattr(self, second):
                raise SettingsError(f"give {_flag(first)} or {_flag(second)}, not both")

    @property
    def scale(self) -> float | None:
        """The metres in one stored unit, if the user has said."""
        return UNITS[self.units] if self.units else self.depth_scale

    def check(self, sort: str) -> None:
        """Refuse the options that would have no effect on one of `OPTIONS_OF`."""
        names = set.union(*OPTIONS_OF.values()) - OPTIONS_OF[sort]
        idle = sorted(name for name in names if getattr(self, name) is not None)
        idle += ["segment"] * (self.segment and sort == "a contour")
        if idle:
            raise InputError(f"{' and '.join(map(_flag, idle))} cannot be used on {sort}")

    def among(self, kind: str, kinds: Iterable[str]) -> ReadOptions:
        """Return the options for one kind of input, less those meant for the rest of its batch."""

        def taken(*some: str) -> set[str]:
            return {name for each in some for sort in _SORTS[each] for name in OPTIONS_OF[sort]}

        unset: dict[str, Any] = dict.fromkeys(taken(*kinds) - taken(kind))
        return replace(self, **unset)


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


@dataclass(frozen=True, eq=False)
class Shot:
    """One measurement of an input.

    Attributes:
        data: A frame, or a contour's points (n, 2).
        masks: By instance number, if the input marks its objects. They may overlap.
        whole: Whether all the points belong to one object.
        lone: Whether pieces that stand on no support may be one object, as in a cut-out cloud.
        fields: What a result says of where it came from, such as `frame`.
    """

    data: Frame | np.ndarray
    masks: Mapping[int, np.ndarray] | None = None
    whole: bool = False
    lone: bool = False
    fields: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Series:
    """An input's shots. Each is read by a call, so one that is bad stops none of the others."""

    count: int
    readers: Iterable[Callable[[], Shot]]
