import numpy as np
import trimesh

from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.geometry.poses import rotation_about
from ipoly_ros.recognition.models.enrolment import enroll
from ipoly_ros.recognition.models.library import Library


def test_a_copy_in_another_frame_is_a_lookalike_even_if_its_principal_axes_are_free():
    shapes = {
        "hexagon": trimesh.creation.cylinder(0.03, 0.02, sections=6),
        "cube": trimesh.creation.box((0.04, 0.04, 0.04)),
    }
    meshes = {name: Mesh(each.vertices, each.faces) for name, each in shapes.items()}
    turn = rotation_about((1, 2, 3), 1.0, np.array([0.1, 0, 0]))
    meshes |= {f"{name} copy": mesh.transformed(turn) for name, mesh in meshes.items()}
    disc = trimesh.creation.cylinder(0.029, 0.02, sections=48)
    meshes["disc"] = Mesh(disc.vertices, disc.faces)
    library = Library(enroll(name, mesh) for name, mesh in meshes.items())
    found = [library.lookalikes(name) for name in ("hexagon", "cube copy", "disc")]
    assert found == [["hexagon copy"], ["cube"], []]
