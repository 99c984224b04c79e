"""Write the built-in objects as meshes, with simulated scans of them to try the commands on."""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np

from ipoly_ros.cli.output import print_record, progress
from ipoly_ros.errors import InputError
from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.geometry.poses import invert, look_at, make_pose, random_rotation, sphere_directions
from ipoly_ros.geometry.view import Frame, View
from ipoly_ros.io.geometry_files import write_mesh
from ipoly_ros.io.recordings.bags import write_bag
from ipoly_ros.io.recordings.bop import Truth, write_scene
from ipoly_ros.simulation.objects import demo_objects
from ipoly_ros.simulation.rangefinder import Rangefinder, RangefinderSettings
from ipoly_ros.simulation.tabletop import arrange

DISTANCE = 0.5
ON_THE_TABLE = ("mug", "bracket", "bottle")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="a new or empty folder")
    parser.add_argument("--format", choices=("ply", "stl", "obj", "glb"), default="ply")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="of poses and noise")


def run(args: argparse.Namespace) -> int:
    folder, meshes, rng = args.folder, demo_objects(), np.random.default_rng(abs(args.seed))
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder}: is not empty")
    for part in ("meshes", "scans"):
        (folder / part).mkdir(parents=True)
    for name, mesh in progress(meshes.items(), "scanning"):
        write_mesh(folder / "meshes" / f"{name}.{args.format}", mesh)
        write_mesh(folder / "scans" / f"{name}.ply", _scan(mesh, rng))
    frames, truths = _tabletop(meshes, rng)
    write_scene(folder / "table", frames, truths)
    write_bag(folder / "table_bag", frames)
    orbit = _all_round(meshes["mug"], rng)
    truths = [
        [Truth("mug", list(meshes).index("mug") + 1, invert(f.T_world_sensor))] for f in orbit
    ]
    write_scene(folder / "mug_views", orbit, truths)
    for part, what in {
        "meshes": "the objects, in metres",
        "scans": "a cloud of each, in the sensor's frame",
        "table": f"a BOP scene of {', '.join(ON_THE_TABLE)} on a table",
        "table_bag": "the same frames as a ROS 2 bag",
        "mug_views": "a BOP scene of the mug from all round",
    }.items():
        print_record(
            {"path": str(folder / part), "holds": what}, args.json, f"{folder / part}: {what}"
        )
    return 0


def _scan(mesh: Mesh, rng: np.random.Generator) -> Mesh:
    pose = make_pose(random_rotation(rng), (0, 0, DISTANCE)) @ make_pose(translation=-mesh.centre)
    frame = Rangefinder([mesh.transformed(pose)], seed=_seed(rng)).capture(np.eye(4))
    return Mesh(View.from_depth(frame.data).points)  # type: ignore[arg-type]


def _tabletop(
    meshes: dict[str, Mesh], rng: np.random.Generator
) -> tuple[list[Frame], list[list[Truth]]]:
    poses = dict(
        zip(
            ON_THE_TABLE,
            arrange([meshes[name] for name in ON_THE_TABLE], rng, touching=0),
            strict=True,
        )
    )
    placed = [meshes[name].transformed(pose) for name, pose in poses.items()]
    sensor = Rangefinder(placed, RangefinderSettings(table=True), _seed(rng))
    angles = np.arange(3) * 2 * np.pi / 3
    eyes = DISTANCE * np.column_stack([0.7 * np.cos(angles), 0.7 * np.sin(angles), [0.8] * 3])
    frames = [sensor.capture(pose) for pose in look_at(eyes, np.zeros(3))]
    truths = [
        [
            Truth(name, list(meshes).index(name) + 1, invert(frame.T_world_sensor) @ pose)
            for name, pose in poses.items()
        ]
        for frame in frames
    ]
    return frames, truths


def _all_round(mesh: Mesh, rng: np.random.Generator) -> list[Frame]:
    sensor = Rangefinder([mesh], seed=_seed(rng))
    eyes = mesh.centre + DISTANCE * sphere_directions(8)
    return [sensor.capture(pose) for pose in look_at(eyes, mesh.centre)]


def _seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31))
