"""A network estimator's parameters: their search spaces, and their checks."""

import json
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator

from glasswork.core.errors import GlassworkError, check_choice, check_count, listing, unknown
from glasswork.core.space import Dimension
from glasswork.nets.devices import find_devices
from glasswork.nets.layers import Dense
from glasswork.nets.layout import Layout
from glasswork.nets.losses import Huber
from glasswork.nets.optimizers import OPTIMIZERS, USUAL_RATES, AdamW, Optimizer
from glasswork.nets.parts import check_flag, check_number, to_json
from glasswork.nets.schedules import SCHEDULES, Schedule
from glasswork.nets.space import assign, dimensions, picked, walk
from glasswork.nets.training import Recipe

_USUAL_PATIENCE, _USUAL_SHARE = 10, 0.1
_KERAS_LOSSES = {"mean_squared_error": "mse", "mean_absolute_error": "mae"} | {
    f"{kind}_crossentropy": "cross_entropy" for kind in ("binary", "categorical", "sparse_categorical")
}


@dataclass(eq=False, repr=False)
class Settings(BaseEstimator):
    """The half of a network estimator that knows no data."""

    layers: Any = (Dense(100),)
    _: KW_ONLY
    optimizer: Any = "adam"
    learning_rate: Any = None
    loss: Any = "mse"
    epochs: Any = 100
    batch_size: Any = 32
    schedule: Any = "constant"
    weight_decay: Any = None
    clip_norm: Any = None
    clip_value: Any = None
    validation_split: Any = None
    validate_on: Any = "random"
    early_stopping: Any = None
    patience: Any = None
    scale: Any = True
    shuffle: Any = True
    engine: Any = "auto"
    device: Any = "cpu"
    per_device: Any = 4
    threads: Any = 1
    random_state: Any = 0
    _losses: ClassVar[tuple[str, ...]]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters; if `deep`, also every value inside them, under keys such as `layers__0__units`."""
        params = super().get_params(deep=False)
        return dict(pair for name in params for pair in walk(name, params[name])) if deep else params

    def set_params(self, **params: Any) -> Self:
        """Set parameters, or values inside them. The layer objects that were passed in stay as they were."""
        own = self.get_params(deep=False)
        for key in sorted(params, key=lambda key: key.count("__")):
            name, *path = key.split("__")
            try:
                own[name] = assign(own[name], path, params[key])
            except KeyError:
                raise unknown("parameter", key, self.get_params()) from None
        self.__dict__.update(own)
        return self

    def search_space(self) -> dict[str, Dimension]:
        """Every search space among the layers and parameters, by the key that `set_params` takes."""
        return dimensions(self.get_params(deep=False))

    def inactive(self, params: Mapping[str, Any]) -> set[str]:
        """The keys that have no effect once `params` are set, such as the units of a block that is left out."""
        chosen = type(self)(**self.get_params(deep=False)).set_params(**params)
        own = chosen.get_params(deep=False)
        used = {key for name, value in own.items() for key, _ in walk(name, value, used_only=True)}
        return {*params, *self.search_space()} - (used - chosen._overridden())

    def resource_param(self) -> str:
        return "epochs"

    def max_parallel(self) -> int | None:
        """How many trials may train at once: `per_device` on each GPU, and no limit on the CPU."""
        devices = find_devices(self.device)
        return None if devices == ["cpu"] else len(devices) * int(self.per_device)

    def _recipe(self) -> Recipe:
        self._check_settings()
        optimizer = _named("optimizer", self.optimizer, Optimizer, OPTIMIZERS)
        usual_decay = 0.01 if isinstance(optimizer, AdamW) else 0.0
        return Recipe(
            optimizer=optimizer,
            learning_rate=float(self.learning_rate or USUAL_RATES.get(type(optimizer), 0.001)),
            schedule=_named("schedule", self.schedule, Schedule, SCHEDULES),
            weight_decay=usual_decay if self.weight_decay is None else self.weight_decay,
            clip_norm=self.clip_norm,
            clip_value=self.clip_value,
            loss=self._loss_name(),
            huber_delta=self._huber_delta(),
            batch_size=min(int(self.batch_size), 2**31 - 1),
            shuffle=self.shuffle,
            patience=(self.patience or _USUAL_PATIENCE) if self._stops_early() else None,
        )

    def _lasting(self, layout: Layout, recipe: Recipe) -> dict[str, Any]:
        """What the weights, the moments and the losses so far depend on, so `resume` cannot change it."""
        return {
            "layers": json.dumps(to_json([step.layer for step in layout.steps])),
            "optimizer": type(recipe.optimizer).__name__,
            "loss": recipe.loss,
            "scale": self.scale,
            "early_stopping": self._stops_early(),
            "validation_split": self._validation_share(),
            "validate_on": self.validate_on,
        }

    def _loss_name(self) -> str:
        loss = picked(self.loss)
        name = "huber" if isinstance(loss, Huber) else str(loss).lower()
        return _KERAS_LOSSES.get(name, name)

    def _huber_delta(self) -> float:
        return getattr(picked(self.loss), "delta", 1.0)

    def _stops_early(self) -> bool:
        return self.patience is not None if self.early_stopping is None else bool(self.early_stopping)

    def _validation_share(self) -> float:
        if self.validation_split is not None:
            return float(self.validation_split)
        return _USUAL_SHARE if self._stops_early() or self.validate_on == "last" else 0.0

    def _overridden(self) -> set[str]:
        return set() if self._stops_early() else {"patience"}

    def _check_settings(self) -> None:
        own = self.get_params(deep=False)
        if open_keys := dimensions(own, used_only=True).keys() - self._overridden():
            raise GlassworkError(
                f"These are search spaces and have no value yet: {listing(sorted(open_keys))}. "
                "Pass the network itself to gw.tune.search, or choose values with set_params."
            )
        for name in ("epochs", "batch_size", "per_device", "threads"):
            check_count(name, own[name])
        for name in ("scale", "shuffle"):
            check_flag(name, own[name])
        for name in ("learning_rate", "clip_norm", "clip_value", "weight_decay"):
            if own[name] is not None:
                check_number(name, own[name], zero=name == "weight_decay")
        check_choice("loss", self._loss_name(), self._losses)
        check_number("Huber's delta", self._huber_delta())
        check_choice("validate_on", self.validate_on, ("random", "last"))
        check_choice("engine", self.engine, ("auto", "compiled", "torch"))
        if self.early_stopping is not None:
            check_flag("early_stopping", self.early_stopping)
        if self._stops_early() and self.patience is not None:
            check_count("patience", self.patience)
        if self.validation_split is not None:
            check_number("validation_split", self.validation_split, below=1, zero=True)
        if self._stops_early() and self.validation_split == 0:
            raise GlassworkError("Early stopping needs rows to validate on. Set validation_split above 0.")


def _named(option: str, value: Any, kind: type, known: Mapping[str, Any]) -> Any:
    value = picked(value)
    if not isinstance(value, kind):
        name = str(value).lower()
        check_choice(option, name, known)
        value = known[name]
    value.check()
    return value
