"""Real depth cameras: one view and posed views fused, with and without masks.

The library has the scene's objects and the 78 of YCB, less any second scan of the same object.
"""

from __future__ import annotations

import re
from argparse import Namespace
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.data import ROOT, library_of, meshes_in, ycb_library, ycb_meshes
from benchmarks.families import FAMILIES
from benchmarks.scoring import (
    TALLY,
    Tally,
    answer,
    answers_in,
    chosen,
    head,
    row,
    run_tables,
    share,
)
from benchmarks.shots import Shot, recorded
from ipoly_ros import Belief, InputError, Library, Loop, View
from ipoly_ros.recognition.metrics import REAL
from ipoly_ros.recognition.verification import weights
from ipoly_ros.simulation.stage import Placed

POSED = ("bunny_kinect", "desk_d435", "clutter_kinect", "bin_cups_kinect")
USUAL = (*POSED, "mustard_tof", "table_d400")
APART = ("shelf_f200", "tools_stereo", "ycbv_frames")
"""Two hard scenes, and the frames of YCB-Video. They are left out of the total."""

SENSORS = {
    "primesense": ("bunny_kinect", "clutter_kinect", "bin_cups_kinect", "ycbv_frames"),
    "stereo": ("desk_d435", "table_d400", "tools_stereo"),
    "time_of_flight": ("mustard_tof",),
    "coded_light": ("shelf_f200",),
}
LEFT_OUT = ROOT / "build" / "weights"
"""Where `benchmarks.calibrate` puts the weights that it fits without each of the `SENSORS`."""

LEAST_VISIBLE = 0.5
KIN = (
    "cup|mug",
    "mustard|bleach",
    "drill",
    "lm_can|pitcher",
    "visp_cube|_box|block|brick|cube",
    *FAMILIES,
)


def load(data: Path, scene: str, most: int) -> tuple[Library, list[Shot]]:
    """Return a scene's library, and up to `most` of its frames, evenly spread."""
    if scene == "ycbv_frames":
        library, shots = ycb_library(data), list(recorded(data / scene, ycb_meshes(data)))
    else:
        meshes = meshes_in(data / "real" / scene / "models")
        others = [m for m in ycb_library(data) if m.name.replace("ycb_", "ycbv_") not in meshes]
        library = Library([*library_of(meshes), *others])
        shots = list(recorded(data / "real" / scene, meshes))
    return library, shots[:: -(-len(shots) // most)]


def load_unseen(data: Path, scene: str, most: int) -> tuple[Library, list[Shot]]:
    """The same, and from now on judge by weights that were fitted without the scene's sensor."""
    (file,) = (LEFT_OUT / f"{kind}.json" for kind, scenes in SENSORS.items() if scene in scenes)
    if not file.exists():
        raise SystemExit(f"{file}: is missing; run python -m benchmarks.calibrate first")
    weights.WEIGHTS_FILE = file
    weights.weights.cache_clear()
    return load(data, scene, most)


def well_seen(shot: Shot) -> list[int]:
    return [number for number, visible in enumerate(shot.visible) if visible >= LEAST_VISIBLE]


def masked_view(shot: Shot, number: int) -> View:
    return View.from_depth(shot.image, shot.mask == number + 1, shot.T_world_sensor)


def masked(library: Library, shots: list[Shot], tally: Tally) -> None:
    for shot in shots:
        for number in well_seen(shot):
            tally.add([answer(library, masked_view(shot, number))], [shot.parts[number]], REAL)


def unmasked(library: Library, shots: list[Shot], tally: Tally) -> None:
    for shot in shots:
        results = [each.result for each in answers_in(library, shot)]
        tally.add(results, shot.parts, REAL, well_seen(shot))


def fused_masked(library: Library, shots: list[Shot], tally: Tally) -> None:
    for number, part in enumerate(_clearest(shots)):
        belief = Belief(library)
        for shot in shots:
            with suppress(InputError):
                belief.update(masked_view(shot, number))
        tally.add([belief.result], [part], REAL)


def fused_unmasked(library: Library, shots: list[Shot], tally: Tally) -> None:
    loop = Loop(library)
    for shot in shots:
        loop.update(shot.posed)
    tally.add([track.result for track in loop.status.tracks], _clearest(shots), REAL)


def _clearest(shots: list[Shot]) -> list[Placed]:
    """Return each object of a still scene, at its pose in the frame that shows it best."""
    best = np.argmax([shot.visible for shot in shots], axis=0)
    return [shots[frame].parts[number] for number, frame in enumerate(best)]


def table(title: str, score: Callable, scenes: tuple[str, ...], args: Namespace) -> Iterator[str]:
    """With no masks, an object that has no true pose counts as wrong when it is `recognized`."""
    yield head(title, *TALLY)
    total = Tally()
    for scene, _ in chosen(args, dict.fromkeys(scenes)):
        score(*load_unseen(args.data, scene, args.views), tally := Tally())
        yield row(f"`{scene}`", *tally.cells())
        if scene in USUAL:
            total.absorb(tally)
    yield row(f"All{', but the last three' * (scenes != POSED)}", *total.cells())


def family_left_out(args: Namespace) -> Iterator[str]:
    yield head("With its mask, and its family left out", "Views", "`unknown`", "`recognized`")
    for scene, _ in chosen(args, dict.fromkeys(USUAL + APART)):
        library, shots = load_unseen(args.data, scene, args.views)
        views = defaultdict(list)
        for shot in shots:
            for number in well_seen(shot):
                views[shot.parts[number].name].append(masked_view(shot, number))
        states = []
        for name, own in views.items():
            kin = "|".join([re.escape(name), *(each for each in KIN if re.search(each, name))])
            others = Library(model for model in library if not re.search(kin, model.name))
            states += [answer(others, view).state for view in own]
        counts = (share(states.count(state), len(states)) for state in ("unknown", "recognized"))
        yield row(f"`{scene}`", len(states), *counts)


if __name__ == "__main__":
    tables = {
        "masked": partial(table, "One view, with its mask", masked, USUAL + APART),
        "left_out": family_left_out,
        "fused_masked": partial(table, "Fused, with masks", fused_masked, POSED),
        "unmasked": partial(table, "One view, no masks", unmasked, USUAL + APART),
        "fused_unmasked": partial(table, "Fused, no masks", fused_unmasked, POSED),
    }
    run_tables(__doc__, tables, 100, "the most frames of a scene")
