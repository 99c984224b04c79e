"""The odds that a view is of a stranger, rather than of the model that was fitted to it.

Nobody knows the shapes of all the objects outside a library, nor every flaw of every sensor. So
a small network, fitted to simulated views by `python -m benchmarks.calibrate`, weighs what a fit
leaves unexplained against how much the view shows. Its weights on the faults are all positive:
a fit that is worse in any respect is never believed more.
"""

from __future__ import annotations

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ipoly_ros.recognition import outline, texture
from ipoly_ros.recognition.alignment import LEAST, MISFIT, SCALE, STRAYS
from ipoly_ros.recognition.evidence import Evidence
from ipoly_ros.recognition.free_space import CELL
from ipoly_ros.recognition.likelihood import areas

NETWORK_FILE = Path(__file__).with_name("stranger.json")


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


def log_odds(features: np.ndarray, evidence: Evidence) -> np.ndarray:
    """Return the log-odds of a stranger for each row of features."""
    no_surface = 40.0 * max(evidence.noise.raw / evidence.radius - 0.25, 0.0)
    return network().log_odds(features) + no_surface


def features(fits, outlines, textures, evidence):
    statistics, poses, information = fits.statistics, fits.poses, fits.information
    violated, missing, hidden = areas(statistics, evidence)
    least, noise = statistics[:, LEAST], evidence.noise
    cell = evidence.sight.window[CELL] * evidence.sight.distance
    one = np.ones(len(least))
    return np.column_stack([
        statistics[:, MISFIT], np.log(statistics[:, SCALE] / least), np.log(statistics[:, STRAYS] + 0.005),
        np.log(violated + 0.003), np.log(missing + 0.02), np.log(hidden + 0.05),
        np.log(outlines + 0.01), np.log(textures[:, :6] + 0.005), np.log(textures[:, 6:10] + 0.05), textures[:, 10:],
        np.log(_stiffness(poses, information, evidence.radius) + 1e-3),
        np.log(evidence.radius / least), np.log(cell / least), one * np.log(len(evidence.points)),
        one * noise.shared_share, 0.7 * noise.independent / least, one * np.log(noise.raw / cell + 0.01),
        one * evidence.relief, one * np.log(2 * np.pi * evidence.radius**2 / evidence.area),
        one * evidence.occluded, one * evidence.silhouette, one * evidence.sight.support.any(),
        one * np.log(np.linalg.eigvalsh(np.cov(evidence.points[:, :3].T))[0] / evidence.radius**2 + 1e-4),
        one * np.log(evidence.sight.window[CELL]), np.log(least / evidence.sight.distance),
    ])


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
