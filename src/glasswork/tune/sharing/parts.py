"""What goes into shared work, and what comes out."""

from typing import Any, NamedTuple

from glasswork.core.types import Array, Table


class Rows(NamedTuple):
    """A fold's training rows, and the inputs of its held-out ones."""

    X: Table
    y: Array
    weight: Array | None
    test: Table


class Fitted(NamedTuple):
    """An estimator with the held-out inputs that it takes, or just what its methods would return for them."""

    estimator: Any = None
    X: Table = None
    outputs: dict[str, Array] | None = None
    classes: Array | None = None

    def predict(self) -> Array:
        return self.outputs["predict"] if self.outputs else self.estimator.predict(self.X)
