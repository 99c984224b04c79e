import csv
import json
import shutil

import numpy as np
import pytest
from PIL import Image

ODD_NAME = r"=$\frac$ 杯"


def test_a_scene_is_scored_drawn_and_written_for_bop(ipoly, samples, tmp_path):
    scene = shutil.copytree(samples / "table", tmp_path / "000048")
    truth = json.loads((scene / "scene_gt.json").read_text())
    truth["0"][1]["cam_t_m2c"][2] += 50
    truth["1"][1] |= {"obj_name": ODD_NAME, "obj_id": 99}
    (scene / "scene_gt.json").write_text(json.dumps(truth))
    (record,) = ipoly("evaluate", samples / "library", scene, "--out", tmp_path, "--json").records
    assert (record["objects"], record["strangers"], record["recognized_and_wrong"]) == (9, 1, 2)
    assert record["confusion"][ODD_NAME] == {"bracket": 1}
    assert record["calibration_error"] >= 0.2
    assert record["pose_errors"]["position"]["median"] < 0.002
    for name in ("confusion.png", "reliability.png"):
        with Image.open(tmp_path / name) as picture:
            assert np.ptp(np.asarray(picture)) > 0
    rows = list(csv.DictReader((tmp_path / "results.csv").read_text().splitlines()))
    assert list(rows[0]) == ["scene_id", "im_id", "obj_id", "score", "R", "t", "time"]
    last, true = rows[7], truth["2"][1]
    assert (last["scene_id"], last["im_id"], int(last["obj_id"])) == ("48", "2", true["obj_id"])
    assert [*map(float, last["t"].split())] == pytest.approx(true["cam_t_m2c"], abs=3)
    assert [*map(float, last["R"].split())] == pytest.approx(true["cam_R_m2c"], abs=0.05)
    assert len({row["time"] for row in rows if row["im_id"] == "2"}) == 1


def test_found_objects_are_tied_to_the_truth_and_unknown_is_right_for_a_stranger(
    ipoly, samples, own_library, tmp_path
):
    ipoly("library", own_library, "--remove", "mug")
    run = ipoly(
        "evaluate", own_library, samples / "table", "--segment", "--out", tmp_path, "--json"
    )
    (record,) = run.records
    assert (record["right"], record["strangers"], record["false_detections"]) == (9, 3, 0)
    assert record["pose_errors"]["rotation"]["p95"] < 0.05


def test_a_scene_with_no_truth_is_refused(ipoly, samples, tmp_path):
    scene = shutil.copytree(samples / "table", tmp_path / "scene")
    (scene / "scene_gt.json").unlink()
    run = ipoly("evaluate", samples / "library", scene, "--out", tmp_path / "out")
    assert (run.status, len(run.errors)) == (2, 1)
    assert "scene_gt.json" in run.errors[0]


def test_the_limit_decides_what_is_right_and_bop_recall_counts_thresholds(ipoly, samples, tmp_path):
    scene = shutil.copytree(samples / "table", tmp_path / "scene")
    truth = json.loads((scene / "scene_gt.json").read_text())
    truth["0"][1]["cam_t_m2c"][0] += 10  # 7% of the bracket's size: past MSSD's first threshold.
    (scene / "scene_gt.json").write_text(json.dumps(truth))
    command = ("evaluate", samples / "library", scene, "--out", tmp_path, "--json", "--limit")
    (strict,), (loose,) = (ipoly(*command, limit).records for limit in ("5", "found"))
    assert (strict["right"], loose["right"]) == (8, 9)
    assert strict["mssd_recall"] == pytest.approx(89 / 90)
    assert 86 / 90 < strict["mspd_recall"] < 89.5 / 90
    assert ipoly(*command, "-1").status == 2
