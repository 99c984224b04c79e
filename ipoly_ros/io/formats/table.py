"""Tables of coordinates in text: XYZ, PTS and CSV, as scanners and spreadsheets write them."""

from __future__ import annotations

import csv
import re
from array import array
from collections import Counter
from collections.abc import Callable
from itertools import chain
from operator import itemgetter
from pathlib import Path

import numpy as np

from ipoly_ros.errors import InputError
from ipoly_ros.io.reading import Geometry, check_complete, check_counts, count_in_file, open_text
from ipoly_ros.io.units import UNITS

SAMPLE_ROWS, MOST_SAMPLE_LINES = 200, 50_000
_REMARK = re.compile(r"""[\s"]*(#(?!N/A)|//|%)|[\s,;|"\x1a]*$""")
_NUMBER = re.compile(r"[-+\u2212(]?(\.?\d[\d.,'\s]*(e[-+]?\d+)?[-)]?|nan|inf)", re.I)
_WHOLE = re.compile(r"[-+]?\d+")
_COMMAS = "if commas are decimal marks, part the columns with semicolons"
_MISSING = {"", "na", "n/a", "#n/a", "null", "none"}
_AXIS = re.compile(
    rf"""(?!n(orm(al)?s?)?[\s_.:])(.*[\s_.:/]|p|pos|position|point|coord)?  # pos_x, no normal
    (?P<axis>[xyz])([\s_-]*(coord|pos)[a-z]*)?
    ([\s_/]*[(\[]?(?P<unit>{"|".join(UNITS)})[)\]]?|[(\[].*[)\]])?""",
    re.VERBOSE,
)
_ALIASES = {"points:0": "x", "points:1": "y"}
_ALIASES |= dict.fromkeys(("points:2", "depth", "height", "elevation"), "z")


def read_table(file: Path) -> Geometry:
    """Return a cloud, or a contour if the table has two coordinates."""
    check_counts(points=count_in_file(file, b"\n") - SAMPLE_ROWS)
    counted, stated, values = file.suffix.lower() == ".pts", 0, array("d")
    with open_text(file) as stream:
        head: list[str] = []
        telling = 0
        while (
            telling < SAMPLE_ROWS and len(head) < MOST_SAMPLE_LINES and (line := stream.readline())
        ):
            head.append(line)  # A scan may begin with many invalid points, which tell nothing.
            telling += not _REMARK.match(line) and bool(re.search("[1-9]", line))
        table = _Layout(head)
        pick, mark, width, number = (
            itemgetter(*table.columns),
            table.mark,
            table.width,
            table.number,
        )
        for index, line in enumerate(chain(head, stream)):
            try:
                if (
                    len(cells := line.split(mark)) != width
                    or index < table.first
                    or line[0] in "#%/"
                ):
                    raise ValueError
                values.fromlist([*map(number, pick(cells))])
            except ValueError:
                if counted and line.strip().isdecimal():
                    stated += int(line)  # Each scan of a PTS file begins with its length.
                elif index >= table.first and not _REMARK.match(line) and line != table.header:
                    values.fromlist(table.untidy_row(line, index + 1))
    points = np.asarray(values).reshape(-1, len(table.columns))
    check_complete(len(points), stated or len(points), "points")
    return Geometry(points, units=table.units)


class _Layout:
    """Where a table keeps its coordinates, judged from its first lines."""

    def __init__(self, lines: list[str]) -> None:
        content = {index: line for index, line in enumerate(lines) if not _REMARK.match(line)}
        last = list(content.values())[-20:]
        dialects = [(mark, number) for mark in (*";\t|,", None) for number in (float, _comma_float)]
        self.mark, self.number = max(dialects, key=lambda each: _digits_read(last, *each))
        if not _digits_read(last, self.mark, self.number):
            raise InputError("holds no rows of two or more numbers in UTF-8 text")
        rows = {index: _cells(line, self.mark) for index, line in content.items()}
        numeric = {index: _numeric(cells) for index, cells in rows.items()}
        shapes = Counter((len(rows[index]), at) for index, at in numeric.items() if len(at) > 1)
        self.width, usual = shapes.most_common(1)[0][0]
        body = [index for index, cells in rows.items() if _is_row(cells, usual, self.width)]
        if len(body) > 1 and _numbers_the_columns(rows[body[0]], rows[body[1]]):
            del body[0]
        self.first, self._end = body[0], usual[-1] + 1
        for line in reversed(lines[: self.first]):
            if named := self._named_columns(line):
                self.header, (self.columns, self.units) = line, named
                self.width = max(self.width, max(self.columns) + 1)
                return
        tidy = [rows[index] for index in body if numeric[index] == usual]
        self.header, self.units, self.columns = "", None, self._unnamed_columns(tidy, usual)

    def untidy_row(self, line: str, place: int) -> list[float]:
        """Read a row with quotes, missing values or more or fewer notes, or say what is wrong."""
        cells, values = _cells(line.replace("\N{MINUS SIGN}", "-"), self.mark), []
        if len(cells) < max(self._end, max(self.columns) + 1) or _numeric(cells[self.width :]):
            raise InputError(f"line {place} has {len(cells)} columns, the table {self.width}")
        for cell in (cells[column] for column in self.columns):
            try:
                values.append(np.nan if cell.lower() in _MISSING else self.number(cell))
            except ValueError as error:
                mark = "point" if self.number is float else "comma"
                cause = f"is not a number with a decimal {mark} and no thousands separator"
                raise InputError(f"line {place}: {cell[:40]!r} {cause}") from error
        return values

    def _named_columns(self, line: str) -> tuple[list[int], str | None] | None:
        """Read a header, which may be a comment and be parted unlike the rows."""
        text = re.sub(r"^\w+: +| (?=[(\[])", "", line.lower().lstrip("#/% "))
        names = max(
            (_cells(text, mark) for mark in (self.mark, ",", None)), key=lambda n: len(n) > 1
        )
        found = [_AXIS.fullmatch(_ALIASES.get(name, name.strip("'")[:200])) for name in names]
        axes = [[n for n, each in enumerate(found) if each and each["axis"] == a] for a in "xyz"]
        axes = [[n for n in each if names[n][0] in "xyz"] or each for each in axes]
        is_prose = _REMARK.match(line) or sum(map(len, axes)) < len(names) == len(line.split())
        if not (axes[0] and axes[1]) or (is_prose and not self._end <= len(names) <= self.width):
            return None
        if len(names) < self._end:
            raise InputError(
                "the rows have more columns than the header; name them all or, " + _COMMAS
            )
        if rivals := next((each for each in axes if len(each) > 1), None):
            raise InputError(f"{' and '.join(names[n] for n in rivals)} could be one coordinate")
        columns = [each[0] for each in axes if each]
        units = {each["unit"] for n in columns if (each := found[n]) and each["unit"]}
        if len(units) > 1:
            raise InputError("the header gives the coordinates in different units")
        return columns, next(iter(units), None)

    def _unnamed_columns(self, rows: list[list[str]], numeric: tuple[int, ...]) -> list[int]:
        """Take the first numeric columns, after any row number."""
        whole = [all(_WHOLE.fullmatch(row[column]) for row in rows) for column in numeric]
        decimals = (row[column] for row in rows for column in numeric[1::2])
        if self.mark == "," and all(whole) and any(re.match(r"0\d", each) for each in decimals):
            raise InputError(f"some cells look like decimals; {_COMMAS}")
        if len(numeric) > 2 and len(rows) > 2 and whole[0] and not any(whole[1:4]):
            if {int(row[numeric[0]]) - index for index, row in enumerate(rows)} in ({0}, {1}):
                return list(numeric[1:4])
            if len(numeric) > 3:
                raise InputError("the first column could be x or a label; add a header line: x,y,z")
        return list(numeric[:3])


def _comma_float(cell: str) -> float:
    return float(cell.replace(".", "?").replace(",", "."))


def _cells(line: str, mark: str | None) -> list[str]:
    line = line if mark else " ".join(line.split())
    rows = csv.reader([line.replace("\0", "?")], delimiter=mark or " ", skipinitialspace=True)
    return [cell.strip() for cell in next(rows)]


def _numeric(cells: list[str]) -> tuple[int, ...]:
    """Return the columns that look like numbers, even badly written ones."""
    return tuple(column for column, cell in enumerate(cells) if _NUMBER.fullmatch(cell))


def _digits_read(lines: list[str], mark: str | None, number: Callable[[str], float]) -> int:
    def digits(cell: str) -> int:
        try:
            number(cell)
        except ValueError:
            return 0
        return sum(map(str.isalnum, cell))

    rows = ([*filter(None, map(digits, _cells(line, mark)))] for line in lines)
    return sum(sum(row) + 1 for row in rows if len(row) > 1)


def _is_row(cells: list[str], usual: tuple[int, ...], width: int) -> bool:
    """Tell a row, even a damaged one, from a title. A fraction settles a tie."""
    shared = [cells[column] for column in _numeric(cells) if column in usual]
    is_alike = 2 * len(shared) + (not all(map(_WHOLE.fullmatch, shared))) > len(usual)
    return (is_alike and len(cells) == width) or len(_numeric(cells)) == sum(map(bool, cells)) > 1


def _numbers_the_columns(first: list[str], second: list[str]) -> bool:
    """Recognise the header 0,1,2 that pandas writes for a plain array."""
    names = list(filter(None, first))
    is_count = names == [str(column) for column in range(len(names))]
    return is_count and not any(map(_WHOLE.fullmatch, second[-len(names) :]))
