"""Running a node until it is told to stop."""

from __future__ import annotations

import logging
from collections.abc import Callable
from typing import TypeVar

import rclpy
from rclpy.executors import SingleThreadedExecutor
from rclpy.logging import get_logger
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions
from rclpy.task import Future

from ipoly_ros.errors import IpolyError
from ipoly_ros.interrupts import Interrupts

NodeT = TypeVar("NodeT", bound=Node)

LAST_WORDS = 0.1
"""Seconds for which a node that winds down can still send its answers."""


class _RosLog(logging.Handler):
    """Passes the ROS-free core's warnings on to the ROS log."""

    def emit(self, record: logging.LogRecord) -> None:
        get_logger("ipoly_ros").warning(record.getMessage())


def run_node(
    make_node: Callable[[], NodeT], wind_down: Callable[[NodeT], None] | None = None
) -> int:
    """Spin a node on one thread until it is interrupted, and return the exit status.

    A signal never interrupts a callback. The node can still answer clients in `wind_down`, and
    publish in `destroy_node`. An IpolyError at the start is one log line and status 2.
    """
    logging.getLogger("ipoly_ros").addHandler(_RosLog(logging.WARNING))
    try:
        with Interrupts() as interrupts:
            rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
            node = make_node()
            interrupts.deferred = True
            executor = SingleThreadedExecutor()
            executor.add_node(node)
            while not interrupts.received:
                executor.spin_once(timeout_sec=0.2)
            if wind_down is not None:
                wind_down(node)
                executor.spin_until_future_complete(Future(), timeout_sec=LAST_WORDS)
            executor.shutdown()  # Left to the garbage collector, it can raise at exit.
            node.destroy_node()
    except IpolyError as error:
        get_logger("ipoly_ros").fatal(str(error))
        return 2
    finally:
        rclpy.try_shutdown()
    return 0
