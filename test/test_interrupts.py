"""An interrupt ends the work as one KeyboardInterrupt, wherever it falls."""

import subprocess
import sys

import pytest

PROGRAM = """
import ctypes, signal, sys, time
from ipoly_ros.interrupts import Interrupts

def plainly(number):
    signal.raise_signal(number)

def as_another_error(number):
    try:
        signal.raise_signal(number)
    except KeyboardInterrupt as error:
        raise SystemError("returned a result with an exception set") from error

def in_a_call_from_c(number):
    ctypes.CFUNCTYPE(None, ctypes.c_int)(plainly)(number)

try:
    with Interrupts(), Interrupts():
        try:
            globals()[sys.argv[1]](getattr(signal, sys.argv[2]))
            time.sleep(600)
        finally:
            signal.raise_signal(signal.SIGINT)
            print("cleaned up")
except KeyboardInterrupt:
    print("interrupted")
"""


@pytest.mark.parametrize(
    ("way", "name"),
    [("plainly", "SIGTERM"), ("as_another_error", "SIGINT"), ("in_a_call_from_c", "SIGINT")],
)
def test_the_work_ends_quietly_and_cleans_up(way, name):
    command = [sys.executable, "-c", PROGRAM, way, name]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.stdout, done.stderr) == ("cleaned up\ninterrupted\n", "")


def test_a_second_signal_after_a_deferred_one_is_ignored():
    program = """
import signal
from ipoly_ros.interrupts import Interrupts
with Interrupts(), Interrupts() as inner:
    inner.deferred = True
    signal.raise_signal(signal.SIGINT)
signal.raise_signal(signal.SIGTERM)
print(inner.received)
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "2\n"
