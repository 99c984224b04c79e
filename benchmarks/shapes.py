"""Random parts, as exact meshes with sharp edges: overlapping blocks, rods, cones and balls."""

from __future__ import annotations

import numpy as np
import trimesh

from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.geometry.poses import make_pose


def generated_shapes(count: int, seed: int) -> dict[str, Mesh]:
    """Return parts of 4 to 25 cm, each made of two to four solids."""
    rng = np.random.default_rng(seed)
    return {f"part_{number}": _part(rng) for number in range(count)}


def _part(rng: np.random.Generator) -> Mesh:
    size = rng.uniform(0.04, 0.14)
    mesh = trimesh.util.concatenate([_solid(size, rng) for _ in range(rng.integers(2, 5))])
    return Mesh(mesh.vertices, mesh.faces)


def _solid(size: float, rng: np.random.Generator) -> trimesh.Trimesh:
    unit = [
        trimesh.creation.box,
        lambda: trimesh.creation.cylinder(0.5, 1.0),
        lambda: trimesh.creation.cone(0.5, 1.0).apply_translation((0, 0, -0.4)),
        lambda: trimesh.creation.icosphere(3, 0.5),
    ][rng.choice(4, p=[0.4, 0.3, 0.15, 0.15])]()
    axes = np.roll(np.diag(rng.uniform(0.25, 1.2, 3)), rng.integers(3), axis=0)
    return unit.apply_transform(make_pose(size * axes, size * rng.uniform(-0.22, 0.22, 3)))


def turned_shapes(count: int, seed: int) -> dict[str, Mesh]:
    """Return boxes, cans, eggs, bottles and bent bars: a rounded section swept along a profile."""
    rng = np.random.default_rng(seed)
    return {f"turned_{number}": _turned(rng) for number in range(count)}


def _turned(rng: np.random.Generator) -> Mesh:
    heights = -np.cos(np.linspace(0, np.pi, 41))
    radii = (1 - np.abs(heights) ** (power := rng.choice([2, 4, 30, 200]))) ** (1 / power)
    if rng.random() < 0.5:
        radii *= np.interp(heights, np.sort(rng.uniform(-1, 1, 4)), rng.uniform(0.35, 1.0, 4))
    solid = trimesh.creation.revolve(np.c_[radii, heights], sections=48)
    x, y, z = np.array(solid.vertices.T)
    power, turn = rng.choice([2, 2, 4, 40]), np.arctan2(y, x)
    widen = (np.abs(np.cos(turn)) ** power + np.abs(np.sin(turn)) ** power) ** (-1 / power)
    sides = rng.uniform(0.02, 0.09) * rng.uniform(0.3, 1.3, 3)
    sides[1] = sides[rng.integers(2)]
    bend = rng.choice([0, 0, 0.5]) * rng.random() * sides[2] / sides[0]
    return Mesh(np.c_[x * widen + bend * z**2, y * widen, z] * sides, solid.faces)


def warped(mesh: Mesh, error: float, rng: np.random.Generator) -> Mesh:
    """Return a mesh bent smoothly by about `error` metres, as a real part differs from its CAD."""
    frequencies = rng.normal(size=(3, 6)) * 5.0 / np.linalg.norm(mesh.extent)
    swings = np.sin(mesh.vertices @ frequencies + rng.uniform(0, 2 * np.pi, 6))
    return Mesh(
        mesh.vertices + error / np.sqrt(3) * swings @ rng.normal(size=(6, 3)), mesh.triangles
    )


def stretched(mesh: Mesh, rng: np.random.Generator) -> Mesh:
    """Return a mesh 10 to 30% longer or shorter along each axis: the next size of a product."""
    factors = np.exp(rng.choice([-1, 1], 3) * rng.uniform(0.1, 0.3, 3))
    return Mesh(mesh.vertices * (factors if rng.random() < 0.6 else factors[0]), mesh.triangles)
