"""Quantification: how common each class is in a batch, with an interval that covers."""

from glasswork.quantify.base import Quantifier
from glasswork.quantify.combined import Committee, Ensemble, OneVsAll
from glasswork.quantify.counting import ACC, BBSE, CC, PACC, PCC, SMM, TrainingPrior
from glasswork.quantify.densities import KDEyCS, KDEyHD, KDEyML
from glasswork.quantify.errors import sample_errors
from glasswork.quantify.estimates import Estimate, GroupEstimates
from glasswork.quantify.evaluation import Comparison, Evaluation, ShiftError, compare, evaluate
from glasswork.quantify.likelihood import EMQ
from glasswork.quantify.matching import DMy, DyS, EDy, HDx, HDy
from glasswork.quantify.probabilities import reweight
from glasswork.quantify.protocols import APP, NPP, UPP, Dirichlet
from glasswork.quantify.thresholds import MAX, MS, MS2, T50, X

__all__ = [
    "ACC",
    "APP",
    "BBSE",
    "CC",
    "EMQ",
    "MAX",
    "MS",
    "MS2",
    "NPP",
    "PACC",
    "PCC",
    "SMM",
    "T50",
    "UPP",
    "Committee",
    "Comparison",
    "DMy",
    "Dirichlet",
    "DyS",
    "EDy",
    "Ensemble",
    "Estimate",
    "Evaluation",
    "GroupEstimates",
    "HDx",
    "HDy",
    "KDEyCS",
    "KDEyHD",
    "KDEyML",
    "OneVsAll",
    "Quantifier",
    "ShiftError",
    "TrainingPrior",
    "X",
    "compare",
    "evaluate",
    "reweight",
    "sample_errors",
]
