"""Any method by its name, as the command line asks for it."""

from collections.abc import Callable
from typing import Any

from glasswork.core.errors import check_choice
from glasswork.sensitivity.derivatives import dgsm, local
from glasswork.sensitivity.emulators.sequential import emulate
from glasswork.sensitivity.fourier import efast, rbd_fast
from glasswork.sensitivity.offline import ANY_DATA, sample
from glasswork.sensitivity.pick_freeze import sobol
from glasswork.sensitivity.propagation import propagate
from glasswork.sensitivity.running import Runner
from glasswork.sensitivity.shares import shapley
from glasswork.sensitivity.simulators import as_simulator
from glasswork.sensitivity.trajectories import morris
from glasswork.sensitivity.two_level import factorial

_DESIGNED: dict[str, Callable[..., Any]] = {
    function.__name__: function for function in (sobol, shapley, morris, efast, rbd_fast, dgsm, propagate)
}
_FIXED: dict[str, Callable[..., Any]] = {"factorial": factorial, "local": local}
METHODS = tuple(dict.fromkeys(["auto", *_DESIGNED, *_FIXED, *ANY_DATA]))


def run(
    simulator: Any,
    inputs: Any = None,
    *,
    method: str = "auto",
    confidence: float = 0.95,
    seed: int = 0,
    **options: Any,
) -> Any:
    """Run a simulator or a model for the method of that name, with that function's options.

    "auto" is `sobol` for independent inputs and `shapley` for dependent ones. "emulate" gives the indices of an
    emulator of n runs. A method for any data gets n random runs.
    """
    check_choice("method", method, METHODS)
    simulator = as_simulator(simulator, inputs, options.pop("vectorized", None))
    if method == "auto":
        method = "shapley" if simulator.inputs.tie() else "sobol"
    if method in _DESIGNED:
        return _DESIGNED[method](simulator, confidence=confidence, seed=seed, **options)
    if method in _FIXED:
        return _FIXED[method](simulator, **options)
    if method == "emulate":
        second_order = options.pop("second_order", False)
        emulator = emulate(simulator, runs=options.pop("n", 100), seed=seed, **options)
        return emulator.indices(second_order=second_order, confidence=confidence)
    design = sample(simulator.inputs, "random", n=options.pop("n", None), seed=seed)
    runner = Runner(simulator, None, **options)
    return ANY_DATA[method](runner.reduce(runner.run(design)), confidence=confidence)
