"""From a messy table and a goal to a model that its owner can defend."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from glasswork.core.version import VERSION

if TYPE_CHECKING:
    from glasswork import (  # noqa: F401
        audit,
        datasets,
        decide,
        explain,
        gp,
        linear,
        models,
        nets,
        pmml,
        quantify,
        sensitivity,
        tables,
        trees,
        tune,
    )
    from glasswork.core.errors import GlassworkError  # noqa: F401
    from glasswork.core.metrics import Metric  # noqa: F401
    from glasswork.core.space import Boolean, Choice, Fixed, Float, Int  # noqa: F401
    from glasswork.explorer import explore  # noqa: F401
    from glasswork.models import as_model  # noqa: F401
    from glasswork.study import Study, load, run  # noqa: F401
    from glasswork.tables import inspect, read  # noqa: F401

__version__ = VERSION

_PACKAGES = (
    *("audit", "datasets", "decide", "explain", "gp", "linear", "models"),
    *("nets", "pmml", "quantify", "sensitivity", "tables", "trees", "tune"),
)
_HOMES = {
    "GlassworkError": "core.errors",
    "Metric": "core.metrics",
    **dict.fromkeys(("Boolean", "Choice", "Fixed", "Float", "Int"), "core.space"),
    **dict.fromkeys(("Study", "load", "run"), "study"),
    **dict.fromkeys(("inspect", "read"), "tables"),
    "as_model": "models",
    "explore": "explorer",
}
__all__ = [*_PACKAGES, *_HOMES]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `import glasswork` and `--help` stay instant.
    if name in _PACKAGES:
        return import_module(f"glasswork.{name}")
    if name in _HOMES:
        return getattr(import_module(f"glasswork.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'glasswork' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
