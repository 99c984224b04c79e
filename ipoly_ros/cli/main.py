"""The `ipoly` command. Only the chosen command's module is imported, so help comes at once."""

from __future__ import annotations

import argparse
import atexit
import gc
import importlib
import os
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from ipoly_ros.cli.output import BAD_INPUT, print_error, show_log
from ipoly_ros.errors import IpolyError, SettingsError
from ipoly_ros.interrupts import Interrupts
from ipoly_ros.threads import DEFAULT_THREADS, limit_threads

COMMANDS = {
    "demo": "run the whole loop on built-in objects",
    "samples": "write the built-in objects, and scans of them, as files",
    "enroll": "add meshes, whole-object clouds or contours to a library",
    "library": "list, remove and rename a library's objects",
    "recognize": "name the objects in clouds, contours, depth images, BOP scenes or bags",
    "evaluate": "score recognition against a BOP scene's ground truth",
    "simulate": "run the active loop on meshes at random poses",
    "calibrate": "find the error of the camera's mount from a recording of an enrolled part",
    "fit": "fit an implicit polynomial to points",
    "quadric": "fit and classify quadric patches",
    "inspect": "say what was read from files",
}


class _Parser(argparse.ArgumentParser):
    """Reports a wrong command line as any other bad input: in one line."""

    def error(self, message: str) -> NoReturn:
        raise SettingsError(f"{message} (see {self.prog} --help)")


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    interrupts = Interrupts()
    try:
        with interrupts:
            status = _run(list(sys.argv[1:] if argv is None else argv))
            sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except KeyboardInterrupt:
        return 128 + (interrupts.received or signal.SIGINT)
    except MemoryError:
        print_error("out of memory")
        return BAD_INPUT
    except (IpolyError, OSError) as error:
        file = getattr(error, "filename", None)
        print_error(f"{file}: {error.strerror}" if isinstance(error, OSError) and file else error)
        return BAD_INPUT
    return status


def _run(argv: list[str]) -> int:
    shared = _shared_options()
    early, rest = shared.parse_known_args(argv)
    limit_threads(early.threads)
    atexit.register(gc.freeze)  # Spares the interpreter a last search of numba's many objects.
    name = _overview().parse_args(rest[:1] or ["--help"]).command
    command = importlib.import_module(f"ipoly_ros.cli.commands.{name}")
    parser = _Parser(prog=f"ipoly {name}", description=command.__doc__, parents=[shared])
    command.add_arguments(parser)
    with show_log():
        return command.run(parser.parse_intermixed_args(rest[1:], early))


def _shared_options() -> argparse.ArgumentParser:
    parser = _Parser(prog="ipoly", add_help=False, allow_abbrev=False)
    parser.add_argument("--json", action="store_true", help="print one JSON object a line")
    parser.add_argument(
        "--threads",
        type=int,
        default=DEFAULT_THREADS,
        metavar="N",
        help="the most threads to compute on (default: %(default)s)",
    )
    return parser


def _overview() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="ipoly",
        description="Recognise objects in range data, and choose where to look next.",
        epilog="`ipoly COMMAND --help` lists a command's options.",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    return parser


class _Version(argparse.Action):
    """Looks the version up only when asked: that takes longer than all the rest of the help."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version

        print("ipoly", version("ipoly_ros"))
        parser.exit()
