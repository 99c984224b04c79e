"""Fit the weights of verification from nothing, and write them into the package.

The search itself uses the weights, so they start as a plain rule, and each round fits them to what
the search finds with those of the round before.

It also fits weights without each kind of real camera, by which `benchmarks.real` scores it.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np
from scipy.optimize import Bounds, minimize
from tqdm import tqdm

from benchmarks import real
from benchmarks.labels import difference_shows, is_at
from benchmarks.network import fitted_network
from benchmarks.shots import Shot
from benchmarks.trials import (
    Trial,
    real_scenes,
    real_trials,
    simulated_scenes,
    simulated_trays,
    simulated_trials,
)
from ipoly_ros import InputError, Library, limit_threads
from ipoly_ros.perception.scene import Scene
from ipoly_ros.perception.settings import PerceptionSettings
from ipoly_ros.recognition.observation.observation import observe
from ipoly_ros.recognition.result import Candidate
from ipoly_ros.recognition.scene.detection import Detection
from ipoly_ros.recognition.search import search
from ipoly_ros.recognition.verification import rivals
from ipoly_ros.recognition.verification.finalists import Finalists
from ipoly_ros.recognition.verification.fit import FAULTS, FEATURES, Fit
from ipoly_ros.recognition.verification.weights import Network, Weights

SHARES = {"own": 1.0, "left out": 0.25, "generated": 0.25, "near miss": 0.25, "ghost": 0.1}
"""What each source of views counts for, which makes about 15% of them strangers."""

REAL_SCENES = real.USUAL + real.APART
SHOWN_SHARE = 4.0
"""A near miss of a designed part, where a scanner shows the difference, counts this much more."""

BLURRED_SHARE = 0.6
"""Many simulated strangers are within such a camera's errors of a model, and few real ones are."""

SHARP = 0.7
REAL_SHARE = 3.0
VIEWS_A_BIN, VIEWS_A_TRAY = 60, 40
NETWORKS = 4
RIVAL_RIDGE = 0.5


@dataclass(frozen=True)
class Record:
    """What calibration needs of one view's finalists.

    Attributes:
        features: Of the best fit.
        wrong: Whether that fit should be rejected; None if the view could not have shown that.
        differences: Of each finalist from the best.
        right: Which finalists are right.
        is_crisp: Whether the model is exact and the sensor sharp.
        sharpness: The best fit's.
    """

    source: str
    sensor: str
    features: np.ndarray
    wrong: bool | None
    differences: np.ndarray
    right: np.ndarray
    is_crisp: bool = False
    sharpness: float = 1.0


def record_of(fits: Sequence[Fit], trial: Trial) -> Record:
    """A pose that a blurred view leaves imprecise is no wrong model, and is no right one either."""
    best, pose, is_sharp = fits[0], trial.T_sensor_model, fits[0].sharpness > SHARP
    limit = max(0.001 if is_sharp else 0.003, 2 * best.seen.noise.white)
    own = [trial.source == "own" and fit.model.name == trial.name for fit in fits]
    strict = None if trial.sensor in REAL_SCENES else limit
    right = np.array(
        [is_own and is_at(f, pose, strict) for is_own, f in zip(own, fits, strict=True)]
    )
    wrong: bool | None = not right[0]
    is_imprecise = own[0] and not is_sharp and is_at(best, pose, None)
    if wrong and (
        right.any() or is_imprecise or not difference_shows(best, trial.mesh, pose, limit)
    ):
        wrong = None
    apart = np.array([rivals.differences(fit, best) for fit in fits])
    is_crisp = is_sharp and best.model.exact
    return Record(
        trial.source, trial.sensor, best.features, wrong, apart, right, is_crisp, best.sharpness
    )


def records_of(trials: Iterable[tuple[Library, Trial]]) -> Iterator[Record]:
    for library, trial in trials:
        with suppress(InputError):
            yield record_of(search(library, observe(trial.view)).fits, trial)


class _Recording(Detection):
    """Keeps every claim that a frame's search verifies, ghosts and all."""

    offered: list[Finalists]

    def _offer(self, claim: Finalists | None) -> bool:
        self.offered += [claim] if claim else []
        return super()._offer(claim)


def _may_lack_a_pose(sensor: str, fit: Fit) -> bool:
    """One of the heaped cups has no true pose, nor have some objects beside those of YCB-Video."""
    return sensor in ("table_d400", "ycbv_frames") or fit.model.name == "icbin_coffee_cup"


def scene_records(scenes: Iterable[tuple[Library, str, Shot]]) -> Iterator[Record]:
    """Judge the claims of whole frames. Each true pose is offered too, in case none is found."""
    for library, sensor, shot in scenes:
        scene = Scene(shot.posed, PerceptionSettings(), 0.36, None)
        detection = _Recording(scene, library, [scene.cells_of(each) for each in scene.groups()])
        detection.offered = []
        detection.search()
        detection.follow([Candidate(part.name, 1.0, part.T_world_model) for part in shot.parts])
        for claim in detection.offered:
            labels = shot.mask[claim.seen.source][claim.seen.own]
            number, fit = int(np.bincount(labels).argmax()) - 1, claim.fits[0]
            if number < 0:
                if not _may_lack_a_pose(sensor, fit):
                    yield Record(
                        "ghost", sensor, fit.features, True, np.zeros((1, 0)), np.zeros(1, bool)
                    )
                continue
            part = shot.parts[number]
            source = "own" if part.name in library else "near miss"
            trial = Trial(part.name, source, sensor, part.mesh, shot.in_sensor(number), None)
            record = record_of(claim.fits, trial)
            yield replace(record, source="ghost") if record.wrong and source == "own" else record


def starting_weights() -> Weights:
    """Doubt a fit by the sum of its faults, and prefer the rival that fewer pixels contradict."""
    inner, bound = np.zeros((FEATURES, 1)), np.full(FEATURES, 1e3)
    inner[:FAULTS] = 0.02
    network = Network(-bound, bound, inner, np.array([1.3]), np.array([20.0]), np.array(0.0))
    return Weights(network, np.full(rivals.DIFFERENCES, 0.4))


def _share(record: Record) -> float:
    """Return what a record counts for.

    A camera that smears edges cannot refuse a near miss. To ask that of it would only leave it
    unsure of every true object, so those count for nothing.
    """
    share, is_blurred = SHARES[record.source], record.sharpness < SHARP
    if record.source == "near miss":
        return share * (SHOWN_SHARE if record.is_crisp else not is_blurred)
    if record.sensor in REAL_SCENES:
        return share * (1 if record.source == "ghost" else REAL_SHARE)
    return share * (
        BLURRED_SHARE if is_blurred and record.wrong and record.source != "ghost" else 1
    )


def open_set_network(records: list[Record]) -> Network:
    """Return the mean of a few networks, each fitted to its own resampling of the views."""
    records = [each for each in records if each.wrong is not None]
    features, wrong = np.array([r.features for r in records]), np.array([r.wrong for r in records])
    shares = np.array([_share(each) for each in records])
    low, high = np.quantile(features, [0.0005, 0.9995], axis=0)
    networks = []
    for seed in range(NETWORKS):
        resampled = shares * np.random.default_rng(seed).gamma(2.0, 0.5, len(shares))
        networks.append(fitted_network(np.clip(features, low, high), wrong, resampled, seed))
    return Network(
        low,
        high,
        np.hstack([each.inner for each in networks]),
        np.hstack([each.inner_bias for each in networks]),
        np.hstack([each.outer for each in networks]) / NETWORKS,
        np.mean([each.outer_bias for each in networks]),
    )


def rival_weights(records: list[Record]) -> np.ndarray:
    """Maximise the probability given to the right finalists, where they have wrong rivals."""
    contested = [each for each in records if each.right.any() and not each.right.all()]
    starts = np.cumsum([0] + [len(each.right) for each in contested[:-1]])
    apart = np.vstack([each.differences for each in contested])
    right = np.concatenate([each.right for each in contested])
    view_of = np.repeat(np.arange(len(contested)), [len(each.right) for each in contested])

    def loss(weights: np.ndarray) -> float:
        costs = apart @ weights
        costs -= np.minimum.reduceat(costs, starts)[view_of]
        chances = np.exp(-rivals.discounted(costs, rivals.INSIGNIFICANT))
        share = np.add.reduceat(chances * right, starts) / np.add.reduceat(chances, starts)
        return -np.log(share + 1e-4).sum() + RIVAL_RIDGE * np.sum((weights - 0.4) ** 2)

    start = np.full(apart.shape[1], 0.4)
    return minimize(loss, start, bounds=Bounds(0.0, np.inf), options={"maxiter": 150}).x


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--views", type=int, default=9000, help="simulated, in the last round")
    parser.add_argument("--seed", type=int, default=5)
    args = parser.parse_args()
    limit_threads()
    starting_weights().save()
    for views in (args.views // 4, args.views):
        trials = chain(simulated_trials(args.data, views, args.seed), real_trials(args.data))
        bins = simulated_scenes(args.data, views // VIEWS_A_BIN, args.seed)
        trays = simulated_trays(args.data, views // VIEWS_A_TRAY, args.seed)
        records = list(records_of(tqdm(trials, "views")))
        records += scene_records(tqdm(chain(bins, trays, real_scenes(args.data)), "frames"))
        Weights(open_set_network(records), rival_weights(records)).save()
    real.LEFT_OUT.mkdir(parents=True, exist_ok=True)
    for sensor, scenes in real.SENSORS.items():
        rest = [each for each in records if each.sensor not in scenes]
        Weights(open_set_network(rest), rival_weights(rest)).save(real.LEFT_OUT / f"{sensor}.json")


if __name__ == "__main__":
    main()
