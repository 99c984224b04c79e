"""Timing one piece of work beside its peer."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Row:
    """Seconds taken by us and by a peer. With no peer, the row only reports our time."""

    work: str
    ours: Sequence[float]
    peer_name: str = ""
    peer: Sequence[float] = ()
    note: str = ""


def time_each(work: Callable[[Any], Any], inputs: Iterable[Any]) -> list[float]:
    """Return the wall time of `work` on each input."""
    seconds = []
    for item in inputs:
        start = time.perf_counter()
        work(item)
        seconds.append(time.perf_counter() - start)
    return seconds


def time_repeated(work: Callable[[], Any], repeats: int = 15) -> list[float]:
    """Return the wall times of repeated calls, after one call that warms the caches."""
    work()
    return time_each(lambda _: work(), range(repeats))
