"""The frames of a run, kept for a replay at a desk."""

from __future__ import annotations

from collections import deque
from datetime import datetime
from pathlib import Path

from ipoly_ros.errors import InputError
from ipoly_ros.geometry.camera import DepthImage
from ipoly_ros.geometry.view import Frame
from ipoly_ros.io.recordings.bags import write_bag
from ipoly_ros.loop import Settings

MOST_BYTES = 256 * 2**20
"""Twenty views of three megapixels fit. The oldest make room."""

MOST_FRAMES = 1000
"""Enough for every contact of a probe."""


class Record:
    """The frames that changed a run, and the newest.

    Attributes:
        frames: Oldest first.
    """

    def __init__(self) -> None:
        self.frames: deque[Frame] = deque(maxlen=MOST_FRAMES)
        self._ends_with_news = True

    def add(self, frame: Frame, is_news: bool) -> None:
        if not self._ends_with_news:
            self.frames.pop()
        self.frames.append(frame)
        self._ends_with_news = is_news
        while is_news and len(self.frames) > 1 and sum(map(_size, self.frames)) > MOST_BYTES:
            self.frames.popleft()

    def save(self, parent: str, settings: Settings, fixed_frame: str) -> Path:
        """Write a new folder that `ipoly recognize` replays, and return it."""
        if not self.frames:
            raise InputError("the run has had no cloud or depth image")
        folder = Path(parent).expanduser().resolve() / f"{datetime.now():run-%Y%m%d-%H%M%S-%f}"
        try:
            write_bag(folder, self.frames, settings, fixed_frame)
        except OSError as error:
            raise InputError(f"cannot write {folder}: {error.strerror}") from error
        return folder


def _size(frame: Frame) -> int:
    data = frame.data.depth if isinstance(frame.data, DepthImage) else frame.data
    return data.nbytes + (0 if frame.mask is None else frame.mask.nbytes)
