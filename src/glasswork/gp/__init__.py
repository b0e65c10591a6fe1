"""The one Gaussian process: for Bayesian search, for smooth regression, and as an emulator."""

from typing import TYPE_CHECKING, Any

from glasswork.gp.fitting import fit
from glasswork.gp.kernels import KERNELS, Kernel
from glasswork.gp.process import MAX_ROWS, GaussianProcess

if TYPE_CHECKING:
    from glasswork.gp.estimator import GPRegressor

__all__ = ["KERNELS", "MAX_ROWS", "GPRegressor", "GaussianProcess", "Kernel", "fit"]


def __getattr__(name: str) -> Any:
    # Only the estimator needs scikit-learn.
    if name == "GPRegressor":
        from glasswork.gp.estimator import GPRegressor

        return GPRegressor
    raise AttributeError(f"module 'glasswork.gp' has no attribute {name!r}")
