"""`glasswork explain`."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from glasswork.cli.options import Reading
from glasswork.cli.outputs import Output, check_outputs, draw
from glasswork.core.errors import GlassworkError, check_count

Show = Literal[
    "contributions", "interactions", "dependence", "ale", "curves", "surrogate", "rules", "importance"
]
_SHOWN_ROWS, _BACKGROUND_ROWS = 1000, 100


@Parameter(name="*", group="Methods")
@dataclass(frozen=True, kw_only=True)
class Methods:
    """How to explain. Each applies only to some choices of --show.

    Parameters
    ----------
    method
        For contributions and curves. By default shap.
    feature
        A feature to sweep or to vary. May be repeated. By default all.
    pair
        Two features for one dependence map.
    points
        The most values of a feature in a curve.
    samples
        The coalitions for a model with no exact route; or the made-up rows for a surrogate or rules.
    sampler
        How a surrogate samples. By default lemon.
    kind
        The kind of surrogate. By default linear.
    width
        The reach of a surrogate or of rules, in standard deviations. By default it is chosen.
    metric
        The score whose loss is the importance.
    """

    method: Literal["shap", "path", "integrated_gradients", "deeplift"] | None = None
    feature: list[str] | None = None
    pair: tuple[str, str] | None = None
    points: int | None = None
    samples: int | None = None
    sampler: Literal["lemon", "lime"] | None = None
    kind: Literal["linear", "sparse", "tree"] | None = None
    width: float | None = None
    metric: str | None = None

    def options(self, show: str) -> dict[str, Any]:
        """Keywords for the analysis. An option that it would not read is refused."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        if unread := [name for name in given if name not in _TAKES[show]]:
            raise GlassworkError(f"--{unread[0]} does not apply to --show {show}. Leave it out.")
        if features := [*given.pop("feature", ()), *([given.pop("pair")] if self.pair else ())]:
            given["features"] = features
        return given


_TAKES = {
    "contributions": ("method", "samples"),
    "interactions": ("samples",),
    "dependence": ("feature", "pair", "points"),
    "ale": ("feature", "points"),
    "curves": ("method", "samples", "feature", "points"),
    "surrogate": ("feature", "samples", "sampler", "kind", "width"),
    "rules": ("feature", "samples", "width"),
    "importance": ("metric",),
}


def explain(
    model: str,
    data: Path,
    *,
    row: int | None = None,
    show: Show = "contributions",
    of: Annotated[str | None, Parameter(name=["--class", "--of"])] = None,
    target: str | None = None,
    background: Path | None = None,
    limit: int | None = None,
    output: Output = None,
    chart: Path | None = None,
    trust_pickle: bool = False,
    seed: int = 0,
    jobs: int = -1,
    methods: Methods | None = None,
    reading: Reading | None = None,
) -> None:
    """Explain a model's predictions for a table, or for one of its rows.

    Parameters
    ----------
    model
        A study, PMML, skops, a LightGBM or XGBoost model file, or module:name.
    data
        The table. Its columns are matched by name.
    row
        The one row to explain, counted from 0 below the header.
    show
        What to work out. "curves" are contributions as a feature moves; "importance" shuffles each column.
    of
        The class or output to explain. By default the positive class of two, else the predicted one.
    target
        The column of true labels, which is not a feature. --show importance needs it.
    background
        A table of typical rows. By default a study's own, the trees' counts, or 100 rows of DATA.
    limit
        Explain this many rows, picked at random. By default 1,000, or all with --output.
    output
        Write the whole result to this file: .csv, .tsv, .parquet or .jsonl.
    chart
        Draw it in this file: .png, .svg or .html.
    trust_pickle
        Open a pickle or joblib file, which can run any code.
    jobs
        How many cores to use; -1 for all.
    """
    from glasswork import tables
    from glasswork.models import as_model
    from glasswork.study.model_files import open_model

    options = (methods or Methods()).options(show)
    _check_request(show, row, of, target, limit)
    check_outputs([model, data, background], output, chart=chart)
    opened = open_model(model, trust_pickle=trust_pickle)
    job = _Job(opened, as_model(opened), reading or Reading(), target, seed, jobs)
    table, labels = job.read(data, labelled=True)
    if row is None:
        rows = job.sample(table, limit or (len(table) if output else _SHOWN_ROWS), "explained")
    elif 0 <= row < len(table):
        rows = table.iloc[[row]]
    else:
        raise GlassworkError(
            f"--row must be from 0 to {len(table) - 1:,}, the last row of {data.name}; got {row}."
        )
    typical = None if background is None else job.read(background)[0]
    result = job.run(show, rows, table, typical, labels, options | ({} if of is None else {"output": of}))
    print(result)
    if row is None and len(rows) < len(table):
        print(f"Those rows were picked at random from {len(table):,}; --limit sets how many.")
    if output is not None:
        tables.write(_by_row(result) if show == "contributions" else result.frame(), output)
    if chart is not None:
        draw(result, chart)


def _check_request(show: str, row: int | None, of: str | None, target: str | None, limit: int | None) -> None:
    if limit is not None:
        check_count("--limit", limit)
    if show in ("surrogate", "rules") and row is None:
        raise GlassworkError(f"--show {show} explains one row. Choose it with --row.")
    if show in ("importance", "ale") and row is not None:
        raise GlassworkError(f"--show {show} is about many rows. Leave out --row.")
    if show == "importance" and (target is None or of is not None):
        raise GlassworkError("--show importance scores the whole model. Give --target, and no --class.")


def _by_row(result: Any) -> Any:
    """Contributions with all that is needed to add them up. Prefixes keep the user's names from clashing."""
    import pandas as pd

    values = result.frame()
    about = {"row": values.index, "explained": result.outputs, "scale": result.scale, "base": result.base}
    parts = [pd.DataFrame(about, values.index).assign(total=result.total), values.add_prefix("contribution_")]
    if result.standard_error is not None:
        parts.append(pd.DataFrame(result.standard_error, values.index, values.columns).add_prefix("error_"))
    return pd.concat(parts, axis=1).infer_objects()


@dataclass(frozen=True)
class _Job:
    opened: Any
    model: Any
    reading: Reading
    target: str | None
    seed: int
    jobs: int

    def read(self, path: Path, labelled: bool = False) -> tuple[Any, Any]:
        """The model's columns of a file, and the target's if it must be `labelled`."""
        import pandas as pd

        from glasswork import tables
        from glasswork.study import Study

        if isinstance(self.opened, Study):
            # A study types the cells as it did in training.
            table = self.opened.complete(pd.concat(tables.read_batches(path, **self.reading.options())))
            if (unread := self.opened.cleaner.unread(table)).count():
                print(unread, file=sys.stderr)
        else:
            table = tables.read(path, **self.reading.options())
        if not len(table):
            raise GlassworkError(f"{path.name} has no rows.")
        labels = table.pop(tables.find_column(table, self.target)) if self.target and labelled else None
        if self.target in table:
            del table[self.target]
        return self.model.prepare(table), labels

    def sample(self, table: Any, count: int, purpose: str) -> Any:
        from glasswork.core.seeds import generator

        if len(table) <= count:
            return table
        return table.iloc[sorted(generator(self.seed, purpose).choice(len(table), count, replace=False))]

    def run(
        self, show: str, rows: Any, table: Any, typical: Any, labels: Any, options: dict[str, Any]
    ) -> Any:
        from glasswork import explain
        from glasswork.explain.routes import needs_background

        model = self.model
        common: dict[str, Any] = {"seed": self.seed, "n_jobs": self.jobs}
        # Ranges and spreads come from the table, unless the model's own sample has more rows.
        wide = typical
        if typical is None and (model.background is None or len(table) > len(model.background)):
            wide = table
        if show == "ale":
            return explain.accumulated_effects(model, rows, **options)
        if show == "dependence":
            return explain.dependence(model, rows, background=wide, n_jobs=self.jobs, **options)
        if show in ("surrogate", "rules"):
            return getattr(explain, show)(model, rows, wide, **common, **options)
        if show == "importance":
            return explain.permutation_importance(model, rows, self.truth(labels, rows), **common, **options)
        if typical is None and needs_background(model, table):
            if len(table) == 1:
                raise GlassworkError(
                    "This model holds no typical rows to compare with. Give some with --background."
                )
            typical = self.sample(table, _BACKGROUND_ROWS, "background")
            print(
                f"The background is {len(typical)} rows of the table; --background gives another.",
                file=sys.stderr,
            )
        if show == "curves":
            return explain.contribution_curves(
                model, rows, span=wide, background=typical, **common, **options
            )
        return getattr(explain, show)(model, rows, background=typical, **common, **options)

    def truth(self, labels: Any, rows: Any) -> Any:
        from glasswork import tables

        truth = tables.targets(labels.to_frame(), labels.name)[0].iloc[:, 0].loc[rows.index]
        return truth if self.model.classes is None else tables.match_labels(truth, self.model.classes)
