"""Recognition and enrolment beside Open3D and OpenCV, on the same queries."""

from __future__ import annotations

import tracemalloc
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.data import ycb_library, ycb_meshes
from benchmarks.peers import Open3dRecogniser, PointPairSettings, run_point_pairs
from benchmarks.queries import Query, Shot, real_frames, simulate
from benchmarks.shapes import generated_shapes
from benchmarks.timing import Row, time_each
from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.recognition.belief import recognize
from ipoly_ros.recognition.models.enrolment import enroll
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.recognition.models.model import Model

SEED = 11
PPF_OBJECTS = ("ycb_banana", "ycb_hammer", "ycb_power_drill")
"""Round objects are left out: their pairs share a few hash buckets, and training crawls."""
PPF = PointPairSettings(0.1, 1 / 10, 3)
"""That names every view rightly. Finer steps, such as OpenCV's default of 0.05, are only slower."""
PPF_LIMIT = 120.0


def measure(data: Path) -> Iterator[Row]:
    library, meshes, rng = ycb_library(data), ycb_meshes(data), np.random.default_rng(SEED)
    whole = [simulate(*item, Shot(), rng) for item in meshes.items()]
    hidden = [simulate(*item, Shot(hidden=0.3), rng) for item in meshes.items()]
    peer = Open3dRecogniser(meshes)
    yield _beside_open3d("Recognise one view among 78", library, peer, whole)
    yield _beside_open3d("The same, 30% hidden", library, peer, hidden)
    yield _beside_open3d("The same, real depth", library, peer, list(real_frames(data)))
    yield from _beside_ppf({name: meshes[name] for name in PPF_OBJECTS}, rng)
    yield _among_a_thousand(library, whole)


def _labelled(library: Library, queries: list[Query]) -> tuple[list[float], int]:
    """Return our time for each query, and how many labels are right."""
    library.cut_views  # noqa: B018
    recognize(library, queries[0].view)
    hits: list[bool] = []
    seconds = time_each(lambda q: hits.append(recognize(library, q.view).label == q.name), queries)
    return seconds, sum(hits)


def _beside_open3d(
    work: str, library: Library, peer: Open3dRecogniser, queries: list[Query]
) -> Row:
    ours, right = _labelled(library, queries)
    hits: list[bool] = []
    theirs = time_each(lambda q: hits.append(peer.recognise(q.view.points) == q.name), queries)
    note = f"right labels of {len(queries)}: ours {right}, peer {sum(hits)}"
    return Row(work, ours, "Open3D FPFH + RANSAC + ICP", theirs, note)


def _beside_ppf(meshes: dict[str, Mesh], rng: np.random.Generator) -> Iterator[Row]:
    queries = [
        simulate(*item, Shot(hidden=share), rng)
        for item in meshes.items()
        for share in (0, 0.3) * 2
    ]
    library = Library([enroll(*item) for item in meshes.items()])
    enrolling = time_each(lambda item: enroll(*item), [*meshes.items()] * 3)
    ours, right = _labelled(library, queries)
    clouds, truth = [query.view.points for query in queries], [query.name for query in queries]
    runs = [run_point_pairs(mesh, PPF, clouds, PPF_LIMIT) for mesh in meshes.values()]
    yield Row("Enrol one mesh", enrolling, "OpenCV PPF, training", [run.training for run in runs])
    scores = zip(*([max(s for s, _ in fits) for fits in run.fits] for run in runs), strict=True)
    labels = [max(zip(each, meshes, strict=True))[1] for each in scores]
    theirs = sum(label == name for label, name in zip(labels, truth, strict=True))
    note = f"right labels of {len(queries)}: ours {right}, peer {theirs}"
    matching = list(np.sum([run.matching for run in runs], axis=0))
    yield Row(f"Recognise among {len(meshes)}", ours, "OpenCV PPF + ICP", matching, note)


def _among_a_thousand(library: Library, queries: list[Query]) -> Row:
    made = [enroll(*item) for item in generated_shapes(1000 - len(library), SEED).items()]
    stored = [(model.name, model.to_arrays()) for model in (*library, *made)]
    tracemalloc.start()
    large = Library(
        Model.from_arrays(name, {key: array.copy() for key, array in arrays.items()})
        for name, arrays in stored
    )
    large.whole_views, large.cut_views  # noqa: B018
    each = tracemalloc.get_traced_memory()[0] / len(large) / 1e6
    tracemalloc.stop()
    (ours, right), small = _labelled(large, queries), _labelled(library, queries)[0]
    note = f"{each:.2f} MB an object; {right} of {len(queries)} labels right"
    return Row("Recognise one view among 1,000", ours, "ourselves at 78", small, note)
