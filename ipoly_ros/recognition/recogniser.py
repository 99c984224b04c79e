"""What the loop asks of a recogniser: the cascade, one of the papers' methods, or touch."""

from __future__ import annotations

from typing import Protocol, TypeVar

from ipoly_ros.recognition.result import Result

MeasurementT = TypeVar("MeasurementT", contravariant=True)


class Recogniser(Protocol[MeasurementT]):
    """A belief over what one object is, and where.

    Attributes:
        result: The present belief.
        noise: The standard deviation of a point in the last measurement, in metres.
        restarted: Whether the last measurement contradicted the others, and alone now counts.
        disagreement: How far the measurements place the object from their mean, in metres.
    """

    result: Result
    noise: float
    restarted: bool
    disagreement: float

    def update(self, measurement: MeasurementT, /) -> Result:
        """Take a measurement in. One that is unusable raises `InputError`, and changes nothing."""
        ...
