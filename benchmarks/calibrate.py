"""Fit the constants of `recognition.likelihood` and `recognition.stranger` to simulated views.

The network of `open_set` is written in place. The weights of rivals are printed.
"""

from __future__ import annotations

import argparse
import json
import zlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.optimize import minimize
from tqdm import tqdm

from benchmarks.network import fitted_network, surprise
from benchmarks.trials import Trial, trials
from ipoly_ros.recognition.observation.observation import Observation
from ipoly_ros.recognition.registration.hypotheses import PoseHypotheses
from ipoly_ros.recognition.registration.levels import FINE, examine
from ipoly_ros.recognition.verification import likelihood, open_set

STRANGER_PRIOR = 0.15
FOLDS = 5
MOST_CONTESTS = 4000


@dataclass(frozen=True)
class Record:
    """What calibration needs of a trial. `own` marks the fits of its true object."""

    name: str
    open_set: bool
    observation: Observation
    fits: PoseHypotheses
    features: np.ndarray
    own: np.ndarray

    @classmethod
    def of(cls, trial: Trial) -> Record:
        fits, features = examine(
            trial.library, trial.observation, trial.fits, FINE._replace(steps=0)
        )
        without_images = replace(trial.observation, sight=None)
        return cls(trial.name, trial.open_set, without_images, fits, features, trial.own)

    def of_leader(self, network: open_set.Network) -> np.ndarray:
        """Return the features of the fit that leads, once this network has judged them all."""
        self.fits.odds[:] = network.log_odds(self.features)
        return self.features[np.argmin(likelihood.relative_costs(self.fits, self.observation))]


def stranger_network(records: list[Record]) -> open_set.Network:
    """Fit the odds that the true object is missing from a search's results.

    Each fold of the objects is left out in turn. The result is the mean of those networks, scaled
    so that their odds are right on the objects that each has not seen.
    """
    features = np.array([record.of_leader(open_set.network()) for record in records])
    missing = np.array([not record.own.any() for record in records])
    strange = np.array([record.open_set for record in records])
    shares = np.where(strange, STRANGER_PRIOR / strange.sum(), (1 - STRANGER_PRIOR) / sum(~strange))
    folds = np.array([zlib.crc32(record.name.encode()) % FOLDS for record in records])
    low, high = np.quantile(features, [0.001, 0.999], axis=0)
    features, networks, unseen = np.clip(features, low, high), [], np.zeros(len(records))
    for fold in range(FOLDS):
        kept = folds != fold
        networks.append(fitted_network(features[kept], missing[kept], shares[kept], seed=fold))
        unseen[~kept] = networks[-1].log_odds(features[~kept])
    gain, bias = minimize(lambda x: shares @ surprise(x[0] * unseen + x[1], missing), (1, 0)).x
    return open_set.Network(
        low,
        high,
        np.hstack([each.inner for each in networks]),
        np.hstack([each.inner_bias for each in networks]),
        np.hstack([each.outer for each in networks]) * gain / FOLDS,
        np.mean([each.outer_bias for each in networks]) * gain + bias,
    )


def rival_weights(records: list[Record], network: open_set.Network) -> np.ndarray:
    """Maximise the probability given to the true object, where it has a rival."""
    contested = [each for each in records if each.own.any() and not each.own.all()][-MOST_CONTESTS:]
    for record in contested:
        record.of_leader(network)

    def loss(record: Record, weights: np.ndarray) -> float:
        costs = likelihood.relative_costs(record.fits, record.observation, weights)
        model_ids = record.fits.model_ids
        total = sum(np.exp(-costs[model_ids == owner].min()) for owner in set(model_ids))
        return -np.log(np.exp(-costs[record.own].min()) / total + 3e-4)

    start = likelihood.RIVAL_WEIGHTS
    factors = minimize(
        lambda factors: np.mean([loss(record, start * factors) for record in contested]),
        np.ones(len(start)),
        bounds=[(0.1, 5.0)] * len(start),
        options={"maxiter": 12},
    )
    return start * factors.x


def save(network: open_set.Network) -> None:
    lines = (f'"{k}": {json.dumps(np.round(v, 4).tolist())}' for k, v in network._asdict().items())
    open_set.NETWORK_FILE.write_text("{\n" + ",\n".join(lines) + "\n}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--views", type=int, default=26_000)
    parser.add_argument("--seed", type=int, default=5)
    args = parser.parse_args()
    done = tqdm(trials(args.data, args.views, args.seed), "views", args.views)
    records = [Record.of(trial) for trial in done]
    save(network := stranger_network(records))
    print("RIVAL_WEIGHTS", rival_weights(records, network).round(2).tolist())


if __name__ == "__main__":
    main()
