"""How hot loops are compiled.

Kernels are single-threaded and release the GIL, so they start no numba thread pool. Numba keeps
them beside the source or, where that folder is read-only, in the user's cache folder. A user with
no home gets a private folder among the temporary files.
"""

from __future__ import annotations

import logging
import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

FunctionT = TypeVar("FunctionT", bound=Callable[..., Any])

# Every fast-math flag but those that assume no NaN and no infinity: depth data holds both.
_OPTIONS: dict[str, Any] = {
    "fastmath": {"contract", "reassoc", "arcp", "nsz", "afn"},
    "error_model": "numpy",
}

KERNELS: list[Any] = []
"""Those of the modules that have been imported."""


def kernel(function: FunctionT) -> FunctionT:
    """Compile a function on first use, or when `precompile` lists it, and cache it on disk."""
    compiled = partial(numba.njit, function, cache=True, nogil=True, **_OPTIONS)
    try:
        KERNELS.append(compiled())
    except RuntimeError:  # Numba found no folder that it may write in.
        os.environ["NUMBA_CACHE_DIR"] = _private_folder()
        numba.config.reload_config()
        KERNELS.append(compiled())
    return cast(FunctionT, KERNELS[-1])


def _private_folder() -> str:
    """Return the same folder for each run of a user, unless others could have put code in it."""
    folder = Path(tempfile.gettempdir()) / f"ipoly_ros-kernels-{os.getuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    found = folder.lstat()
    is_private = found.st_uid == os.getuid() and not found.st_mode & 0o077
    return str(folder) if is_private else tempfile.mkdtemp(prefix=folder.name)


def step(function: FunctionT) -> FunctionT:
    """Compile a small named step that only kernels call."""
    options: dict[str, Any] = {
        "no_cpython_wrapper": True,
        "no_cfunc_wrapper": True,
        "forceinline": True,
    }
    return cast(FunctionT, numba.njit(**options, **_OPTIONS)(function))


class _CompileNotice(event.Listener):
    """Says once why a first run is slow."""

    said = False

    def on_start(self, started: event.Event) -> None:
        if not self.said and started.data["dispatcher"].__module__.startswith("ipoly_ros"):
            self.said = True
            logging.getLogger("ipoly_ros").warning("Compiling kernels; later runs reuse them.")

    def on_end(self, ended: event.Event) -> None:
        pass


NOTICE = _CompileNotice()
event.register("numba:compile", NOTICE)
