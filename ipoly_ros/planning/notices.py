"""What the user of a run should be told, each thing once."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ipoly_ros.geometry.sensor import SensorModel
from ipoly_ros.tracking.track import Track

DISAGREEMENT = 0.5
"""Views earn a warning if they disagree by this share of the stated pose error, or of the noise.

Only a part of a hand-eye error shows as disagreement; the rest moves all views alike.
"""


class Notices:
    """The warnings of one run, by their subject."""

    def __init__(self) -> None:
        self._said: set[str] = set()
        self._waiting: list[str] = []

    def add(self, subject: str, line: str) -> None:
        """Queue a line, unless one on this subject has been."""
        if subject not in self._said:
            self._said.add(subject)
            self._waiting.append(line)

    def review(
        self, tracks: Sequence[Track], restarted: Sequence[Track], sensor: SensorModel
    ) -> None:
        """Queue what a frame's tracks give cause for."""
        for subject, line in _about_tracks(tracks, restarted, sensor):
            self.add(subject, line)

    def take(self) -> tuple[str, ...]:
        """Return the lines that have not been returned before."""
        lines, self._waiting = tuple(self._waiting), []
        return lines


def _about_tracks(
    tracks: Sequence[Track], restarted: Sequence[Track], sensor: SensorModel
) -> Iterator[tuple[str, str]]:
    for track in restarted[:1]:
        yield "moved", f"object {track.id} contradicts the earlier views, so it starts again"
    for track in tracks:
        apart = track.belief.disagreement if track.is_recognised else 0.0
        if apart > DISAGREEMENT * max(sensor.pose_error, track.noise / 2):
            line = f"views of object {track.id} disagree by {apart * 1000:.1f} mm"
            yield "hand-eye", f"{line}; check the hand-eye calibration"
