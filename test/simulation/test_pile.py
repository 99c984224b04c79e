import itertools

import manifold3d
import numpy as np
import pytest

from ipoly_ros.errors import InputError, SettingsError
from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.geometry.poses import make_pose
from ipoly_ros.simulation.machined import machined_parts
from ipoly_ros.simulation.pile import WALL, Pile
from ipoly_ros.simulation.solids import block
from ipoly_ros.simulation.stage import Placed

BRICK = block((-0.02, -0.01, 0), (0.02, 0.01, 0.01))


def solid(mesh):
    return manifold3d.Manifold(
        manifold3d.Mesh(np.float32(mesh.vertices), np.uint32(mesh.triangles))
    )


@pytest.mark.parametrize("size", [0.008, 0.5])
def test_parts_of_any_size_rest_inside_the_bin_and_not_inside_each_other(size):
    meshes = {name: part.mesh for name, part in machined_parts(2, 0, ["bracket"], size).items()}
    pile = Pile.drop(meshes, 10, np.random.default_rng(0))
    points = np.vstack([surface.vertices for surface in pile.surfaces])
    assert (np.abs(points[:, :2]) < pile.inside[:2] / 2 + 0.005 * size).all()
    assert points[:, 2].min() == pytest.approx(WALL * pile.inside[0], abs=0.005 * size)
    assert points[:, 2].max() < 2 * size
    for first, second in itertools.combinations(map(solid, pile.surfaces), 2):
        assert (first ^ second).volume() < 0.001 * first.volume()
    assert max(map(pile.covered, range(10))) > 0.1


def test_a_part_falls_when_the_one_under_it_is_taken_and_the_others_stay():
    floor = WALL * 0.2
    places = [(0, 0, floor), (0.01, 0, floor + 0.01), (0.06, 0, floor)]
    parts = tuple(Placed("brick", BRICK, make_pose(translation=place)) for place in places)
    pile = Pile(parts, np.array([0.2, 0.1, 0.05]))
    assert [pile.covered(number) for number in range(3)] == pytest.approx([0.75, 0, 0], abs=0.02)
    fallen, apart = pile.without(0).parts
    assert fallen.T_world_model[2, 3] == pytest.approx(floor, abs=1e-4)
    assert apart.T_world_model == pytest.approx(parts[2].T_world_model, abs=1e-4)


def test_an_empty_bin_or_a_flat_part_is_refused():
    with pytest.raises(SettingsError, match="1 to 200"):
        Pile.drop({"brick": BRICK}, 0, np.random.default_rng(0))
    with pytest.raises(InputError, match="flat"):
        Pile.drop({"leaf": Mesh(np.eye(3), [[0, 1, 2]])}, 2, np.random.default_rng(0))
