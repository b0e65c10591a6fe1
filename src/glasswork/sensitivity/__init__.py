"""Which inputs drive a simulator or a model, in the fewest runs."""

from glasswork.sensitivity.command import Command
from glasswork.sensitivity.conditional_means import FirstOrder, first_order
from glasswork.sensitivity.derivatives import Dgsm, Local, dgsm, local
from glasswork.sensitivity.designs import Design
from glasswork.sensitivity.distributions import Delta, Pawn, Regional, delta, pawn, regional
from glasswork.sensitivity.emulators.effects import MainEffects
from glasswork.sensitivity.emulators.emulator import Emulator, fit_emulator
from glasswork.sensitivity.emulators.sequential import Experiment, emulate
from glasswork.sensitivity.expansion import Hdmr, hdmr
from glasswork.sensitivity.fourier import efast, rbd_fast
from glasswork.sensitivity.inputs import Inputs
from glasswork.sensitivity.methods import run
from glasswork.sensitivity.offline import analyze, sample
from glasswork.sensitivity.pick_freeze import Sobol, sobol
from glasswork.sensitivity.propagation import Propagation, propagate
from glasswork.sensitivity.running import RunOptions
from glasswork.sensitivity.runs import FailedRuns, Runs
from glasswork.sensitivity.shares import Shapley, drivers, shapley
from glasswork.sensitivity.trajectories import Morris, morris
from glasswork.sensitivity.two_level import Factorial, factorial

__all__ = [
    "Command",
    "Delta",
    "Design",
    "Dgsm",
    "Emulator",
    "Experiment",
    "Factorial",
    "FailedRuns",
    "FirstOrder",
    "Hdmr",
    "Inputs",
    "Local",
    "MainEffects",
    "Morris",
    "Pawn",
    "Propagation",
    "Regional",
    "RunOptions",
    "Runs",
    "Shapley",
    "Sobol",
    "analyze",
    "delta",
    "dgsm",
    "drivers",
    "efast",
    "emulate",
    "factorial",
    "first_order",
    "fit_emulator",
    "hdmr",
    "local",
    "morris",
    "pawn",
    "propagate",
    "rbd_fast",
    "regional",
    "run",
    "sample",
    "shapley",
    "sobol",
]
