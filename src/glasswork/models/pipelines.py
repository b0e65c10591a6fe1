"""Tracing each column that a transformer gives back to the one column that it was made from."""

import copy
import re
from typing import Any

import numpy as np
import pandas as pd

from glasswork.core.types import Array
from glasswork.trees.readers import origin

# Each output of these is a function of one input, whose name it carries.
_COLUMN_WISE = {
    *("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler", "Binarizer"),
    *("PowerTransformer", "QuantileTransformer", "KBinsDiscretizer", "SplineTransformer"),
    *("OneHotEncoder", "OrdinalEncoder", "TargetEncoder", "SimpleImputer", "MissingIndicator"),
}
_MARK = re.compile("\x00(\\d+)\x00")


def trace(step: Any, count: int) -> Array | None:
    """For each output of a fitted step with `count` inputs, the input behind it. None if it mixes columns."""
    if step is None or step == "passthrough":
        return np.arange(count)
    library, name = origin(step)
    if name == "Pipeline":
        source = np.arange(count)
        for _, inner in step.steps:
            if (behind := trace(inner, len(source))) is None:
                return None
            source = source[behind]
        return source
    if name == "ColumnTransformer":
        return _trace_columns(step, count)
    if name == "FeatureUnion":
        parts = [trace(inner, count) for _, inner in step.transformer_list if inner != "drop"]
        return None if any(part is None for part in parts) else np.concatenate(parts)  # type: ignore[arg-type]
    if name == "FunctionTransformer":
        return np.arange(count) if step.func is None or isinstance(step.func, np.ufunc) else None
    if library == "sklearn" and hasattr(step, "get_support"):
        return np.asarray(step.get_support(indices=True))
    if hasattr(step, "build_analyzer") and hasattr(step, "vocabulary_"):
        return np.zeros(len(step.vocabulary_), np.intp)
    if name in _COLUMN_WISE:
        return _trace_names(step, count)
    if type(step).__module__.startswith("glasswork.tables"):
        seen = list(step.feature_names_in_)
        return np.array([seen.index(step.features_[column.source]) for column in step.columns_])
    return None


def _trace_names(step: Any, count: int) -> Array | None:
    """Ask the step to name its outputs, given marks in place of the inputs' names."""
    nameless = copy.copy(step)
    vars(nameless).pop("feature_names_in_", None)
    if getattr(nameless, "indicator_", None) is not None:
        nameless.indicator_ = copy.copy(nameless.indicator_)
        vars(nameless.indicator_).pop("feature_names_in_", None)
    marks = np.array([f"\x00{index}\x00." for index in range(count)], dtype=object)
    found = [_MARK.search(name) for name in nameless.get_feature_names_out(marks)]
    return np.array([int(mark[1]) for mark in found if mark], dtype=np.intp) if all(found) else None


def _trace_columns(step: Any, count: int) -> Array | None:
    positions = pd.Series(np.arange(count), index=getattr(step, "feature_names_in_", None))
    source = np.zeros(max(span.stop for span in step.output_indices_.values()), np.intp)
    for name, inner, chosen in step.transformers_:
        span = step.output_indices_[name]
        if span.start == span.stop:
            continue
        ends = (chosen.start, chosen.stop) if isinstance(chosen, slice) else np.ravel(chosen).tolist()
        by_name = any(isinstance(end, str) for end in ends)
        inputs = np.atleast_1d(positions.loc[chosen] if by_name else positions.to_numpy()[chosen])
        # Whatever is made from a single column belongs to it.
        behind = np.zeros(span.stop - span.start, np.intp) if len(inputs) == 1 else trace(inner, len(inputs))
        if behind is None or len(behind) != span.stop - span.start:
            return None
        source[span] = inputs[behind]
    return source
