"""Units of length, and the sizes that give a wrong one away."""

from __future__ import annotations

from ipoly_ros.errors import InputError
from ipoly_ros.geometry.adapters import MAX_ASSUMED_SIZE

UNITS = {"m": 1.0, "cm": 0.01, "mm": 0.001, "in": 0.0254}
MIN_SIZE = 0.001
MAX_SIZE = 10.0


def checked_scale(longest_side: float, units: str | None) -> float:
    """Return the metres in one unit, unless that gives the object an implausible size."""
    if units is not None and units not in UNITS:
        raise InputError(f"units must be one of {', '.join(UNITS)}, not {units!r}")
    if longest_side == 0:
        raise InputError("all points are the same")
    scale = UNITS[units or "m"]
    largest = MAX_SIZE if units else MAX_ASSUMED_SIZE
    if not MIN_SIZE <= longest_side * scale <= largest:
        raise InputError(
            f"read in {units or 'm'}, the object is {longest_side * scale:.4g} m long, outside "
            f"{MIN_SIZE:g} to {largest:g} m; name the file's unit with --units {'|'.join(UNITS)}"
        )
    return scale
