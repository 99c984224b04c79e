"""A picture of the run for RViz: what is known, what is not, and why the sensor moves."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
from std_msgs.msg import Header
from visualization_msgs.msg import Marker, MarkerArray

from ipoly_ros.geometry.poses import transform_points
from ipoly_ros.loop import Status
from ipoly_ros.nodes.marker_shapes import blend, mesh_marker, point_marker, text_marker
from ipoly_ros.nodes.recognizer.detections import Sighting

WHITE = (1.0, 1.0, 1.0, 1.0)
GREY = (0.65, 0.65, 0.7, 1.0)
BLUE = (0.15, 0.55, 1.0, 1.0)
PALE = (0.9, 0.85, 0.8, 1.0)
RED = (1.0, 0.2, 0.15, 1.0)
PURPLE = (0.35, 0.25, 0.5, 1.0)
YELLOW = (1.0, 0.85, 0.1, 1.0)
GREEN = (0.3, 0.9, 0.45, 1.0)

KNOWN, GUESSED = 0.001, 0.01
"""The standard deviations of the surface (m) that are drawn blue and red."""

UP = np.array([0.0, 0.0, 1.0])
Layer = tuple[str, Marker]


def to_markers(status: Status, sightings: Sequence[Sighting], header: Header) -> MarkerArray:
    """Return markers that replace all earlier ones. Each layer is a namespace of its own."""
    markers = [Marker(header=header, action=Marker.DELETEALL)]
    if sightings:
        for number, (layer, marker) in enumerate(_layers(status, sightings), start=1):
            marker.header, marker.ns, marker.id = header, layer, number
            markers.append(marker)
    return MarkerArray(markers=markers)


def _layers(status: Status, sightings: Sequence[Sighting]) -> Iterator[Layer]:
    points = np.vstack([sighting.points for sighting in sightings])
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    eyes = np.vstack([points, status.path[:, :3, 3], status.candidates[:, :3, 3]])
    reach = max(float(np.linalg.norm(eyes - centre, axis=1).max()), 0.05)
    unit = reach / 16
    solid = [each.id for each in sightings if each.result.state == "recognized" and status.done]
    for sighting in sightings:
        yield from _object(sighting, sighting.id in solid, unit)
    for track in status.tracks:
        mesh, sigma = track.posterior.surface(resolution=24)
        if track.id not in solid and len(mesh.triangles):
            doubt = np.log(sigma[mesh.triangles].mean(axis=1) / KNOWN) / np.log(GUESSED / KNOWN)
            yield "surface", mesh_marker(mesh, blend(doubt, BLUE, PALE, RED))
    yield from _views(status, unit)
    if status.tracks:
        yield from _legend(status, centre + UP * (0.9 * reach), 0.8 * unit)


def _object(sighting: Sighting, is_solid: bool, unit: float) -> Iterator[Layer]:
    """Draw the measured points, the name and, once it is recognised, the model."""
    yield "points", point_marker(Marker.POINTS, sighting.points, unit / 14, WHITE)
    if is_solid and sighting.model is not None and len(sighting.model.triangles):
        yield "model", mesh_marker(sighting.model.transformed(sighting.pose), GREEN)
    rivals = [each for each in sighting.belief()[:2] if each.probability >= 0.05]
    name = " or ".join(f"{each.label} {each.probability:.0%}" for each in rivals)
    top = sighting.points.mean(axis=0)
    top[2] = sighting.points[:, 2].max() + unit
    yield "names", text_marker(name or "ambiguous", top, 0.8 * unit, GREEN if is_solid else WHITE)


def _views(status: Status, unit: float) -> Iterator[Layer]:
    """Draw the path so far, the candidates by their gain, and the move to the best."""
    eyes = status.path[:, :3, 3]
    if len(eyes) > 1:
        yield "path", point_marker(Marker.LINE_STRIP, eyes, unit / 12, GREY)
    if len(eyes):
        yield "path", point_marker(Marker.LINE_LIST, _cameras(status.path, unit), unit / 14, GREY)
    if status.next_view is None:
        return
    gains = np.maximum(status.gains, np.median(status.gains[np.isfinite(status.gains)]))
    shares = (gains - gains.min()) / max(float(np.ptp(gains)), 1e-12)
    places, colours = status.candidates[:, :3, 3], blend(shares, PURPLE, YELLOW)
    yield "candidates", point_marker(Marker.SPHERE_LIST, places, unit / 3.5, colours)
    lines = np.vstack([_cameras(status.candidates[:1], 2 * unit), eyes[-1], places[0]])
    yield "next view", point_marker(Marker.LINE_LIST, lines, unit / 7, YELLOW)
    yield "next view", text_marker("next view", places[0] + 2 * unit * UP, unit, YELLOW)


def _legend(status: Status, foot: np.ndarray, unit: float) -> Iterator[Layer]:
    lines = [(f"{status.reason} after {status.views} views", WHITE)]
    if not status.done:
        is_named = all(track.result.state == "recognized" for track in status.tracks)
        lines = [
            (f"view {status.views}: unsure of {'the shape' if is_named else 'what it is'}", WHITE),
            ("blue: surface that is known", BLUE),
            ("red: surface that is guessed", RED),
            ("yellow: views that would tell most", YELLOW),
        ]
    for height, (text, colour) in enumerate(reversed(lines)):
        yield "legend", text_marker(text, foot + 1.2 * unit * height * UP, unit, colour)


def _cameras(poses: np.ndarray, size: float) -> np.ndarray:
    """Return the ends of the lines that draw a small pyramid along each optical axis."""
    rim = np.array([(-0.6, -0.45, 1.0), (0.6, -0.45, 1.0), (0.6, 0.45, 1.0), (-0.6, 0.45, 1.0)])
    lines = np.stack([np.zeros((4, 3)), rim, rim, np.roll(rim, 1, axis=0)], axis=1).reshape(-1, 3)
    return np.vstack([transform_points(pose, size * lines) for pose in poses])
