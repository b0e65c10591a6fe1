"""The dear stage of a quantifier: the classifier, fitted once a fold, and its scores on the rows held out."""

from dataclasses import dataclass
from functools import cached_property, partial
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

from glasswork.core.errors import GlassworkError, check_count, check_share, listing
from glasswork.core.frames import count_rows, take
from glasswork.core.labels import encode_labels
from glasswork.core.parallel import map_processes
from glasswork.core.protocols import Split
from glasswork.core.seeds import derive_seed, generator
from glasswork.core.types import Array, Table
from glasswork.models.calibration import fit_calibration
from glasswork.quantify.probabilities import Calibrator, as_probabilities, from_logits

#: Every fold's model scores this many rows of a batch. Later rows go to the models in turn: by then the
#: noise that averaging them removes no longer counts.
ROWS_FOR_ALL_MODELS = 20_000


@dataclass(eq=False)
class Scorer:
    """Turns rows into scores, one copy a model.

    Attributes:
        counts: Training rows of each class.
        models: One a fold; none if the rows are probabilities already.
        method: What the models are asked for.
        held_out: Probabilities for rows that the model giving them never saw; `codes` are their classes.
        margin_map: The scale and shift that make logits of a decision function.
    """

    classes: Array
    counts: Array
    models: list[Any]
    method: str
    held_out: Array
    codes: Array
    margin_map: tuple[Array | float, Array | float] = (1.0, 0.0)

    @property
    def prior(self) -> Array:
        return self.counts / self.counts.sum()

    @cached_property
    def calibrator(self) -> Calibrator:
        return Calibrator(self.held_out, self.codes, "bcts")

    def class_means(self, values: Array) -> Array:
        """Classes × statistics, from one row of statistics for each held-out row."""
        return np.stack([values[self.codes == code].mean(axis=0) for code in range(len(self.classes))])

    def read(self, X: Table, *, in_turn_from: int | None = None) -> Array:
        """Rows × copies × classes: a copy a model or, from a row's position in its batch, one model a row."""
        if not self.models:
            return _check_columns(as_probabilities(X), self.classes)[:, None]
        if in_turn_from is None or len(self.models) == 1:
            return np.stack([self.probability(self.output(model, X)) for model in self.models], axis=1)
        scores = np.empty((count_rows(X), 1, len(self.classes)))
        for first in range(min(len(self.models), len(scores))):
            rows = slice(first, None, len(self.models))
            model = self.models[(in_turn_from + first) % len(self.models)]
            scores[rows, 0] = self.probability(self.output(model, take(X, rows)))
        return scores

    def output(self, model: Any, X: Table) -> Array:
        output = np.asarray(getattr(model, self.method)(X))
        if self.method == "predict":
            return one_hot(encode_labels(output, self.classes)[0], len(self.classes))
        output = output.reshape(len(output), -1).astype(float, copy=False)
        if not np.isfinite(output).all():
            raise GlassworkError(f"The classifier's {self.method} gave a value that is not a finite number.")
        binary_margin = output.shape[1] == 1 and len(self.classes) == 2 and self.method != "predict_proba"
        return output if binary_margin else _check_columns(output, self.classes)

    def probability(self, output: Array) -> Array:
        scale, shift = self.margin_map
        return from_logits(output * scale + shift) if self.method == "decision_function" else output


def one_hot(codes: Array, classes: int) -> Array:
    return np.eye(classes).take(codes, axis=0)


def _check_columns(scores: Array, classes: Array) -> Array:
    if scores.shape[1] != len(classes):
        raise GlassworkError(
            f"Expected one score for each of the classes {listing(classes)}; got {scores.shape[1]} a row."
        )
    return scores


def is_frozen(classifier: Any, cv: Any) -> bool:
    """Whether the classifier is used as it is, so that all the rows given to `fit` count as held out."""
    prefit = isinstance(cv, str) and cv == "prefit"
    return prefit or isinstance(classifier, FrozenEstimator) or not hasattr(classifier, "get_params")


def read_labels(X: Table, y: Any, classes: Array | None = None) -> tuple[Array, Array]:
    """Class positions and classes, of labels that must go with the rows of `X`."""
    if y is None:
        raise GlassworkError("A quantifier requires y to be passed, but the target y is None.")
    codes, classes = encode_labels(y, classes)
    if count_rows(X) != len(codes):
        raise GlassworkError(f"There are {count_rows(X):,} rows and {len(codes):,} labels.")
    if len(classes) < 2:
        raise GlassworkError(f"Quantifying needs at least two classes, and y has {len(classes)} class.")
    # Classifiers refuse numbers and truth values that are stored as objects.
    return codes, pd.Index(classes).infer_objects().to_numpy() if classes.dtype == object else classes


def fit_scorer(
    classifier: Any, X: Table, y: Any, *, cv: Any, groups: Any, crisp: bool, seed: int | None, n_jobs: int
) -> Scorer:
    """Fit the classifier on each split of `cv`, or on all rows if that is None. `crisp` asks for its decisions."""
    given, frozen = isinstance(classifier, str), is_frozen(classifier, cv)
    if given and classifier != "precomputed":
        raise GlassworkError(f'classifier must be a classifier or "precomputed"; got {classifier!r}.')
    if frozen and not given and not hasattr(classifier, "classes_"):
        raise GlassworkError(
            "The classifier has no classes_. Fit it first, or pass a scikit-learn estimator."
        )
    codes, classes = read_labels(X, y, np.asarray(classifier.classes_) if frozen and not given else None)
    counts = np.bincount(codes, minlength=len(classes))
    if given:
        return Scorer(classes, counts, [], "", _check_columns(as_probabilities(X), classes), codes)

    offered = [
        name for name in ("predict_proba", "decision_function", "predict") if hasattr(classifier, name)
    ]
    if not offered:
        raise GlassworkError(
            f"A {type(classifier).__name__} has no predict_proba, decision_function or predict."
        )
    if cv is None and offered[0] == "decision_function" and not crisp:
        cv = 5  # Margins become probabilities by calibration, which needs held-out rows.
    if frozen:
        models, held = [classifier], [np.arange(len(codes))]
    else:
        splits = [] if cv is None else make_splits(cv, X, codes, classes, groups, seed)
        parts = ((take(X, train), classes[codes[train]]) for train, _ in splits)
        fit = partial(_fit_copy, classifier, seed)
        models = list(map_processes(fit, parts, n_jobs)) if splits else [fit((X, classes[codes]))]
        held = [test for _, test in splits]

    held_codes = np.concatenate([codes[:0], *(codes[rows] for rows in held)])
    scorer = Scorer(classes, counts, models, offered[0], np.empty((0, len(classes))), held_codes)
    if crisp and "predict" in offered and not (held and _decides_by_score(scorer, take(X, held[0]))):
        scorer.method = "predict"
    if held:
        output = np.concatenate(
            [scorer.output(model, take(X, rows)) for model, rows in zip(models, held, strict=True)]
        )
        if scorer.method == "decision_function" and not crisp:
            scorer.margin_map = fit_calibration(output, held_codes, "bcts")
        scorer.held_out = scorer.probability(output)
    return scorer


def _fit_copy(classifier: Any, seed: int | None, rows: tuple[Table, Array]) -> Any:
    model = clone(classifier)
    unseeded = [
        name for name, value in model.get_params().items() if name.endswith("random_state") and value is None
    ]
    return model.set_params(**dict.fromkeys(unseeded, derive_seed(seed, "classifier"))).fit(*rows)


def _decides_by_score(scorer: Scorer, X: Table) -> bool:
    """False for a classifier with a cut-off of its own. Scores are better where they will do: they show misfit."""
    model = scorer.models[0]
    top = scorer.probability(scorer.output(model, X)).argmax(axis=1)
    return bool((scorer.classes[top] == np.asarray(model.predict(X))).all())


def make_splits(
    cv: Any, X: Table, codes: Array, classes: Array, groups: Any, seed: int | None
) -> list[Split]:
    """Splits from a count of folds, a held-out share, a scikit-learn splitter or a list of splits."""
    if isinstance(cv, Real):
        splits = _stratified(cv, codes, groups, seed)
    elif hasattr(cv, "split") and not isinstance(cv, str):
        splits = _given_splits(list(cv.split(X, codes, groups)), len(codes))
    else:
        splits = _given_splits(cv, len(codes))
    splits = _held_out_once(splits, len(codes))
    if not splits:
        raise GlassworkError(f"This cv holds out none of the {len(codes):,} rows. Use cv=5.")
    for train, _ in splits:
        absent = classes[np.bincount(codes[train], minlength=len(classes)) == 0]
        if len(absent):
            raise GlassworkError(
                f"A fold has no training rows of the class {listing(absent)}. "
                "Each class needs at least two rows, in different groups: merge it with another, or leave it out."
            )
    return splits


def _given_splits(cv: Any, rows: int) -> list[Split]:
    positions = np.arange(rows)
    try:
        return [(positions[np.asarray(train)], positions[np.asarray(test)]) for train, test in cv]
    except (IndexError, TypeError, ValueError) as error:
        raise GlassworkError(
            'cv must be a count of folds, a share, a splitter, a list of (train, test) positions or "prefit". '
            'To use a validation set, fit the classifier, then fit the quantifier on that set with cv="prefit".'
        ) from error


def _held_out_once(splits: list[Split], rows: int) -> list[Split]:
    """A row that is held out again is no new evidence, and counting it again would narrow the interval."""
    seen, kept = np.zeros(rows, dtype=bool), []
    for train, test in splits:
        if len(new := test[~seen[test]]):
            kept.append((train, new))
        seen[test] = True
    return kept


def _stratified(cv: Any, codes: Array, groups: Any, seed: int | None) -> list[Split]:
    """Deals rows, or whole groups, out in order of class and otherwise at random."""
    unit = np.arange(len(codes)) if groups is None else encode_labels(groups)[0]
    if len(unit) != len(codes):
        raise GlassworkError(f"There are {len(codes):,} rows and {len(unit):,} entries in groups.")
    typical = np.bincount(unit, codes) / np.bincount(unit)
    order = np.lexsort((generator(seed, "folds").random(len(typical)), typical))
    rank = np.argsort(order)[unit]
    if isinstance(cv, Integral):
        check_count("cv", cv, least=2)
        held = [rank % int(cv) == fold for fold in range(min(int(cv), len(typical)))]
    else:
        check_share("cv", cv)
        held = [np.floor((rank + 1) * cv) > np.floor(rank * cv)]
    return [(np.flatnonzero(~test), np.flatnonzero(test)) for test in held]
