import argparse
import subprocess
import sys

import numpy as np
import pytest
from threadpoolctl import threadpool_info

from ipoly_ros.cli.main import COMMANDS
from ipoly_ros.cli.options import load_settings
from ipoly_ros.errors import SettingsError


def modules_after(*arguments):
    script = (
        "import atexit, sys; from ipoly_ros.cli.main import main;"
        "atexit.register(lambda: print(*sys.modules, file=sys.stderr)); sys.exit(main())"
    )
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stderr.split())


def test_help_imports_nothing_heavy():
    assert "numpy" not in modules_after("--help")


def test_recognising_a_cloud_imports_no_library_that_it_does_not_need(samples):
    loaded = modules_after("recognize", samples / "library", samples / "scans" / "bracket.ply")
    assert not loaded & {"open3d", "trimesh", "matplotlib", "rosbags", "PIL", "pydantic", "rclpy"}


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(ipoly, capsys, command):
    with pytest.raises(SystemExit, match="0"):
        ipoly(command, "--help")
    assert f"usage: ipoly {command}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["look"], "look"),
        (["inspect"], "FILE"),
        (["inspect", "a.ply", "--threads", "0"], "threads"),
        (["inspect", "gone.ply"], "gone.ply"),
        (["inspect", "two\nlines\x1b[2J.ply"], r"two\nlines\x1b[2J.ply"),
        (["library", "nowhere"], "nowhere"),
        (["recognize", "nowhere", "a.ply", "--set", "recognition.confidance=1"], "confidance"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(ipoly, arguments, named):
    run = ipoly(*arguments, "--json")
    assert (run.status, run.out, len(run.errors)) == (2, "", 1)
    assert named in run.errors[0]


def test_one_setting_caps_the_threads(ipoly, tmp_path):
    np.save(tmp_path / "cloud.npy", np.eye(3))
    assert ipoly("inspect", tmp_path / "cloud.npy", "--threads", "1").status == 0
    assert {pool["num_threads"] for pool in threadpool_info()} <= {1}


def test_inspect_reports_every_good_file_of_a_batch(ipoly, samples, tmp_path):
    (tmp_path / "cloud.xyz").write_text("0 0 0\n1 2 3\nnan 9 9\n")
    (tmp_path / "empty.pcd").touch()
    others = ["meshes/mug.ply", "table", "table_bag", "table/depth/000000.png"]
    run = ipoly(
        "inspect",
        tmp_path / "empty.pcd",
        tmp_path / "cloud.xyz",
        *(samples / each for each in others),
        "--json",
    )
    cloud, mesh, scene, bag, image = run.records
    assert (run.status, len(run.errors)) == (2, 1)
    assert (cloud["points"], cloud["triangles"], cloud["extent"]) == (2, 0, [1, 2, 3])
    assert mesh["triangles"] > 0
    assert scene["points"] == bag["points"] > image["points"] > 0


def settings_of(tmp_path, text, *assignments):
    (tmp_path / "settings.yaml").write_bytes(text.encode())
    return load_settings(argparse.Namespace(config=tmp_path / "settings.yaml", set=assignments))


def test_set_overrides_the_file_which_overrides_the_defaults(tmp_path):
    text = "\ufeffrecognition:\r\n  confidence: 0.9\r\nperception.min_size: 1e-2  # metres\r\n"
    settings = settings_of(tmp_path, text, "recognition.confidence=0.99", "perception.support=none")
    assert (settings.recognition.confidence, settings.perception.min_size) == (0.99, 0.01)
    assert settings.perception.support == "none"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("recognition:\n  confidence: 2", "recognition.confidence must be between"),
        ("recognition:\n  confidence: 0,9", "recognition.confidence must be of type"),
        ("colour: red", "unknown setting colour"),
        ("method: cascade\nmethod: quadric", "line 2"),
        ("stop.max_views: 3\nstop: {max_views: 4}", "set twice"),
        ("- a list", "name: value"),
        ("method: !!python/name:os.getcwd", "invalid YAML"),
    ],
)
def test_a_bad_setting_is_refused_by_name(tmp_path, text, cause):
    with pytest.raises(SettingsError, match=rf"settings\.yaml: .*{cause}"):
        settings_of(tmp_path, text)


def test_the_demo_s_picture_overwrites_no_other_kind_of_file(ipoly, tmp_path):
    (scan := tmp_path / "scan.ply").write_text("mine")
    for picture, cause in ((scan, "must end in .png"), (tmp_path / "no" / "a.png", "folder")):
        run = ipoly("demo", "--picture", picture)
        assert (run.status, run.out) == (2, "")
        assert cause in run.errors[0]
    assert scan.read_text() == "mine"


def test_an_error_of_the_system_names_its_file(ipoly, tmp_path):
    (file := tmp_path / "file").touch()
    assert ipoly("samples", file).errors == [f"ipoly: {file}: Not a directory"]
