"""Learning-rate schedules. Each depends only on the epochs so far, so training can stop and go on."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import cos, inf, pi

from glasswork.core.errors import check_count
from glasswork.nets.parts import Part, check_number


@dataclass(frozen=True, repr=False)
class Schedule(Part):
    """Base of the schedules, and the constant one."""

    def check(self) -> None:
        """Refuse bad settings."""

    def share(self, losses: Sequence[float], epochs: int) -> float:
        """The share of the learning rate for the next epoch, after these `losses`, of `epochs` in all."""
        return 1.0


@dataclass(frozen=True, repr=False)
class Cosine(Schedule):
    """Rises for `warmup` epochs, then falls along half a cosine to `floor` times the rate."""

    warmup: int = 0
    floor: float = 0.0

    def check(self) -> None:
        check_count("Cosine's warmup", self.warmup, least=0)
        check_number("Cosine's floor", self.floor, below=1, zero=True)

    def share(self, losses: Sequence[float], epochs: int) -> float:
        if len(losses) < self.warmup:
            return (len(losses) + 1) / (self.warmup + 1)
        done = (len(losses) - self.warmup) / (epochs - self.warmup)
        return self.floor + (1 - self.floor) * (1 + cos(pi * done)) / 2


@dataclass(frozen=True, repr=False)
class Decay(Schedule):
    """Multiplies the rate by `factor` after each `every` epochs: exponential decay, or steps."""

    factor: float = 0.97
    every: int = 1

    def check(self) -> None:
        check_number("Decay's factor", self.factor, below=1)
        check_count("Decay's every", self.every)

    def share(self, losses: Sequence[float], epochs: int) -> float:
        return float(self.factor ** (len(losses) // self.every))


@dataclass(frozen=True, repr=False)
class Plateau(Schedule):
    """Multiplies the rate by `factor` after `patience` epochs with no new best loss (validation, if there is any)."""

    factor: float = 0.5
    patience: int = 5

    def check(self) -> None:
        check_number("Plateau's factor", self.factor, below=1)
        check_count("Plateau's patience", self.patience)

    def share(self, losses: Sequence[float], epochs: int) -> float:
        share, best, waited = 1.0, inf, 0
        for loss in losses:
            best, waited = (loss, 0) if loss < best else (best, waited + 1)
            if waited == self.patience:
                share, waited = share * self.factor, 0
        return share


SCHEDULES: dict[str, Schedule] = {
    "constant": Schedule(),
    "cosine": Cosine(),
    "exponential": Decay(),
    "step": Decay(0.5, every=20),
    "plateau": Plateau(),
}
