"""Fitting several candidates for the price of one, wherever each scores as it would alone."""

from glasswork.tune.sharing.dispatch import cheap_params, fit_variants, restaged
from glasswork.tune.sharing.parts import Fitted, Rows

__all__ = ["Fitted", "Rows", "cheap_params", "fit_variants", "restaged"]
