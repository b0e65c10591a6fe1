"""A PMML file as a fitted scikit-learn estimator."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from glasswork.core.errors import GlassworkError, listing, unknown
from glasswork.core.frames import as_frame, select
from glasswork.core.model import Model
from glasswork.core.types import Array, FilePath, Table
from glasswork.pmml.answers import Answer, Form, Scores, Setting, Target, number_answer
from glasswork.pmml.cells import NUMBERS, read_column, retype_column, write_column
from glasswork.pmml.document import MAX_BYTES, Element, check_size, parse
from glasswork.pmml.kinds import MODELS, read_model
from glasswork.pmml.kinds.pooling import Member
from glasswork.pmml.scope import Document
from glasswork.pmml.structure import Engines
from glasswork.pmml.values import Rows, Words, constant


class NoPredictionWarning(UserWarning):
    """The model gives no prediction for some rows, so they come back as NaN or None."""


def load(
    source: FilePath | bytes | IO[bytes],
    *,
    model: str | None = None,
    target: str | None = None,
    n_jobs: int = -1,
) -> "PMMLClassifier | PMMLRegressor":
    """Read a PMML file into a fitted estimator that predicts what its producer predicts.

    Args:
        source: A path, the file's bytes, or a file open for reading.
        model: The `modelName` to use, in a file with several models. By default it is the first scorable one.
        target: The one target to predict, for a model with several; or an output field of numbers, to predict
            and explain in place of the target. `transform` gives them all regardless.
        n_jobs: Threads for large ensembles of trees and for nearest neighbours.
    """
    content = _read_bytes(source)
    with _guarded():
        root, producer = parse(content)
        document, element = Document(root, producer), _choose_model(root, model)
        setting = read_model(element, document)
        for part in (element, root.one("DataDictionary"), document.dictionary):
            if part is not None:
                part.refuse_unread()
    answers = [answer for answer in setting.answers if target in (None, answer.target.name)]
    if not answers:
        numbers = {name: value for name, value in setting.outputs.items() if value.kind in NUMBERS}
        if target is None or target not in numbers:
            raise unknown("target", target, [*(answer.target.name for answer in setting.answers), *numbers])
        answers = [number_answer(Target(target, "double"), numbers[target])]
    # Numbers can be predicted together; classes cannot.
    answers = answers if all(answer.classes is None for answer in answers) else answers[:1]
    estimator = PMMLRegressor(n_jobs) if answers[0].classes is None else PMMLClassifier(n_jobs)
    estimator._adopt(setting, answers, (content, model, target))
    return estimator


def _read_bytes(source: Any) -> bytes:
    if isinstance(source, bytes):
        return source
    if hasattr(source, "read"):
        content = source.read(MAX_BYTES + 1)
        if not isinstance(content, bytes):
            raise GlassworkError('The PMML file is open as text. Open it with "rb", or pass its path.')
        return content
    try:
        check_size(Path(source).stat().st_size)
        return Path(source).read_bytes()
    except OSError as error:
        raise GlassworkError(f"Cannot read the PMML file {str(source)[:200]}: {error.strerror}.") from error


@contextmanager
def _guarded() -> Iterator[None]:
    try:
        with np.errstate(all="ignore"):
            yield
    except RecursionError:
        raise GlassworkError(
            "The PMML's parts depend on one another too deeply. Export a simpler model."
        ) from None


def _choose_model(root: Element, name: str | None) -> Element:
    models = []
    for child in root.children:
        if "functionName" in child.attributes or child.tag in MODELS:
            models.append(child)
        elif not child.read and child.tag != "Header":
            raise child.unsupported()
    if not models:
        raise root.error("holds no model")
    if name is not None:
        names = [model.get("modelName", "") for model in models]
        if name not in names:
            raise unknown("model", name, names)
        models = [models[names.index(name)]]
    chosen = next((model for model in models if model.flag("isScorable", True)), models[0])
    if chosen.tag not in MODELS:
        raise chosen.unsupported()
    return chosen


def _reload(content: bytes, model: str | None, target: str | None, n_jobs: int) -> "PMMLEstimator":
    return load(content, model=model, target=target, n_jobs=n_jobs)


class PMMLEstimator(BaseEstimator):
    """What `load` returns. It is fitted for good: `fit` changes nothing, and a clone is the same object.

    Attributes:
        feature_names_in_: The columns that it reads, in the order of the data dictionary.
        target_names_: The names of the targets that `predict` gives.
        producer_: The program that wrote the file.
    """

    def __init__(self, n_jobs: int = -1) -> None:
        self.n_jobs = n_jobs

    def _adopt(
        self, setting: Setting, answers: list[Answer], origin: tuple[bytes, str | None, str | None]
    ) -> None:
        self._setting, self._answers, self._origin = setting, answers, origin
        self._document = document = setting.scope.document
        self._features = [name for name in document.declared if name in document.inputs]
        self.feature_names_in_ = np.array(self._features, dtype=object)
        self.n_features_in_ = len(self._features)
        self.target_names_ = [answer.target.name or "prediction" for answer in answers]
        self.producer_ = document.producer

    def fit(self, X: Table = None, y: Any = None) -> Self:
        """Does nothing, so that the model can stand in a pipeline or a cross-validation."""
        return self

    def __sklearn_clone__(self) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return _reload, (*self._origin, self.n_jobs)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags

    def _read(self, X: Table, **options: bool) -> Rows:
        """Start an evaluation: type the columns and check them against the mining schema."""
        document, frame = self._document, as_frame(X, self._features)
        labels = set(frame.columns.tolist())
        if not labels.issuperset(self._features):
            select(frame, self._features)
        rows = Rows(len(frame), Words(document.words.texts), n_jobs=self.n_jobs, **options)
        with _guarded():
            for name, column in (document.optional | document.inputs).items():
                if name in labels:
                    rows.known[column] = read_column(frame[name], column.domain, rows.words)
            for checked in document.checked.values():
                rows.get(checked)
        return rows

    def _score(self, rows: Rows, answers: list[Answer], strict: bool = False) -> list[Scores]:
        """The scores, with gaps for rejected rows. Rows with no prediction are an error or a warning."""
        with _guarded():
            found = [rows.get(answer) for answer in answers]
        if rows.rejections:
            found = [scores[np.arange(rows.count)] for scores in found]
            for scores, answer in zip(found, answers, strict=True):
                scores.put(_rejected(rows), Scores.empty(1, answer.classes))
        lost = np.asarray(np.isnan([scores.value for scores in found]).any(axis=0))
        if lost.any():
            message = self._why_lost(rows, lost)
            if strict:
                raise GlassworkError(
                    f"{message} Leave out or correct such rows. If the analysis made them up from yours, "
                    "it cannot be used on this model."
                )
            warnings.warn(f"{message} They come back empty.", NoPredictionWarning, stacklevel=4)
        return found

    def _why_lost(self, rows: Rows, lost: Array) -> str:
        row = int(lost.argmax())
        reasons = [(int(at[0]), reason) for reason, at in rows.rejections]
        gaps = [name for name, value in self._document.checked.items() if np.isnan(rows.get(value)[row])]
        reason = (
            f"there is a gap in {listing(gaps)}"
            if gaps
            else "no branch, rule or table of the model covers it"
        )
        row, reason = min(reasons) if reasons else (row, reason)
        return f"The PMML model has no prediction for {lost.sum():,} of {rows.count:,} rows: in row {row}, {reason}."

    def transform(self, X: Table) -> pd.DataFrame:
        """Every result that the file defines, by name: each target, then the final output fields.

        Residuals need the target among the columns of `X`, and are gaps without it.
        """
        frame = as_frame(X, self._features)
        rows, setting = self._read(frame), self._setting
        with _guarded():
            shown = {
                name: rows.get(value) for name, value in setting.outputs.items() if name not in setting.hidden
            }
        columns = {
            answer.target.name or "prediction": _labels(scores.value, answer.classes)
            for answer, scores in zip(setting.answers, self._score(rows, setting.answers), strict=True)
        }
        for name, values in shown.items():
            values = np.where(_rejected(rows), np.nan, values)
            columns[name] = write_column(values, setting.outputs[name].kind, rows.words)
        return pd.DataFrame(columns, index=frame.index)

    def _numbers(self, X: Table, strict: bool = False, **options: bool) -> Array:
        """Rows × classes or targets."""
        raise NotImplementedError

    def _form(self) -> Form | None:
        raise NotImplementedError

    def _for_analysis(self, frame: pd.DataFrame) -> Array:
        return self._numbers(frame, strict=True, lenient=True)

    def _retype(self, frame: pd.DataFrame) -> pd.DataFrame:
        words, changed = Words(self._document.words.texts), {}
        for name, column in frame.items():
            if (typed := retype_column(column, self._document.inputs[str(name)].domain, words)) is not column:
                changed[name] = typed
        return pd.DataFrame({**dict(frame.items()), **changed}) if changed else frame

    @cached_property
    def _engines(self) -> Engines | None:
        with _guarded():
            form = self._form()
        return None if form is None else Engines(self, form)

    def to_model(self) -> Model:
        """The model as analyses take it, with its additive structure if it has one."""
        classes = getattr(self, "classes_", None)
        return Model(
            self._for_analysis,
            tuple(self._features),
            classes,
            outputs=tuple(self.target_names_) if classes is None else None,
            structure=None if self._engines is None else self._engines.structure(),
            retype=self._retype,
        )


def _rejected(rows: Rows) -> Array:
    rejected = np.zeros(rows.count, bool)
    for _, positions in rows.rejections:
        rejected[positions] = True
    return rejected


def _as_array(labels: list[Any]) -> Array:
    return np.array(labels, dtype=object if isinstance(labels[0], str) else None)


def _labels(positions: Array, classes: list[Any] | None) -> Array:
    if classes is None:
        return positions
    gaps = np.isnan(positions)
    labels = np.array([*classes, None], dtype=object) if gaps.any() else _as_array(classes)
    return labels[np.where(gaps, -1, positions).astype(np.intp)]


class PMMLRegressor(RegressorMixin, PMMLEstimator):
    """A PMML model of one or more numbers."""

    def _numbers(self, X: Table, strict: bool = False, **options: bool) -> Array:
        return np.column_stack(
            [scores.value for scores in self._score(self._read(X, **options), self._answers, strict)]
        )

    def _form(self) -> Form | None:
        forms = [form for answer in self._answers if (form := answer.form())]
        if len(forms) < len(self._answers) or len({form.link for form in forms}) > 1:
            return None
        return Form(forms[0].link, [form.sums[0] for form in forms])

    def predict(self, X: Table) -> Array:
        """A number for each row, or rows × targets. A row that the model cannot score gets NaN, with a warning."""
        numbers = self._numbers(X)
        return numbers[:, 0] if numbers.shape[1] == 1 else numbers


class PMMLClassifier(ClassifierMixin, PMMLEstimator):
    """A PMML model of classes.

    Attributes:
        classes_: The labels in sorted order, in the type that the file declares for them.
    """

    def _adopt(
        self, setting: Setting, answers: list[Answer], origin: tuple[bytes, str | None, str | None]
    ) -> None:
        super()._adopt(setting, answers, origin)
        answer = answers[0]
        # RapidMiner declares this class in every file, and never predicts it.
        declared = [level for level in answer.target.levels if level != "MISSING_VALUE"]
        classes = sorted({*declared, *(answer.classes or [])})
        self.classes_ = _as_array(classes)
        self._places = answer.places(classes, answer.target, setting.element)

    @np.errstate(all="ignore")
    def _numbers(self, X: Table, strict: bool = False, **options: bool) -> Array:
        scores = self._score(self._read(X, **options), self._answers, strict)[0]
        # A network's outputs need not lie between 0 and 1, or add up to 1.
        shares = np.maximum(np.asarray(scores.placed(self._places, len(self.classes_)).probability), 0)
        totals = shares.sum(axis=1, keepdims=True)
        if (np.abs(totals - 1) > 1e-4).any():
            shares = np.divide(
                shares, totals, out=np.full_like(shares, 1 / shares.shape[1]), where=totals != 0
            )
        return np.asarray(shares)

    def _form(self) -> Form | None:
        always = constant("boolean", 1.0)
        return Member(self._answers[0], always, always, self._places).form(len(self.classes_))

    def predict(self, X: Table) -> Array:
        """The class that the file names for each row. A row that it cannot score gets None, with a warning."""
        return _labels(self._score(self._read(X), self._answers)[0].value, self._answers[0].classes)

    def predict_proba(self, X: Table) -> Array:
        """Rows × `classes_`. A model with no probabilities gives its shares of votes, or 1 for its class."""
        return self._numbers(X)
