"""CAD that states its unit. disc.step is 80 mm by 12 mm with a 6 mm hole, written in inches."""

import re
import zipfile
from pathlib import Path

import numpy as np
import pytest
import trimesh

from ipoly_ros.errors import InputError
from ipoly_ros.io.geometry_files import read_geometry, read_mesh

DISC = Path(__file__).with_name("disc.step")
BOX = trimesh.creation.box((10, 20, 30))


def test_step_is_in_its_own_frame_and_unit_and_within_a_tenth_of_the_detail():
    pytest.importorskip("cascadio")
    mesh = read_mesh(DISC, "in")
    np.testing.assert_allclose(mesh.centre, (0.01, 0.02, 0.011), atol=2e-5)
    points, normals = mesh.sample(5000, np.random.default_rng(0))
    walls = points[np.abs(normals[:, 2]) < 0.5, :2]
    rim, hole = (np.linalg.norm(walls - (x, 0.02), axis=1) for x in (0.01, 0.03))
    assert np.minimum(np.abs(rim - 0.04), np.abs(hole - 0.003)).max() < 5e-5
    assert (hole < 0.004).any() and trimesh.Trimesh(
        *vars(mesh).values(), process=False
    ).is_watertight
    with pytest.raises(InputError, match="header says in"):
        read_mesh(DISC, "mm")


@pytest.mark.parametrize(
    "harm",
    [lambda text: text[:4000], lambda text: re.sub(".*CYLINDRICAL_SURFACE.*", "", text, count=1)],
)
def test_a_step_file_that_lacks_a_part_is_refused_and_nothing_is_printed(tmp_path, capfd, harm):
    pytest.importorskip("cascadio")
    (tmp_path / "part.STP").write_text(harm(DISC.read_text()))
    with pytest.raises(InputError, match=r"part\.STP: the STEP file is damaged"):
        read_geometry(tmp_path / "part.STP")
    assert capfd.readouterr().out == ""


@pytest.mark.parametrize(
    ("unit", "metres"), [("millimeter", 1e-3), ("inch", 0.0254), ("foot", 0.3048)]
)
def test_3mf_is_in_its_stated_unit_with_its_parts_in_place(tmp_path, unit, metres):
    scene = trimesh.Scene(BOX)
    scene.add_geometry(BOX, transform=trimesh.transformations.translation_matrix((15, 0, 0)))
    scene.export(tmp_path / "mm.3mf")
    with (
        zipfile.ZipFile(tmp_path / "mm.3mf") as old,
        zipfile.ZipFile(tmp_path / "a.3mf", "w") as new,
    ):
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"millimeter", unit.encode()))
    assert read_mesh(tmp_path / "a.3mf").extent == pytest.approx(np.array([25, 20, 30]) * metres)


@pytest.mark.parametrize("metres", [0.001, 0.0254, 0.005])
def test_collada_is_in_its_stated_unit(tmp_path, metres):
    text = BOX.export(file_type="dae").decode()
    text = text.replace("<up_axis>", f'<unit name="any" meter="{metres}"/><up_axis>')
    (tmp_path / "box.dae").write_text(text)
    assert read_mesh(tmp_path / "box.dae").extent == pytest.approx(BOX.extents * metres)


def test_off_with_comments_colours_and_a_concave_face(tmp_path):
    corners = "".join(
        f"{x} {y} 0 9 9 9 9\n" for x, y in ((2, 1), (1, 1), (1, 2), (0, 2), (0, 0), (2, 0))
    )
    (tmp_path / "l.off").write_text(f"# an L\nCOFF 6 1 0\n\n{corners}6 0 1 2 3 4 5 255 0 0\n")
    assert np.linalg.norm(read_mesh(tmp_path / "l.off").area_vectors(), axis=1).sum() == 3
