"""What the suites share. A suite is a module in `benchmarks/suites/` whose `case_*` functions yield rows."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@dataclass(frozen=True)
class Row:
    """One measurement where less is better: seconds, megabytes, runs or a loss.

    With a rival, `target` is the least ratio theirs / ours. With none, it is the most that `ours` may be.
    """

    job: str
    ours: float
    rival: str = ""
    theirs: float | None = None
    target: float | None = None
    unit: str = "s"

    def cells(self) -> list[str]:
        ours = f"{self.ours:.4g} {self.unit}".strip()
        if self.theirs is None:
            rival, ratio = "", ""
            target = "" if self.target is None else f"≤ {self.target:g} {self.unit}"
            missed = self.target is not None and self.ours > self.target
        else:
            rival, ratio = (
                f"{self.rival}: {self.theirs:.4g} {self.unit}".strip(),
                f"{self.theirs / self.ours:.3g}×",
            )
            target = "" if self.target is None else f"{self.target:g}×"
            missed = self.target is not None and self.theirs / self.ours < self.target
        return [self.job, ours, rival, ratio, target.strip() + (" **missed**" if missed else "")]


def seconds(work: Callable[[], object], *, repeats: int = 5, patience: float = 1.0) -> float:
    """The best time of up to `repeats` calls, stopping once they have taken `patience` seconds together.

    Call `work` on a small input first if it compiles or imports anything.
    """
    times: list[float] = []
    while len(times) < repeats and sum(times) < patience:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def race(
    job: str, ours: Callable[[], object], rivals: dict[str, Callable[[], object]], target: float | None = None
) -> Row:
    """Time ours beside the fastest of the rivals."""
    times = {name: seconds(work) for name, work in rivals.items()}
    fastest = min(times, key=times.__getitem__)
    return Row(job, seconds(ours), fastest, times[fastest], target)
