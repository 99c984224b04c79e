"""The loop with the camera on a UR5e, among posts, cartons, panels and bin walls.

Every trajectory is checked apart from the planner's own model: the URDF library places the true
surfaces of the links, which are measured against the true solids, the table and each other.
"""

from __future__ import annotations

import argparse
import itertools
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from scipy.spatial import cKDTree

from benchmarks.data import ycb_library
from benchmarks.scenes import is_right, random_scene
from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.geometry.poses import invert, look_at, transform_points
from ipoly_ros.geometry.view import Frame
from ipoly_ros.loop import Loop, Status
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.robot.arm import Arm
from ipoly_ros.robot.settings import ArmSettings
from ipoly_ros.robot.trajectory import Trajectory
from ipoly_ros.simulation.furniture import SIZES, Box, random_furniture
from ipoly_ros.simulation.objects import demo_objects
from ipoly_ros.simulation.rangefinder import Rangefinder, RangefinderSettings
from ipoly_ros.simulation.stage import demo_library
from ipoly_ros.simulation.tabletop import arrange

CENTRE = (0.55, 0.0)
START = look_at((0.35, 0.0, 0.6), (*CENTRE, 0.0))
SENSOR = RangefinderSettings(table=True, table_size=3.0, hand_eye_error=0.002)
CONTACT = 0.005
"""Sampled surfaces nearer than this count as a contact (m)."""
FAR = 0.08
"""Greater distances are not measured, and no furniture is put nearer to the arm (m)."""
STRIDE = 0.02
"""The most that a joint turns between two checked postures (rad)."""
IN_VIEW = 0.001
"""Each piece of furniture fills at least this share of the first image."""


@dataclass
class Tally:
    """What happened in all scenes so far."""

    counts: Counter[str] = field(default_factory=Counter)
    nearest: dict[str, float] = field(default_factory=dict)

    def note_distances(self, distances: dict[str, float]) -> None:
        self.counts["moves with a contact"] += min(distances.values()) < CONTACT
        for name, distance in distances.items():
            self.nearest[name] = min(self.nearest.get(name, FAR), distance)


@dataclass(frozen=True)
class Cell:
    """The truth about one scene."""

    names: list[str]
    poses: list[np.ndarray]
    parts: list[Mesh]
    kinds: list[str]
    boxes: list[Box]


class Referee:
    """Measures the arm's true surfaces."""

    def __init__(self, arm: Arm) -> None:
        self._arm, self._robot = arm, arm.description.robot
        rng = np.random.default_rng(0)
        solid = [link for link in self._robot.links if link.collisions]
        meshes = {k: Mesh(k.collision_mesh.vertices, k.collision_mesh.faces) for k in solid}
        self._trees = {link: cKDTree(mesh.sample(1500, rng)[0]) for link, mesh in meshes.items()}
        frames = arm.description.link_frames
        self._moving = [link for link in solid if frames[link.name] > 0]
        # Links fewer than three joints apart are built to pass within millimetres.
        pairs = itertools.combinations(solid, 2)
        self._pairs = [(a, b) for a, b in pairs if abs(frames[a.name] - frames[b.name]) > 2]

    def check(self, trajectory: Trajectory, cell: Cell, tally: Tally) -> None:
        """Note the least distances along a trajectory, and whether it keeps to the limits."""
        line = np.concatenate(
            [
                np.linspace(start, end, int(np.abs(end - start).max() / STRIDE) + 2)
                for start, end in itertools.pairwise(trajectory.waypoints)
            ]
        )
        tally.counts["moves"] += 1
        tally.counts["moves outside the limits"] += not self._arm.chain.allows(line)
        tally.note_distances(self.distances(line, cell.parts, cell.boxes))

    def distances(self, line: np.ndarray, parts: list[Mesh], boxes: list[Box]) -> dict[str, float]:
        """Return the least distances over postures (n, joints)."""
        poses = self._robot.link_fk_batch(dict(zip(self._arm.chain.names, line.T, strict=True)))
        rng = np.random.default_rng(0)
        objects = cKDTree(np.concatenate([part.sample(5000, rng)[0] for part in parts]))
        nearest = dict.fromkeys(("table", "parts", "furniture", "arm"), FAR)

        def note(name: str, distance: float) -> None:
            nearest[name] = min(nearest[name], distance)

        for link in self._moving:
            tree = self._trees[link]
            middle, radius = (
                (tree.mins + tree.maxes) / 2,
                np.linalg.norm(tree.maxes - tree.mins) / 2,
            )
            for pose in poses[link]:
                points, centre = transform_points(pose, tree.data), transform_points(pose, middle)
                note("table", points[:, 2].min())
                if centre[2] - radius < objects.maxes[2] + FAR:
                    note("parts", _nearest(objects, points))
                for box in boxes:
                    if box.distances(centre[None])[0] - radius < nearest["furniture"]:
                        note("furniture", box.distances(points).min())
        for a, b in self._pairs:
            for T_world_a, T_world_b in zip(poses[a][::5], poses[b][::5], strict=True):
                points = transform_points(invert(T_world_a) @ T_world_b, self._trees[b].data)
                note("arm", _nearest(self._trees[a], points))
        return nearest


def _nearest(tree: cKDTree, points: np.ndarray) -> float:
    inside = (tree.mins - FAR < points) & (points < tree.maxes + FAR)
    points = points[inside[:, 0] & inside[:, 1] & inside[:, 2]]
    return float(tree.query(points, distance_upper_bound=FAR)[0].min()) if len(points) else FAR


def random_cell(data: Path | None, seed: int, arm: Arm, referee: Referee) -> Cell:
    """Return parts and one or two pieces of furniture, each in view and clear of parts and arm."""
    rng = np.random.default_rng([seed, 2])
    if data is None:
        meshes = demo_objects()
        names = rng.choice(list(meshes), rng.integers(1, 4), replace=False).tolist()
        poses = arrange([meshes[name] for name in names], rng, CENTRE)
        parts = [meshes[name].transformed(pose) for name, pose in zip(names, poses, strict=True)]
    else:
        names, poses, parts = random_scene(data, seed, CENTRE)
    vertices = np.concatenate([part.vertices for part in parts])
    small = SENSOR.updated({"width": 160, "height": 120})
    kinds = [list(SIZES)[seed % len(SIZES)], *rng.choice(list(SIZES)[:3], rng.integers(2)).tolist()]
    boxes: list[Box] = []
    for kind in kinds:
        for _ in range(1000):
            piece = random_furniture(kind, CENTRE, rng)
            if min(box.distances(vertices).min() for box in piece) < CONTACT:
                continue
            scene = [box.mesh for box in (*piece, *boxes)]
            labels = np.asarray(Rangefinder(scene, small).capture(START).mask)
            shown = np.bincount(labels.ravel(), minlength=len(scene) + 1)[1:] / labels.size
            earlier = shown[len(piece) :].sum() if boxes else IN_VIEW
            if min(shown[: len(piece)].sum(), earlier) < IN_VIEW:
                continue
            if referee.distances(arm.joints[None], parts, piece)["furniture"] >= FAR:
                boxes += piece
                break
        else:
            return random_cell(data, seed + 4_000_000, arm, referee)
    return Cell(names, poses, parts, kinds, boxes)


def explore(library: Library, cell: Cell, arm: Arm, referee: Referee, tally: Tally) -> Status:
    """Run one scene to its end."""
    sensor = Rangefinder([*cell.parts, *(box.mesh for box in cell.boxes)], SENSOR, len(cell.boxes))
    loop = Loop(library, reachable=arm.reachable, is_robot=arm.contains)
    while True:
        status = loop.update(Frame(sensor.capture(arm.sensor_pose).data, arm.sensor_pose))
        arm.avoid(status.obstacles)
        if arm.is_trapped:
            status = loop.give_up_views()
        while status.next_view is not None and (trajectory := arm.plan(status.next_view)) is None:
            tally.counts["rejected views"] += 1
            status = loop.reject_view()
        if status.next_view is None:
            tally.counts["runs that end with the arm where an obstacle may be"] += arm.is_trapped
            return status
        referee.check(trajectory, cell, tally)
        arm.joints = trajectory.waypoints[-1]


def run_scene(data: Path | None, seed: int, arm: Arm, referee: Referee, tally: Tally) -> str:
    """Score one scene, and return a line about it."""
    library = demo_library() if data is None else ycb_library(data)
    arm.avoid(np.empty((0, 3)))
    arm.place(START)
    cell, before = random_cell(data, seed, arm, referee), tally.counts.copy()
    status = explore(library, cell, arm, referee, tally)
    sure = [track.result for track in status.tracks if track.result.state == "recognized"]
    right = sum(
        any(is_right(library, result, name, pose) for result in sure)
        for name, pose in zip(cell.names, cell.poses, strict=True)
    )
    tally.counts.update({"scenes": 1, "parts": len(cell.names), "recognized and right": right})
    tally.counts["recognized and wrong"] += len(sure) - right
    if tally.counts["moves"] > before["moves"]:
        tally.counts.update(["scenes with a move", *(f"those with a {k}" for k in set(cell.kinds))])
    return f"scene {seed} {cell.kinds}: {status.reason}; {dict(tally.counts - before)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="public data, for YCB objects as the parts")
    parser.add_argument("--scenes", type=int, default=200, help="not counting those with no move")
    parser.add_argument("--seed", type=int, default=0, help="the first scene's seed")
    args = parser.parse_args()
    arm, tally = Arm(ArmSettings(urdf="ur5e")), Tally()
    referee = Referee(arm)
    for seed in itertools.count(args.seed):
        print(run_scene(args.data, seed, arm, referee, tally), flush=True)
        if tally.counts["scenes with a move"] >= args.scenes:
            break
    for name, count in sorted(tally.counts.items()):
        print(f"{name}: {count}")
    for name, distance in tally.nearest.items():
        print(f"nearest to the {name}: {distance * 1000:.0f} mm")


if __name__ == "__main__":
    main()
