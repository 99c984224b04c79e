"""Ctrl-C and its kin, for commands and nodes alike."""

from __future__ import annotations

import signal
import sys
from types import FrameType
from typing import Any

RETRY = 0.05
"""Seconds after which an interrupt that was swallowed is raised again."""


class Interrupts:
    """Within this context, SIGINT, SIGTERM and SIGHUP end the work as one KeyboardInterrupt.

    Python raises it wherever it happens to be. Where that is a call back from C, as in numba's
    dispatcher and compiler, it comes out as some other error, or is printed and lost. So whatever
    follows the signal counts as the interrupt, and a lost one is raised again. Further signals
    are ignored, so that the cleaning up ends: `ros2 launch` may send two.

    Attributes:
        received: The signal's number, or 0.
        deferred: While set, a signal is only noted, for a loop that looks at `received`.
    """

    def __init__(self) -> None:
        self.received, self.deferred = 0, False

    def __enter__(self) -> Interrupts:
        numbers = [signal.SIGINT, signal.SIGTERM]
        if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # nohup
            numbers.append(signal.SIGHUP)
        self._handlers = {number: signal.signal(number, self._on_signal) for number in numbers}
        self._hook, sys.unraisablehook = sys.unraisablehook, self._on_unraisable
        return self

    def __exit__(self, *exception: object) -> None:
        was_raised, self.deferred = self.received and not self.deferred, True
        sys.unraisablehook = self._hook
        for number, handler in self._handlers.items():
            if signal.getsignal(number) == self._on_signal:  # An inner context may be ignoring it.
                signal.signal(number, signal.SIG_IGN if self.received else handler)
        if was_raised:
            raise KeyboardInterrupt from None

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        if not self.received:
            self.received = number
            self._raise()

    def _raise(self, *_: object) -> None:
        if not self.deferred:
            raise KeyboardInterrupt

    def _on_unraisable(self, lost: Any) -> None:
        if not self.received:
            self._hook(lost)
        elif lost.exc_type is KeyboardInterrupt:
            signal.signal(signal.SIGALRM, self._raise)
            signal.setitimer(signal.ITIMER_REAL, RETRY)
