"""Sharing a prediction out among the user's columns."""

from typing import Any, Literal

import numpy as np
import pandas as pd

from glasswork.core.errors import GlassworkError, check_choice, check_count
from glasswork.core.parallel import count_workers, map_blocks
from glasswork.core.progress import progress
from glasswork.core.types import Array, Table
from glasswork.explain.attributions import Contributions, Interactions
from glasswork.explain.question import Question, engine_weights
from glasswork.explain.routes import Options, Route, find_route
from glasswork.models.calling import Opaque
from glasswork.trees import Forest

Method = Literal["shap", "path", "integrated_gradients", "deeplift"]
_GRADIENT_METHODS = ("integrated_gradients", "deeplift")
_MOST_INTERACTIONS = 2**29


def contributions(
    model: Any,
    X: Table,
    *,
    method: Method = "shap",
    background: Table = None,
    output: Any = None,
    samples: int | None = None,
    seed: int = 0,
    n_jobs: int = -1,
) -> Contributions:
    """How much each column adds to each row's prediction. With the base, they sum to it on the result's scale.

    Trees and linear models are explained exactly. So is any other model with up to 12 features; with more it
    gets KernelSHAP and standard errors.

    Args:
        model: Anything that `as_model` takes.
        X: The rows to explain.
        method: "shap"; "path", which credits each split on a row's path with its change in node mean; or, for
            networks and other smooth models, "integrated_gradients" and "deeplift".
        background: Typical rows to compare with. Without them trees use their node counts, and a study its
            stored sample.
        output: The class or output to explain; by default the positive class of two, else each row's predicted one.
        samples: The most coalitions to try for a row, where there is no exact route.
    """
    check_choice("method", method, ("shap", "path", *_GRADIENT_METHODS))
    question = Question.of(model, X, background)
    engines = [term.engine for term in question.structure.terms]
    # A study may have picked only additive models, for which both methods agree.
    if method == "path" and not any(isinstance(one, Forest) or hasattr(one, "parts") for one in engines):
        raise GlassworkError(
            'method="path" follows the splits of trees, and none were found here. Use method="shap".'
        )
    options = Options(method, question.background, background is not None, samples, seed, pairs=False)
    return _Sum(question, options, output, n_jobs).result()


def interactions(
    model: Any,
    X: Table,
    *,
    background: Table = None,
    output: Any = None,
    samples: int | None = None,
    seed: int = 0,
    n_jobs: int = -1,
) -> Interactions:
    """Pairwise SHAP interactions: each row's contributions, split into main effects and what two columns do together.

    Exact for trees, linear models, and any other model with up to 12 features. Options are as in `contributions`.
    """
    question = Question.of(model, X, background)
    rows, columns = question.frame.shape
    # The kernel works on 128 rows at a time, however few there are.
    if max(rows, 128) * columns**2 > _MOST_INTERACTIONS:
        most = _MOST_INTERACTIONS // columns**2
        advice = f"Pass at most {most:,} rows at a time." if most >= 128 else "The limit is 2,048 features."
        raise GlassworkError(f"The interactions of {columns:,} features would take over 4 GB here. {advice}")
    options = Options("shap", question.background, background is not None, samples, seed, pairs=True)
    total = _Sum(question, options, output, n_jobs)
    assert total.pairs is not None
    for rows_pairs, values in zip(total.pairs, total.values, strict=True):
        rows_pairs[:] = (rows_pairs + rows_pairs.T) / 2
        np.fill_diagonal(rows_pairs, values - rows_pairs.sum(axis=1))
    return Interactions(total.pairs, total.result())


class _Sum:
    """Contributions are linear in the model, so each term is explained by its own route and they are added up."""

    def __init__(self, question: Question, options: Options, output: Any, n_jobs: int) -> None:
        if options.samples is not None:
            check_count("samples", options.samples)
        self.question, self.options, self.workers = question, options, count_workers(n_jobs)
        frame, self.count = question.frame, question.count_outputs()
        self.chosen = question.choose(output, self.count)
        self.values, self.base = np.zeros(frame.shape), np.zeros(len(frame))
        self.pairs = np.zeros((*frame.shape, frame.shape[1])) if options.pairs else None
        self.variance: Array | None = None
        self.sampled: dict[str, None] = {}
        if options.method in _GRADIENT_METHODS:
            self._follow_gradients()
            return
        with progress("Explaining", len(frame) * len(question.structure.terms)) as self.advance:
            if self.chosen.min() == self.chosen.max():
                self._explain_output(int(self.chosen[0]), range(len(frame)))
                return
            for position in np.unique(self.chosen).tolist():
                self._explain_output(position, np.flatnonzero(self.chosen == position))

    def _explain_output(self, position: int, rows: Array | range) -> None:
        structure, selector = self.question.structure, self.question.selector(position, self.count)
        base = float((structure.offset * selector).sum())
        for number, term in enumerate(structure.terms):
            weights = engine_weights(term, selector)
            if not weights.any():
                self.advance(len(rows))
                continue
            route = find_route(term, weights, len(rows), self.options, number)
            self._follow(route, rows)
            base += route.base
            if route.sampled:
                whole = len(structure.terms) == 1
                kind = "opaque" if isinstance(term.engine, Opaque) else type(term.engine).__name__
                self.sampled[("" if whole else f"the {kind} part by ") + route.sampled] = None
        self.base[slice(None) if isinstance(rows, range) else rows] = base

    def _follow(self, route: Route, rows: Array | range) -> None:
        frame, players = self.question.frame, route.players
        every_row, every_column = len(rows) == len(frame), len(players) == frame.shape[1]
        if route.sampled and self.variance is None:
            self.variance = np.zeros(frame.shape)

        def fill(block: slice) -> None:
            at, count = block if every_row else rows[block], block.stop - block.start
            part: pd.DataFrame = frame if count == len(frame) else frame.iloc[at]
            pairs = None if self.pairs is None else np.zeros((count, len(players), len(players)))
            values, variance = route.solve(part, pairs)
            cells: Any = at if every_column else np.ix_(np.asarray(rows[block]), players)
            self.values[cells] += values
            if variance is not None and self.variance is not None:
                self.variance[cells] += variance
            if self.pairs is not None:
                self.pairs[np.ix_(np.asarray(rows[block]), players, players)] += pairs
            self.advance(count)

        workers, size = self.workers if route.threads else 1, route.rows
        if size >= 128 and not route.sampled:
            # Even blocks, the same number for each thread. No row's exact result depends on its block.
            count = -(-len(rows) // size)
            count = max(count, min(-(-count // workers) * workers, len(rows) // 64))
            size = -(-len(rows) // count)
        map_blocks(fill, len(rows), workers, size)

    def _follow_gradients(self) -> None:
        from glasswork.explain.gradients import gradient_contributions

        question, logit = self.question, self.question.structure.link == "logit"
        if question.background is None:
            raise GlassworkError(f"{self.options.method} starts from typical rows. Pass some as background=.")
        outputs = self.chosen * (not logit)
        values, base = gradient_contributions(
            question.model,
            question.frame,
            question.background,
            outputs,
            method=self.options.method,
            n_jobs=self.workers,
        )
        sign = -1.0 if logit and self.chosen[0] == 0 else 1.0
        self.values, self.base = sign * values, sign * base

    def result(self) -> Contributions:
        question = self.question
        names = np.array(question.model.output_names(self.count), dtype=object)
        return Contributions(
            values=self.values,
            base=self.base,
            scale=question.scale,
            data=question.frame,
            outputs=names[self.chosen],
            method=self.options.method,
            sampled="; ".join(self.sampled),
            standard_error=None if self.variance is None else np.sqrt(self.variance),
        )
