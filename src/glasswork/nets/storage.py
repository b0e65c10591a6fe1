"""Networks on disk: one NumPy archive of plain arrays and JSON. Loading it runs no code."""

import json
import zipfile
from collections.abc import Mapping
from math import prod
from typing import Any

import numpy as np

from glasswork.core.errors import GlassworkError
from glasswork.core.files import replacing
from glasswork.core.types import Array, FilePath
from glasswork.nets.network import Network
from glasswork.nets.parts import from_json, to_json
from glasswork.nets.space import dimensions, picked, unroll
from glasswork.nets.training import Epoch, State

FORMAT = 1
_FACTS = ("n_features_in_", "output_shape_", "output_names_", "feature_names_in_", "classes_")
_ARRAYS_OF_LABELS = ("feature_names_in_", "classes_")


def pack(net: Any) -> dict[str, Array]:
    state: State = net.state_
    facts = {name: getattr(net, name) for name in _FACTS if hasattr(net, name)}
    types = {name: facts[name].dtype.str for name in _ARRAYS_OF_LABELS if name in facts}
    arrays = net.network_.to_arrays() | {
        "facts": _text([facts, types, state.seed, state.steps, state.untrained_loss, state.lasting]),
        "moments": state.moments,
        "history": np.array(state.history),
    }
    return arrays if state.best_weights is None else arrays | {"last_weights": state.weights}


def unpack(arrays: Mapping[str, Array]) -> dict[str, Any]:
    """The fitted attributes of an estimator."""
    network = Network.from_arrays(arrays)
    facts, types, seed, steps, untrained_loss, lasting = _read_text(arrays["facts"])
    weights = np.array(arrays.get("last_weights", network.weights), dtype=np.float32)
    moments = np.array(arrays["moments"], dtype=np.float32, order="C")
    layout = network.layout
    found = weights.shape, moments.shape, prod(facts["output_shape_"]), len(facts.get("classes_", ()))
    classes = max(2, layout.outputs) if "classes_" in facts else 0
    if found != ((layout.size,), (2, layout.trained), layout.outputs, classes):
        raise GlassworkError("The stored network is damaged: its training state does not fit its layers.")
    history = [Epoch(*row) for row in arrays["history"].tolist()]
    best = network.weights if "last_weights" in arrays else None
    return {
        **{name: np.array(value, types[name]) if name in types else value for name, value in facts.items()},
        "network_": network,
        "state_": State(seed, weights, moments, steps, history, best, untrained_loss, lasting),
    }


def save(net: Any, path: FilePath) -> None:
    arrays = net.state()
    params = net.get_params(deep=False) | {"layers": unroll(net.layers), "device": "cpu"}
    params |= {name: picked(params[name]) for name in ("optimizer", "schedule", "loss")}
    if isinstance(net.random_state, np.random.RandomState):
        params["random_state"] = None
    # What a search left without a value had no effect, and takes its default again.
    settled = {name: value for name, value in params.items() if not dimensions({name: value})}
    arrays["estimator"] = _text([FORMAT, hasattr(net, "classes_"), settled])
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)


def load(path: FilePath) -> Any:
    """The NetRegressor or NetClassifier that `save` wrote. It predicts at once, and can `resume` training."""
    from glasswork.nets.estimators import NetClassifier, NetRegressor

    try:
        with zipfile.ZipFile(path) as archive:
            if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
                raise ValueError("it is compressed")  # So a small file cannot swell into a huge one.
        with np.load(path, allow_pickle=False) as stored:
            arrays = dict(stored)
        version, *rest = json.loads(arrays["estimator"].tobytes())
        if version > FORMAT:
            raise GlassworkError(
                f"{path} is from a newer Glasswork (network format {version}). Upgrade to open it."
            )
        classifies, params = from_json(rest)
        return (NetClassifier if classifies else NetRegressor)(**params).restore(arrays)
    except GlassworkError:
        raise
    except OSError as error:
        raise GlassworkError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (
        ValueError,
        TypeError,
        LookupError,
        EOFError,
        MemoryError,
        RecursionError,
        zipfile.BadZipFile,
    ) as error:
        raise GlassworkError(f"{path} is not a saved network, or is damaged ({error}).") from error


def _text(value: Any) -> Array:
    try:
        return np.frombuffer(json.dumps(to_json(value)).encode(), dtype=np.uint8)
    except TypeError as error:
        raise GlassworkError(f"Cannot store this network: {error}. Use text or numbers as labels.") from error


def _read_text(array: Array) -> Any:
    return from_json(json.loads(array.tobytes()))
