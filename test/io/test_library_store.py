import json
import multiprocessing
import os
import resource
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest

from ipoly_ros.errors import InputError, LibraryError
from ipoly_ros.geometry.poses import look_at
from ipoly_ros.geometry.view import View
from ipoly_ros.io.library.array_file import load_arrays, pack_arrays
from ipoly_ros.io.library.store import LibraryStore
from ipoly_ros.recognition.belief import recognize
from ipoly_ros.recognition.contours.enrolment import enroll_contour
from ipoly_ros.recognition.contours.matching import recognize_contour
from ipoly_ros.recognition.models import library
from ipoly_ros.recognition.models.enrolment import enroll
from ipoly_ros.simulation.rangefinder import Rangefinder

SAVED = Path(__file__).with_name("saved_library")
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def add(store, name, width=2.0, replace=False):
    angles = np.linspace(0, 2 * np.pi, 60, endpoint=False)
    points = np.column_stack([width * np.cos(angles), np.sin(angles)])
    store.add(enroll_contour(name, points), points, replace)


def widths(store):
    return {model.name: round(model.size / 2) for model in store.contours()}


def files(store):
    return {file: file.read_bytes() for file in store.path.rglob("*") if file.is_file()}


def started(work, *arguments):
    process = multiprocessing.get_context("fork").Process(target=work, args=arguments)
    process.start()
    return process


def exit_code(process):
    process.join(60)
    return process.exitcode


@pytest.fixture
def store(tmp_path):
    store = LibraryStore(tmp_path / "new" / "library")
    add(store, "first", 2)
    add(store, "second", 3)
    return store


def test_the_saved_library_of_format_1_opens_and_is_rebuilt_once(tmp_path, caplog):
    """Every later version must pass this with the folder as it is."""
    store = LibraryStore(shutil.copytree(SAVED, tmp_path / "copy"))
    for rebuilt in (3, 0):
        caplog.clear()
        sizes = {model.name: model.size for model in [*store.load(), *store.contours()]}
        assert sizes == pytest.approx({"wedge": 0.15, "egg": 0.08, "gears/Zahnrad ö.v2": 6}, 0.2)
        assert caplog.text.count("rebuilding") == rebuilt


def test_a_library_with_the_indexes_of_version_0_1_still_recognises(tmp_path):
    """Whether those indexes are read or rebuilt. Never save this folder anew."""
    store = LibraryStore(shutil.copytree(SAVED.with_name("indexed_library"), tmp_path / "copy"))
    wedge = store.source("wedge")
    eye = look_at(wedge.centre + np.array([0.1, 0.15, 0.4]), wedge.centre)
    frame = Rangefinder([wedge]).capture(eye)
    result = recognize(store.load(), View.from_depth(frame.data, frame.mask > 0, eye))
    assert (result.state, result.label) == ("recognized", "wedge")
    assert result.pose == pytest.approx(np.eye(4), abs=0.02)
    assert recognize_contour(store.contours(), store.source("gear")).label == "gear"


def test_the_first_change_carries_format_1_over_whole(tmp_path):
    store = LibraryStore(shutil.copytree(SAVED, tmp_path / "copy"))
    before, stored = store.entries(), files(store)
    assert {(each.detail, each.scenery, each.grasps) for each in before.values()} == {
        (None, False, None)
    }
    store.set_grasps("egg", None)
    manifest = store.path / "library.json"
    assert json.loads(manifest.read_text())["format"] == 2
    assert store.entries() == before
    assert files(store) | {manifest: stored[manifest]} == stored


def test_objects_of_one_geometry_keep_their_own_detail_scenery_and_grasps(tmp_path, caplog):
    store, wedge = LibraryStore(tmp_path), LibraryStore(SAVED).source("wedge")
    grasps = {"gripper": {"opening": 0.08}, "grasps": []}
    store.add(plain := enroll("plain", wedge), wedge)
    store.add(enroll("stop", wedge, detail=0.002, scenery=True), wedge)
    store.set_grasps("stop", grasps)
    store.set_detail("stop", 0.003)
    assert len(list(tmp_path.glob("objects/*"))) == 3
    for rebuilt in (0, 1):
        loaded = store.load()
        assert (loaded.names, loaded["plain"].stated_detail) == (("plain",), None)
        assert [(each.name, each.detail) for each in loaded.scenery] == [("stop", 0.003)]
        assert loaded["plain"].detail == plain.detail != 0.003
        assert caplog.text.count("rebuilding") == rebuilt
        list(store.objects())[1].index_file.unlink()
    assert store.entries()["stop"].grasps == grasps


def test_grasps_outlast_a_replacement_only_if_the_geometry_does(store, caplog):
    store.set_grasps("first", {"grasps": []})
    add(store, "first", 2, replace=True)
    assert store.entries()["first"].grasps == {"grasps": []}
    add(store, "first", 5, replace=True)
    assert store.entries()["first"].grasps is None
    assert "give them again" in caplog.text


@pytest.mark.parametrize(
    "name", ["a b", "../up", "/etc/x", ".", "v1.2", "杯子", "FIRST", "x" * 255]
)
def test_a_name_stays_a_name(store, tmp_path, name):
    add(store, name, 4)
    assert widths(store) == {"first": 2, "second": 3, name: 4}
    assert all(store.path in file.parents for file in tmp_path.rglob("*") if file.is_file())


@pytest.mark.parametrize("name", ["", " ", "a\nb", "\x1b[2J", "x" * 256])
def test_an_unprintable_name_is_refused(store, name):
    with pytest.raises(InputError, match="printable"):
        add(store, name)


def test_a_taken_name_needs_replace(store):
    before = files(store)
    with pytest.raises(LibraryError, match="--replace"):
        add(store, "first", 5)
    assert files(store) == before
    add(store, "first", 5, replace=True)
    assert widths(store) == {"first": 5, "second": 3}
    assert len(files(store)) == len(before)


def test_rename_and_remove_change_all_or_nothing(store):
    add(store, "twin", 2)
    with pytest.raises(LibraryError, match="already"):
        store.rename("first", "second")
    with pytest.raises(LibraryError, match="no object 'third'"):
        store.remove("second", "third")
    store.rename("second", "other")
    store.remove("first")
    assert widths(store) == {"twin": 2, "other": 3}


@pytest.mark.parametrize(("owner", "call"), [(os, "fsync"), (Path, "replace")])
def test_a_kill_at_any_step_leaves_the_old_or_the_new_object(store, owner, call):
    def killed_at(step):
        real, calls = getattr(owner, call), iter(range(99))

        def dying(*arguments):
            if next(calls) == step:
                os.kill(os.getpid(), signal.SIGKILL)
            return real(*arguments)

        setattr(owner, call, dying)
        add(store, "first", 5, replace=True)

    step = 0
    while exit_code(started(killed_at, step)) == -signal.SIGKILL:
        assert widths(store) in ({"first": 2, "second": 3}, {"first": 5, "second": 3})
        step += 1
    assert step >= 3
    assert widths(store) == {"first": 5, "second": 3}
    store.remove("first")
    assert len(files(store)) == 3


@pytest.mark.parametrize("room", [0, 500, 4000])
def test_a_full_disk_changes_nothing(store, room):
    def with_little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
        with pytest.raises(LibraryError, match="too large"):
            add(store, "first", 5, replace=True)

    before = files(store)
    assert exit_code(started(with_little_room)) == 0
    assert files(store) == before


def test_two_writers_and_a_reader_lose_nothing(tmp_path):
    store = LibraryStore(tmp_path / "library")

    def write(prefix, first_width):
        for width in range(first_width, first_width + 8):
            add(store, f"{prefix}{width}", width)
            add(store, prefix, width + 100, replace=True)
            assert widths(store)[prefix] == width + 100

    writers = [started(write, "a", 2), started(write, "b", 12)]
    assert [exit_code(writer) for writer in writers] == [0, 0]
    assert len(widths(store)) == 18


def flip(file, place):
    data = bytearray(file.read_bytes())
    data[int(place * len(data))] ^= 1
    file.write_bytes(data)


@pytest.mark.parametrize("place", [0.001, 0.01, 0.5, 0.999])
def test_a_damaged_index_is_named_and_mended(store, caplog, place):
    before = files(store)
    flip(next(iter(store.objects())).index_file, place)
    assert widths(store) == {"first": 2, "second": 3}
    assert "'first' has a damaged index" in caplog.text
    assert files(store) == before


@pytest.mark.parametrize(
    "harm", [lambda file: flip(file, 0.5), Path.unlink, lambda file: file.write_text("")]
)
def test_a_damaged_source_is_named_and_can_be_removed(store, harm):
    stored = next(iter(store.objects()))
    harm(stored.source_file)
    with pytest.raises(LibraryError, match="'first' is damaged"):
        store.source("first")
    store.remove("first")
    assert widths(store) == {"second": 3}


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda text: json.dumps({"format": 3}), "newer"),
        (lambda text: text[:100], "damaged"),
        (lambda text: text.replace("first", "firsu"), "damaged"),
        (lambda text: None, "missing"),
    ],
)
def test_an_unreadable_list_is_refused_and_nothing_is_written_over(store, edit, cause):
    manifest = store.path / "library.json"
    text = edit(manifest.read_text())
    manifest.unlink() if text is None else manifest.write_text(text)
    before = files(store)
    for use in (store.load, lambda: add(store, "third", 4)):
        with pytest.raises(LibraryError, match=cause):
            use()
    assert files(store) == before


def test_a_full_library_is_refused(store, monkeypatch):
    monkeypatch.setattr(library, "MAX_OBJECTS", 2)
    with pytest.raises(LibraryError, match="at most 2"):
        add(store, "third", 4)


def test_the_user_s_own_files_in_the_folder_are_left_alone(store):
    (store.path / "objects" / "notes.npz").write_text("mine")
    store.remove("first", "second")
    assert (store.path / "objects" / "notes.npz").read_text() == "mine"


def test_arrays_come_back_equal_aligned_and_writeable(tmp_path):
    arrays = {"grid": np.ones((3, 5), np.uint8).T, "one": np.float64(2), "none": np.empty((0, 3))}
    (tmp_path / "file").write_bytes(pack_arrays(arrays, {"version": 7}))
    loaded, notes = load_arrays(tmp_path / "file")
    assert notes == {"version": 7}
    for name, array in arrays.items():
        np.testing.assert_array_equal(loaded[name], array)
        assert loaded[name].flags.aligned and loaded[name].flags.writeable


def test_loading_builds_no_python_objects(tmp_path):
    (tmp_path / "file").write_bytes(pack_arrays({"code": np.array([print], object)}, {}))
    with pytest.raises(ValueError, match="OBJECT"):
        load_arrays(tmp_path / "file")
