import json
import subprocess
import sys

import pytest
from matplotlib.image import imread

from ipoly_ros.cli.main import main
from ipoly_ros.io.geometry_files import write_mesh
from ipoly_ros.io.library.store import LibraryStore
from ipoly_ros.simulation.objects import demo_objects
from ipoly_ros.simulation.stage import demo_library


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulate")
    for name in ("mug", "bracket"):
        LibraryStore(folder / "library").add(demo_library()[name], demo_objects()[name])
    write_mesh(folder / "mug.ply", demo_objects()["mug"])
    return [str(folder / "library"), str(folder / "mug.ply")]


def records(capsys):
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


def test_demo_is_right_and_overwrites_no_picture(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ipoly-demo.png").write_text("mine")
    assert main(["demo", "--json"]) == 0
    (record,) = records(capsys)
    assert (record["state"], record["label"]) == ("recognized", record["truth"])
    assert record["views"] > 1
    assert record["travel"] > 0
    assert (tmp_path / "ipoly-demo.png").read_text() == "mine"
    assert imread(tmp_path / "ipoly-demo-2.png").std() > 0.05


def test_demo_fails_when_the_budget_cuts_it_short(tmp_path, capsys):
    picture = str(tmp_path / "run.png")
    assert main(["demo", "--json", "--set", "stop.max_views=1", "--picture", picture]) == 1
    assert records(capsys)[0]["reason"] == "out of budget"


def test_demo_imports_neither_open3d_nor_ros():
    code = (
        "import sys, ipoly_ros.cli.commands.demo;"
        "sys.exit(bool({'open3d', 'rclpy'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False, timeout=120).returncode == 0


def test_simulate_gives_one_seeded_result_a_trial(files, capsys):
    runs = []
    for _ in range(2):
        assert main(["simulate", *files, "--json", "--trials", "2", "--planner", "det"]) == 0
        runs.append([record | {"seconds": 0} for record in records(capsys)])
    assert runs[0] == runs[1]
    assert [(r["label"], r["truth"], r["reason"]) for r in runs[0]] == [("mug", "mug", "sure")] * 2
    assert runs[0][0]["pose"] != runs[0][1]["pose"]


def test_a_recorded_run_is_recognised_again(files, tmp_path, capsys):
    bag = str(tmp_path / "run")
    assert main(["simulate", *files, "--table", "--stop", "confidence", "--record", bag]) == 0
    capsys.readouterr()
    assert main(["recognize", files[0], bag, "--json", "--segment"]) == 0
    assert records(capsys)[-1]["label"] == "mug"


@pytest.mark.parametrize(
    "options",
    [
        ["--trials", "0"],
        ["--seed", "-1"],
        ["--noise", "nan"],
        ["--parts", "3"],
        ["--scene", "bin", "--probe"],
        ["--scene", "bin", "--parts", "0"],
        ["--kind", "stereo", "--probe"],
        ["--distance", "0"],
    ],
)
def test_bad_options_exit_with_one_line(files, options, capsys):
    assert main(["simulate", *files, *options]) == 2
    assert len(capsys.readouterr().err.splitlines()) == 1


def test_picks_are_scored_and_take_parts_out_of_the_bin(files, capsys):
    options = ["--scene", "bin", "--parts", "2", "--picks", "2", "--kind", "ideal", "--json"]
    assert main(["simulate", *files, *options]) == 0
    picks = [(r["label"], r["right"], r["free"], r["left"]) for r in records(capsys)]
    assert picks == [("mug", True, True, 1), ("mug", True, True, 0)]
