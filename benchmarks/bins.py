"""Parts in bins, a vise and a gripper, with no masks. The bins are not enrolled."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path

import numpy as np

from benchmarks.data import library_of, meshes_in, model_of
from benchmarks.machined import SHARED, part_sets
from benchmarks.scoring import (
    TALLY,
    Tally,
    answers_in,
    chosen,
    head,
    is_right,
    matched,
    row,
    run_tables,
    share,
)
from benchmarks.shots import (
    DISTANCE,
    Shot,
    bins,
    camera,
    from_above,
    in_turn,
    meshes_of,
    recorded,
    shoot,
)
from ipoly_ros import Library, Loop, Mesh, Settings
from ipoly_ros.geometry.poses import make_pose, rotation_about
from ipoly_ros.recognition.metrics import FOUND
from ipoly_ros.simulation.fixtures import gripper, vise
from ipoly_ros.simulation.machined import machined_parts
from ipoly_ros.simulation.picking import FREE, Picking, first_pick
from ipoly_ros.simulation.pile import Pile
from ipoly_ros.simulation.stage import Placed

WELL_VISIBLE = 0.7


def recorded_parts(data: Path) -> dict[str, Mesh]:
    """Return the library of the recorded bins."""
    tless = meshes_in(data / "machined/cad")["tless_obj_19"]
    return meshes_in(data / "machined/parts") | {"tless_obj_19": tless}


def recorded_bins(data: Path, sensor: str) -> Iterator[Shot]:
    folders = sorted((data / "machined/scenes").glob(f"bin_*_{SHARED[sensor]}"))
    return chain.from_iterable(recorded(folder, recorded_parts(data)) for folder in folders)


def one_view(args: Namespace) -> Iterator[str]:
    """Right is by the sensor's limit. The first pick must be right and free to lift."""
    cases, sets, fifty = {}, part_sets(args), meshes_of(machined_parts(50, args.seed))
    for sensor in SHARED:
        cases[f"Recorded, {sensor}"] = (
            recorded_parts(args.data),
            sensor,
            recorded_bins(args.data, sensor),
        )
        for title, meshes in sets.items():
            cases[f"{title}, {sensor}"] = (
                meshes,
                sensor,
                bins(meshes, sensor, args.views, args.seed),
            )
        mixed = bins(fifty, sensor, -(-args.views // 3), args.seed, kinds=5)
        cases[f"Mixed, 5 kinds of 50, {sensor}"] = fifty, sensor, mixed
    yield head(
        "One view of a bin", "Well visible", *TALLY[1:], "Found", "Good first picks", "No pick"
    )
    for title, (meshes, sensor, shots) in chosen(args, cases):
        library, tally, found, picks = library_of(meshes), Tally(), 0, []
        for shot in shots:
            results = [each.result for each in answers_in(library, shot)]
            counted = [n for n, visible in enumerate(shot.visible) if visible >= WELL_VISIBLE]
            right = tally.add(results, shot.parts, camera(sensor).criterion, counted)
            found += len(set(counted) & set(matched(results, shot.parts, FOUND)))
            first, pile = first_pick(results), Pile(tuple(shot.parts), np.ones(3))
            picks.append(first and any(pile.covered(n) <= FREE for n in right if right[n] is first))
        good = f"{picks.count(True)} of {len(picks) - picks.count(None)}"
        yield row(title, *tally.cells(), share(found, tally.objects), good, picks.count(None))


def emptied(args: Namespace) -> Iterator[str]:
    """Each run ends at one `recognized` part. A run that ends with none leaves the rest behind."""
    cases = {f"{t}, {s}": (meshes, s) for t, meshes in part_sets(args).items() for s in SHARED}
    yield head(
        "Bins of 30 emptied", "Parts", "Picked right", "and free", "Picked wrong", "Views a pick"
    )
    for title, (meshes, sensor) in chosen(args, cases):
        library, settings, picks, views = library_of(meshes), camera(sensor), [], 0
        count = -(-args.views // 10)
        for number in range(count):
            rng = np.random.default_rng([args.seed, number])
            pile = Pile.drop(in_turn(meshes, 1, args.seed, number), 30, rng)
            loop = Loop(library, Settings().updated({"stop.parts": 1}))
            picking = Picking(loop, pile, settings, rng, max(DISTANCE, pile.working_distance))
            while picking.pile.parts and list(picking.look()) and (pick := picking.pick()):
                picks.append(pick)
            views += picking.views
        right = [pick for pick in picks if is_right(pick.result, pick.part, settings.criterion)]
        cells = share(len(right), 30 * count), share(sum(p.is_free for p in right), len(picks))
        yield row(
            title, 30 * count, *cells, len(picks) - len(right), f"{views / max(len(picks), 1):.2f}"
        )


def held(args: Namespace) -> Iterator[str]:
    meshes = meshes_of(machined_parts(30, args.seed))
    cases = {
        f"{fixture.__name__.capitalize()}, {'enrolled' if known else 'not enrolled'}": (
            fixture,
            known,
        )
        for fixture in (vise, gripper)
        for known in (True, False)
    }
    yield head("Held, scanner", *TALLY, "`recognized` when it is empty")
    for title, (fixture, known) in chosen(args, cases):
        parts, tally, phantoms, settings = library_of(meshes), Tally(), 0, camera("scanner")
        for number in range(args.views):
            rng = np.random.default_rng([args.seed, number])
            part, holder, T_world_holder = _hold(
                in_turn(meshes, 1, args.seed, number), fixture, rng
            )
            library = Library([*parts, model_of("holder", holder, True)]) if known else parts
            pose, scenery = (
                from_above(part.surface.centre, DISTANCE, rng),
                [holder.transformed(T_world_holder)],
            )
            full, empty = (
                [
                    each.result
                    for each in answers_in(library, shoot(there, settings, pose, rng, scenery))
                ]
                for there in ([part], [])
            )
            tally.add(full, [part], settings.criterion)
            phantoms += sum(result.state == "recognized" for result in empty)
        yield row(title, *tally.cells(), phantoms)


def _hold(
    named: Mapping[str, Mesh], fixture, rng: np.random.Generator
) -> tuple[Placed, Mesh, np.ndarray]:
    """Close a fixture on a part's middle dimension. A gripper holds it level, 0.15 m up."""
    ((name, mesh),) = named.items()
    thin, middle, long = np.eye(3)[np.argsort(mesh.extent)]
    up = rng.choice([-1, 1]) * (thin if fixture is vise else long)
    turn = np.array([middle, np.cross(up, middle), up])
    opening, _, height = np.abs(turn) @ mesh.extent
    if fixture is vise:
        base, T_world_holder = max(0.04, 0.06 - height / 2), np.eye(4)
    else:
        base = -min(0.025, height / 2)
        T_world_holder = make_pose(None, (0, 0, 0.15)) @ rotation_about((1, 0, 0), np.pi / 2)
    pose = make_pose(turn, (0, 0, base + height / 2) - turn @ mesh.centre)
    return Placed(name, mesh, T_world_holder @ pose), fixture(opening), T_world_holder


if __name__ == "__main__":
    meaning = (
        "bins or held parts in a simulated row; a third as many mixed, a tenth as many emptied"
    )
    run_tables(__doc__, {"one_view": one_view, "emptied": emptied, "held": held}, 30, meaning)
