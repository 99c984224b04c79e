"""Searched views of many objects by many simulated sensors, which calibration is fitted to."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.data import ycb_library, ycb_meshes
from benchmarks.families import held_out, without_each_family
from benchmarks.queries import Shot, simulate
from benchmarks.shapes import generated_shapes, stretched, turned_shapes, warped
from ipoly_ros.errors import InputError
from ipoly_ros.geometry.camera import Camera
from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.recognition.models.enrolment import enroll
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.recognition.observation.observation import Observation, observe
from ipoly_ros.recognition.registration.hypotheses import PoseHypotheses
from ipoly_ros.recognition.search import search

KINDS = {"whole": 0.5, "hidden": 0.34, "clutter": 0.08, "window": 0.08}
RANGES = {"hidden": (0.1, 0.6), "clutter": (0.03, 0.2), "window": (0.2, 0.7)}
BACKDROPS = {"none": 0.3, "cloud": 0.15, "wall": 0.2, "table": 0.35}
SOURCES = {"own": 0.55, "left out": 0.17, "generated": 0.16, "stretched": 0.12}
EXACT_SHARE = 0.4
MATCHING_SHARE = 0.45
SHAPE_SEED = 77


@dataclass(frozen=True)
class Trial:
    """A view of the object `name` at `pose`, and the best fits of it in `library`."""

    name: str
    source: str
    shot: Shot
    pose: np.ndarray
    library: Library
    observation: Observation
    fits: PoseHypotheses

    @property
    def stranger(self) -> bool:
        return self.source != "own"

    @property
    def own(self) -> np.ndarray:
        """Which fits are of the true object."""
        return (np.array(self.library.names)[self.fits.model_ids] == self.name) & (
            not self.stranger
        )


def _draw(shares: dict[str, float], rng: np.random.Generator) -> str:
    return str(rng.choice(list(shares), p=list(shares.values())))


def random_shot(mesh: Mesh, rng: np.random.Generator) -> Shot:
    """Draw a camera just wide enough for the mesh, its noise, and what spoils the view."""
    size, focal = float(np.linalg.norm(mesh.extent)), rng.uniform(450, 1100)
    distance = max(rng.uniform(0.35, 0.8) * max(1.0, focal / 750), 1.2 * size)
    side = int(min(1.7 * size * focal / distance + 30, 420))
    shot = Shot(
        Camera(side, side, focal, focal, side / 2, side / 2),
        distance,
        noise=rng.choice([1e-4, 3e-4, 6e-4, 1e-3, 1e-3, 2e-3, 3e-3]),
        step=rng.choice([0.0, 0.001], p=[0.8, 0.2]),
        flawed=rng.random() < 0.3,
        ragged=rng.random() < 0.4,
        backdrop=_draw(BACKDROPS, rng),
        segmented=rng.random() < 0.6,
        off_axis=0.0,
    )
    if rng.random() < MATCHING_SHARE:
        shot = replace(
            shot,
            noise=rng.choice([3e-5, 5e-5, 1e-4, 2e-4]),
            ripple=np.exp(rng.uniform(np.log(5e-4), np.log(1.8e-3))),
            flawed=False,
            backdrop=shot.backdrop if rng.random() < 0.5 else "table",
            mask_error=rng.choice([0.0, 0.001, 0.002]),
        )
    kind = _draw(KINDS, rng)
    return replace(shot, **{kind: rng.uniform(*RANGES[kind])}) if kind in RANGES else shot


@cache
def _made(count: int, seed: int) -> dict[str, Mesh]:
    return generated_shapes(count, seed) | turned_shapes(count, seed)


@cache
def worlds(data: Path) -> list[tuple[dict[str, Mesh], Library, dict[str, Library]]]:
    """Return scanned and exact objects: the meshes to look at, their library, and for each mesh
    a library without its kin."""
    meshes, scanned = ycb_meshes(data), ycb_library(data)
    tuning = {name: mesh for name, mesh in meshes.items() if name not in held_out(meshes)}
    shapes = _made(30, SHAPE_SEED)
    exact = Library(enroll(*item) for item in shapes.items())
    without = {name: rest for kin, rest in without_each_family(scanned) for name in kin}
    return [(tuning, scanned, without), (shapes, exact, dict.fromkeys(shapes, scanned))]


def trials(data: Path, count: int, seed: int) -> Iterator[Trial]:
    """Search views of the library's own objects, and of strangers of three kinds."""
    rng, others = np.random.default_rng(seed), list(_made(400, SHAPE_SEED + 1).values())
    for _ in range(count):
        meshes, library, without = worlds(data)[int(rng.random() < EXACT_SHARE)]
        name, source = str(rng.choice(list(meshes))), _draw(SOURCES, rng)
        mesh = others[rng.integers(len(others))] if source == "generated" else meshes[name]
        mesh = stretched(mesh, rng) if source == "stretched" else mesh
        mesh = warped(mesh, rng.choice([0.0, 0.0, 1e-4, 2.5e-4]), rng)
        library = without[name] if source == "left out" else library
        shot = random_shot(mesh, rng)
        query = simulate(name, mesh, shot, rng)
        try:
            observation = observe(query.view)
        except InputError:
            continue
        yield Trial(
            name, source, shot, query.pose, library, observation, search(library, observation)
        )
