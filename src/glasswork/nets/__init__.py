"""Neural networks as scikit-learn estimators: compiled for dense stacks, on PyTorch for the rest."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from glasswork.nets.layers import (
    GRU,
    LSTM,
    Activation,
    BatchNorm,
    Bidirectional,
    Conv1D,
    Conv2D,
    Conv3D,
    Dense,
    Dropout,
    Flatten,
    GlobalAveragePool,
    MaxPool1D,
    MaxPool2D,
    MaxPool3D,
    Reshape,
    TimeDistributed,
)
from glasswork.nets.losses import Huber
from glasswork.nets.network import Network, read
from glasswork.nets.optimizers import SGD, Adadelta, Adagrad, Adam, Adamax, AdamW, RMSprop
from glasswork.nets.results import Architecture, LearningCurves
from glasswork.nets.schedules import Cosine, Decay, Plateau
from glasswork.nets.space import Maybe, OneOf, Repeat
from glasswork.nets.storage import load
from glasswork.nets.training import Diverged

if TYPE_CHECKING:
    from glasswork.nets.estimators import NetClassifier, NetRegressor

__all__ = [
    "GRU",
    "LSTM",
    "SGD",
    "Activation",
    "Adadelta",
    "Adagrad",
    "Adam",
    "AdamW",
    "Adamax",
    "Architecture",
    "BatchNorm",
    "Bidirectional",
    "Conv1D",
    "Conv2D",
    "Conv3D",
    "Cosine",
    "Decay",
    "Dense",
    "Diverged",
    "Dropout",
    "Flatten",
    "GlobalAveragePool",
    "Huber",
    "LearningCurves",
    "MaxPool1D",
    "MaxPool2D",
    "MaxPool3D",
    "Maybe",
    "NetClassifier",
    "NetRegressor",
    "Network",
    "OneOf",
    "Plateau",
    "RMSprop",
    "Repeat",
    "Reshape",
    "TimeDistributed",
    "load",
    "read",
]


def __getattr__(name: str) -> Any:
    # Predicting from a stored network should not wait for scikit-learn to load.
    if name in ("NetClassifier", "NetRegressor"):
        return getattr(import_module("glasswork.nets.estimators"), name)
    raise AttributeError(f"module 'glasswork.nets' has no attribute {name!r}")
