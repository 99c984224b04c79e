"""The objects of Open3D and trimesh, as they are; and a mesh fused from scans."""

import numpy as np
import pytest
import trimesh

import ipoly_ros as ipoly
from ipoly_ros.geometry.adapters import as_mesh
from ipoly_ros.geometry.poses import look_at
from ipoly_ros.geometry.proximity import distances_to_mesh
from ipoly_ros.simulation.objects import demo_objects
from ipoly_ros.simulation.rangefinder import Rangefinder

o3d = pytest.importorskip("open3d")
BRACKET = demo_objects()["bracket"]
EYE = look_at((0.25, 0.1, 0.3), (0, 0, 0))


def open3d_mesh(mesh):
    vectors = o3d.utility.Vector3dVector(mesh.vertices), o3d.utility.Vector3iVector(mesh.triangles)
    return o3d.geometry.TriangleMesh(*vectors)


def test_every_kind_of_mesh_is_the_same_mesh_in_metres():
    plain = trimesh.Trimesh(BRACKET.vertices, BRACKET.triangles, process=False)
    millimetres = plain.copy().apply_scale(1000)
    with pytest.raises(ipoly.InputError, match="scale it to metres"):
        ipoly.enroll("bracket", millimetres)
    millimetres.units = "mm"
    legacy = open3d_mesh(BRACKET)
    tensor = o3d.t.geometry.TriangleMesh.from_legacy(legacy)
    for each in (plain, millimetres, trimesh.Scene(millimetres), legacy, tensor):
        mesh = as_mesh(each)
        np.testing.assert_allclose(mesh.vertices, BRACKET.vertices, atol=1e-7)
        np.testing.assert_array_equal(mesh.triangles, BRACKET.triangles)
    with pytest.raises(ipoly.InputError, match="no points"):
        ipoly.enroll("unread", o3d.geometry.TriangleMesh())


def test_meshes_clouds_and_depth_images_go_straight_in(tmp_path):
    store, mesh = ipoly.LibraryStore(tmp_path), open3d_mesh(BRACKET)
    store.add(ipoly.enroll("bracket", mesh), mesh)
    image = Rangefinder([BRACKET]).capture(EYE).data
    camera = o3d.camera.PinholeCameraIntrinsic(*image.depth.shape[::-1], *image.camera.lens)
    pixels = np.nan_to_num(image.depth * 1000, posinf=0).round().astype(np.uint16)
    depth, tensor = o3d.geometry.Image(pixels), o3d.t.geometry.Image(o3d.core.Tensor(pixels))
    rgbd = o3d.geometry.RGBDImage.create_from_color_and_depth(depth, depth)
    cloud = o3d.geometry.PointCloud.create_from_depth_image(depth, camera)
    views = [
        cloud,
        trimesh.PointCloud(cloud.points),
        ipoly.View(o3d.t.geometry.PointCloud.from_legacy(cloud)),
        *ipoly.extract_views(cloud),
        *ipoly.extract_views(ipoly.Frame(cloud)),
        *(ipoly.View.from_depth(ipoly.DepthImage(each, camera)) for each in (depth, tensor, rgbd)),
        ipoly.View.from_depth(ipoly.DepthImage(tensor, o3d.core.Tensor(camera.intrinsic_matrix))),
    ]
    library = store.load()
    for view in views:
        result = ipoly.recognize(library, view)
        assert result.label == "bracket"
        np.testing.assert_allclose(EYE @ result.pose, np.eye(4), atol=0.02)


def test_a_noisy_cloud_of_a_thin_walled_object_is_fused_into_one_true_surface():
    mug, rng = demo_objects()["mug"], np.random.default_rng(0)
    points = mug.sample(15000, rng)[0]
    mesh = ipoly.fused_mesh(ipoly.Mesh(points + rng.normal(0, 0.0002, points.shape) + 5))
    assert np.percentile(distances_to_mesh(mug, mesh.vertices - 5), 95) < 0.001
    assert np.percentile(distances_to_mesh(mesh, points + 5), 95) < 0.001
    assert len(trimesh.Trimesh(mesh.vertices, mesh.triangles).split(only_watertight=False)) == 1
