"""Inputs as SALib describes them, and in files."""

import csv
import json
import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from glasswork.core.errors import GlassworkError, check_choice, unknown
from glasswork.core.space import Choice, Int
from glasswork.core.types import FilePath

_MOST_CHARACTERS = 10_000_000
#: SALib's distributions, and what each takes as `bounds`.
_BOUNDS = {
    "unif": "low, high",
    "logunif": "low, high",
    "triang": "low, high, the peak's share of the way",
    "norm": "mean, standard deviation",
    "truncnorm": "low, high, mean, standard deviation",
    "lognorm": "mean and standard deviation of the logarithm",
    "weibull": "shape, scale and perhaps location",
}


class Description(NamedTuple):
    inputs: Mapping[str, Any]
    groups: Mapping[str, Sequence[str]] | None = None
    correlation: Any = None


def is_problem(source: Mapping[str, Any]) -> bool:
    bounds = source.get("bounds")
    return isinstance(bounds, list | tuple | np.ndarray) and all(np.ndim(row) == 1 for row in bounds)


def from_problem(problem: Mapping[str, Any]) -> Description:
    """A SALib problem dict, which is left unchanged."""
    bounds = problem["bounds"]
    names, dists, groups = (problem.get(key) for key in ("names", "dists", "groups"))
    names = [f"x{index}" for index in range(len(bounds))] if names is None else [str(name) for name in names]
    dists = ["unif"] * len(names) if dists is None else dists
    groups = names if groups is None or not len(groups) else groups
    if len({len(names), len(bounds), len(dists), len(groups), problem.get("num_vars", len(names))}) > 1:
        raise GlassworkError("The problem's names, bounds, dists and groups must each have num_vars entries.")
    if len(set(names)) < len(names):
        raise GlassworkError(
            f"More than one input is named {max(names, key=names.count)!r}. Give each its own name."
        )
    held: dict[str, list[str]] = {}
    for name, group in zip(names, groups, strict=True):
        held.setdefault(str(group), []).append(name)
    inputs = {name: _salib_input(name, *given) for name, *given in zip(names, dists, bounds, strict=True)}
    # SALib takes one group of everything to mean no groups.
    return Description(inputs, held if len(held) > 1 else None)


def _salib_input(name: str, kind: str, bounds: Sequence[float]) -> Any:
    check_choice("SALib distribution", kind, _BOUNDS)
    if kind == "unif" and len(bounds) == 2:
        return tuple(bounds)
    from scipy import stats

    given: list[Any] = [kind, *bounds]
    match given:
        case "logunif", low, high:
            return stats.loguniform(low, high)
        case "triang", low, high, peak:
            return stats.triang(peak, low, high - low)
        case "triang", high, peak:
            return stats.triang(peak, 0, high)
        case "norm", mean, std:
            return stats.norm(mean, std)
        case "truncnorm", low, high, mean, std if std > 0:
            return stats.truncnorm((low - mean) / std, (high - mean) / std, mean, std)
        case "lognorm", mean, std:
            return stats.lognorm(std, scale=np.exp(mean))
        case "weibull", shape, scale, *location if len(location) < 2:
            return stats.weibull_min(shape, *location, scale=scale)
    raise GlassworkError(f"The {kind} input {name!r} takes: {_BOUNDS[kind]}. Got {list(bounds)}.")


def read_inputs(path: FilePath) -> Description:
    """A TOML or JSON description, a SALib problem as JSON, or else a SALib parameter file."""
    from glasswork.tables.delimited import open_text

    try:
        with open_text(Path(path), None) as file:
            text = file.read(_MOST_CHARACTERS + 1).removeprefix("\ufeff")
        if len(text) > _MOST_CHARACTERS:
            raise GlassworkError(f"It has more than {_MOST_CHARACTERS:,} characters")
        parse = {".toml": tomllib.loads, ".json": json.loads}.get(Path(path).suffix.lower(), _parameter_rows)
        document = parse(text)
        return from_problem(document) if is_problem(document) else _from_document(document)
    except FileNotFoundError as error:
        raise GlassworkError(f"There is no file of inputs {str(path)!r}.") from error
    except (OSError, ValueError, TypeError, AttributeError, RecursionError, csv.Error) as error:
        raise GlassworkError(f"Cannot read the inputs in {path}. {str(error).rstrip('.')}.") from error


def _parameter_rows(text: str) -> dict[str, Any]:
    lines = [line.strip() for line in text.splitlines()]
    lines = [line for line in lines if line.strip(',;"') and not line.lstrip('"').startswith(("#", "sep="))]
    # The separator is the first that splits every line into three cells or more. A comma may be a decimal mark.
    for separator in "\t;|, ":
        spaced = [" ".join(line.split()) for line in lines] if separator == " " else lines
        rows = [
            [cell.strip() for cell in row]
            for row in csv.reader(spaced, delimiter=separator, skipinitialspace=True)
        ]
        if rows and min(map(len, rows)) >= 3:
            break
    else:
        raise GlassworkError("Each line must be: name, lower bound, upper bound[, group[, distribution]]")
    problem: dict[str, Any] = {"names": [], "bounds": [], "groups": [], "dists": []}
    for position, (name, low, high, *rest) in enumerate(rows):
        if position == 0 and len(rows) > 1 and low[:1].isalpha() and high[:1].isalpha():
            continue
        group, kind = [*rest, "", ""][:2]
        if any(rest[2:]) or (separator == "," and group.isdigit() and kind.isdigit()):
            raise GlassworkError(
                f"The line of {name!r} has too many cells. With decimal commas, separate cells by ';'"
            )
        try:
            problem["bounds"].append([float(bound.replace(",", ".")) for bound in (low, high)])
        except ValueError:
            raise GlassworkError(
                f"The bounds of {name!r} must be numbers; got {low!r} and {high!r}"
            ) from None
        problem["names"].append(name)
        problem["groups"].append(name if group in ("", "NA") else group)
        problem["dists"].append(kind or "unif")
    return problem


def _from_document(document: Mapping[str, Any]) -> Description:
    for section in document:
        check_choice("section", section, ("inputs", "groups", "correlation"))
    pairs = {
        (one, other): value
        for one, row in document.get("correlation", {}).items()
        for other, value in row.items()
    }
    inputs = {name: _entry(name, entry) for name, entry in document.get("inputs", {}).items()}
    return Description(inputs, document.get("groups"), pairs or None)


def _entry(name: str, entry: Any) -> Any:
    match entry:
        case {"levels": levels} if len(entry) == 1:
            return Choice(levels)
        case {"integers": [int(low), int(high)]} if len(entry) == 1:
            return Int(low, high)
        case {"distribution": kind, **parameters}:
            from scipy import stats

            known = {
                key: item
                for key, item in vars(stats).items()
                if isinstance(item, stats.rv_continuous | stats.rv_discrete)
            }
            if kind not in known:
                raise unknown("SciPy distribution", kind, known)
            try:
                return known[kind](**{str(key): value for key, value in parameters.items()})
            except TypeError:
                takes = ", ".join(filter(None, [known[kind].shapes, "loc, scale"]))
                raise GlassworkError(f"The {kind} distribution of {name!r} takes: {takes}") from None
        case dict():
            raise GlassworkError(
                f"The input {name!r} must be [low, high], or have one of: levels, integers, distribution"
            )
    return entry
