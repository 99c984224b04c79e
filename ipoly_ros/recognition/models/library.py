"""The enrolled objects, and their index."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from ipoly_ros.errors import LibraryError
from ipoly_ros.geometry.poses import invert
from ipoly_ros.recognition.models.global_registration import near_overlays
from ipoly_ros.recognition.models.lookalikes import Profile, apart, coincidence
from ipoly_ros.recognition.models.model import Model
from ipoly_ros.recognition.models.scans import VIEW_COUNT
from ipoly_ros.recognition.proposals.index import Index

MAX_OBJECTS = 10_000

MOST_TWINS = 4
"""Laying one model on another takes as long as several views, so a view tries only a few."""


class Library:
    """An unchanging set of models, by name. Those enrolled as scenery are kept apart."""

    def __init__(self, models: Iterable[Model] = ()) -> None:
        models = tuple(models)
        self.models = tuple(model for model in models if not model.scenery)
        self.scenery = tuple(model for model in models if model.scenery)
        self.names = tuple(model.name for model in self.models)
        self._by_name = dict(zip(self.names, self.models, strict=True))
        self._overlays: dict[tuple[str, str], np.ndarray | None] = {}
        self._relatives: dict[int, tuple[np.ndarray, np.ndarray]] = {}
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
    def extremes(self) -> tuple[float, float, float]:
        """About the least thickness of any object, and the least and greatest size."""
        sizes = [model.size for model in self.models] or [np.inf]
        spreads = (np.cov(model.surface.surfels[:256, :3].T) for model in self.models)
        thinnest = min((2 * abs(np.linalg.eigvalsh(s)[0]) ** 0.5 for s in spreads), default=np.inf)
        return float(thinnest), min(sizes), max(sizes) if self.models else 0.0

    @cached_property
    def of_scenery(self) -> Library:
        """The scenery, as a library that can be searched."""
        return Library(replace(model, scenery=False) for model in self.scenery)

    @cached_property
    def whole_views(self) -> Index:
        """The index of views in which nothing is hidden."""
        return Index([model.templates for model in self.models], slice(VIEW_COUNT))

    @cached_property
    def cut_views(self) -> Index:
        """The index of views that lack a part."""
        return Index([model.templates for model in self.models], slice(VIEW_COUNT, None))

    @cached_property
    def _profiles(self) -> dict[str, Profile]:
        return {model.name: Profile.of(model) for model in self.models}

    @cached_property
    def _measures(self) -> np.ndarray:
        return np.array([profile.measures for profile in self._profiles.values()])

    def lookalikes(self, name: str) -> list[str]:
        """Return the objects that a depth camera could not tell from one."""
        model = self[name]
        near = (self.models[n] for n in sorted(self._nearest(model)))
        return [each.name for each in near if self.alike(model, each)]

    def alike(self, first: Model, second: Model) -> bool:
        """Return whether two of the models coincide, to within a depth camera's resolution."""
        return self._laid_on(first, second) is not None

    def relatives(self, model_id: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the numbers of the models that lie nearly on one, and each `T_other_model`.

        They are its look-alikes and, for a designed part, the likes of its other hand.
        """
        if model_id not in self._relatives:
            model, numbers, poses = self.models[model_id], [], [np.empty((0, 4, 4))]
            for number in self._nearest(model)[:MOST_TWINS]:
                other = self.models[number]
                if model.exact and other.exact:
                    poses.append(
                        near_overlays(other.surface, model.surface, model.size)[:MOST_TWINS]
                    )
                elif (pose := self._laid_on(other, model)) is not None:
                    poses.append(pose[None])
                else:
                    continue
                numbers += [number] * len(poses[-1])
            self._relatives[model_id] = np.array(numbers, int), np.concatenate(poses)
        return self._relatives[model_id]

    def _nearest(self, model: Model) -> list[int]:
        """Return the numbers of the others whose profiles are like a model's, nearest first."""
        distances = apart(self._profiles[model.name].measures, self._measures)
        near = np.flatnonzero(distances < 1)
        return [
            n for n in near[np.argsort(distances[near])].tolist() if self.models[n] is not model
        ]

    def _laid_on(self, fixed: Model, moving: Model) -> np.ndarray | None:
        one, other = (self._profiles[model.name].measures for model in (fixed, moving))
        if fixed is moving or apart(one, other[None])[0] >= 1:
            return None
        first, second = sorted((fixed, moving), key=lambda model: model.name)
        if (first.name, second.name) not in self._overlays:
            profiles = self._profiles[first.name], self._profiles[second.name]
            self._overlays[first.name, second.name] = coincidence(first, second, profiles)
        pose = self._overlays[first.name, second.name]
        return pose if pose is None or first is fixed else invert(pose)
