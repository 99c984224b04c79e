"""The fitted weights of verification, which `python -m benchmarks.calibrate` writes.

Nobody knows the shapes of all the objects outside a library, nor every flaw of every sensor. So
what a fit leaves unexplained is weighed by a small network, fitted to simulated and real views.
"""

from __future__ import annotations

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

WEIGHTS_FILE = Path(__file__).with_name("weights.json")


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


class Weights(NamedTuple):
    """The network of open-set rejection, and the linear weights of `rivals.differences`."""

    open_set: Network
    rivals: np.ndarray

    def save(self, file: Path = WEIGHTS_FILE) -> None:
        """Write the weights, by default where the package reads them."""
        arrays = {**self.open_set._asdict(), "rivals": self.rivals}
        lines = (f'"{name}": {np.round(array, 4).tolist()}' for name, array in arrays.items())
        file.write_text("{\n" + ",\n".join(lines) + "\n}\n", "utf-8")
        weights.cache_clear()


@cache
def weights() -> Weights:
    """Return the weights that ship with the package."""
    arrays = {k: np.array(v) for k, v in json.loads(WEIGHTS_FILE.read_bytes()).items()}
    return Weights(Network(*(arrays[name] for name in Network._fields)), arrays["rivals"])
