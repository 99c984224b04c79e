"""Node tests run on real rclpy, and are not collected where there is none."""

import importlib.util
from contextlib import contextmanager

import pytest

collect_ignore_glob = [] if importlib.util.find_spec("rclpy") else ["test_*.py"]


@contextmanager
def checked_bench(folder, **options):
    """Yield a bench, and then check that no node wrote a traceback or compiled once ready."""
    from ipoly_ros.nodes.bench import Bench

    with Bench(log_folder=folder, **options) as bench:
        yield bench
    for name, log in bench.logs().items():
        print(f"--- {name}\n{log}")
        assert "Traceback" not in log
        assert "Compiling" not in log.partition("Ready")[2], "run `make kernels`"


@pytest.fixture
def ros(tmp_path):
    """A node in the test's process, in a namespace of its own, that starts and watches others."""
    with checked_bench(tmp_path) as bench:
        yield bench


@pytest.fixture
def root_ros(tmp_path):
    """The same in the root namespace, for names as the manual gives them."""
    with checked_bench(tmp_path, namespace="/") as bench:
        yield bench


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    """A saved library of three built-in objects."""
    from ipoly_ros.io.library.store import LibraryStore
    from ipoly_ros.recognition.models.enrolment import enroll
    from ipoly_ros.simulation.objects import demo_objects

    store, meshes = LibraryStore(tmp_path_factory.mktemp("library")), demo_objects()
    for name in ("mouse_1", "mouse_2", "bracket"):
        store.add(enroll(name, meshes[name]), meshes[name])
    return store.path


@pytest.fixture(scope="module")
def shared_cell(library, tmp_path_factory):
    from recognizer_cell import Cell

    with checked_bench(tmp_path_factory.mktemp("cell")) as bench:
        yield Cell(bench, library)


@pytest.fixture
def cell(shared_cell):
    """A recognizer at the start of a run, and a camera for it. One process serves a module."""
    from recognizer_cell import camera_over

    shared_cell.reset()
    shared_cell.camera = camera_over()
    return shared_cell
