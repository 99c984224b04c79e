import numpy as np
import pytest
import trimesh

from ipoly_ros.errors import SettingsError
from ipoly_ros.geometry.hausdorff import farthest_from
from ipoly_ros.simulation.machined import machined_parts

PARTS = machined_parts(10, seed=3)


def solid(mesh):
    return trimesh.Trimesh(mesh.vertices, mesh.triangles, process=False)


@pytest.mark.parametrize("name", PARTS)
def test_a_part_is_one_closed_solid_and_its_near_misses_differ_as_named(name):
    part = PARTS[name]
    whole, misses = solid(part.mesh), {kind: solid(m) for kind, m in part.near_misses.items()}
    assert whole.is_volume
    assert whole.body_count == 1
    assert misses["larger"].extents == pytest.approx(1.06 * whole.extents)
    assert misses["extra_hole"].volume < whole.volume
    assert farthest_from(part.near_misses["extra_hole"], part.mesh, 1e-5) > 5e-4
    assert "undrilled" not in misses or misses["undrilled"].volume > whole.volume
    assert "mirrored" not in misses or misses["mirrored"].volume == pytest.approx(whole.volume)


def test_brackets_come_in_both_hands_and_sheet_is_two_millimetres():
    left, right = (solid(PARTS[f"bracket_2_{hand}"].mesh) for hand in ("left", "right"))
    assert right.center_mass == pytest.approx(left.center_mass * (1, -1, 1))
    assert PARTS["sheet_4"].mesh.extent[2] == pytest.approx(0.002)


def test_the_seed_fixes_the_parts_and_size_scales_them():
    same, other = (machined_parts(1, seed, size=0.006)["flange_0"].mesh for seed in (3, 4))
    usual = PARTS["flange_0"].mesh
    assert same.vertices == pytest.approx(usual.vertices * 0.006 / usual.diameter)
    assert not np.allclose(same.extent, other.extent, atol=1e-6)
    with pytest.raises(SettingsError, match="flange, shaft"):
        machined_parts(1, families=["teapot"])
