"""A frame and its results in Open3D's viewer."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from ipoly_ros.errors import SettingsError
from ipoly_ros.geometry.camera import DepthImage
from ipoly_ros.geometry.poses import invert, transform_points
from ipoly_ros.geometry.view import Frame, valid_points
from ipoly_ros.io.extras import import_extra
from ipoly_ros.io.pictures.results import COLOURS, FULL_SCALE
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.recognition.result import Result


def scene_geometries(frame: Frame, results: Sequence[Result], library: Library) -> list[Any]:
    """Return the points, and each named model in its state's colour, in the sensor's frame."""
    o3d = import_extra("open3d")
    data, vectors = frame.data, o3d.utility.Vector3dVector
    points = data.points() if isinstance(data, DepthImage) else valid_points(data)
    cloud = o3d.geometry.PointCloud(vectors(points.astype(float)))
    cloud.estimate_normals(o3d.geometry.KDTreeSearchParamKNN(8))
    cloud.orient_normals_towards_camera_location()
    geometries = [cloud.paint_uniform_color((0.6, 0.6, 0.6))]
    for result in results:
        if result.label is not None:
            mesh, pose = library[result.label].mesh, invert(frame.T_world_sensor) @ result.pose
            vertices = vectors(transform_points(pose, mesh.vertices))
            model = o3d.geometry.TriangleMesh(vertices, o3d.utility.Vector3iVector(mesh.triangles))
            model.compute_triangle_normals()
            colour, known = np.divide(COLOURS[result.state], 255), library[result.label]
            geometries.append(model.paint_uniform_color(colour))
            # The points that it explains would hide it, so they take its colour.
            own = transform_points(invert(pose), points)
            near = np.flatnonzero(np.linalg.norm(own - known.centre, axis=1) < known.size)
            fits = known.distances(own[near]) < FULL_SCALE * (result.residual or known.detail)
            np.asarray(cloud.colors)[near[fits]] = colour
    return geometries


def require_viewer() -> None:
    """Refuse where no window can be seen: Open3D would wait for ever on one that nobody sees."""
    import_extra("open3d")
    if sys.platform == "linux" and not (os.getenv("DISPLAY") or os.getenv("WAYLAND_DISPLAY")):
        raise SettingsError("--show needs a display; --picture does not")


def show_results(frame: Frame, results: Sequence[Result], library: Library, title: str) -> None:
    """Open a window that looks from the sensor, and return when it is closed."""
    geometries = scene_geometries(frame, results, library)
    o3d = import_extra("open3d")
    with o3d.utility.VerbosityContextManager(o3d.utility.VerbosityLevel.Error):
        viewer = o3d.visualization.Visualizer()
        if not viewer.create_window(title, 1280, 800):
            raise SettingsError("--show cannot open a window: it needs a display with OpenGL")
        try:
            for geometry in geometries:
                viewer.add_geometry(geometry)
            viewer.get_render_option().mesh_show_back_face = True
            viewer.get_render_option().point_size = 2.0
            viewer.get_view_control().set_front(-geometries[0].get_center() - (0, 0, 1e-9))
            viewer.get_view_control().set_up((0, -1, 0))
            while viewer.poll_events():  # Unlike `run`, this lets Ctrl-C through.
                viewer.update_renderer()
                time.sleep(1 / 60)
        finally:
            viewer.destroy_window()
