"""Which YCB objects may be tuned on, and which resemble each other."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from ipoly_ros.recognition.models.library import Library

FAMILIES = (
    "cups|mug",
    "lego",
    "ball|apple|orange|peach|plum|lemon|pear|strawberry|b_marbles",
    "_box|wood_block$|brick|sponge",
    "_can",
    "clamp",
    "screwdriver",
    "fork|spoon|knife",
    "airplane",
    "dice|rubiks|b_colored",
)


def held_out(names: Iterable[str]) -> list[str]:
    """Return every third name. No view of these objects goes into any constant of the package."""
    return sorted(names)[2::3]


def without_each_family(library: Library) -> Iterator[tuple[list[str], Library]]:
    """Yield each family's names, with the library of all other objects."""
    groups = [[name for name in library.names if re.search(family, name)] for family in FAMILIES]
    groups += [[name] for name in library.names if not any(name in group for group in groups)]
    for group in groups:
        yield group, Library(model for model in library if model.name not in group)
