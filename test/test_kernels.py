"""Where kernels are kept."""

import os
import subprocess
import sys

KERNEL = """
from ipoly_ros.kernels import kernel

@kernel
def double(value):
    return 2 * value

print(double(21), double.stats.cache_hits.total())
"""


def test_a_read_only_install_with_no_home_keeps_its_kernels(tmp_path):
    """A file stands where each folder would be made, which stops even root."""
    (tmp_path / "__pycache__").touch()
    (tmp_path / "program.py").write_text(KERNEL)
    environment = {name: os.environ[name] for name in os.environ if "CACHE" not in name}
    environment |= {"HOME": str(tmp_path / "__pycache__"), "TMPDIR": str(tmp_path)}
    command = [sys.executable, tmp_path / "program.py"]
    runs = [subprocess.check_output(command, env=environment, text=True) for _ in range(2)]
    assert runs == ["42 0\n", "42 1\n"]
