"""What commands print. Results go to standard output; all else goes to standard error."""

from __future__ import annotations

import json
import logging
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Sized
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, TextIO, TypeVar

from ipoly_ros.errors import InputError

if TYPE_CHECKING:
    from ipoly_ros.recognition.result import Result

BAD_INPUT = 2
ItemT = TypeVar("ItemT")


def printable(text: object) -> str:
    """Return text with its control characters escaped, so that it is one harmless line."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))


def plot_text(text: object) -> str:
    """Return printable text that matplotlib will not read as mathematics."""
    return printable(text).replace("$", r"\$")


def print_line(text: object, stream: TextIO | None = None) -> None:
    """Print one line, above any progress bar."""
    stream = stream or sys.stdout
    if "tqdm" in sys.modules:
        sys.modules["tqdm"].tqdm.write(printable(text), stream)
    else:
        print(printable(text), file=stream)
    stream.flush()


def print_note(text: object) -> None:
    """Print a remark that is no result."""
    print_line(text, sys.stderr)


def print_error(error: object) -> None:
    """Print the one line that bad input gets."""
    print_note(f"ipoly: {error}")


def print_record(record: Mapping[str, Any], as_json: bool, text: str | Sequence[str]) -> None:
    """Print a record as one line of JSON, or else its text: a line, or several."""
    if as_json:
        print_line(json.dumps(record, allow_nan=False, default=lambda array: array.tolist()))
    else:
        for line in [text] if isinstance(text, str) else text:
            print_line(line)


def print_result(result: Result, as_json: bool, **fields: Any) -> None:
    """Print a result with further fields, such as `source`, `frame`, `instance` and `seconds`."""
    record: dict[str, Any] = dict.fromkeys(("source", "frame", "instance"))
    record |= result.to_json() | fields
    place = [f"{key} {record[key]}" for key in ("frame", "instance") if record[key] is not None]
    title = " ".join(filter(None, [record["source"], *place]))
    lines = [f"{title}: {describe_result(result)}".removeprefix(": ")]
    if record.get("class"):
        lines.append(f"  class {record['class']} (p = {record['classes'][record['class']]:.3f})")
    if result.reason:
        lines[0] += f": {result.reason}"
    if result.label is not None:
        lines.append(f"  {_describe_pose(result)}")
    print_record(record, as_json, lines)


def describe_result(result: Result) -> str:
    """Return the state and the objects that matter to it."""
    named = [f"{each.label} (p = {each.probability:.3f})" for each in result.candidates]
    if result.state == "unknown":
        return f"unknown; nearest is {named[0]}" if named else "unknown"
    rivals = sum(each.probability >= 0.01 for each in result.candidates[:4])
    shown = named[: max(rivals, 1) if result.state == "ambiguous" else 1]
    open_pose = result.state == "ambiguous" and len(shown) == 1 and result.probability > 0.99
    return f"{result.state} {' or '.join(shown)}" + ", in more than one pose" * open_pose


def _describe_pose(result: Result) -> str:
    import numpy as np

    from ipoly_ros.geometry.poses import to_quaternion

    pose = result.candidates[0].pose
    position = " ".join(f"{value:.4f}" for value in pose[:-1, -1])
    if len(pose) == 3:
        return f"position {position}, angle {np.arctan2(pose[1, 0], pose[0, 0]):.4f} rad"
    rotation = " ".join(f"{value:.4f}" for value in to_quaternion(pose))
    free = f", free rotation axes: {len(result.free_axes)}" if len(result.free_axes) else ""
    return f"position {position} m, quaternion (xyzw) {rotation}{free}"


def table_lines(rows: Sequence[Sequence[object]]) -> list[str]:
    """Return rows with their columns lined up."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def progress(items: Iterable[ItemT], label: str, total: int | None = None) -> Iterable[ItemT]:
    """Show a bar while several `items` are used, if standard error is a terminal."""
    count = len(items) if isinstance(items, Sized) else total
    if count == 1 or not sys.stderr.isatty():
        return items
    from tqdm import tqdm

    return tqdm(items, desc=printable(label), total=total, leave=False, dynamic_ncols=True)


def for_each(
    items: Iterable[ItemT],
    work: Callable[[ItemT], int | None],
    label: str,
    total: int | None = None,
) -> int:
    """Do `work` on every item, reporting bad input and going on. Return the exit status."""
    status = 0
    for item in progress(items, label, total):
        try:
            status = max(status, work(item) or 0)
        except InputError as error:
            print_error(error)
            status = BAD_INPUT
    return status


class _NoteHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print_note(record.getMessage())


@contextmanager
def show_log() -> Iterator[None]:
    """Print the package's warnings as notes."""
    logger, handler = logging.getLogger("ipoly_ros"), _NoteHandler()
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
