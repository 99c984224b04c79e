"""Time every feature beside its peer, and print one Markdown table."""

from __future__ import annotations

import argparse
import importlib
import os
import pkgutil
import platform
import resource
import subprocess
import sys
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import speed
from benchmarks.timing import Row

AREAS = [each.name for each in pkgutil.iter_modules(speed.__path__) if each.name[0] != "_"]


def duration(seconds: float) -> str:
    return f"{seconds * 1000:.3g} ms" if seconds < 0.9995 else f"{seconds:.3g} s"


def line(row: Row) -> str:
    median, slow = np.percentile(row.ours, [50, 95])
    peer = ratio = ""
    if len(row.peer):
        peer = f"{row.peer_name}: {duration(np.median(row.peer))}"
        ratio = f"{np.median(row.peer) / median:.3g}x"
    cells = (row.work, duration(median), duration(slow), peer, ratio, row.note)
    return "| " + " | ".join(cells) + " |"


def run_area(area: str, data: Path) -> None:
    """Our code gets one BLAS thread, its default. The peers may use every core."""
    threadpool_limits(1, user_api="blas")
    print("| Work | Median | 95th percentile | Peer | Peer / ours | Note |")
    print("| --- " * 6 + "|")
    for row in importlib.import_module(f"benchmarks.speed.{area}").measure(data):
        print(line(row), flush=True)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000
    print(f"\nPeak memory of the benchmark's process, peers included: {peak:.0f} MB", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--only", choices=AREAS)
    args = parser.parse_args()
    if args.only:
        run_area(args.only, args.data)
        return
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}")
    for area in AREAS:
        print(f"\n## {area}\n", flush=True)
        subprocess.run(
            [sys.executable, "-m", speed.__name__, "--data", args.data, "--only", area], check=True
        )


if __name__ == "__main__":
    main()
