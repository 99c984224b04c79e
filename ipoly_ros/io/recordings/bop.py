"""Scene folders in the layout of the BOP benchmark, whose lengths are in millimetres."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ipoly_ros.errors import InputError
from ipoly_ros.geometry.camera import DepthImage
from ipoly_ros.geometry.lens import Lens
from ipoly_ros.geometry.poses import checked_pose, invert, make_pose
from ipoly_ros.io.camera_files import StatedCamera, read_camera, stated_camera
from ipoly_ros.io.images import read_depth, read_mask, write_png
from ipoly_ros.io.kinds import DEPTH_SUFFIXES
from ipoly_ros.io.point_fields import in_metres
from ipoly_ros.io.reading import naming, parsing, reading
from ipoly_ros.io.shots import ReadOptions

if TYPE_CHECKING:
    from ipoly_ros.geometry.view import Frame

MILLIMETRE = 0.001
CAMERAS = "scene_camera.json"
TRUTH = "scene_gt.json"
TRUTH_INFO = "scene_gt_info.json"


@dataclass(frozen=True, eq=False)
class Truth:
    """An object of the ground truth, named by `obj_name` or as BOP names its model file."""

    name: str
    object_id: int
    T_sensor_model: np.ndarray
    visible: float = 1.0


class BopScene:
    """A folder with `depth/` and `scene_camera.json`, and perhaps masks and ground truth.

    Attributes:
        numbers: The images' numbers, in order.
    """

    def __init__(self, path: str | Path, options: ReadOptions | None = None) -> None:
        self.path, self._options = Path(path), options or ReadOptions()
        self._camera = read_camera(self._options.camera) if self._options.camera else None
        self._cameras = self._read_by_number(CAMERAS)
        self._depth_files = {
            int(file.stem): file
            for file in self.path.glob("depth/*")
            if file.stem.isdecimal() and file.suffix.lower() in DEPTH_SUFFIXES
        }
        self.numbers = sorted(self._depth_files)
        if not self.numbers:
            raise InputError(f"{path}: has no depth images, such as depth/000000.png")

    def camera(self, number: int) -> StatedCamera:
        """Return what the scene says of an image's camera."""
        with parsing(source := f"{self.path / CAMERAS}, image {number}"):
            return stated_camera(source, self._cameras[number])

    def image(self, number: int) -> DepthImage:
        """Return a depth image in metres."""
        values = read_depth(self._depth_files[number])
        step = self._options.scale or (self._camera and self._camera.depth_step(values))
        if not (step := step or self.camera(number).depth_step(values)):
            raise InputError(f"{self.path / CAMERAS}, image {number}: depth_scale is missing")
        return self._lens(number, values).undistort(in_metres(values, step))

    def mask_files(self, number: int) -> dict[int, Path]:
        """Return the files of an image's visible masks, by instance number."""
        return self._mask_files.get(number, {})

    def masks(self, number: int) -> dict[int, np.ndarray]:
        """Return an image's visible masks, by instance number."""
        masks = {instance: read_mask(file) for instance, file in self.mask_files(number).items()}
        return {key: self._lens(number, mask).undistort_labels(mask) for key, mask in masks.items()}

    @property
    def has_masks(self) -> bool:
        """Whether any image has a mask."""
        return bool(self._mask_files)

    def sensor_pose(self, number: int) -> np.ndarray:
        """Return `T_world_sensor`, from `cam_R_w2c` and `cam_t_w2c`."""
        with parsing(f"{self.path / CAMERAS}, image {number}"):
            return invert(_read_pose(self._cameras[number], "w2c"))

    def truth(self, number: int) -> list[Truth]:
        """Return an image's true objects, in the order of their masks."""
        entries, infos = self._truth, self._truth_info
        with parsing(f"{self.path / TRUTH_INFO}, image {number}"):
            visible = dict(enumerate(float(info["visib_fract"]) for info in infos.get(number, ())))
        with parsing(f"{self.path / TRUTH}, image {number}"):
            return [
                Truth(
                    str(entry.get("obj_name") or f"obj_{int(entry['obj_id']):06d}"),
                    int(entry.get("obj_id", 0)),
                    _read_pose(entry, "m2c"),
                    visible.get(instance, 1.0),
                )
                for instance, entry in enumerate(entries[number])
            ]

    def _lens(self, number: int, pixels: np.ndarray) -> Lens:
        camera = self._camera or self.camera(number)
        return camera.calibration(pixels.shape[1], pixels.shape[0]).lens(self._options.lens)

    @cached_property
    def _truth(self) -> dict[int, Any]:
        return self._read_by_number(TRUTH)

    @cached_property
    def _truth_info(self) -> dict[int, Any]:
        return self._read_by_number(TRUTH_INFO) if (self.path / TRUTH_INFO).exists() else {}

    @cached_property
    def _mask_files(self) -> dict[int, dict[int, Path]]:
        files: dict[int, dict[int, Path]] = defaultdict(dict)
        for file in sorted(self.path.glob("mask_visib/*")):
            number, _, instance = file.stem.partition("_")
            if number.isdecimal() and instance.isdecimal():
                files[int(number)][int(instance)] = file
        return files

    def _read_by_number(self, name: str) -> dict[int, Any]:
        with reading(self.path / name) as file:
            return {int(key): value for key, value in json.loads(file.read_bytes()).items()}


def write_scene(path: Path, frames: Sequence[Frame], truths: Sequence[Sequence[Truth]]) -> None:
    """Write frames of depth images, whose masks label each frame's true objects 1, 2, ..."""
    cameras, objects = {}, {}
    for folder in ("depth", "mask_visib"):
        (path / folder).mkdir(parents=True, exist_ok=True)
    for number, (frame, truth) in enumerate(zip(frames, truths, strict=True)):
        with naming(path):
            if not isinstance(frame.data, DepthImage):
                raise InputError("a BOP scene holds depth images, not clouds")
        cameras[number] = _write_depth(path / "depth" / f"{number:06d}.png", frame.data)
        cameras[number] |= _pose_entry(invert(frame.T_world_sensor), "w2c")
        objects[number] = [
            {"obj_id": each.object_id, "obj_name": each.name}
            | _pose_entry(each.T_sensor_model, "m2c")
            for each in truth
        ]
        for instance in range(len(truth)):
            mask = np.where(frame.mask == instance + 1, 255, 0).astype(np.uint8)
            write_png(path / "mask_visib" / f"{number:06d}_{instance:06d}.png", mask)
    (path / CAMERAS).write_text(json.dumps(cameras, indent=1))
    (path / TRUTH).write_text(json.dumps(objects, indent=1))


def _write_depth(file: Path, image: DepthImage) -> dict[str, Any]:
    """Write in tenths of a millimetre, which reach 6.5 m, and return the camera's entry."""
    steps = np.round(image.depth / (0.1 * MILLIMETRE))
    write_png(file, np.where((steps > 0) & (steps < 2**16), steps, 0).astype(np.uint16))
    fx, fy, cx, cy = image.camera.lens
    return {"cam_K": [fx, 0, cx, 0, fy, cy, 0, 0, 1], "depth_scale": 0.1}


def _read_pose(entry: dict[str, Any], frames: str) -> np.ndarray:
    rotation = np.reshape(entry[f"cam_R_{frames}"], (3, 3))
    return checked_pose(make_pose(rotation, np.reshape(entry[f"cam_t_{frames}"], 3) * MILLIMETRE))


def _pose_entry(pose: np.ndarray, frames: str) -> dict[str, list[float]]:
    return {
        f"cam_R_{frames}": pose[:3, :3].ravel().tolist(),
        f"cam_t_{frames}": (pose[:3, 3] / MILLIMETRE).tolist(),
    }
