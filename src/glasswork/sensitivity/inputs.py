"""What is uncertain: names, distributions, groups and dependence."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from glasswork.core.errors import GlassworkError, unknown
from glasswork.core.fingerprint import fingerprint
from glasswork.core.frames import as_frame, select
from glasswork.core.types import Array, Table
from glasswork.sensitivity.dependence import Copula, find_copula, stated_correlation
from glasswork.sensitivity.input_files import Description, from_problem, is_problem, read_inputs
from glasswork.sensitivity.marginals import Marginal, as_marginal, observe

_MOST_RANGES = 100


class Inputs:
    """The inputs of a simulator or a model. Every analysis also takes `source` itself in place of this.

    Args:
        source: A dict from names to a range `(low, high)`, a SciPy distribution, a `Choice`, `Int`, `Float` or a
            fixed number; a SALib problem dict; the path of a SALib parameter file or of a TOML or JSON file; or a
            table, whose columns then give the distributions and their dependence.
        groups: Inputs to judge together, as `{"geometry": ["width", "height"]}`.
        correlation: A Gaussian copula: a matrix, or `{("width", "height"): 0.6}`.
        independent: Treat a table's columns as independent, whether or not they are.

    Attributes:
        names: The inputs' names.
        factors: What gets an index: the groups, and the inputs that are in none.
    """

    def __init__(
        self,
        source: Any,
        *,
        groups: Mapping[str, Sequence[str]] | None = None,
        correlation: Any = None,
        independent: bool = False,
    ) -> None:
        self.independent = independent
        self.rows: Array | None = None
        if isinstance(source, str | PathLike):
            described = read_inputs(source)
        elif isinstance(source, Mapping):
            described = from_problem(source) if is_problem(source) else Description(source)
        else:
            refuse_bare_ranges(source)
            table = as_frame(source)
            if len(table) < 2 or not table.shape[1]:
                raise GlassworkError(
                    f"A table of inputs needs columns and two rows or more; got {table.shape}."
                )
            columns = {name: observe(column) for name, column in table.items()}
            self.rows = np.array([column.values for column in columns.values()]).T
            described = Description(columns)
        if not described.inputs:
            raise GlassworkError('There are no inputs. Give them as in {"angle": (0, 1), "mass": (2, 5)}.')
        self.names = tuple(str(name) for name in described.inputs)
        if len(set(self.names)) < len(self.names):
            raise GlassworkError("Two inputs have the same name. Give each its own.")
        self.marginals = tuple(as_marginal(str(name), given) for name, given in described.inputs.items())
        self.factors, self.factor_of = _gather(self.names, groups or described.groups or {})
        correlation = described.correlation if correlation is None else correlation
        self._stated = None if correlation is None else stated_correlation(correlation, self.names)

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        return f"Inputs({', '.join(self.names)})"

    @cached_property
    def members(self) -> Array:
        """Factors × inputs: which inputs each factor holds."""
        return np.arange(len(self.factors))[:, None] == self.factor_of

    @cached_property
    def has_levels(self) -> bool:
        return any(marginal.levels is not None for marginal in self.marginals)

    @property
    def signature(self) -> str:
        """The same for inputs whose rows of values mean the same, whatever their ranges."""
        levels = [
            None if each.levels is None else [str(level) for level in each.levels] for each in self.marginals
        ]
        return fingerprint(self.names, levels)

    @property
    def keeps_table_dependence(self) -> bool:
        return self._stated is None and not self.independent

    @cached_property
    def copula(self) -> Copula:
        if self.rows is not None and self.keeps_table_dependence:
            return find_copula(self.rows, self.marginals)
        correlation = np.eye(len(self)) if self._stated is None else self._stated
        return Copula(correlation, self.marginals, np.abs(correlation - np.eye(len(self))))

    @cached_property
    def dependent(self) -> bool:
        return (self.rows is not None or self._stated is not None) and bool(self.copula.strength.any())

    def with_marginals(self, marginals: Sequence[Marginal]) -> "Inputs":
        """Independent inputs with the same names and groups."""
        groups = {
            factor: np.array(self.names)[held].tolist()
            for factor, held in zip(self.factors, self.members, strict=True)
        }
        return Inputs(dict(zip(self.names, marginals, strict=True)), groups=groups)

    def tie(self, *, within_groups: bool = False) -> tuple[str, str, float] | None:
        """The most dependent pair of inputs, and how strongly, from 0 to 1. None if they are independent."""
        if not self.dependent:
            return None
        strength = self.copula.strength * (within_groups | (self.factor_of[:, None] != self.factor_of))
        first, second = np.unravel_index(strength.argmax(), strength.shape)
        return (self.names[first], self.names[second], float(strength.max())) if strength.any() else None

    def require_independence(self, method: str, *, within_groups: bool = True) -> None:
        if tie := self.tie(within_groups=within_groups):
            remedies = "" if within_groups else " Or put such inputs in one group."
            if self.rows is not None:
                remedies += " To ignore the dependence, pass Inputs(table, independent=True)."
            raise GlassworkError(
                f"{method} needs independent inputs, but {tie[0]!r} and {tie[1]!r} move together (strength "
                f"{tie[2]:.2f}). Use shapley, which shares the variance among dependent inputs.{remedies}"
            )

    def require_no_groups(self, method: str) -> None:
        if len(self.factors) < len(self):
            raise GlassworkError(
                f"{method} judges inputs one by one. For groups, use sobol, morris or shapley."
            )

    def assumptions(self) -> list[str]:
        """What was taken from a table, for a result's remarks."""
        if self.rows is None or self._stated is not None:
            return []
        if self.independent:
            return ["The table's columns were treated as independent, as asked."]
        if tie := self.tie(within_groups=True):
            return [
                f"The table's columns are dependent, most of all {tie[0]!r} and {tie[1]!r}. They were drawn together "
                "from a Gaussian copula, which keeps dependence that rises or falls steadily and no other."
            ]
        return [
            f"The columns were drawn independently: the table's {len(self.rows):,} rows show no dependence."
        ]

    def from_unit(self, unit: Array) -> Array:
        """Values from independent uniform numbers, one column an input."""
        if self.dependent:
            return self.from_scores(ndtri(unit) @ np.linalg.cholesky(self.copula.correlation).T)
        return np.array(
            [each.quantile(column) for each, column in zip(self.marginals, unit.T, strict=True)]
        ).T

    def from_scores(self, scores: Array) -> Array:
        """Values from the copula's normal scores."""
        unit = np.clip(ndtr(scores), 1e-15, 1 - 1e-15)
        return np.array(
            [each.quantile(column) for each, column in zip(self.copula.marginals, unit.T, strict=True)]
        ).T

    def from_grid(self, unit: Array) -> Array:
        """Values from positions on a grid that includes 0 and 1."""
        return np.array([each.grid(column) for each, column in zip(self.marginals, unit.T, strict=True)]).T

    def frame(self, values: Array) -> pd.DataFrame:
        """Values as a table, in the user's names and levels."""
        columns = zip(self.names, self.marginals, values.T, strict=True)
        return pd.DataFrame({name: marginal.decode(column) for name, marginal, column in columns})

    def decode(self, values: Array) -> Any:
        """What a function receives: a float array, or a DataFrame when an input has levels. It is a copy."""
        return self.frame(values) if self.has_levels else values.copy()

    def encode(self, table: Table) -> Array:
        """The inverse of `frame` and `decode`. Columns are found by name if they have names."""
        frame = select(as_frame(table, self.names), self.names)
        return np.array(
            [each.encode(frame[name]) for name, each in zip(self.names, self.marginals, strict=True)]
        ).T


def refuse_bare_ranges(source: Any) -> None:
    """A few rising pairs are far likelier to be bounds than a table, and as a table they give wrong indices."""
    if (
        isinstance(source, list | tuple | np.ndarray)
        and np.ndim(source[:1]) == 2
        and len(source) <= _MOST_RANGES
        and all(
            np.shape(row) == (2,) and np.asarray(row).dtype.kind in "iuf" and row[0] < row[1]
            for row in source
        )
    ):
        raise GlassworkError(
            'These inputs look like a list of ranges. Name each, as in {"angle": (0, 1), "mass": (2, 5)}, '
            "or give a DataFrame if they are rows of a table."
        )


def as_inputs(source: Any) -> Inputs:
    return source if isinstance(source, Inputs) else Inputs(source)


def _gather(names: tuple[str, ...], groups: Mapping[str, Sequence[str]]) -> tuple[tuple[str, ...], Array]:
    """The factors in order of first appearance, and each input's factor."""
    if not groups:
        return names, np.arange(len(names))
    if not isinstance(groups, Mapping) or any(isinstance(held, str) for held in groups.values()):
        raise GlassworkError(
            'groups must map each group to a list of inputs, as in {"size": ["width", "height"]}.'
        )
    group_of: dict[str, str] = {}
    for group, held in groups.items():
        for name in held:
            if name not in names:
                raise unknown("input", name, names)
            if group_of.setdefault(name, str(group)) != str(group):
                raise GlassworkError(f"The input {name!r} is in two groups. Keep it in one.")
    for name in names:
        if name not in group_of and name in group_of.values():
            raise GlassworkError(f"The group {name!r} has the name of an input outside it. Rename the group.")
    codes, factors = pd.factorize(np.array([group_of.get(name, name) for name in names], dtype=object))
    return tuple(factors), codes
