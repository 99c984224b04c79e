"""How many true candidates survive the first screen: against a polynomial, or the fine surface."""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np

from benchmarks.data import ycb_library, ycb_meshes
from benchmarks.queries import Shot
from benchmarks.recognition import views_of
from ipoly_ros.algebra.polynomial import Polynomial
from ipoly_ros.estimation.fits import fit_gradient_one
from ipoly_ros.geometry.poses import from_motions, invert, make_pose, transform_points
from ipoly_ros.recognition.observation.observation import observe
from ipoly_ros.recognition.proposals.index import Seeds
from ipoly_ros.recognition.registration.levels import CLOSE, ROUGH, fit

DEGREES = (4, 8)
PROPOSED, KEPT = 64, 4


def align_to(polynomial: Polynomial, points: np.ndarray, pose: np.ndarray, radius: float) -> float:
    """Take the screen's robust Gauss-Newton steps on f / |grad f|, in place. Return the misfit."""
    damping = 3e-3 * len(points) * np.diag([radius**2] * 3 + [1.0] * 3)
    for _ in range(ROUGH.steps):
        moved = transform_points(pose, points)
        normals, residuals = polynomial.gradient(moved), polynomial.distance(moved)
        normals /= np.linalg.norm(normals, axis=1, keepdims=True)
        rows = np.hstack([np.cross(moved, normals), normals])
        weighted = rows.T / (1 + (residuals / (3 * np.median(np.abs(residuals)))) ** 2)
        step = np.linalg.solve(weighted @ rows + damping, -weighted @ residuals)
        pose[:] = from_motions(step[None])[0] @ pose
    residuals = polynomial.distance(transform_points(pose, points))
    return float(np.log1p((residuals / (0.03 * radius)) ** 2).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    data = parser.parse_args().data
    library = ycb_library(data)
    surfels = [model.surface.surfels[:3000].astype(float) for model in library]
    screens = {
        f"degree {degree}": [
            fit_gradient_one(s[:, :3], s[:, 3:], degree).polynomial for s in surfels
        ]
        for degree in DEGREES
    }
    survived: dict[str, list[bool]] = {name: [] for name in (*screens, "fine surface")}
    for query in views_of(ycb_meshes(data), Shot(), 1, 3):
        observation, own = observe(query.view), library.names.index(query.name)
        truth = make_pose(None, -library[query.name].centre) @ invert(query.pose)
        start = Seeds(np.array([own]), (truth @ observation.T_world_data)[None])
        bar = fit(library, observation, start, CLOSE).costs[0] + 8
        seeds = library.whole_views.propose(
            observation.signature, observation.centroid, PROPOSED, 6
        )
        rough = fit(library, observation, seeds, ROUGH)
        screened = {"fine surface": (rough.poses, rough.costs)}
        for name, polynomials in screens.items():
            poses, points = seeds.poses.copy(), observation.points[: ROUGH.points, :3].astype(float)
            pairs = zip(seeds.model_ids, poses, strict=True)
            screened[name] = (
                poses,
                [align_to(polynomials[k], points, pose, observation.radius) for k, pose in pairs],
            )
        for name, (poses, costs) in screened.items():
            kept = np.argsort(costs)[:KEPT]
            close = fit(library, observation, Seeds(seeds.model_ids[kept], poses[kept]), CLOSE)
            survived[name].append(bool(np.any((close.model_ids == own) & (close.costs < bar))))
    for name, hits in survived.items():
        print(
            f"{name}: the true pose is among the best {KEPT} of {PROPOSED} in {np.mean(hits):.0%}"
        )


if __name__ == "__main__":
    main()
