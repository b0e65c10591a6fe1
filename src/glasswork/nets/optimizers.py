"""Optimisers. Their formulas and defaults are PyTorch's; the learning rate belongs to the estimator."""

from dataclasses import dataclass

from glasswork.core.errors import GlassworkError
from glasswork.nets.parts import Part, check_flag, check_number


class Optimizer(Part):
    """Base of the optimisers."""

    def check(self) -> None:
        for name, value in self.settings().items():
            option = f"{type(self).__name__}'s {name}"
            if name == "nesterov":
                check_flag(option, value)
            else:
                check_number(option, value, below=1, zero=name != "epsilon")


@dataclass(frozen=True, repr=False)
class SGD(Optimizer):
    """Stochastic gradient descent, with optional momentum."""

    momentum: float = 0.0
    nesterov: bool = False

    def check(self) -> None:
        super().check()
        if self.nesterov and not self.momentum:
            raise GlassworkError("Nesterov's method needs momentum, as in SGD(momentum=0.9, nesterov=True).")


@dataclass(frozen=True, repr=False)
class RMSprop(Optimizer):
    """Divides each step by the root of a running mean of squared gradients, which keeps `rho` a step."""

    rho: float = 0.99
    momentum: float = 0.0
    epsilon: float = 1e-8


@dataclass(frozen=True, repr=False)
class Adam(Optimizer):
    """Steps by running means of the gradient and of its square."""

    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8


class AdamW(Adam):
    """Adam whose weight decay shrinks the weights directly, and not through the gradient."""


class Adamax(Adam):
    """Adam with a fading maximum of the gradient in place of its mean square."""


@dataclass(frozen=True, repr=False)
class Adadelta(Optimizer):
    """Sizes each step by the recent steps and gradients. It wants a learning rate near 1."""

    rho: float = 0.9
    epsilon: float = 1e-6


@dataclass(frozen=True, repr=False)
class Adagrad(Optimizer):
    """Divides each step by the root of the sum of all squared gradients so far."""

    epsilon: float = 1e-10


OPTIMIZERS: dict[str, Optimizer] = {
    kind.__name__.lower(): kind() for kind in (SGD, RMSprop, Adam, AdamW, Adamax, Adadelta, Adagrad)
}
#: The learning rate where none is given; 0.001 for the rest.
USUAL_RATES: dict[type, float] = {SGD: 0.01, Adagrad: 0.05, Adadelta: 1.0, Adamax: 0.002}
