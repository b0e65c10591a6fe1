"""What could go wrong with a model and its data. `check` runs everything; each check also works alone."""

from glasswork.audit.cells import odd_cells
from glasswork.audit.derivatives import Slopes, slopes
from glasswork.audit.doubt import Uncertainty, uncertainty
from glasswork.audit.findings import Check, Finding
from glasswork.audit.learning import LearningCurve, learning_curve
from glasswork.audit.monotone import Monotonicity, monotonicity
from glasswork.audit.outcome import Audit
from glasswork.audit.performance import scores
from glasswork.audit.records import data_quality, leaks, shared_rows, shift
from glasswork.audit.robustness import missing, reliance, stress
from glasswork.audit.subgroups import WeakSpots, weak_spots
from glasswork.audit.whole import check

__all__ = [
    "Audit",
    "Check",
    "Finding",
    "LearningCurve",
    "Monotonicity",
    "Slopes",
    "Uncertainty",
    "WeakSpots",
    "check",
    "data_quality",
    "leaks",
    "learning_curve",
    "missing",
    "monotonicity",
    "odd_cells",
    "reliance",
    "scores",
    "shared_rows",
    "shift",
    "slopes",
    "stress",
    "uncertainty",
    "weak_spots",
]
