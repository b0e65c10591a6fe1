"""What a fitted network shows of itself."""

from dataclasses import dataclass
from math import prod
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from glasswork.core.results import Result
from glasswork.core.types import Array
from glasswork.nets.layers import spell
from glasswork.nets.layout import Layout

if TYPE_CHECKING:
    from glasswork.core.charts import Chart


@dataclass(frozen=True, repr=False, eq=False)
class LearningCurves(Result):
    """One value an epoch. The training loss is the mean over its batches, so it includes dropout's noise."""

    loss: Array
    #: NaN with no validation rows.
    validation_loss: Array
    learning_rate: Array
    #: The epoch, counted from 1, whose weights predict.
    kept_epoch: int
    loss_name: str
    standardised: bool

    @property
    def measure(self) -> str:
        return self.loss_name.replace("_", " ") + (
            " of the standardised outputs" if self.standardised else ""
        )

    def frame(self) -> pd.DataFrame:
        columns = {
            "training": self.loss,
            "validation": self.validation_loss,
            "learning rate": self.learning_rate,
        }
        epochs = pd.RangeIndex(1, len(self.loss) + 1, name="epoch")
        return pd.DataFrame(columns, index=epochs).dropna(axis=1, how="all")

    def summary(self) -> pd.DataFrame:
        shown = np.linspace(1, len(self.loss), 6).round().astype(int)
        return self.frame().loc[np.union1d(shown, [self.kept_epoch])]

    def headline(self) -> str:
        kept = (
            f"; the weights of epoch {self.kept_epoch} are kept" if self.kept_epoch < len(self.loss) else ""
        )
        return f"Loss ({self.measure}) over {len(self.loss):,} epochs{kept}."

    def chart(self) -> "Chart":
        from glasswork.nets.charts import learning_curves

        return learning_curves(self)


@dataclass(frozen=True, repr=False, eq=False)
class Architecture(Result):
    """The layers as they were built, from the input to the output layer."""

    layout: Layout

    def frame(self) -> pd.DataFrame:
        rows = [("Input", "Input", self.layout.input_shape, 0)] + [
            (
                type(layer).__name__,
                repr(layer),
                shape,
                sum(prod(slot.weight.shape) for slot in slots.values()),
            )
            for layer, _, shape, slots in self.layout.steps
        ]
        return pd.DataFrame(
            [(kind, layer, spell(shape), prod(shape), weights) for kind, layer, shape, weights in rows],
            columns=["kind", "layer", "output", "values", "weights"],
        )

    def summary(self) -> pd.DataFrame:
        return self.frame()[["layer", "output", "weights"]]

    def headline(self) -> str:
        return f"{len(self.layout.steps)} layers with {self.layout.size:,} weights."

    def chart(self) -> "Chart":
        from glasswork.nets.charts import diagram

        return diagram(self)
