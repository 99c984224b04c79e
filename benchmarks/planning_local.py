"""Sensors that see little at a time: a narrow camera, and the probe on the paper's sphere."""

from __future__ import annotations

import itertools
from dataclasses import dataclass, replace

import numpy as np

from benchmarks.planning_trials import Outcome, verdict_of
from ipoly_ros.estimation.posterior.patches import Patches
from ipoly_ros.estimation.samples import frame_of
from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.geometry.poses import look_at, sphere_directions
from ipoly_ros.loop import Loop, Settings, Status
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.recognition.models.model import Model
from ipoly_ros.simulation.rangefinder import Probe, RangefinderSettings
from ipoly_ros.simulation.run import Trial, explore
from ipoly_ros.simulation.solids import ball

NARROW = RangefinderSettings(width=120, height=120, field_of_view=0.12)
NARROW_BUDGET = 150
VARIANCE_LIMIT = 1e-6
PROBE_BUDGET = 1000
SPHERE_VARIANCE = 0.02
"""The paper's noise variance, and also its limit on the variance of the coefficients."""


def narrow_run(model: Model, mesh: Mesh, planner: str, seed: int) -> Outcome:
    """Count the views until the variance over the true surface is below the default limit.

    The library is empty, so the planner knows nothing of the shape but what it has seen.
    """
    limit = Settings().stop.variance_limit(frame_of(model.points)[1])
    changes = {"planning.planner": planner, "planning.seed": seed, "planning.max_step": 0.25}
    changes |= {"stop.variance": 0.0, "stop.max_views": NARROW_BUDGET, "perception.support": "none"}
    loop = Loop(Library([]), Settings().updated(changes | {"planning.standoff": 0.4}))
    trial = Trial.draw(mesh, np.random.default_rng(seed), NARROW, loop.settings.planning)
    truth = Patches(model.points[:512], model.normals[:512], 1.0).transformed(trial.T_world_model)
    variances = []
    for _, status in explore(loop, trial.sensor, trial.start):
        variances.append(min(track.posterior.variance(truth) for track in status.tracks))
        if variances[-1] < limit:
            return Outcome(model.name, "reached", "", status.views, status.travel, tuple(variances))
    return Outcome(model.name, "short", "", NARROW_BUDGET, status.travel, tuple(variances))


def probe_run(model: Model, mesh: Mesh, planner: str, seed: int) -> Outcome:
    """Count a probe's measurements until the variance over the true surface is below the limit."""
    limit = VARIANCE_LIMIT
    changes = {"stop.variance": 0.0, "planning.probe.max_contacts": PROBE_BUDGET}
    loop, trial = _probe_trial(Library([]), mesh, planner, seed, changes)
    truth = Patches(model.points[:512], model.normals[:512], 1.0).transformed(trial.T_world_model)
    for _, status in explore(loop, trial.sensor, trial.start):
        posterior = status.tracks[0].posterior
        if posterior.principal(posterior.gram(truth))[0][0] < limit:
            return Outcome(model.name, "reached", "", status.views, status.travel, ())
    return Outcome(model.name, "short", "", PROBE_BUDGET, status.travel, ())


def probe_to_end(
    library: Library, name: str, mesh: Mesh, planner: str, seed: int, changes: dict
) -> Outcome:
    """Run a probe until its stop rule ends it. With no library, only the reason is judged."""
    loop, trial = _probe_trial(library, mesh, planner, seed, changes)
    *_, (_, status) = explore(loop, trial.sensor, trial.start)
    outcome = _outcome(name, [], status)
    if not len(library) or not status.tracks:
        return outcome
    return replace(outcome, verdict=verdict_of(status.tracks[0].result, library, name, trial))


def _probe_trial(
    library: Library, mesh: Mesh, planner: str, seed: int, changes: dict
) -> tuple[Loop, Trial]:
    own = {"planning.sensor": "probe", "planning.planner": planner, "planning.seed": seed}
    settings = Settings().updated(own | changes)
    sensor = RangefinderSettings(table=settings.perception.support == "level")
    trial = Trial.draw(mesh, np.random.default_rng(seed), sensor, settings.planning)
    return Loop(library, settings), trial


@dataclass(frozen=True)
class SphereRun:
    """The probe's run on the sphere. The first 27 contacts are the paper's starting points."""

    outcome: Outcome
    status: Status

    @property
    def error(self) -> float:
        """The mean squared distance from the true sphere to the estimate."""
        estimate = self.status.tracks[0].posterior.polynomial
        return float(np.mean(estimate.distance(sphere_directions(500)) ** 2))


def sphere_run(planner: str, seed: int) -> SphereRun:
    """Sense a unit sphere as a general quadric, from a prior whose radius is 30% too small."""
    noise = SPHERE_VARIANCE**0.5
    probe = {"step": 0.15, "approach": 1.0, "noise": noise, "radius": 0.7, "max_contacts": 1500}
    changes = {f"planning.probe.{name}": value for name, value in probe.items()}
    changes |= {"planning.sensor": "probe", "planning.planner": planner, "planning.seed": seed}
    stop = {"stop.rule": "variance", "stop.variance": SPHERE_VARIANCE}
    loop = Loop(Library([]), Settings().updated({**changes, **stop}))
    sensor = Probe([ball(1.0, 64)], RangefinderSettings(noise=noise), seed)
    variances = []
    for x, y in itertools.product(np.linspace(-0.04, 0.04, 9), (0.3, 0.25, 0.2)):
        point = np.array([x, y, np.sqrt(1 - x * x - y * y)])
        variances.append(loop.update(sensor.capture(look_at(2 * point, point))).tracks[0].variance)
    steps = explore(loop, sensor, loop.status.next_view)
    variances += [status.tracks[0].variance for _, status in steps]
    return SphereRun(_outcome("sphere", variances, loop.status), loop.status)


def _outcome(name: str, variances: list[float], status: Status) -> Outcome:
    verdict = "reached" if status.reason == "sure" else "short"
    return Outcome(name, verdict, status.reason, status.views, status.travel, tuple(variances))
