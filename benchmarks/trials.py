"""Views of many objects by many sensors, simulated and real, which calibration is fitted to."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from scipy.ndimage import binary_dilation, binary_erosion, gaussian_filter

from benchmarks import real, shots
from benchmarks.data import kept, library_of, ycb_library, ycb_meshes
from benchmarks.families import held_out, without_each_family
from benchmarks.queries import Shot, simulate
from benchmarks.sensors import waves
from benchmarks.shapes import generated_shapes, stretched, turned_shapes, warped
from ipoly_ros import Camera, DepthImage, Library, Mesh, View
from ipoly_ros.geometry.poses import invert, look_at, make_pose, random_rotation
from ipoly_ros.simulation.machined import Part, machined_parts
from ipoly_ros.simulation.pile import Pile
from ipoly_ros.simulation.rangefinder import Rangefinder, RangefinderSettings
from ipoly_ros.simulation.tabletop import stable_pose

WORLDS = {"scans": 0.42, "shapes": 0.18, "machined": 0.4}
SOURCES = {"own": 0.56, "left out": 0.17, "generated": 0.12, "near miss": 0.15}
SENSORS = {
    "ideal": 0.22,
    "matched": 0.16,
    "structured_light": 0.27,
    "stereo": 0.23,
    "time_of_flight": 0.12,
}
SPOILS = {"whole": 0.5, "hidden": 0.34, "clutter": 0.08, "window": 0.08}
RANGES = {"hidden": (0.1, 0.6), "clutter": (0.03, 0.2), "window": (0.2, 0.7)}
BACKDROPS = {"none": 0.3, "cloud": 0.2, "wall": 0.2, "table": 0.3}
SEED = 77
"""Of the generated objects. The benchmarks' own start at 1000."""

BATCH = 250
SIMULATING = ("ipoly_ros/simulation/sensors/*.py", "benchmarks/trials.py", "benchmarks/sensors.py")


@dataclass(frozen=True)
class Trial:
    """A view of a `mesh` at `T_sensor_model`, to be recognised in a library.

    Attributes:
        source: `own` if the library has the mesh under `name`; otherwise the kind of stranger.
        sensor: The kind of simulated sensor, or the real scene.
    """

    name: str
    source: str
    sensor: str
    mesh: Mesh
    T_sensor_model: np.ndarray
    view: View | None


@dataclass(frozen=True)
class World:
    """Meshes to look at, their library, and for each a library without its kin."""

    meshes: Mapping[str, Mesh]
    library: Library
    without: Mapping[str, Library]
    parts: Mapping[str, Part]


@cache
def worlds(data: Path) -> dict[str, World]:
    meshes, scanned = ycb_meshes(data), ycb_library(data)
    tuning = {name: mesh for name, mesh in meshes.items() if name not in held_out(meshes)}
    without = {name: rest for kin, rest in without_each_family(scanned) for name in kin}
    shapes, parts = generated_shapes(24, SEED) | turned_shapes(24, SEED), machined_parts(60, SEED)
    machined = {name: part.mesh for name, part in parts.items()}
    turned = library_of(machined)
    others = {name: Library(m for m in turned if m.name != name) for name in machined}
    return {
        "scans": World(tuning, scanned, without, {}),
        "shapes": World(shapes, library_of(shapes), dict.fromkeys(shapes, scanned), {}),
        "machined": World(machined, turned, others, parts),
    }


@cache
def _from_clouds(data: Path) -> Library:
    """Return the generated shapes as they are enrolled from noisy scans."""
    rng, clouds = np.random.default_rng(SEED), {}
    for name, mesh in worlds(data)["shapes"].meshes.items():
        points = mesh.sample(30_000, rng)[0]
        clouds[name] = Mesh(points + rng.normal(0, rng.uniform(1e-4, 8e-4), points.shape))
    return library_of(clouds)


@cache
def _strangers() -> list[Mesh]:
    return [*generated_shapes(300, SEED + 1).values(), *turned_shapes(300, SEED + 1).values()]


def _draw(shares: dict[str, float], rng: np.random.Generator) -> str:
    return str(rng.choice(list(shares), p=list(shares.values())))


def _lens(mesh: Mesh, focal: float, rng: np.random.Generator) -> tuple[Camera, float]:
    """Return a camera just wide enough for a mesh, and its distance."""
    size = float(np.linalg.norm(mesh.extent))
    distance = max(rng.uniform(0.35, 0.8) * max(1.0, focal / 800), 1.6 * size)
    side = int(min(1.9 * size * focal / distance + 50, 440))
    return Camera(side, side, focal, focal, side / 2, side / 2), distance


def _modelled(mesh: Mesh, sensor: str, rng: np.random.Generator) -> tuple[View, np.ndarray]:
    """Look through a sensor whose faults are drawn onto exact depth."""
    shot = Shot(
        *_lens(mesh, rng.uniform(450, 1100), rng),
        noise=rng.choice([0.0, 1e-4, 3e-4, 6e-4, 1e-3, 1e-3, 1e-3, 2e-3, 3e-3]),
        step=rng.choice([0.0, 0.001], p=[0.8, 0.2]),
        flawed=rng.random() < 0.35,
        ragged=rng.random() < 0.4,
        backdrop=_draw(BACKDROPS, rng),
        segmented=rng.random() < 0.6,
        off_axis=0.0,
    )
    if sensor == "matched":
        shot = replace(
            shot,
            noise=rng.choice([3e-5, 5e-5, 1e-4, 2e-4]),
            ripple=np.exp(rng.uniform(np.log(4e-4), np.log(1.8e-3))),
            step=rng.choice([0.0, 0.001]),
            flawed=False,
            mask_error=rng.choice([0.0, 0.001, 0.002]),
        )
    spoil = _draw(SPOILS, rng)
    shot = replace(shot, **{spoil: rng.uniform(*RANGES[spoil])}) if spoil in RANGES else shot
    query = simulate("", mesh, shot, rng)
    return query.view, query.pose


def _physical(mesh: Mesh, sensor: str, rng: np.random.Generator) -> tuple[View, np.ndarray]:
    """Look through a sensor whose faults come from its physics, with neighbours in the way."""
    is_scanner = sensor == "structured_light"
    focal = rng.uniform(
        *{"time_of_flight": (320, 600), "stereo": (600, 1000)}.get(sensor, (700, 1400))
    )
    camera, distance = _lens(mesh, focal, rng)
    width = camera.width + (260 if sensor == "stereo" else 0)
    changes = {"width": width, "height": camera.height, "table": rng.random() < 0.85}
    changes |= {"field_of_view": 2 * float(np.arctan(width / 2 / focal))}
    if is_scanner:
        changes |= {
            "noise": rng.choice([5e-5, 1.5e-4, 1.5e-4, 3e-4]),
            "dropout": rng.choice([0, 0.02]),
        }
    settings = RangefinderSettings.of_kind(sensor).updated(
        {k: np.array(v).item() for k, v in changes.items()}
    )
    pose = stable_pose(mesh, rng) if rng.random() < 0.6 else _leaning(mesh, rng)
    surface, turn, rise = mesh.transformed(pose), rng.uniform(0, 2 * np.pi), rng.uniform(0.5, 1.57)
    way = np.array([np.cos(rise) * np.cos(turn), np.cos(rise) * np.sin(turn), np.sin(rise)])
    eye, others = look_at(surface.centre + distance * way, surface.centre), []
    for _ in range(rng.choice([0, 0, 1, 3])):
        beside = np.cross(way, rng.normal(size=3))
        beside = (
            rng.uniform(0.45, 0.9) * beside / np.linalg.norm(beside) + rng.uniform(0.5, 0.9) * way
        )
        place = surface.centre + np.linalg.norm(mesh.extent) * beside
        rotation = random_rotation(rng)
        others.append(mesh.transformed(make_pose(rotation, place - rotation @ mesh.centre)))
    frame = Rangefinder([surface], settings, int(rng.integers(2**31)), others).capture(eye)
    depth, mask = frame.data.depth, frame.mask == 1
    if not is_scanner:
        depth, mask = _as_a_cheap_camera(depth, mask, distance, rng)
    elif rng.random() < 0.25:
        depth = _filtered(depth, rng.uniform(0.4, 0.9), 0.002)
    view = View.from_depth(DepthImage(depth, frame.data.camera), mask)
    if (form := rng.random()) < 0.2:
        view = View(view.points, scene=view.scene.points() if form < 0.1 else None)
    return view, invert(eye) @ pose


def _leaning(mesh: Mesh, rng: np.random.Generator) -> np.ndarray:
    rotation = random_rotation(rng)
    lowest = np.min((mesh.vertices - mesh.centre) @ rotation[2])
    return make_pose(rotation, -rotation @ mesh.centre - (0, 0, lowest))


def _filtered(depth: np.ndarray, width: float, jump: float) -> np.ndarray:
    """Smooth depth as drivers do, except where that would move it by more than `jump`."""
    valid = np.isfinite(depth) & (depth > 0)
    smooth = gaussian_filter(np.where(valid, depth, 0), width)
    smooth /= np.maximum(gaussian_filter(valid.astype(np.float32), width), 1e-6)
    return np.where(valid & (np.abs(smooth - depth) < jump), smooth, depth)


def _as_a_cheap_camera(
    depth: np.ndarray, mask: np.ndarray, distance: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Add a driver's smoothing, broad errors, whole millimetres, and a mask a few pixels off."""
    if rng.random() < 0.5:
        depth = _filtered(depth, rng.uniform(0.7, 2.5), rng.uniform(0.003, 0.02))
        broad = rng.uniform(0.0, 0.003) * distance * waves(depth.shape, rng.uniform(15, 70), rng)
        depth = depth * (1 + 0.004 * rng.normal()) + broad
    if rng.random() < 0.4:
        mask = np.roll(mask, rng.integers(-2, 3, 2), (0, 1))
        mask = (binary_dilation, binary_erosion)[rng.integers(2)](
            mask, iterations=rng.integers(1, 3)
        )
    return depth.round(3), mask


def _simulated(data: Path, seeds: tuple[int, int]) -> list[tuple[str, Trial]]:
    rng, batch = np.random.default_rng(seeds), []
    for _ in range(BATCH):
        kind, source, sensor = _draw(WORLDS, rng), _draw(SOURCES, rng), _draw(SENSORS, rng)
        world = worlds(data)[kind]
        mesh = world.meshes[name := str(rng.choice(list(world.meshes)))]
        if world.parts:
            sensor = str(rng.choice([sensor, "structured_light", "stereo"], p=[0.6, 0.25, 0.15]))
            source = "near miss" if source == "generated" else source
        if source == "generated":
            mesh = _strangers()[rng.integers(len(_strangers()))]
        elif source == "near miss" and world.parts:
            misses = list(world.parts[name].near_misses.values())
            mesh = misses[rng.integers(len(misses))]
        elif source == "near miss":
            mesh = stretched(mesh, rng)
        real_one = warped(mesh, rng.choice([0.0, 0.0, 5e-5, 1e-4 if world.parts else 3e-4]), rng)
        look = _modelled if sensor in ("ideal", "matched") else _physical
        view, pose = look(real_one, sensor, rng)
        batch.append((kind, Trial(name, source, sensor, mesh, pose, view)))
    return batch


def simulated_trials(data: Path, count: int, seed: int) -> Iterator[tuple[Library, Trial]]:
    """Yield views of a library's own objects, and of strangers of three kinds."""
    for seeds in ((seed, number) for number in range(-(-count // BATCH))):
        for kind, trial in kept(("trials", seeds), SIMULATING, lambda s=seeds: _simulated(data, s)):
            world = worlds(data)[kind]
            library = world.library if kind != "shapes" or seeds[1] % 3 else _from_clouds(data)
            yield world.without[trial.name] if trial.source == "left out" else library, trial


def _pile(data: Path, seeds: tuple[int, int]) -> tuple[str, list[str], shots.Shot]:
    """Return a world, the objects of it that are enrolled, and a bin of a few kinds of them."""
    rng = np.random.default_rng([*seeds, 2])
    kind = _draw({"machined": 0.7, "scans": 0.2, "shapes": 0.1}, rng)
    world, sensor = (
        worlds(data)[kind],
        _draw({"scanner": 0.4, "stereo": 0.5, "time of flight": 0.1}, rng),
    )
    names = rng.permutation(list(world.meshes)).tolist()[: rng.integers(5, 25)]
    meshes = {
        name: world.meshes[name]
        for name in names[: rng.choice([1, 1, 2, 4] if world.parts else [5])]
    }
    if rng.random() < 0.3:
        misses = list(world.parts[names[0]].near_misses.values()) if world.parts else _strangers()
        meshes["stranger"] = misses[rng.integers(len(misses))]
    pile = Pile.drop(meshes, int(rng.integers(8, 22 if world.parts else 12)), rng)
    pose = pile.overhead(rng, max(rng.uniform(0.42, 0.65), 0.8 * pile.working_distance))
    shot = shots.shoot(pile.parts, shots.camera(sensor), pose, rng, [pile.bin])
    depth = shot.image.depth
    if sensor != "scanner":
        depth = _as_a_cheap_camera(depth, shot.mask > 0, 0.6, rng)[0]
    return kind, names, replace(shot, image=DepthImage(depth, shot.image.camera))


def simulated_scenes(
    data: Path, count: int, seed: int
) -> Iterator[tuple[Library, str, shots.Shot]]:
    """Yield bins, some with strangers in them, each with a small library."""
    for seeds in ((seed, number) for number in range(count)):
        kind, names, shot = kept(("piles", seeds), SIMULATING, lambda s=seeds: _pile(data, s))
        yield Library(worlds(data)[kind].library[name] for name in names), "bin", shot


def simulated_trays(data: Path, count: int, seed: int) -> Iterator[tuple[Library, str, shots.Shot]]:
    """Yield tables of parts that lie apart, straight from a camera. One in six is a stranger."""
    for number in range(count):
        rng = np.random.default_rng([seed, number, 3])
        world = worlds(data)[_draw({"machined": 0.8, "scans": 0.2}, rng)]
        names = rng.permutation(list(world.meshes)).tolist()
        meshes = {name: world.meshes[name] for name in names[: shots.ON_A_TRAY]}
        if world.parts and rng.random() < 0.5:
            misses = list(world.parts[names[0]].near_misses.values())
            meshes["stranger"] = misses[rng.integers(len(misses))]
            del meshes[names[0]]
        sensor = _draw({"scanner": 0.15, "stereo": 0.7, "time of flight": 0.15}, rng)
        (shot,) = shots.trays(meshes, sensor, 1, 1000 * seed + number)
        if sensor != "scanner" and rng.random() < 0.35:
            shot = replace(shot, image=DepthImage(shot.image.depth.round(3), shot.image.camera))
        enrolled = names[int("stranger" not in meshes) : 30]
        yield Library(world.library[name] for name in enrolled), "tray", shot


def real_scenes(data: Path) -> Iterator[tuple[Library, str, shots.Shot]]:
    """Yield a few frames of each real scene."""
    for scene in real.USUAL + real.APART:
        library, frames = real.load(data, scene, 7)
        yield from ((library, scene, shot) for shot in frames)


def real_trials(data: Path) -> Iterator[tuple[Library, Trial]]:
    """Yield each real view twice: with its object in the library, and with all its kin left out."""
    for scene in real.USUAL + real.APART:
        library, frames = real.load(data, scene, 100)
        without: dict[str, Library] = {}
        for shot in frames:
            for number in real.well_seen(shot):
                part, view = (
                    shot.parts[number],
                    View.from_depth(shot.image, shot.mask == number + 1),
                )
                if part.name not in without:
                    kin = "|".join([part.name, *(k for k in real.KIN if re.search(k, part.name))])
                    without[part.name] = Library(m for m in library if not re.search(kin, m.name))
                trial = Trial(part.name, "own", scene, part.mesh, shot.in_sensor(number), view)
                yield library, trial
                yield without[part.name], replace(trial, source="left out")
