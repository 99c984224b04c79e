import struct

import numpy as np
import pytest
import trimesh
from pypcd4 import Encoding, PointCloud

from ipoly_ros.errors import InputError
from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.geometry.view import View
from ipoly_ros.io.frames import read_frame
from ipoly_ros.io.geometry_files import read_geometry, read_mesh, write_mesh

BOX = trimesh.creation.box((0.1, 0.2, 0.3))
CLOUD = np.random.default_rng(0).normal(size=(12, 3))
XYZ = "".join(f"property float {axis}\n" for axis in "xyz")
FACES = "property list uchar int vertex_indices\n"


def area(geometry):
    return np.linalg.norm(geometry.mesh().area_vectors(), axis=1).sum()


def write_pcd(file, encoding, points=CLOUD, viewpoint=(0, 0, 0, 1, 0, 0, 0)):
    columns = [np.arange(12), *points.T[::-1]]
    cloud = PointCloud.from_points(columns, ("label", *"zyx"), (np.uint32, *[np.float64] * 3))
    cloud.metadata.width, cloud.metadata.height, cloud.metadata.viewpoint = 4, 3, viewpoint
    cloud.save(file, encoding)


def write_sample(file):
    """Write a file in the format that its name gives, with a writer that is not ours."""
    kind, suffix = file.name.lower().split(".")
    if suffix == "pcd":
        write_pcd(file, Encoding(kind), CLOUD.round(1))
    elif suffix == "npy":
        np.save(file, CLOUD)
    else:
        options = {"encoding": kind} if suffix == "ply" else {}
        data = BOX.export(file_type="stl_ascii" if kind == "text" else suffix, **options)
        file.write_bytes(data.encode() if isinstance(data, str) else data)
    return file


MESHES = ["ascii.ply", "binary.PLY", "text.stl", "binary.STL", "box.Obj", "box.glb"]
MESHES += ["box.3mf", "box.dae", "box.off"]
CLOUDS = ["ascii.pcd", "binary.pcd", "binary_compressed.pcd", "cloud.npy"]


@pytest.mark.parametrize("name", MESHES)
def test_every_mesh_format_gives_the_same_box(tmp_path, name):
    geometry = read_geometry(write_sample(tmp_path / name))
    assert (len(geometry.points), len(geometry.triangles)) == (8, 12)
    assert area(geometry) == pytest.approx(BOX.area)


@pytest.mark.parametrize("suffix", ["ply", "stl", "obj", "glb"])
def test_a_written_mesh_reads_back(tmp_path, suffix):
    write_mesh(tmp_path / f"box.{suffix}", Mesh(BOX.vertices, BOX.faces))
    assert area(read_geometry(tmp_path / f"box.{suffix}")) == pytest.approx(BOX.area)


@pytest.mark.parametrize("name", [name for name in MESHES + CLOUDS if name != "box.Obj"])
@pytest.mark.parametrize("kept", [0.0, 0.1, 0.5, 0.9])
def test_a_cut_file_is_refused_by_name(tmp_path, name, kept):
    file = write_sample(tmp_path / name)
    file.write_bytes(file.read_bytes()[: int(kept * file.stat().st_size)])
    with pytest.raises(InputError, match=name):
        read_geometry(file)


@pytest.mark.parametrize("name", ["ascii.ply", "binary.ply", *CLOUDS[:3]])
@pytest.mark.parametrize("rows", [1, 400, 10**12])
def test_a_header_that_lies_is_refused(tmp_path, name, rows):
    file = write_sample(tmp_path / name)
    data = file.read_bytes().replace(b"face 12", b"face %d" % rows)
    data = data.replace(b"HEIGHT 3", b"HEIGHT %d" % rows)
    file.write_bytes(data.replace(b"POINTS 12", b"POINTS %d" % (4 * rows)))
    with pytest.raises(InputError, match="limit" if rows > 400 else "header states"):
        read_geometry(file)


@pytest.mark.parametrize("encoding", list(Encoding)[:3])
def test_pcd_stays_organised_and_exact_far_from_the_origin(tmp_path, encoding):
    points = (CLOUD / 10 + (5e5, 5e6, 100)).round(6)
    write_pcd(tmp_path / "far.pcd", encoding, points, (5e5, 5e6, 101, 1, 0, 0, 0))
    frame = read_frame(tmp_path / "far.pcd")
    assert frame.data.shape == (3, 4, 3)
    np.testing.assert_array_equal(frame.T_world_sensor[:3, 3], (5e5, 5e6, 101))
    placed = View(frame.data, frame.T_world_sensor).world_points()
    np.testing.assert_allclose(placed, points, rtol=0, atol=1e-6)


@pytest.mark.parametrize("distance", [1e3, 5e6])
def test_a_far_cloud_keeps_its_precision_and_its_holes(tmp_path, distance):
    points = CLOUD / 10 + distance
    np.save(tmp_path / "far.npy", np.vstack([points, np.zeros(3), np.full(3, np.nan)]))
    frame = read_frame(tmp_path / "far.npy")
    placed = View(frame.data, frame.T_world_sensor).world_points()
    np.testing.assert_allclose(placed, points, rtol=0, atol=1e-5)


def test_an_old_pcd_with_ragged_spaces(tmp_path):
    header = "VERSION .5\nFIELDS x y z\nSIZE 4 4 4\nTYPE F F F\nPOINTS 2\nDATA ascii\n"
    (tmp_path / "old.pcd").write_text(header + "1  2\t3 \nnan nan nan\n")
    assert read_geometry(tmp_path / "old.pcd").finite_points().tolist() == [[1, 2, 3]]


@pytest.mark.parametrize(("order", "name"), [("<", "little"), (">", "big")])
def test_binary_ply_with_faces_of_mixed_sizes(tmp_path, order, name):
    header = f"ply\nformat binary_{name}_endian 1.0\nelement vertex 5\n{XYZ}element face 2\n{FACES}"
    body = struct.pack(f"{order}15f", 0, 0, 0, 1, 0, 0, 1, 1, 0, 0, 1, 0, 0, 0, 1)
    body += struct.pack(f"{order}B3iBB4iB", 3, 0, 1, 4, 9, 4, 0, 1, 2, 3, 9)
    (tmp_path / "mixed.ply").write_bytes(
        f"{header}property uchar red\nend_header\n".encode() + body
    )
    assert area(read_geometry(tmp_path / "mixed.ply")) == 1.5


@pytest.mark.parametrize("second_face", ["3 0 2 3 9 9 9", "4 0 1 2 3"])
def test_text_ply_whose_rows_go_on_past_the_header_s_properties(tmp_path, second_face):
    header = f"ply\nformat ascii 1.0\nelement vertex 4\n{XYZ}element face 2\n{FACES}end_header\n"
    rows = "0 0 0 255 0 0\n1 0 0 255 0 0\n\n1 1 0\n0 1 0 0.5\n3 0 1 2 9 9 9\n"
    (tmp_path / "long.ply").write_text(header + rows + second_face)
    geometry = read_geometry(tmp_path / "long.ply")
    assert geometry.points.tolist() == [[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]]
    assert area(geometry) == (1 if second_face[0] == "3" else 1.5)


def test_obj_with_several_objects_negative_indices_and_no_material_file(tmp_path):
    part = "o part\nv 0 0 {0}\nv 1 0 {0}\nv 1 1 {0} 1.0\nv 0 1 {0}\nf -4/1/1 -3//1 \\\n -2/1 -1\n"
    (tmp_path / "two.obj").write_text("mtllib gone.mtl\n" + part.format(0) + part.format(5))
    geometry = read_geometry(tmp_path / "two.obj")
    assert geometry.points[geometry.triangles][:, 0, 2].tolist() == [0, 0, 5, 5]


@pytest.mark.parametrize("first", range(6))
def test_a_concave_face_is_not_overshot(tmp_path, first):
    corners = np.roll([(0, 0), (2, 0), (2, 1), (1, 1), (1, 2), (0, 2)], first, axis=0)
    (tmp_path / "l.obj").write_text("".join(f"v {x} 0 {z}\n" for x, z in corners) + "f 1 2 3 4 5 6")
    geometry = read_geometry(tmp_path / "l.obj")
    assert area(geometry) == 3 == -geometry.mesh().area_vectors()[:, 1].sum()


@pytest.mark.parametrize("face", ["f 1 2 4", "f 0 1 2", "f -4 1 2", "f 1 2", "v 1 2", "f a b c"])
def test_a_bad_obj_is_refused(tmp_path, face):
    (tmp_path / "bad.obj").write_text(f"v 0 0 0\nv 1 0 0\nv 0 1 0\n{face}\n")
    with pytest.raises(InputError, match=r"bad\.obj"):
        read_geometry(tmp_path / "bad.obj")


def test_an_obj_that_stops_in_a_line_with_vertices_unused_is_cut_short(tmp_path):
    (tmp_path / "cut.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 2 3")
    with pytest.raises(InputError, match="cut short"):
        read_geometry(tmp_path / "cut.obj")


def test_gltf_parts_are_where_their_nodes_put_them(tmp_path):
    scene = trimesh.Scene(BOX)
    scene.add_geometry(BOX, transform=trimesh.transformations.translation_matrix((1, 0, 0)))
    scene.export(tmp_path / "two.gltf")
    assert read_mesh(tmp_path / "two.gltf").extent == pytest.approx((1.1, 0.2, 0.3))


def test_a_binary_stl_may_begin_with_the_word_solid(tmp_path):
    (tmp_path / "box.stl").write_bytes(b"solid box".ljust(80) + BOX.export(file_type="stl")[80:])
    assert len(read_geometry(tmp_path / "box.stl").triangles) == 12


@pytest.mark.parametrize(
    "array",
    [
        CLOUD.astype(">f8"),
        np.hstack([CLOUD, CLOUD]),
        CLOUD.reshape(3, 4, 3),
        np.rec.fromarrays(CLOUD.T, names="x,y,z"),
    ],
)
def test_npy_layouts(tmp_path, array):
    np.save(tmp_path / "cloud.npy", array)
    np.testing.assert_array_equal(read_geometry(tmp_path / "cloud.npy").finite_points(), CLOUD)


@pytest.mark.parametrize(
    "array", [np.array([{}], object), np.ones((48, 64)), np.ones(3), CLOUD * 1j]
)
def test_npy_that_is_no_cloud_is_refused(tmp_path, array):
    np.save(tmp_path / "other.npy", array)
    with pytest.raises(InputError, match=r"other\.npy"):
        read_geometry(tmp_path / "other.npy")


def test_millimetres_are_never_taken_for_metres_nor_the_reverse(tmp_path):
    write_mesh(tmp_path / "mm.stl", Mesh(BOX.vertices * 1000, BOX.faces))
    write_mesh(tmp_path / "m.stl", Mesh(BOX.vertices, BOX.faces))
    for name, units in [("mm.stl", None), ("mm.stl", "m"), ("m.stl", "mm")]:
        with pytest.raises(InputError, match="--units"):
            read_mesh(tmp_path / name, units)
    assert read_mesh(tmp_path / "mm.stl", "mm").extent == pytest.approx(BOX.extents)


def test_another_solid_model_gets_advice(tmp_path):
    (tmp_path / "part.SLDPRT").write_text("solid")
    with pytest.raises(InputError, match="export it as STEP"):
        read_geometry(tmp_path / "part.SLDPRT")


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.xyz").open("wb") as sparse:
        sparse.truncate(3 << 30)
    with pytest.raises(InputError, match="past the limit"):
        read_geometry(tmp_path / "huge.xyz")
