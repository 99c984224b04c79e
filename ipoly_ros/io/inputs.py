"""Clouds, contours, depth images, BOP scenes and bags, each as a series of shots."""

from __future__ import annotations

import dataclasses
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ipoly_ros.errors import InputError
from ipoly_ros.geometry.view import Frame
from ipoly_ros.io.frames import geometry_frame
from ipoly_ros.io.geometry_files import read_geometry
from ipoly_ros.io.kinds import kind_of_input
from ipoly_ros.io.reading import naming
from ipoly_ros.io.shots import ReadOptions, Series, Shot

if TYPE_CHECKING:
    from ipoly_ros.io.recordings.bop import BopScene


def open_input(path: Path, options: ReadOptions) -> Series:
    """Return the shots of a file or a folder. Only the libraries that it needs are imported."""
    kind = kind_of_input(path)
    if kind == "bag":
        from ipoly_ros.io.recordings.bag_shots import bag_series

        return bag_series(path, options)
    if kind == "scene":
        from ipoly_ros.io.recordings.bop import BopScene

        with naming(path):
            options.check("a BOP scene")
        scene = BopScene(path, options)
        readers = [partial(scene_shot, scene, number, options) for number in scene.numbers]
        return Series(len(readers), readers)
    return Series(1, [partial(_depth_shot if kind == "depth" else _geometry_shot, path, options)])


def scene_shot(scene: BopScene, number: int, options: ReadOptions) -> Shot:
    """Return one image of a BOP scene. Unless it is to be posed, the camera is the fixed frame."""
    pose = scene.sensor_pose(number) if options.posed else np.eye(4)
    image = scene.image(number)
    masks = scene.masks(number) if scene.has_masks and not options.segment else None
    return Shot(Frame(image, pose), masks, lone=not options.segment, fields={"frame": number})


def _geometry_shot(path: Path, options: ReadOptions) -> Shot:
    geometry = read_geometry(path)
    with naming(path):
        options.check("a contour" if geometry.dimension == 2 else "a cloud")
        if geometry.dimension == 2:
            return Shot(geometry.finite_points(), whole=True)
        if options.viewpoint:
            geometry = dataclasses.replace(geometry, viewpoint=np.array(options.viewpoint))
        return Shot(geometry_frame(geometry, options.units), whole=not options.segment)


def _depth_shot(path: Path, options: ReadOptions) -> Shot:
    from ipoly_ros.io.camera_files import read_camera
    from ipoly_ros.io.images import read_depth, read_mask
    from ipoly_ros.io.point_fields import in_metres
    from ipoly_ros.io.recordings.bop import CAMERAS, BopScene

    values = read_depth(path)
    folder = path.absolute().parent
    in_scene = (
        folder.name == "depth" and path.stem.isdecimal() and (folder.parent / CAMERAS).exists()
    )
    with naming(path):
        options.check("a depth image")
        if options.camera:
            camera = read_camera(options.camera)
        elif not in_scene:
            raise InputError("a depth image needs its camera: --camera FX,FY,CX,CY or a file")
        elif options.mask:
            camera = BopScene(folder.parent).camera(int(path.stem))
        else:
            return scene_shot(BopScene(folder.parent, options), int(path.stem), options)
        lens = camera.calibration(values.shape[1], values.shape[0]).lens(options.lens)
        image = lens.undistort(in_metres(values, options.scale or camera.depth_step(values)))
        masks = {0: lens.undistort_labels(read_mask(options.mask))} if options.mask else None
        return Shot(Frame(image), masks, lone=not options.segment)
