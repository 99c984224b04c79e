"""Telling a stamp that goes backwards from time that has begun again."""

from __future__ import annotations

import time

from ipoly_ros.errors import InputError
from ipoly_ros.io.recordings.transforms import SECOND


class StampOrder:
    """Refuses stamps older than the last view's, until they have been the only ones for a while.

    Attributes:
        last: The stamp of the last view.
    """

    def __init__(self, patience: float) -> None:
        self._patience = patience
        self._backwards_since: float | None = None
        self.last: int | None = None

    def has_restarted(self, stamp: int) -> bool:
        """Return whether time began again, as a looping bag's does. Raise for a stray stamp."""
        if self.last is None or stamp >= self.last:
            self._backwards_since = None
            return False
        now = time.monotonic()
        self._backwards_since = self._backwards_since or now
        if now - self._backwards_since > self._patience:
            return True
        raise InputError(f"its stamp goes backwards by {(self.last - stamp) / SECOND:.3f} s")
