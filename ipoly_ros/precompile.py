"""Compile every kernel ahead of its use: `python -m ipoly_ros.precompile`.

Numba compiles a kernel for the types of each call. `kernel_signatures.jsonl` lists those types,
as `make kernels` records them from what the tests have compiled.
"""

from __future__ import annotations

import json
import logging
import pkgutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from numba import types
from numba.core.errors import NumbaError

from ipoly_ros.kernels import NOTICE

SIGNATURES = Path(__file__).with_name("kernel_signatures.jsonl")


def precompile(lines: Iterable[str] | None = None) -> list[str]:
    """Compile each listed signature, or load it from the cache. Return those that are outdated."""
    outdated = []
    for line in SIGNATURES.read_text().splitlines() if lines is None else lines:
        name, *arguments = json.loads(line)
        try:
            pkgutil.resolve_name(name).compile(tuple(map(_to_type, arguments)))
        except (ImportError, AttributeError, TypeError, NumbaError):
            logging.getLogger("ipoly_ros").warning(f"{name} has changed: run `make kernels`.")
            outdated.append(line)
    NOTICE.said = False
    return outdated


def cached_signatures(kernel: Any) -> Iterator[str]:
    """Yield a line for each signature that has been compiled, by any process."""
    for arguments, *_ in kernel._cache._cache_file._load_index():
        # Only another kernel passes a literal, and its own code then holds this one's.
        if not any(isinstance(each, types.Literal) for each in arguments):
            yield json.dumps([name_of(kernel), *map(_from_type, arguments)])


def name_of(thing: Any) -> str:
    return f"{thing.__module__}:{thing.__qualname__}"


def _from_type(kind: Any) -> Any:
    """Return a type as JSON: an array is "float32 2 C", and a tuple is a list."""
    if isinstance(kind, types.Array):
        return f"{kind.dtype} {kind.ndim} {kind.layout}{'' if kind.mutable else ' readonly'}"
    if isinstance(kind, (types.NamedTuple, types.NamedUniTuple)):
        return {name_of(kind.instance_class): list(map(_from_type, kind))}
    if isinstance(kind, (types.Tuple, types.UniTuple)):
        return list(map(_from_type, kind))
    if isinstance(kind, (types.Number, types.Boolean, types.NoneType)):
        return str(types.unliteral(kind))
    raise TypeError(f"kernels take numbers, arrays and tuples, with no defaults; not {kind}")


def _to_type(data: Any) -> types.Type:
    if isinstance(data, dict):
        ((name, fields),) = data.items()
        return types.BaseTuple.from_types(list(map(_to_type, fields)), pkgutil.resolve_name(name))
    if isinstance(data, list):
        return types.BaseTuple.from_types(list(map(_to_type, data)))
    name, *shape = data.split()
    scalar = types.boolean if name == "bool" else getattr(types, name)
    if not shape:
        return scalar
    return types.Array(scalar, int(shape[0]), shape[1], readonly="readonly" in shape)


if __name__ == "__main__":
    precompile()
