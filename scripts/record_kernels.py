"""Add the signatures that this checkout has compiled to the list, and drop the outdated."""

from __future__ import annotations

import importlib
import sys
from pathlib import Path
from typing import Any

from ipoly_ros.kernels import KERNELS
from ipoly_ros.precompile import SIGNATURES, cached_signatures, name_of, precompile

PACKAGE = SIGNATURES.parent


def all_kernels() -> list[Any]:
    """Import every module that declares a kernel, and return the kernels."""
    for path in PACKAGE.rglob("*.py"):
        if "@kernel" in path.read_text():
            parts = Path(PACKAGE.name, path.relative_to(PACKAGE)).with_suffix("").parts
            importlib.import_module(".".join(parts))
    return [each for each in KERNELS if each.__module__.startswith(PACKAGE.name)]


def unlisted() -> list[str]:
    """Return the kernels for which no signature is listed."""
    listed = SIGNATURES.read_text()
    return [name for name in map(name_of, all_kernels()) if f'["{name}"' not in listed]


def main() -> int:
    lines = set(SIGNATURES.read_text().splitlines())
    lines |= {line for each in all_kernels() for line in cached_signatures(each)}
    lines -= set(precompile(lines))
    SIGNATURES.write_text("".join(f"{line}\n" for line in sorted(lines)))
    for name in (missing := unlisted()):
        print(f"Nothing has called {name}: give it a test, and run that first.")
    return 1 if missing else 0


if __name__ == "__main__":
    sys.exit(main())
