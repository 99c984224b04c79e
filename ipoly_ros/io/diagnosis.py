"""When nothing is recognised: whether a wrong scale or a lost viewpoint is to blame.

Each suspect is put right in turn, and is named if an object is then recognised.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ipoly_ros.errors import InputError
from ipoly_ros.geometry.camera import DepthImage
from ipoly_ros.geometry.view import Frame
from ipoly_ros.geometry.viewpoint import require_viewpoint
from ipoly_ros.io.frames import cloud_frame, fans_out, measured_sample
from ipoly_ros.perception.extract import extract_views
from ipoly_ros.recognition.belief import recognize
from ipoly_ros.recognition.models.library import Library
from ipoly_ros.recognition.result import Result

WRONG_SCALES = {
    0.01: "centimetres were read as metres",
    0.0254: "inches were read as metres",
    0.001: "millimetres were read as metres",
    0.1: "tenths of a millimetre were read as millimetres",
    0.25: "quarters of a millimetre were read as millimetres",
    0.0001: "tenths of a millimetre were read as metres",
    10.0: "centimetres were read as millimetres",
    1000.0: "metres were read as millimetres",
}
"""By the factor that puts them right."""

USUAL_RANGES = (0.15, 1.5)
"""Metres. Depth cameras look at parts from here, so such a frame's scale is not suspected."""

POSSIBLE_RANGES = (0.05, 3.0)

FARTHEST_IN_SIZES = 100
"""An object this many of its own sizes away is a few pixels wide."""


class Diagnosis:
    """Examines the first frame with any depth, as the trials cost several frames' time.

    Attributes:
        cause: What it found, for as long as nothing has been recognised.
    """

    def __init__(self, library: Library) -> None:
        self._library, self._is_due = library, True
        self.cause: str | None = None

    def update(self, frame: Frame, results: Iterable[Result]) -> str | None:
        """Take in a frame and its results, and return `cause`."""
        if any(result.state == "recognized" for result in results):
            self._is_due, self.cause = False, None
        elif self._is_due and measured_sample(_points(frame.data)).any():
            self._is_due, self.cause = False, likely_cause(frame, self._library)
        return self.cause


def likely_cause(frame: Frame, library: Library) -> str | None:
    """Return what is probably wrong with a frame in which nothing was recognised, if anything."""
    sample = measured_sample(_points(frame.data))
    distance = float(np.median(np.linalg.norm(sample, axis=1)))
    if not (len(library) and distance):
        return None
    sizes = [model.size for model in library]
    least = min(sizes) / 4  # No view of an object is smaller, and no camera is nearer to it.
    width = float(np.ptp(np.percentile(sample, (5, 95), axis=0), axis=0).max())
    scales = [each for each in _scales_for(distance) if width * each >= least]
    for scale in scales:
        if label := _recognized(_scaled(frame, scale), library):
            return (
                f"the scale is probably wrong, as if {WRONG_SCALES[scale]}: at {scale:g} times "
                f"its size the frame shows {label}; set the units or the depth scale"
            )
    if width >= least and (lost := _lost_viewpoint(frame, sample, library)):
        return f"the viewpoint is probably lost: {lost}; set the viewpoint or the sensor frame"
    if least <= distance <= max(FARTHEST_IN_SIZES * max(sizes), POSSIBLE_RANGES[1]):
        return None
    guesses = f"perhaps {', or '.join(map(WRONG_SCALES.__getitem__, scales))}; " if scales else ""
    return (
        f"the range of {distance:.3g} m is implausible for objects of {min(sizes):.3g} to "
        f"{max(sizes):.3g} m: {guesses}check the units, the depth scale and the viewpoint"
    )


def _points(data: DepthImage | np.ndarray) -> np.ndarray:
    if not isinstance(data, DepthImage):
        return data
    stride = max(round((data.depth.size / 1e4) ** 0.5), 1)
    rows, columns = np.ogrid[: data.camera.height : stride, : data.camera.width : stride]
    return data.camera.unproject(columns, rows, np.maximum(data.depth[::stride, ::stride], 0))


def _scales_for(distance: float) -> list[float]:
    if USUAL_RANGES[0] <= distance <= USUAL_RANGES[1]:
        return []
    return [
        each for each in WRONG_SCALES if POSSIBLE_RANGES[0] <= distance * each <= POSSIBLE_RANGES[1]
    ]


def _scaled(frame: Frame, scale: float) -> Frame:
    data, factor = frame.data, np.float32(scale)
    if isinstance(data, DepthImage):
        return replace(frame, data=DepthImage(data.depth * factor, data.camera))
    return replace(frame, data=data * factor)


def _lost_viewpoint(frame: Frame, sample: np.ndarray, library: Library) -> str | None:
    points = frame.data
    if isinstance(points, DepthImage) or len(sample) < 3 or fans_out(points):
        return None
    for eye in _other_eyes(sample):
        if label := _recognized(cloud_frame(points.reshape(-1, 3), eye), library):
            return f"seen from elsewhere than its origin, the cloud shows {label}"
    try:
        require_viewpoint(frame)
    except InputError:
        return "no sensor at the cloud's origin could have measured it"
    return None


def _other_eyes(sample: np.ndarray) -> Iterator[np.ndarray]:
    """One side of a scene is flattest along the line of sight."""
    centre, flattest = sample.mean(axis=0), np.linalg.eigh(np.cov(sample.T))[1][:, 0]
    reach = 3 * np.ptp(sample, axis=0).max()
    yield from (centre + side * reach * flattest for side in (1, -1))


def _recognized(frame: Frame, library: Library) -> str | None:
    with suppress(InputError):
        for view in extract_views(frame, library=library):
            with suppress(InputError):
                if (result := recognize(library, view)).state == "recognized":
                    return result.label
    return None
