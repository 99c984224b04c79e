"""A node that starts other nodes as processes and watches them: for demos, tests and timing."""

from __future__ import annotations

import os
import subprocess
import time
import uuid
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import QoSProfile
from rclpy.signals import SignalHandlerOptions
from std_srvs.srv import Trigger

from ipoly_ros.errors import IpolyError
from ipoly_ros.nodes.processes import private_environment, start_node, stop_node


class Bench:
    """A bench has a namespace, by default a new one, and its traffic stays on this machine.

    Attributes:
        node: The bench's own node.
        processes: The running nodes, by name.
    """

    def __init__(
        self, log_folder: Path | None = None, executables: Path | None = None, namespace: str = ""
    ) -> None:
        """With a `log_folder`, nodes write to files there rather than to the terminal."""
        os.environ.update(private_environment())
        self._context = rclpy.Context()
        rclpy.init(args=[], context=self._context, signal_handler_options=SignalHandlerOptions.NO)
        namespace = namespace or f"/bench_{uuid.uuid4().hex[:8]}"
        self.node = rclpy.create_node("bench", namespace=namespace, context=self._context)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        self._log_folder = log_folder
        self._start = partial(start_node, executables=executables)
        self.processes: dict[str, subprocess.Popen] = {}

    def __enter__(self) -> Bench:
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop_all()
        self._executor.shutdown()
        self.node.destroy_node()
        self._context.shutdown()

    def start(
        self,
        name: str,
        files: Iterable[Path] = (),
        parameters: Mapping[str, Any] | None = None,
        remappings: Mapping[str, str] | None = None,
    ) -> subprocess.Popen:
        """Start `ipoly_ros.nodes.<name>` in the bench's namespace."""
        remappings = {"__ns": self.node.get_namespace(), **(remappings or {})}
        if self._log_folder is None:
            self.processes[name] = self._start(name, files, parameters, remappings)
        else:
            with (self._log_folder / f"{name}.log").open("a") as log:
                self.processes[name] = self._start(name, files, parameters, remappings, log)
        return self.processes[name]

    def stop(self, name: str) -> int:
        """Interrupt a node, and return its exit status."""
        return stop_node(self.processes.pop(name))

    def stop_all(self) -> None:
        for name in list(self.processes):
            self.stop(name)

    def logs(self) -> dict[str, str]:
        """Return what each node has written to the log folder."""
        paths = self._log_folder.glob("*.log") if self._log_folder else ()
        return {path.stem: path.read_text() for path in paths}

    def listen(self, kind: type, topic: str, qos: QoSProfile | int = 100) -> list[Any]:
        """Return a list that gains the topic's messages while the bench spins."""
        messages: list[Any] = []
        self.node.create_subscription(kind, topic, lambda message: messages.append(message), qos)
        return messages

    def spin(self, seconds: float) -> None:
        """Run callbacks for a while."""
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self._executor.spin_once(timeout_sec=left)

    def wait(self, condition: Callable[[], Any], timeout: float = 300.0) -> Any:
        """Run callbacks until `condition()` is true, and return it. A node's death is an error."""
        end = time.monotonic() + timeout
        while not (value := condition()):
            for name, process in self.processes.items():
                if process.poll() is not None:
                    raise IpolyError(f"{name} stopped with status {process.returncode}")
            if time.monotonic() > end:
                raise IpolyError(f"gave up waiting after {timeout:g} s")
            self._executor.spin_once(timeout_sec=0.05)
        return value

    def call(self, service: str, kind: Any = Trigger, **fields: Any) -> Any:
        """Call a service with a request of these fields, and return the response."""
        client = self.node.create_client(kind, service)
        self.wait(client.service_is_ready)
        future = client.call_async(kind.Request(**fields))
        self.wait(future.done)
        self.node.destroy_client(client)
        return future.result()
