"""Kernels are compiled ahead of their use, and kept."""

import os
import runpy
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ipoly_ros.kernels import kernel
from ipoly_ros.precompile import cached_signatures, precompile

KERNEL = """
from ipoly_ros.kernels import kernel

@kernel
def double(value):
    return 2 * value

print(double(21), double.stats.cache_hits.total())
"""


class Span(NamedTuple):
    values: np.ndarray
    count: int


def total(span, scales, weights, doubled):
    return (span.values[: span.count].sum() * scales[0] + weights.sum()) * (1 + doubled)


def test_every_kernel_is_listed_as_it_now_is():
    """If not, run the tests of the new kernel, and then `make kernels`."""
    script = runpy.run_path(str(Path(__file__).parents[1] / "scripts" / "record_kernels.py"))
    assert script["unlisted"]() == []
    assert precompile() == []


def test_a_recorded_signature_is_the_one_that_the_call_needs(monkeypatch):
    frozen = np.frombuffer(bytes(16), np.float32)
    arguments = Span(frozen, 2), (2.0, np.uint8(1)), np.ones((4, 4))[:, ::2], True
    first, second = kernel(total), kernel(total)
    assert first(*arguments) == 16
    monkeypatch.setitem(globals(), "total", second)
    (line,) = cached_signatures(first)
    assert precompile([line, gone := line.replace("total", "gone")]) == [gone]
    assert second.signatures == first.signatures


def test_a_read_only_install_with_no_home_keeps_its_kernels(tmp_path):
    """A file stands where each folder would be made, which stops even root."""
    (tmp_path / "__pycache__").touch()
    (tmp_path / "program.py").write_text(KERNEL)
    environment = {name: os.environ[name] for name in os.environ if "CACHE" not in name}
    environment |= {"HOME": str(tmp_path / "__pycache__"), "TMPDIR": str(tmp_path)}
    command = [sys.executable, tmp_path / "program.py"]
    runs = [subprocess.check_output(command, env=environment, text=True) for _ in range(2)]
    assert runs == ["42 0\n", "42 1\n"]
