"""Settings of cropping, cleaning and segmentation."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ipoly_ros.errors import SettingsError
from ipoly_ros.settings import SettingsGroup, setting

_FAR = 1e7


@dataclass(frozen=True)
class PerceptionSettings(SettingsGroup):
    """Where objects may be, and how large they are."""

    region_min: tuple[float, float, float] = setting(
        (-_FAR,) * 3, "Low corner of the region that holds the objects, fixed frame (m)"
    )
    region_max: tuple[float, float, float] = setting(
        (_FAR,) * 3, "High corner of the region that holds the objects, fixed frame (m)"
    )
    min_range: float = setting(0.0, "Points nearer to the sensor are dropped (m)", 0.0)
    max_range: float = setting(_FAR, "Points farther from the sensor are dropped (m)", 0.0)
    support: str = setting(
        "auto",
        "The plane that objects stand on: found in each frame, none, or level at table_height",
        choices=("auto", "none", "level"),
    )
    table_height: float = setting(0.0, "z of a level support in the fixed frame (m)")
    min_height: float = setting(
        0.002,
        "Points lower than this, or than the noise, belong to the support (m). The default "
        "gives way to thinner objects in the library",
        0.0,
        1.0,
    )
    min_size: float = setting(
        0.012,
        "Anything smaller is no object (m). The default gives way to smaller ones in the library",
        0.0,
        10.0,
    )
    max_size: float = setting(
        0.36, "Anything larger than this, and than the library's objects, is scenery (m)", 0.01
    )
    max_objects: int = setting(1000, "The most objects taken from a frame, largest first", 1, 1000)

    def __post_init__(self) -> None:
        super().__post_init__()
        if any(low >= high for low, high in zip(self.region_min, self.region_max, strict=True)):
            raise SettingsError("region_min must be below region_max on every axis")
        if self.min_range >= self.max_range:
            raise SettingsError("min_range must be below max_range")

    def for_objects(self, thinnest: float, smallest: float) -> PerceptionSettings:
        """Return the settings with the default least height and size lowered to suit a library."""
        usual, height, size = PerceptionSettings(), self.min_height, self.min_size
        height = min(height, 0.3 * thinnest) if height == usual.min_height else height
        size = min(size, 0.4 * smallest) if size == usual.min_size else size
        return replace(self, min_height=height, min_size=size)

    @property
    def crops(self) -> bool:
        """Whether the region or the range is limited at all."""
        limits = (*self.region_min, *self.region_max, self.max_range)
        return self.min_range > 0 or any(abs(limit) < _FAR for limit in limits)
