"""What `enroll`, `library` and `recognize --save-as` say of an object."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from ipoly_ros.cli.output import print_note, progress
from ipoly_ros.io.library.store import LibraryStore
from ipoly_ros.recognition.models.library import Library


def object_record(model: Any, kind: str) -> dict[str, Any]:
    """Return the facts of a model or a contour model. A contour keeps its file's unit."""
    solid = kind != "contour"
    return {
        "name": model.name,
        "kind": kind,
        "size": model.size,
        "degree": model.polynomial.degree,
        "fit_error": model.fit_error,
        "symmetry": model.symmetry.kind if solid else None,
        "symmetry_description": model.symmetry.describe() if solid else None,
        "detail": model.detail if solid else None,
        "scenery": solid and model.scenery,
        "lookalikes": [],
    }


def length_text(length: float, kind: str) -> str:
    """Return a length for people to read."""
    return f"{length:.4g}" if kind == "contour" else f"{length * 1000:.1f} mm"


def detail_text(record: dict[str, Any]) -> str:
    """Return an object's detail, which is often under a tenth of a millimetre."""
    return "" if record["detail"] is None else f"{record['detail'] * 1000:.3g} mm"


def kind_text(record: dict[str, Any]) -> str:
    """Return what an object was enrolled from, and whether it is scenery."""
    return record["kind"] + " (scenery)" * record["scenery"]


def add_lookalikes(records: Sequence[dict[str, Any]], library: Library) -> None:
    """Fill in the records' look-alikes."""
    for record in progress([each for each in records if each["name"] in library], "look-alikes"):
        record["lookalikes"] = library.lookalikes(record["name"])


def warn_of_lookalikes(records: Sequence[dict[str, Any]], store: LibraryStore) -> None:
    """Find the look-alikes of new objects, and warn once of each pair."""
    if all(record["kind"] == "contour" for record in records):
        return
    add_lookalikes(records, store.load())
    pairs = {
        tuple(sorted((each["name"], other))) for each in records for other in each["lookalikes"]
    }
    for first, second in sorted(pairs):
        print_note(
            f"warning: {first} and {second} look alike to a depth camera, so either may come out "
            "as ambiguous, with both named"
        )
