"""The nodes' executables. `python -m ipoly_ros.nodes NAME` starts one too."""

from __future__ import annotations

import atexit
import gc
import importlib
import sys
from functools import partial

from ipoly_ros.interrupts import Interrupts


def start(name: str) -> int:
    """Import and run a node. The imports take a second, and may be interrupted like the rest."""
    atexit.register(gc.freeze)  # Spares the interpreter a last search of numba's many objects.
    try:
        with Interrupts():
            return importlib.import_module(f"ipoly_ros.nodes.{name}.node").main()
    except KeyboardInterrupt:
        return 0


arm = partial(start, "arm")
pick = partial(start, "pick")
rangefinder = partial(start, "rangefinder")
recognizer = partial(start, "recognizer")
teacher = partial(start, "teacher")

if __name__ == "__main__":
    sys.exit(start(sys.argv.pop(1)))
