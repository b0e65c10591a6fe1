"""The one loss that has a setting. The others go by name."""

from dataclasses import dataclass

from glasswork.nets.parts import Part


@dataclass(frozen=True, repr=False)
class Huber(Part):
    """Squared error up to `delta` and straight beyond it. Under `scale=True`, `delta` is in standard deviations."""

    delta: float = 1.0
