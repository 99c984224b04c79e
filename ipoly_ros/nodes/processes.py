"""Nodes as plain processes on this machine, for where there is no `ros2 launch`."""

from __future__ import annotations

import os
import signal
import subprocess
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import IO, Any

import yaml

from ipoly_ros.nodes.share import share_path


def private_environment() -> dict[str, str]:
    """Return the variables that keep ROS traffic on this machine, in a domain of this process."""
    is_humble = os.environ.get("ROS_DISTRO") == "humble"
    local = {"ROS_LOCALHOST_ONLY": "1"} if is_humble else {}
    return local | {
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST",
        "ROS_STATIC_PEERS": "",
        "ROS_DOMAIN_ID": str(31 + os.getpid() % 70),
        "FASTRTPS_DEFAULT_PROFILES_FILE": str(share_path("config", "fastdds.xml")),
    }


def start_node(
    name: str,
    files: Iterable[Path] = (),
    parameters: Mapping[str, Any] | None = None,
    remappings: Mapping[str, str] | None = None,
    output: IO[Any] | None = None,
    executables: Path | None = None,
) -> subprocess.Popen:
    """Start the node `name` with parameter files, then single parameters, the last one winning.

    It runs in this Python, or else from a folder of installed `executables`.
    """
    module = [sys.executable, "-m", "ipoly_ros.nodes", name]
    command = [*([str(executables / name)] if executables else module), "--ros-args"]
    for path in files:
        command += ["--params-file", str(path)]
    for key, value in (parameters or {}).items():
        text = yaml.safe_dump([value], default_flow_style=True, width=sys.maxsize).strip()[1:-1]
        command += ["-p", f"{key}:={text}"]
    for source, target in (remappings or {}).items():
        command += ["-r", f"{source}:={target}"]
    return subprocess.Popen(command, stdout=output, stderr=output)


def stop_node(process: subprocess.Popen) -> int:
    """Interrupt a node, kill it if it does not stop, and return its exit status."""
    process.send_signal(signal.SIGINT)
    try:
        return process.wait(timeout=15)
    except subprocess.TimeoutExpired:
        process.kill()
        return process.wait()
