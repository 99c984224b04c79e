"""Simulated range sensors: a pinhole depth camera, and a probe that measures along one line."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from ipoly_ros.algebra.polynomial import Polynomial
from ipoly_ros.algebra.zero_set import zero_set_mesh
from ipoly_ros.errors import InputError, SettingsError
from ipoly_ros.geometry.camera import Camera, DepthImage
from ipoly_ros.geometry.mesh import Mesh
from ipoly_ros.geometry.poses import checked_pose, invert, rotation_about
from ipoly_ros.geometry.view import Frame
from ipoly_ros.recognition.metrics import SCANNER, STEREO, Criterion
from ipoly_ros.settings import SettingsGroup, setting
from ipoly_ros.simulation.sensors.optics import GRAZING, Exposure
from ipoly_ros.simulation.sensors.stereo import match
from ipoly_ros.simulation.sensors.structured_light import scan
from ipoly_ros.simulation.sensors.time_of_flight import time_flight
from ipoly_ros.simulation.solids import joined

NOISE_RANGE = 0.5
"""The range, in metres, at which a camera's noise is given."""

EDGE_JUMP = 0.02
"""A step in depth between neighbours, in metres, that makes an edge."""

FLIGHT = 0.05
"""How far behind an edge a false return may lie, in metres."""

BIAS_PERIOD = 0.375
"""The range over which a bias swings once: a quarter of the unambiguous range at 100 MHz."""

_PHYSICAL = {"dropout": 0.0, "edge_outliers": 0.0}
_HD = _PHYSICAL | {"width": 1280, "height": 720, "field_of_view": 1.2156}
KINDS: dict[str, dict[str, Any]] = {
    "ideal": {},
    "structured_light": _HD | {"baseline": 0.12, "noise": 0.00015},
    "stereo": _HD | {"baseline": 0.05, "noise": 0.0},
    "time_of_flight": _PHYSICAL | {"range_bias": 0.002},
}
"""The usual settings of each kind of camera, for work at `NOISE_RANGE`."""

SettingsT = TypeVar("SettingsT", bound="RangefinderSettings")


@dataclass(frozen=True)
class RangefinderSettings(SettingsGroup):
    """The simulated sensor and its faults."""

    width: int = setting(640, "Image width in pixels.", 1, 4096)
    height: int = setting(480, "Image height in pixels.", 1, 4096)
    field_of_view: float = setting(1.095, "Horizontal field of view (rad).", 0.01, 2.8)
    min_range: float = setting(0.1, "Nearer surfaces give no depth (m).", 0.0, 100.0)
    max_range: float = setting(3.0, "Farther surfaces give no return (m).", 0.01, 1000.0)
    noise: float = setting(
        0.001, "Depth noise at 0.5 m (m); a camera's grows with range squared.", 0.0, 1.0
    )
    dropout: float = setting(0.005, "Share of pixels that are invalid.", 0.0, 1.0)
    edge_outliers: float = setting(0.1, "Share of edge pixels with a false depth.", 0.0, 1.0)
    table: bool = setting(False, "Whether there is a table at z = 0.")
    table_size: float = setting(2.0, "Side of the table, centred on the origin (m).", 0.01, 100.0)
    hand_eye_error: float = setting(0.0, "True sensor's offset from its stated pose (m).", 0.0, 0.1)
    hand_eye_angle: float = setting(0.0, "True sensor's turn from its stated pose (rad).", 0.0, 0.2)
    kind: str = setting(
        "ideal",
        "How the camera measures depth. Each kind has its own defaults.",
        choices=tuple(KINDS),
    )
    baseline: float = setting(
        0.0, "To a scanner's projector, or a stereo camera's twin (m).", 0.0, 10.0
    )
    range_bias: float = setting(
        0.0, "Size of an error that swings slowly with range (m).", 0.0, 0.1
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if bool(self.baseline) != ("baseline" in KINDS[self.kind]):
            need = "has no baseline" if self.baseline else "needs a baseline; `of_kind` gives one"
            raise SettingsError(f"a camera of kind {self.kind} {need}")

    def updated(self: SettingsT, values: Mapping[str, Any]) -> SettingsT:
        """Return a changed copy. Another `kind` brings its usual settings, but for those given."""
        usual: dict[str, Any] = {}
        if (kind := str(values.get("kind", self.kind))) != self.kind:
            usual = {name: getattr(RangefinderSettings, name) for name in KINDS[self.kind]}
            usual |= KINDS.get(kind, {})
        return SettingsGroup.updated(self, usual | dict(values))

    @classmethod
    def of_kind(cls: type[SettingsT], kind: str, distance: float = NOISE_RANGE) -> SettingsT:
        """Return a kind's usual settings, with every length scaled to a working distance."""
        usual = cls().updated({"kind": kind})
        scale, lengths = (
            distance / NOISE_RANGE,
            ("min_range", "max_range", "table_size", "baseline", "range_bias"),
        )
        scaled = {name: getattr(usual, name) * scale for name in lengths}
        return usual.updated(scaled | {"noise": usual.noise / scale})

    @property
    def criterion(self) -> Criterion:
        """When a pose from this sensor is right."""
        return SCANNER if self.kind == "structured_light" else STEREO

    @property
    def camera(self) -> Camera:
        """The pinhole model."""
        return Camera.from_field_of_view(self.width, self.height, self.field_of_view)


class Rangefinder:
    """A depth camera over meshes or polynomial surfaces, given in the fixed frame.

    A polynomial is drawn within twice its scale of its centre. Scenery is seen, and not labelled.
    Only an ideal camera tells an empty ray (+Inf) from a lost one (NaN).

    Attributes:
        T_stated_true: The hand-eye error: the true sensor's pose in the stated sensor's frame.
    """

    def __init__(
        self,
        surfaces: Iterable[Mesh | Polynomial],
        settings: RangefinderSettings | None = None,
        seed: int = 0,
        scenery: Iterable[Mesh] = (),
    ) -> None:
        self.settings = settings or RangefinderSettings()
        self.camera = self.settings.camera
        self._scenery = [*scenery, *[_table(self.settings.table_size)] * self.settings.table]
        self.show(surfaces)
        self._rng = np.random.default_rng(seed)
        axis, shift = self._rng.normal(size=(2, 3))
        self.T_stated_true = rotation_about(axis, self.settings.hand_eye_angle)
        self.T_stated_true[:3, 3] = shift / np.linalg.norm(shift) * self.settings.hand_eye_error
        self._bias_phase = np.random.default_rng([seed, 1]).uniform(0, 2 * np.pi)

    def show(self, surfaces: Iterable[Mesh | Polynomial]) -> None:
        """Put other objects before the same sensor and scenery."""
        meshes = [_as_mesh(surface) for surface in surfaces]
        self._scene = joined(Mesh(np.empty((0, 3))), *meshes, *self._scenery)
        counts = [len(mesh.triangles) for mesh in meshes]
        # The last label is that of triangle -1, which is no triangle.
        counts.append(len(self._scene.triangles) - sum(counts) + 1)
        self._labels = np.repeat([*range(1, len(meshes) + 1), 0], counts).astype(np.int32)

    def capture(self, T_world_sensor: np.ndarray) -> Frame:
        """Return the depth image from an optical-frame pose, with the objects labelled from 1."""
        exposure, mask = self._expose(T_world_sensor)
        depth, light = self._measure(exposure)
        self._limit_range(depth)
        self._add_edge_outliers(depth)
        met = np.isfinite(depth)
        ranges = depth[met]
        sigma = self.settings.noise * (ranges / NOISE_RANGE) ** 2
        if light is not None:
            sigma /= np.sqrt(np.maximum(light[met], GRAZING))
        if bias := self.settings.range_bias:
            ranges += bias * np.sin(2 * np.pi * ranges / BIAS_PERIOD + self._bias_phase)
        depth[met] = ranges + sigma * self._rng.standard_normal(len(ranges), np.float32)
        lost = self._rng.binomial(depth.size, self.settings.dropout)
        depth.ravel()[self._rng.choice(depth.size, lost, replace=False)] = np.nan
        return Frame(DepthImage(depth, self.camera), T_world_sensor, mask)

    def _expose(self, stated: np.ndarray) -> tuple[Exposure, np.ndarray]:
        """Return what the sensor truly faces, and the labels of what is in range."""
        pose = checked_pose(stated) @ self.T_stated_true
        exposure = Exposure(self._scene.transformed(invert(pose)), self.camera)
        mask, depth = self._labels[exposure.faces], exposure.depth
        mask[(depth < self.settings.min_range) | (depth > self.settings.max_range)] = 0
        return exposure, mask

    def _measure(self, exposure: Exposure) -> tuple[np.ndarray, np.ndarray | None]:
        """Return the depth before noise and, where noise follows it, each pixel's light."""
        kind, baseline = self.settings.kind, self.settings.baseline
        if kind == "structured_light":
            return scan(exposure, baseline)
        if kind == "time_of_flight":
            return time_flight(exposure)
        return match(exposure, baseline, self._rng) if kind == "stereo" else exposure.depth, None

    def _limit_range(self, depth: np.ndarray) -> None:
        """Give what is too near or too far the codes of REP 117."""
        depth[depth > self.settings.max_range] = np.inf if self.settings.kind == "ideal" else np.nan
        depth[depth < self.settings.min_range] = -np.inf

    def _add_edge_outliers(self, depth: np.ndarray) -> None:
        """Move some pixels of each near edge towards what lies behind, as mixed returns do."""
        inner = depth[1:-1, 1:-1]
        behind = np.maximum(
            np.maximum(depth[:-2, 1:-1], depth[2:, 1:-1]),
            np.maximum(depth[1:-1, :-2], depth[1:-1, 2:]),
        )
        rows, columns = np.nonzero((behind > inner + EDGE_JUMP) & (inner > 0))
        gaps = np.minimum(behind[rows, columns] - inner[rows, columns], FLIGHT)
        chosen = self._rng.random(len(gaps)) < self.settings.edge_outliers
        inner[rows, columns] += chosen * gaps * self._rng.random(len(gaps))


class Probe(Rangefinder):
    """A touch probe or single beam along the sensor's z axis.

    Its noise does not depend on range, and it has no minimum range.
    """

    def __init__(
        self,
        surfaces: Iterable[Mesh | Polynomial],
        settings: RangefinderSettings | None = None,
        seed: int = 0,
        scenery: Iterable[Mesh] = (),
    ) -> None:
        if settings and settings.kind != "ideal":
            raise SettingsError(f"{settings.kind} is a kind of camera, and this is a probe")
        beam = {"width": 1, "height": 1, "min_range": 0.0}
        super().__init__(surfaces, (settings or RangefinderSettings()).updated(beam), seed, scenery)

    def capture(self, T_world_sensor: np.ndarray) -> Frame:
        """Return an image of one pixel: the range along z, or +Inf for a miss."""
        exposure, mask = self._expose(T_world_sensor)
        self._limit_range(depth := exposure.depth)
        depth += self.settings.noise * self._rng.standard_normal()
        return Frame(DepthImage(depth, self.camera), T_world_sensor, mask)


def _as_mesh(surface: Mesh | Polynomial) -> Mesh:
    if isinstance(surface, Polynomial):
        reach = 2.0 * surface.scale
        surface = zero_set_mesh(surface, surface.centre - reach, surface.centre + reach, 128)
    if not len(surface.triangles):
        raise InputError("a simulated object needs triangles; a cloud of points cannot be drawn")
    return surface


def _table(size: float) -> Mesh:
    corners = np.array([[-1, -1, 0], [1, -1, 0], [1, 1, 0], [-1, 1, 0]])
    return Mesh(corners * size / 2, np.array([[0, 1, 2], [0, 2, 3]]))
