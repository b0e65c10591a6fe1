"""One door for models, and the catalogue of learners."""

from importlib import import_module
from typing import Any

from glasswork.core.model import Model
from glasswork.models.door import as_model
from glasswork.models.probes import Selection, select_features

__all__ = ["Model", "Selection", "as_model", "catalogue", "select_features"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, because it needs scikit-learn.
    if name == "catalogue":
        return import_module(f"{__name__}.catalogue")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
