"""Machined parts that lie apart on a table, with no masks, scored by the gap."""

from __future__ import annotations

from argparse import Namespace
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

import numpy as np
from scipy.ndimage import binary_erosion

from benchmarks.data import library_of, meshes_in
from benchmarks.scoring import (
    TALLY,
    Tally,
    answers_in,
    chosen,
    head,
    is_right,
    row,
    run_tables,
    share,
)
from benchmarks.shots import (
    DISTANCE,
    KINDS,
    Shot,
    camera,
    from_above,
    in_turn,
    meshes_of,
    recorded,
    trays,
)
from ipoly_ros import Camera, Loop, Mesh, Result
from ipoly_ros.geometry.poses import invert, look_at, sphere_directions
from ipoly_ros.geometry.raster import render
from ipoly_ros.simulation.machined import machined_parts
from ipoly_ros.simulation.rangefinder import Rangefinder
from ipoly_ros.simulation.run import explore
from ipoly_ros.simulation.stage import Placed
from ipoly_ros.simulation.tabletop import dropped_pose

PARTS = 30
SHARED = {"scanner": "sl", "stereo": "stereo"}
DETAIL = 0.0005
LOWEST_VIEW = np.radians(20)


def part_sets(args: Namespace) -> dict[str, Mapping[str, Mesh]]:
    """Return the two sets of parts that are kept out of all tuning."""
    made = meshes_of(machined_parts(PARTS, args.seed))
    return {"Real CAD": meshes_in(args.data / "machined/cad"), "Generated": made}


def one_view(args: Namespace) -> Iterator[str]:
    cases, shared = {}, meshes_in(args.data / "machined/parts")
    for sensor, suffix in SHARED.items():
        shots = recorded(args.data / f"machined/scenes/trays_{suffix}", shared)
        cases[f"Recorded trays, {sensor}"] = shared, sensor, shots
    for title, meshes in part_sets(args).items():
        for sensor in KINDS:
            cases[f"{title}, {sensor}"] = (
                meshes,
                sensor,
                trays(meshes, sensor, args.views, args.seed),
            )
    yield from _one_view_table(args, cases)


def sizes(args: Namespace) -> Iterator[str]:
    """The scanner is scaled with the scene: to 55 mm away for tiny parts, and 1.65 m for large."""
    tiny = {
        f"{name}_{size}mm": part.mesh
        for size in (6, 9, 12)
        for name, part in machined_parts(10, args.seed + size, size=size / 1000).items()
    }
    sets = {
        "Parts of 6-12 mm": (tiny, 0.1, 6),
        "Sheet of 2 mm": (meshes_of(machined_parts(12, args.seed, families=["sheet"])), 1.0, 6),
        "Parts of 1 m": (meshes_of(machined_parts(10, args.seed, size=1.0)), 3.0, 1),
    }
    cases = {
        title: (
            meshes,
            "scanner",
            trays(meshes, "scanner", args.views // 4, args.seed, scale, each),
        )
        for title, (meshes, scale, each) in sets.items()
    }
    yield from _one_view_table(args, cases)


def _one_view_table(args: Namespace, cases: Mapping[str, tuple]) -> Iterator[str]:
    yield head("One view", *TALLY, "Median gap")
    total = Tally()
    for title, (meshes, sensor, shots) in chosen(args, cases):
        library, tally = library_of(meshes), Tally()
        for shot in shots:
            results = [each.result for each in answers_in(library, shot)]
            tally.add(results, shot.parts, camera(sensor).criterion)
        yield row(title, *tally.cells(), tally.median_gap())
        total.absorb(tally)
    yield row("All", *total.cells(), "")


def near_misses(args: Namespace) -> Iterator[str]:
    shared, misses = (meshes_in(args.data / "machined" / name) for name in ("parts", "near_misses"))
    cases = {
        f"Recorded, {sensor}": (
            shared,
            recorded(args.data / f"machined/scenes/near_misses_{s}", misses),
        )
        for sensor, s in SHARED.items()
    }
    parts = machined_parts(PARTS, args.seed)
    for kind in ("undrilled", "extra_hole", "mirrored", "larger"):
        made = {
            f"{n} {kind}": p.near_misses[kind] for n, p in parts.items() if kind in p.near_misses
        }
        shots = trays(made, "scanner", args.views // 8, args.seed)
        cases[f"Generated, scanner, {kind.replace('_', ' ')}"] = meshes_of(parts), shots
    yield head(
        "Near misses",
        "Views",
        "`unknown`",
        "Not found",
        "`recognized`",
        "with the difference in sight",
    )
    for title, (meshes, shots) in chosen(args, cases):
        counts = Counter(_near_miss_verdicts(meshes, shots))
        sure, total = counts["recognized"] + counts["in sight"], counts.total()
        cells = share(counts["unknown"], total), counts["not found"], sure, counts["in sight"]
        yield row(title, total, *cells)


def _near_miss_verdicts(meshes: Mapping[str, Mesh], shots: Iterable[Shot]) -> Iterator[str]:
    library = library_of(meshes)
    for shot in shots:
        answers = answers_in(library, shot)
        for number, part in enumerate(shot.parts):
            results = [each.result for each in answers if each.on == number]
            claims = [
                meshes[r.label].transformed(r.pose) for r in results if r.state == "recognized"
            ]
            seen = (shot.image.depth > 0) & np.isin(shot.mask, (0, number + 1))
            if any(
                differ(c, part.surface, shot.T_world_sensor, shot.image.camera, seen)
                for c in claims
            ):
                yield "in sight"
            else:
                states = {result.state for result in results}
                order = ("recognized", "ambiguous", "unknown")
                yield next((state for state in order if state in states), "not found")


def differ(
    first: Mesh, second: Mesh, pose: np.ndarray, lens: Camera, seen: np.ndarray | bool = True
) -> bool:
    """Return whether two surfaces are half a millimetre apart over a patch of 3x3 pixels."""
    depths = [np.minimum(render(mesh, invert(pose), lens)[0], 1e3) for mesh in (first, second)]
    return bool(
        binary_erosion((np.abs(depths[0] - depths[1]) > DETAIL) & seen, np.ones((3, 3))).any()
    )


def active(args: Namespace) -> Iterator[str]:
    """A run that ends unsure is excused if it holds a wrong pose that no view could rule out."""
    cases = {
        f"{title}, {sensor}": (meshes, sensor)
        for title, meshes in part_sets(args).items()
        for sensor in SHARED
    }
    yield head("A whole run", *TALLY, "Undecidable", "`recognized` of the rest", "Mean views")
    for title, (meshes, sensor) in chosen(args, cases):
        library, tally, views, excused = library_of(meshes), Tally(), [], 0
        for number in range(max(args.views // 10, 1)):
            rng, settings = np.random.default_rng([args.seed, number]), camera(sensor)
            ((name, mesh),) = in_turn(meshes, 1, args.seed, number).items()
            part, loop = Placed(name, mesh, dropped_pose(mesh, rng)), Loop(library)
            start = from_above(part.surface.centre, DISTANCE, rng)
            steps = explore(loop, Rangefinder([part.surface], settings, number), start, masks=False)
            views.append(sum(1 for _ in steps))
            results = [track.result for track in loop.status.tracks]
            tally.add(results, [part], settings.criterion)
            excused += len(results) == 1 and _is_undecidable(results[0], part, meshes, sensor)
        cells = excused, share(tally.sure, tally.objects - excused), f"{np.mean(views):.2f}"
        yield row(title, *tally.cells(), *cells)


def _is_undecidable(result: Result, part: Placed, meshes: Mapping[str, Mesh], sensor: str) -> bool:
    """Return whether a wrong hypothesis looks like the truth from everywhere above the table."""
    settings, centre, ways = camera(sensor), part.surface.centre, sphere_directions(60)
    poses = look_at(centre + DISTANCE * ways[ways[:, 2] > np.sin(LOWEST_VIEW)], centre)
    for rival in result.hypotheses[:8] if result.state == "ambiguous" else ():
        if not is_right(Result("recognized", (rival,)), part, settings.criterion):
            surface = meshes[rival.label].transformed(rival.pose)
            if not any(differ(surface, part.surface, pose, settings.camera) for pose in poses):
                return True
    return False


if __name__ == "__main__":
    tables = {"one_view": one_view, "near_misses": near_misses, "sizes": sizes, "active": active}
    meaning = "parts a row; a quarter as many a size, an eighth a near miss, a tenth as many runs"
    run_tables(__doc__, tables, 504, meaning)
