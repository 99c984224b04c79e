"""A bag's messages as shots, placed by its transforms."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ipoly_ros.errors import InputError
from ipoly_ros.geometry.camera import DepthImage
from ipoly_ros.geometry.view import Frame
from ipoly_ros.io.frames import cloud_frame, require_own_frame
from ipoly_ros.io.reading import parsing
from ipoly_ros.io.recordings.bag_reader import POSED_SENSOR, Bag, open_bag
from ipoly_ros.io.recordings.transforms import SECOND, frame_of, stamp_of
from ipoly_ros.io.shots import ReadOptions, Series, Shot


def bag_series(path: Path, options: ReadOptions) -> Series:
    """Return a bag's clouds or depth images. The bag is open until the last has been taken."""
    with ExitStack() as opening:
        bag = opening.enter_context(open_bag(path, options))
        placer = _Placer(path, bag, options)
        opened = opening.pop_all()

    def readers() -> Iterator[Callable[[], Shot]]:
        with opened:
            for number, raw in enumerate(bag.raw_messages()):
                yield partial(placer.shot, number, raw)

    return Series(bag.count, readers())


class _Placer:
    """Chooses one fixed frame for a whole bag, and puts each message in it."""

    def __init__(self, path: Path, bag: Bag, options: ReadOptions) -> None:
        self._path, self._bag, self._options = path, bag, options
        self._sensor = (options.sensor_frame or "").lstrip("/")
        self._first = first = next(self._headers())
        own_frame = self._frame_of(first)
        self._tree = bag.transforms(own_frame)
        if self._sensor and self._sensor != frame_of(first):
            self._require(self._sensor)
        if not self._sensor and self._tree.holds(POSED_SENSOR):
            self._sensor = POSED_SENSOR
        self._fixed_frame = (options.fixed_frame or self._tree.root(own_frame)).lstrip("/")
        if not (self._is_placed(first) or any(map(self._is_placed, self._headers()))):
            self._fall_back(own_frame)
        elif (
            options.posed
            and bag.count > 1
            and not (options.fixed_frame or self._tree.holds(own_frame))
        ):
            raise InputError(
                f"no transforms place {own_frame!r}, so its views cannot be joined; if that frame "
                f"does not move, say --fixed-frame {own_frame}"
            )

    def shot(self, number: int, raw: bytes) -> Shot:
        with parsing(f"{self._path}, message {number}"):
            header, data = self._bag.decode(raw)
            pose = self._pose(header)
            if isinstance(data, DepthImage):
                frame = Frame(data, pose)
            else:
                frame = cloud_frame(data, self._eye(header, data), pose)
            frame = replace(frame, mask=self._bag.mask(header))
        fields: dict[str, Any] = {"frame": number, "stamp": stamp_of(header) / SECOND}
        fields |= {"topic": self._bag.topic, "frame_id": self._fixed_frame}
        return Shot(frame, lone=not self._options.segment, fields=fields)

    def _fall_back(self, own_frame: str) -> None:
        """With no transform at any stamp, single views can still be reported in their own frame."""
        if self._options.fixed_frame or (self._options.posed and self._bag.count > 1):
            self._pose(self._first)
        logging.getLogger("ipoly_ros").warning(
            "%s: no transform to %r covers the stamps of %s, so poses are in %r.",
            *(self._path, self._fixed_frame, self._bag.topic, own_frame),
        )
        self._fixed_frame = own_frame

    def _pose(self, header: Any) -> np.ndarray:
        return self._tree.lookup(self._fixed_frame, self._frame_of(header), stamp_of(header))

    def _frame_of(self, header: Any) -> str:
        """An image's rays are in the sensor's frame, whatever its header says."""
        return self._sensor if self._sensor and not self._bag.has_clouds else frame_of(header)

    def _require(self, frame: str) -> None:
        if not self._tree.holds(frame):
            raise InputError(f"no transform names the --sensor-frame {frame!r}")

    def _eye(self, header: Any, points: np.ndarray) -> np.ndarray:
        frame = frame_of(header)
        if self._options.viewpoint:
            return np.array(self._options.viewpoint) * (self._options.scale or 1.0)
        if not self._sensor and self._tree.root(frame) == frame and self._tree.holds(frame):
            require_own_frame(points, frame, "--sensor-frame")
        return self._tree.lookup(frame, self._sensor or frame, stamp_of(header))[:3, 3]

    def _is_placed(self, header: Any) -> bool:
        with suppress(InputError):
            self._pose(header)
            return True
        return False

    def _headers(self) -> Iterator[Any]:
        return map(self._bag.header, self._bag.raw_messages())
