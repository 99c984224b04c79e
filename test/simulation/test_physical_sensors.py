import numpy as np
import pytest

from ipoly_ros.errors import SettingsError
from ipoly_ros.geometry.poses import look_at
from ipoly_ros.simulation.rangefinder import KINDS, Probe, Rangefinder, RangefinderSettings
from ipoly_ros.simulation.solids import block

ABOVE = look_at((0, 0, 0.5), (0, 0, 0), up=(0, 1, 0))
BOX = block((-0.03, -0.03, 0), (0.03, 0.03, 0.05))
FOCAL = 920


def sensor(kind, surfaces=(BOX,), **changes):
    small = {
        "width": 400,
        "height": 160,
        "field_of_view": 2 * np.arctan(200 / FOCAL),
        "table": True,
    }
    return Rangefinder(surfaces, RangefinderSettings.of_kind(kind).updated(small | changes))


def depth_of(kind, surfaces=(BOX,), **changes):
    return sensor(kind, surfaces, **changes).capture(ABOVE).data.depth


def test_the_projectors_shadow_is_as_wide_as_geometry_says_and_on_one_side():
    depth = depth_of("structured_light")
    shadow = np.flatnonzero(np.isnan(depth[80]))
    assert len(shadow) == pytest.approx(FOCAL * 0.12 * (1 / 0.45 - 1 / 0.5), abs=1.5)
    assert shadow.max() < 200
    assert depth[:10].std() == pytest.approx(0.00015, rel=0.1)


def test_a_thin_bar_casts_its_shadow_apart_from_itself():
    bar = block((-0.002, -0.1, 0.1), (0.002, 0.1, 0.101))
    row = depth_of("structured_light", [bar])[80]
    assert np.flatnonzero(row < 0.45).min() - np.flatnonzero(np.isnan(row)).max() > 30


def test_stereo_is_a_millimetre_off_fattens_edges_and_fills_small_holes():
    halves = [block((-0.03, y, 0), (0.03, y + 0.0295, 0.05)) for y in (-0.03, 0.0005)]
    frame = sensor("stereo", halves).capture(ABOVE)
    depth, is_part = frame.data.depth, frame.mask > 0
    assert 1e-4 < np.nanmean(np.abs(depth[is_part] - 0.45)) < 0.002
    assert np.nanmedian(depth[:8]) == pytest.approx(0.5, abs=0.001)
    assert not is_part[80, 160:240].any()
    assert np.mean(depth[80, 160:240] < 0.46) > 0.9
    assert np.sum((depth < 0.46)[:70] & ~is_part[:70]) > 50


def test_time_of_flight_has_flying_pixels_deep_corners_and_a_bias():
    clean = {"noise": 0.0, "range_bias": 0.0}
    row = depth_of("time_of_flight", **clean)[80]
    assert np.sum((row > 0.452) & (row < 0.498)) >= 2
    assert row[[10, 200]] == pytest.approx([0.5, 0.45], abs=1e-4)
    wall, eye = block((0, -1, 0), (0.1, 1, 1)), look_at((-0.35, 0, 0.35), (0, 0, 0))
    timed, true = (
        sensor(kind, [wall], dropout=0.0, **clean).capture(eye).data.depth
        for kind in ("time_of_flight", "ideal")
    )
    assert 0.001 < np.mean(timed - true) < 0.02
    assert 1e-4 < abs(depth_of("time_of_flight", [], noise=0.0).mean() - 0.5) <= 0.002


@pytest.mark.parametrize("kind", list(KINDS)[1:])
def test_a_physical_camera_gets_nothing_from_an_empty_ray(kind):
    assert np.isnan(depth_of(kind, [], table=False)).all()
    assert np.isnan(depth_of(kind, table=False)[:, -40:]).all()


def test_settings_that_cannot_take_effect_are_refused():
    with pytest.raises(SettingsError, match="no baseline"):
        RangefinderSettings(baseline=0.1)
    with pytest.raises(SettingsError, match="one of ideal"):
        RangefinderSettings.of_kind("sonar")
    with pytest.raises(SettingsError, match="probe"):
        Probe([BOX], RangefinderSettings.of_kind("stereo"))


def test_a_kind_brings_its_own_defaults_and_keeps_what_is_given():
    stereo = RangefinderSettings(table=True).updated({"kind": "stereo", "width": 848})
    assert (stereo.width, stereo.height, stereo.baseline, stereo.table) == (848, 720, 0.05, True)
    assert stereo.updated({"kind": "ideal"}) == RangefinderSettings(table=True)
