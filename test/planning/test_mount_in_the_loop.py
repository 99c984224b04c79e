import numpy as np
from scipy.stats import chi2

from ipoly_ros.geometry.poses import look_at, sphere_directions
from ipoly_ros.geometry.twists import to_twists
from ipoly_ros.loop import Loop, Settings
from ipoly_ros.recognition.metrics import gap
from ipoly_ros.simulation.objects import bracket
from ipoly_ros.simulation.rangefinder import Rangefinder, RangefinderSettings
from ipoly_ros.simulation.stage import demo_library

OFF = RangefinderSettings(table=True, hand_eye_error=0.005, hand_eye_angle=np.radians(1))
POSES = look_at(0.4 * sphere_directions(12)[:5], (0, 0, 0.02))


def status_after(poses, settings=None):
    loop, sensor = Loop(demo_library(), settings), Rangefinder([bracket()], OFF, 1)
    return [loop.update(sensor.capture(pose)) for pose in poses][-1]


def test_the_result_is_corrected_and_its_covariance_holds_the_rest():
    status = status_after(POSES)
    (track,) = status.tracks
    before, after = (gap(bracket(), r.pose, np.eye(4)) for r in (track.belief.result, track.result))
    assert after < min(0.001, before / 2)
    error = to_twists(track.result.pose)
    assert error @ np.linalg.solve(track.result.covariance, error) < chi2.ppf(0.999, 6)
    assert status.mount.views > 2


def test_one_view_or_an_exact_pose_is_left_alone():
    assert status_after(POSES[:1]).mount is None
    assert (
        status_after(POSES[:3], Settings().updated({"recognition.pose_error": 0.0})).mount is None
    )
