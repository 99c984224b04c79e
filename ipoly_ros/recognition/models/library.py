"""The enrolled objects, and their index."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np

from ipoly_ros.errors import LibraryError
from ipoly_ros.geometry.poses import invert
from ipoly_ros.recognition.models.global_registration import gaps, global_registrations
from ipoly_ros.recognition.models.model import Model
from ipoly_ros.recognition.models.scans import VIEW_COUNT
from ipoly_ros.recognition.models.surface import EVEN_PREFIX
from ipoly_ros.recognition.proposals.index import Index

MAX_OBJECTS = 10_000

MOST_TWINS = 4
"""Laying one model on another takes as long as several views, so a view tries only a few."""

SENSOR_RESOLUTION = 0.001
"""Surfaces that lie within this many metres of each other look the same to a depth camera."""


class Library:
    """An unchanging set of models, by name. Those enrolled as scenery are kept apart."""

    def __init__(self, models: Iterable[Model] = ()) -> None:
        models = tuple(models)
        self.models = tuple(model for model in models if not model.scenery)
        self.scenery = tuple(model for model in models if model.scenery)
        self.names = tuple(model.name for model in self.models)
        self._by_name = dict(zip(self.names, self.models, strict=True))
        self._overlays: dict[tuple[str, str], np.ndarray | None] = {}
        self._twins: dict[str, dict[int, np.ndarray]] = {}
        self._profiles: dict[str, np.ndarray] = {}
        if len(self._by_name) < len(self.names):
            twice = next(name for name in self.names if self.names.count(name) > 1)
            raise LibraryError(f"two objects are named {twice!r}")
        if len(self.models) > MAX_OBJECTS:
            raise LibraryError(f"a library holds at most {MAX_OBJECTS} objects")

    def __len__(self) -> int:
        return len(self.models)

    def __iter__(self) -> Iterator[Model]:
        return iter(self.models)

    def __contains__(self, name: object) -> bool:
        return name in self._by_name

    def __getitem__(self, name: str) -> Model:
        if name not in self:
            raise LibraryError(f"the library has no object named {name!r}")
        return self._by_name[name]

    @cached_property
    def whole_views(self) -> Index:
        """The index of views in which nothing is hidden."""
        return Index([model.templates for model in self.models], slice(VIEW_COUNT))

    @cached_property
    def cut_views(self) -> Index:
        """The index of views that lack a part."""
        return Index([model.templates for model in self.models], slice(VIEW_COUNT, None))

    def _profile(self, model: Model) -> np.ndarray:
        """Return the spread of the surface along its principal axes, which no motion changes."""
        if model.name not in self._profiles:
            variances = np.linalg.eigvalsh(np.cov(model.surface.surfels[:EVEN_PREFIX, :3].T))
            self._profiles[model.name] = 2 * np.sqrt(np.abs(variances))
        return self._profiles[model.name]

    def lookalikes(self, name: str) -> list[str]:
        """Return the objects that a depth camera could not tell from one."""
        model = self[name]
        return [each.name for each in self.models if self.alike(model, each)]

    def alike(self, first: Model, second: Model) -> bool:
        """Return whether two of the models coincide, to within a depth camera's resolution."""
        return self._laid_on(first, second) is not None

    def twins(self, model: Model) -> dict[int, np.ndarray]:
        """Return the nearest look-alikes by number, each with the pose that lays a model on it."""
        if model.name not in self._twins:
            apart = np.array([self._apart(model, other) for other in self.models])
            nearest = np.argsort(apart)[:MOST_TWINS].tolist()
            poses = ((n, self._laid_on(self.models[n], model)) for n in nearest)
            self._twins[model.name] = {n: pose for n, pose in poses if pose is not None}
        return self._twins[model.name]

    def _apart(self, first: Model, second: Model) -> float:
        """Compare profiles: 1 or more means that the two are no look-alikes."""
        if first is second or abs(first.size - second.size) >= 3 * SENSOR_RESOLUTION:
            return np.inf
        allowed = 2 * SENSOR_RESOLUTION + 0.01 * min(first.size, second.size)
        return float(np.abs(self._profile(first) - self._profile(second)).max() / allowed)

    def _laid_on(self, fixed: Model, moving: Model) -> np.ndarray | None:
        if self._apart(fixed, moving) >= 1:
            return None
        first, second = sorted((fixed, moving), key=lambda model: model.name)
        if (first.name, second.name) not in self._overlays:
            self._overlays[first.name, second.name] = _coincidence(first, second)
        pose = self._overlays[first.name, second.name]
        return pose if pose is None or first is fixed else invert(pose)


def _coincidence(first: Model, second: Model) -> np.ndarray | None:
    def within(fixed: Model, moving: Model, pose: np.ndarray) -> bool:
        distances = gaps(fixed.surface, moving.surface, pose) / SENSOR_RESOLUTION
        return bool(np.mean(distances > 1) < 0.025 and np.mean(distances > 3) < 5e-4)

    for pose in global_registrations(first.surface, second.surface)[:8]:
        if within(first, second, pose) and within(second, first, invert(pose)):
            return np.asarray(pose)
    return None
