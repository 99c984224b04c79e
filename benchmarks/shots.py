"""Frames with their ground truth: read from BOP scenes, or simulated and kept between runs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from benchmarks.data import fingerprint, kept
from ipoly_ros import DepthImage, Frame, InputError, Mesh
from ipoly_ros.geometry.poses import invert, look_at, make_pose, transform_points
from ipoly_ros.geometry.raster import render
from ipoly_ros.io.recordings.bop import BopScene
from ipoly_ros.simulation.machined import Part
from ipoly_ros.simulation.pile import Pile
from ipoly_ros.simulation.rangefinder import Rangefinder, RangefinderSettings
from ipoly_ros.simulation.stage import Placed
from ipoly_ros.simulation.tabletop import arrange, dropped_pose

SIMULATING = ("ipoly_ros/simulation/**/*.py", "benchmarks/shots.py")
KINDS = {"scanner": "structured_light", "stereo": "stereo", "time of flight": "time_of_flight"}
DISTANCE = 0.55
ON_A_TRAY = 6
IN_SIGHT = (0.5, 0.37)
"""The tangents, across and down, within which every kind of camera measures."""


@dataclass(frozen=True, eq=False)
class Shot:
    """A depth image, its objects in the fixed frame, and the share of each that is visible.

    The mask labels the objects from 1.
    """

    image: DepthImage
    mask: np.ndarray
    T_world_sensor: np.ndarray
    parts: Sequence[Placed]
    visible: Sequence[float]

    def in_sensor(self, number: int) -> np.ndarray:
        """Return an object's `T_sensor_model`."""
        return invert(self.T_world_sensor) @ self.parts[number].T_world_model

    @property
    def posed(self) -> Frame:
        """The frame at its pose, with no mask."""
        return Frame(self.image, self.T_world_sensor)


def recorded(folder: Path, meshes: Mapping[str, Mesh]) -> Iterator[Shot]:
    """Yield the frames of a BOP scene. One with no camera pose is its own fixed frame."""
    scene = BopScene(folder)
    for number in scene.numbers:
        image, truths, pose = scene.image(number), scene.truth(number), np.eye(4)
        with suppress(InputError):
            pose = scene.sensor_pose(number)
        labels = np.zeros(image.depth.shape, np.uint8)
        for instance, mask in scene.masks(number).items():
            labels[mask] = instance + 1
        parts = [Placed(t.name, meshes[t.name], pose @ t.T_sensor_model) for t in truths]
        yield Shot(image, labels, pose, parts, [truth.visible for truth in truths])


def meshes_of(parts: Mapping[str, Part]) -> dict[str, Mesh]:
    return {name: part.mesh for name, part in parts.items()}


def camera(sensor: str, scale: float = 1.0) -> RangefinderSettings:
    """Return one of the `KINDS` over a table, for scenes `scale` times the usual size."""
    return RangefinderSettings.of_kind(KINDS[sensor], 0.5 * scale).updated({"table": True})


def shoot(
    parts: Sequence[Placed],
    settings: RangefinderSettings,
    pose: np.ndarray,
    rng: np.random.Generator,
    scenery: Sequence[Mesh] = (),
) -> Shot:
    surfaces = [part.surface for part in parts]
    frame = Rangefinder(surfaces, settings, int(rng.integers(2**31)), scenery).capture(pose)
    whole = [np.isfinite(render(each, invert(pose), settings.camera)[0]).sum() for each in surfaces]
    seen = np.bincount(frame.mask.ravel(), minlength=len(parts) + 1)[1:]
    visible = (seen / np.maximum(whole, 1)).tolist()
    return Shot(frame.data, frame.mask.astype(np.uint8), pose, parts, visible)


def from_above(target: np.ndarray, distance: float, rng: np.random.Generator) -> np.ndarray:
    """Return a sensor's pose at 55 to 90 degrees above a point."""
    turn, rise = rng.uniform(0, 2 * np.pi), np.radians(rng.uniform(55, 90))
    way = np.array([np.cos(rise) * np.cos(turn), np.cos(rise) * np.sin(turn), np.sin(rise)])
    return look_at(target + distance * way, target)


def trays(
    meshes: Mapping[str, Mesh],
    sensor: str,
    views: int,
    seed: int,
    scale: float = 1.0,
    each: int = ON_A_TRAY,
) -> Iterator[Shot]:
    """Yield tables with `each` dropped parts that lie apart, up to `views` parts in all."""

    def tray(chosen: dict[str, Mesh], rng: np.random.Generator) -> Shot:
        usual = [Mesh(mesh.vertices / scale, mesh.triangles) for mesh in chosen.values()]
        poses = [
            make_pose(p[:3, :3], scale * p[:3, 3])
            for p in arrange(usual, rng, touching=0, rest=dropped_pose)
        ]
        parts = [Placed(*item, pose) for item, pose in zip(chosen.items(), poses, strict=True)]
        pose = from_above(np.zeros(3), scale * DISTANCE, rng)
        points = transform_points(invert(pose), np.vstack([p.surface.vertices for p in parts]))
        pose[:3, 3] -= pose[:3, 2] * max(
            np.max(np.abs(points[:, :2]) / IN_SIGHT - points[:, 2:]), 0
        )
        return shoot(parts, camera(sensor, scale), pose, rng)

    for number in range(-(-views // min(each, len(meshes)))):
        yield _kept_shot(("tray", sensor, scale), meshes, each, [seed, number], tray)


def bins(
    meshes: Mapping[str, Mesh], sensor: str, count: int, seed: int, kinds: int = 1, parts: int = 20
) -> Iterator[Shot]:
    """Yield bins, each of a few kinds of part, from overhead."""

    def pile(chosen: dict[str, Mesh], rng: np.random.Generator) -> Shot:
        pile = Pile.drop(chosen, parts, rng)
        pose = pile.overhead(rng, max(DISTANCE, pile.working_distance))
        return shoot(pile.parts, camera(sensor), pose, rng, [pile.bin])

    for number in range(count):
        yield _kept_shot(("bin", sensor, parts), meshes, kinds, [seed, number], pile)


def in_turn(meshes: Mapping[str, Mesh], count: int, seed: int, number: int) -> dict[str, Mesh]:
    """Deal the next `count` meshes from a pack, which is shuffled whenever it runs out."""
    deal, first = divmod(number, -(-len(meshes) // count))
    names = np.random.default_rng([seed, deal]).permutation(list(meshes)).tolist()
    return {name: meshes[name] for name in (names * 2)[first * count :][:count]}


def _kept_shot(
    key: tuple,
    meshes: Mapping[str, Mesh],
    count: int,
    seeds: list[int],
    make: Callable[[dict[str, Mesh], np.random.Generator], Shot],
) -> Shot:
    chosen = in_turn(meshes, count, *seeds)
    key += (seeds, [(name, fingerprint(mesh)) for name, mesh in chosen.items()])
    shot = kept(key, SIMULATING, lambda: make(chosen, np.random.default_rng([*seeds, 1])))
    return replace(shot, parts=[replace(part, mesh=meshes[part.name]) for part in shot.parts])
