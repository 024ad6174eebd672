"""Number types with bounds, which are checked when a config is loaded."""

from typing import Annotated, NamedTuple


class Range(NamedTuple):
    """The values that a number may take, ends included."""

    low: float
    high: float = 2**31 - 1


Count = Annotated[int, Range(0)]
Positive = Annotated[int, Range(1)]
Amount = Annotated[float, Range(0)]
Chance = Annotated[float, Range(0, 1)]
Fraction = Annotated[float, Range(0, 0.9999)]
