"""The odds that a view is of a stranger, rather than of the model that was fitted to it.

Nobody knows the shapes of all the objects outside a library, nor every flaw of every sensor. So
a small network, fitted to simulated views by `python -m benchmarks.calibrate`, weighs what a fit
leaves unexplained against how much the view shows. No fault has a negative weight: other
things being equal, a worse fit is never believed more.
"""

from __future__ import annotations

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ipoly_ros.recognition.observation.free_space import CELL
from ipoly_ros.recognition.observation.observation import Observation
from ipoly_ros.recognition.registration.hypotheses import PoseHypotheses
from ipoly_ros.recognition.registration.icp import LEAST, MISFIT, OUTLIERS, SCALE
from ipoly_ros.recognition.verification import outline, residual_statistics
from ipoly_ros.recognition.verification.likelihood import areas

NETWORK_FILE = Path(__file__).with_name("open_set.json")

FIT_FAULTS = 3
FAULTS = FIT_FAULTS + outline.FAULTS + residual_statistics.FAULTS
"""How many of the features, from the first on, can only speak for a stranger."""


class Network(NamedTuple):
    """One hidden layer, on features that are first clipped to the range that was fitted."""

    low: np.ndarray
    high: np.ndarray
    inner: np.ndarray
    inner_bias: np.ndarray
    outer: np.ndarray
    outer_bias: np.ndarray

    def log_odds(self, features: np.ndarray) -> np.ndarray:
        hidden = np.tanh(np.clip(features, self.low, self.high) @ self.inner + self.inner_bias)
        return hidden @ self.outer + self.outer_bias


@cache
def network() -> Network:
    """Return the fitted network."""
    return Network(**{k: np.array(v) for k, v in json.loads(NETWORK_FILE.read_bytes()).items()})


def log_odds(features: np.ndarray, observation: Observation) -> np.ndarray:
    """Return the log-odds of a stranger for each row of features.

    Two doubts stand whatever the network says. Noise as large as the view shows no surface. And
    the object may be the model's next smaller size.
    """
    no_surface = 40.0 * max(observation.noise.raw / observation.radius - 0.25, 0.0)
    smaller = np.log(_odds_of_smaller(features, observation.noise.shared_share) + 1e-12)
    return np.logaddexp(network().log_odds(features) + no_surface, smaller)


def _odds_of_smaller(features: np.ndarray, shared_share: float) -> np.ndarray:
    """Doubt a view that ends short of the model, with nothing measured there.

    A narrow field of view does that too, but leaves much of the model blank. If only a thin band
    is, along half of the outline, and the sensor keeps edges sharp, the odds are even.
    """
    edge, beyond = np.exp(features[:, FIT_FAULTS:][:, [outline.BLANK_EDGE, outline.BLANK_SQUARE]]).T
    band = edge * np.interp(beyond, (0.2, 0.35), (1.0, 0.0)) * (1.0 - shared_share)
    return np.asarray(0.1 * np.maximum(edge - 0.25, 0.0) + (band / 0.5) ** 8)


def features(
    fits: PoseHypotheses, outlines: np.ndarray, textures: np.ndarray, observation: Observation
) -> np.ndarray:
    """Return a row for each fit: its `FAULTS`, then what may speak either way."""
    statistics, noise, sight = fits.statistics, observation.noise, observation.sight
    violated, missing, hidden = areas(statistics, observation)
    least, cell = statistics[:, LEAST], sight.window[CELL]
    outlines, textures = np.log(outlines + 0.01), np.log(textures + residual_statistics.FLOORS)
    of_view = (
        np.log(len(observation.points)),
        np.log(cell),
        np.log(noise.raw / (cell * sight.distance) + 0.01),
        noise.shared_share,
        observation.occluded,
    )
    return np.column_stack(
        [
            statistics[:, MISFIT],
            np.log(statistics[:, OUTLIERS] + 0.005),
            np.log(violated + 0.003),
            outlines[:, : outline.FAULTS],
            textures[:, : residual_statistics.FAULTS],
            outlines[:, outline.FAULTS :],
            textures[:, residual_statistics.FAULTS :],
            np.log([missing + 0.02, hidden + 0.05, statistics[:, SCALE] / least]).T,
            np.log(least[:, None] / (observation.radius, sight.distance)),
            np.log(_stiffness(fits.poses, fits.information, observation.radius) + 1e-3),
            np.broadcast_to(of_view, (len(fits), len(of_view))),
        ]
    )


def _stiffness(poses: np.ndarray, information: np.ndarray, radius: float) -> np.ndarray:
    """Return how firmly the view holds its three loosest motions, relative to its firmest.

    Many objects share a plane or a sphere, and those slide in themselves.
    """
    x, y, z = poses[:, :3, 3].T
    about_data = np.zeros((len(poses), 6, 6)) + np.eye(6)
    about_data[:, 4, 2], about_data[:, 5, 0], about_data[:, 3, 1] = -x, -y, -z
    about_data[:, 5, 1], about_data[:, 3, 2], about_data[:, 4, 0] = x, y, z
    about_data[:, :, :3] /= radius
    stiffness = np.linalg.eigvalsh(about_data.swapaxes(1, 2) @ information @ about_data)
    return np.abs(stiffness[:, :3]) / (stiffness[:, -1:] + 1e-12)
