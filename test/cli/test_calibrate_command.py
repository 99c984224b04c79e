from dataclasses import replace

import numpy as np
import pytest

from ipoly_ros.geometry.poses import look_at, rotation_about, sphere_directions
from ipoly_ros.io.recordings.bags import write_bag
from ipoly_ros.simulation.objects import bracket
from ipoly_ros.simulation.rangefinder import Rangefinder, RangefinderSettings

OFF = RangefinderSettings(table=True, hand_eye_error=0.015, hand_eye_angle=0.04)


def record(path, poses):
    sensor = Rangefinder([bracket()], OFF)
    write_bag(path, [replace(sensor.capture(pose), mask=None) for pose in poses])
    return sensor.T_stated_true


def test_a_recording_of_one_part_gives_the_mounts_error(ipoly, samples, tmp_path):
    eyes = sphere_directions(24)[:8] * np.linspace(0.3, 0.5, 8)[:, None]
    poses = look_at(eyes, (0, 0, 0)) @ [rotation_about((0, 0, 1), turn) for turn in range(8)]
    truth = record(tmp_path / "bag", poses)
    (found,) = ipoly("calibrate", samples / "library", tmp_path / "bag", "--json").records
    assert np.array(found["correction"]) == pytest.approx(truth, abs=0.002)
    assert found["translation"] == pytest.approx(truth[:3, 3], abs=0.001)


@pytest.mark.parametrize(
    ("turns", "cause"), [((0, 1, 2, 3), "three axes"), ((0, 0, 1), "3 camera")]
)
def test_views_that_cannot_show_the_mount_are_refused(ipoly, samples, tmp_path, turns, cause):
    start = look_at((0.25, 0.1, 0.3), (0, 0, 0))
    record(tmp_path / "bag", [rotation_about((0, 0, 1), turn) @ start for turn in turns])
    run = ipoly("calibrate", samples / "library", tmp_path / "bag")
    assert (run.status, len(run.errors)) == (2, 1)
    assert cause in run.errors[0]
