"""What the regressor and the classifier share: fitting, going on, predicting and storing."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import deepcopy
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted, validate_data

from glasswork.core.errors import GlassworkError, check_count, import_extra, listing
from glasswork.core.frames import as_frame, default_names, is_sparse, native, select
from glasswork.core.model import Link, Model, Structure, Term, apply_link
from glasswork.core.parallel import one_thread
from glasswork.core.protocols import Split
from glasswork.core.seeds import derive_seed
from glasswork.core.types import Array, FilePath, Table
from glasswork.nets import storage
from glasswork.nets.data import Data, check_inputs, check_weights, hold_out, standardise
from glasswork.nets.devices import find_devices, lease
from glasswork.nets.layers import spell
from glasswork.nets.layout import Layout, complete
from glasswork.nets.network import Network, Scaling
from glasswork.nets.results import Architecture, LearningCurves
from glasswork.nets.settings import Settings
from glasswork.nets.space import unroll
from glasswork.nets.training import Recipe, Rows, Run, State, Trainer, train


class Net(Settings):
    """Base of NetRegressor and NetClassifier."""

    network_: Network
    state_: State
    classes_: Array
    #: The shape of one row of y, or of a classifier's raw scores.
    output_shape_: tuple[int, ...]

    def fit(self, X: Table, y: Any, sample_weight: Array | None = None) -> Self:
        """Train from fresh weights. X is rows × columns, or rows × steps × channels, and so on."""
        self._forget()
        self._train([self], self._data(X, y, sample_weight, reset=True), [slice(None)], self.epochs)
        return self

    def fit_folds(
        self, X: Table, y: Any, splits: Sequence[Split], sample_weight: Array | None = None
    ) -> list[Self]:
        """One fitted copy for each split. On PyTorch they train side by side, as one stacked model."""
        first = clone(self)
        data = first._data(X, y, sample_weight, reset=True)
        copies = [deepcopy(first) for _ in splits]
        first._train(copies, data, [rows for rows, _ in splits], self.epochs)
        return copies

    def resume(self, X: Table, y: Any, total: int, sample_weight: Array | None = None) -> Self:
        """Go on training, on the same rows, to `total` epochs in all. A network that stopped early stays stopped."""
        return self.resume_folds([self], X, y, [(slice(None), slice(0))], total, sample_weight)[0]  # type: ignore[list-item]

    def resume_folds(
        self,
        fitted: Sequence[Self],
        X: Table,
        y: Any,
        splits: Sequence[Split],
        total: int,
        sample_weight: Array | None = None,
    ) -> list[Self]:
        """`resume` for the copies that `fit_folds` gave."""
        for net in fitted:
            check_is_fitted(net)
            check_count("total, which counts the epochs so far,", total, least=len(net.state_.history))
        first = fitted[0]
        first._train(
            fitted, first._data(X, y, sample_weight, reset=False), [rows for rows, _ in splits], total
        )
        for net in fitted:
            net.epochs = total
        return list(fitted)

    def learning_curves(self) -> LearningCurves:
        """The loss on the training and validation rows, and the learning rate, for each epoch."""
        check_is_fitted(self)
        history = np.array(self.state_.history)
        return LearningCurves(*history.T, self.state_.kept_epoch, self._loss_name(), self._scales_outputs())  # type: ignore[call-arg]

    def architecture(self) -> Architecture:
        """Each layer with its shape and its count of weights. Its chart is a diagram."""
        check_is_fitted(self)
        return Architecture(self.network_.layout)

    def to_model(self) -> Model:
        """This network for `as_model`. A row with more than one axis is taken flat, one column a value."""
        check_is_fitted(self)
        names = self._flat_names()
        term = Term(self.network_, _as_numbers, np.arange(self.network_.inputs.centre.size))
        structure = Structure((term,), self._link())
        classes = getattr(self, "classes_", None)
        return Model(
            _Predict(structure),
            features=tuple(names),
            classes=classes,
            outputs=getattr(self, "output_names_", None),
            positive=1 if classes is not None and len(classes) == 2 else None,
            structure=structure,
        )

    def state(self) -> dict[str, Array]:
        """All that was learned, the optimiser's memory included, as plain arrays."""
        check_is_fitted(self)
        return storage.pack(self)

    def restore(self, state: Mapping[str, Array]) -> Self:
        """Become the fitted network that `state` came from."""
        self._forget()
        self.__dict__.update(storage.unpack(state))
        return self

    def save(self, path: FilePath) -> None:
        """Write one file that `gw.nets.load` reads. It holds no pickle and none of the training rows."""
        storage.save(self, path)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "network_")

    def _targets(self, y: Any, *, reset: bool) -> tuple[Array, Array | float]:
        """Flat targets, and the weight that each row gets for its class."""
        raise NotImplementedError

    def _link(self) -> Link:
        return "identity"

    def _scales_outputs(self) -> bool:
        return bool(self.scale) and self._link() == "identity"

    def _forget(self) -> None:
        for name in [name for name in vars(self) if name.endswith("_")]:
            delattr(self, name)

    def _flat_names(self) -> list[str]:
        shape = self.network_.layout.input_shape
        if len(shape) == 1:
            return list(getattr(self, "feature_names_in_", default_names(shape[0])))
        return [f"x{channel}[{','.join(map(str, place))}]" for *place, channel in np.ndindex(shape)]

    def _inputs(self, X: Table, *, reset: bool) -> Array:
        X = native(X)
        if isinstance(X, pd.DataFrame):
            X = as_frame(X)
            if not reset and hasattr(self, "feature_names_in_"):
                X = select(X, list(self.feature_names_in_))
        if is_sparse(X):
            raise GlassworkError("A network does not take sparse input. Pass X.toarray().")
        inputs = check_inputs(X)
        shape = inputs.shape[1:] if reset else self.network_.layout.input_shape
        if inputs.shape[1:] != shape and max(len(shape), inputs.ndim - 1) > 1:
            raise GlassworkError(
                f"Each row must be {spell(shape)}, as in training; got {spell(inputs.shape[1:])}."
            )
        try:
            validate_data(
                self, X if isinstance(X, pd.DataFrame) else inputs, reset=reset, skip_check_array=True
            )
        except ValueError as error:
            raise GlassworkError(str(error)) from None
        return inputs

    def _data(self, X: Table, y: Any, sample_weight: Array | None, *, reset: bool) -> Data:
        if y is None:
            raise GlassworkError("A network requires y to be passed, but the target y is None.")
        inputs = self._inputs(X, reset=reset)
        targets, class_weights = self._targets(native(y), reset=reset)
        if len(targets) != len(inputs):
            raise GlassworkError(f"X has {len(inputs):,} rows and y has {len(targets):,}.")
        return Data(inputs, targets, check_weights(sample_weight, len(inputs)) * class_weights)

    def _raw(self, X: Table) -> Array:
        check_is_fitted(self)
        inputs = self._inputs(X, reset=False)
        with one_thread():
            return self.network_.raw(inputs.reshape(len(inputs), -1))

    def _train(self, nets: Sequence[Self], data: Data, folds: Sequence[Array | slice], epochs: int) -> None:
        recipe = self._recipe()
        layout = complete(unroll(self.layers), data.inputs.shape[1:], self.output_shape_ or (1,))
        lasting = self._lasting(layout, recipe)
        if hasattr(self, "network_"):
            changed = [name for name, value in lasting.items() if value != self.state_.lasting[name]]
            if changed:
                raise GlassworkError(
                    f"Training cannot go on after a change to {listing(changed)}. Undo it, or call fit."
                )
        seed = self.random_state
        seed = int(seed.randint(2**31 - 1)) if isinstance(seed, np.random.RandomState) else derive_seed(seed)
        prepared = [
            net._prepare(layout, data.take(rows), seed) for net, rows in zip(nets, folds, strict=True)
        ]
        runs = [run for run, _ in prepared]
        with self._trainer(layout, recipe, runs) as trainer:
            train(trainer, layout, recipe, runs, epochs)
        for net, ((state, _, _), scalings) in zip(nets, prepared, strict=True):
            kept = state.weights if state.best_weights is None else state.best_weights
            state.lasting = lasting
            net.state_, net.network_ = state, Network(layout, kept, *scalings)

    def _prepare(self, layout: Layout, data: Data, seed: int) -> tuple[Run, tuple[Scaling, Scaling]]:
        resumed = hasattr(self, "network_")
        # A copy, so that a resumed fit that fails or is interrupted leaves the network as it was.
        state = deepcopy(self.state_) if resumed else State.fresh(layout, seed)
        share = self._validation_share()
        classes = self._link() != "identity"
        parts = hold_out(data, share, last=self.validate_on == "last", classes=classes, seed=state.seed)
        if resumed:
            inputs, outputs = self.network_.inputs, self.network_.outputs
        else:
            inputs, outputs = Scaling.none(data.inputs[0].size), Scaling.none(layout.outputs)
            if self.scale:
                inputs = standardise(parts[0].inputs)
            if self._scales_outputs():
                outputs = standardise(parts[0].targets.reshape(-1, *self.output_shape_ or (1,)), constant=0)
        rows: list[Rows] = [part.rows(inputs, None if classes else outputs) for part in parts]
        return Run(state, rows[0], rows[1] if share else None), (inputs, outputs)

    @contextmanager
    def _trainer(self, layout: Layout, recipe: Recipe, runs: Sequence[Run]) -> Iterator[Trainer]:
        devices, layer = find_devices(self.device), layout.beyond_dense()
        purpose = (
            f"The layer {layer!r}" if layer else f"device={self.device!r}" if devices != ["cpu"] else None
        )
        if purpose and self.engine == "compiled":
            raise GlassworkError(
                f'{purpose} needs PyTorch, so engine cannot be "compiled". Leave it at "auto".'
            )
        if purpose or self.engine == "torch":
            import_extra("torch", "torch", purpose or 'engine="torch"')
            from glasswork.nets.stacked.trainer import TorchTrainer, torch_threads

            with lease(devices, self.per_device) as device, torch_threads(self.threads):
                yield TorchTrainer(layout, recipe, runs, device)
        else:
            from glasswork.nets.compiled.trainer import CompiledTrainer

            if self.threads > 1:
                raise GlassworkError(
                    'The compiled engine trains a network on one thread. For threads above 1, set engine="torch".'
                )
            with one_thread():
                yield CompiledTrainer(layout, recipe, runs)


def _as_numbers(frame: pd.DataFrame) -> Array:
    return check_inputs(frame, least_rows=0)


class _Predict:
    """A class and not a closure, so that it can go to other processes."""

    def __init__(self, structure: Structure) -> None:
        self.structure = structure

    def __call__(self, frame: pd.DataFrame) -> Array:
        return apply_link(self.structure.link, self.structure.raw(frame))
