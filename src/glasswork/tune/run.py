"""The search itself: read the options, run a method, refit the winner."""

import math
import time
from contextlib import suppress
from numbers import Real
from typing import Any, Literal

from glasswork.core.cluster import Workers
from glasswork.core.errors import GlassworkError, check_count
from glasswork.core.frames import native, take
from glasswork.core.parallel import count_workers, one_thread
from glasswork.core.progress import progress
from glasswork.core.seeds import derive_seed
from glasswork.core.types import Array, Table
from glasswork.tune.engine import Engine, Stop
from glasswork.tune.estimators import class_name, fresh, is_estimator, library_of, pin, tags_of
from glasswork.tune.memory import open_memory
from glasswork.tune.methods import TPE, Bayes, Hyperband, Method, choose_method
from glasswork.tune.outputs import EachOutput
from glasswork.tune.problem import Problem, find_classes, read_data, read_objectives, with_positive
from glasswork.tune.result import Search
from glasswork.tune.space import Space
from glasswork.tune.splits import Validation, make_splits

DEFAULT_TRIALS = 50
_LONGEST_GRID = 1_000_000
_PROBE_ROWS = 50


class AllFailed(GlassworkError):
    """No candidate of a search could be fitted and scored."""


def search(
    estimator: Any,
    space: Any,
    X: Table,
    y: Any,
    *,
    method: str | Method = "auto",
    objective: Any = None,
    cv: Any = 5,
    refit: bool | str = True,
    trials: int | None = None,
    budget: float | None = None,
    prune: bool | None = None,
    positive: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    scale_inputs: Any = None,
    scale_outputs: Any = None,
    keep_predictions: bool | str = False,
    keep_estimators: bool = False,
    journal: Any = None,
    cluster: Any = None,
    threads: bool = False,
    seed: int = 0,
    n_jobs: int = -1,
) -> Search:
    """Find an estimator's best parameters by cross-validation. Ctrl-C returns the best so far.

    Args:
        estimator: Any scikit-learn estimator or pipeline, a network, a quantifier, or an entry of
            `models.catalogue`. It is not changed.
        space: A dict from parameter names to lists, SciPy distributions, or `Int`, `Float`, `Choice`, `Boolean`
            and `Fixed`; or a list of such dicts, as alternatives. None takes the estimator's own space.
        method: "grid", "random", "bayes", "tpe", "hyperband" or "stagewise"; or `Bayes`, `TPE` or `Hyperband`
            with options. "auto" is a grid if every value is listed, else Bayesian.
        objective: A metric's name, a goal such as "cost(fn=5, fp=1)", a `Metric` or any `Objective`; or a list
            or dict of them. By default RMSE, or log loss (accuracy where there are no probabilities).
        cv: A count of folds, a held-out share, a splitter, pairs of row positions, or `Validation(X, y)`.
        refit: Whether to fit the winner on all rows; or the name of the objective that decides, if not the first.
        trials: The most trials to make. Random and Bayesian searches make 50 unless there is a budget.
        budget: Seconds after which no more fits start. The first trial always finishes, and the refit is extra.
        prune: Whether to drop hopeless candidates after their first folds. By default only Bayesian searches do.
        positive: Of two classes, the one to find. By default the one that says yes, else the rarer.
        groups: A label for each row; a group never straddles a fold's two sides.
        sample_weight: A weight for each row, in fitting and in scoring.
        scale_inputs: Any scaler, fitted inside each fold.
        scale_outputs: Likewise for the target. Scores and predictions stay in the original units.
        keep_predictions: Keep each trial's out-of-fold predictions; or the name of the method to keep.
        keep_estimators: Keep each trial's fitted estimators, one a fold.
        journal: A file or folder in which finished fits are recorded, so that a repeated call resumes.
        cluster: A Dask scheduler's address, or an open client.
        threads: Use threads and not processes, for estimators that release the GIL.
        seed: Fixes the candidates, the folds, and every `random_state` that is None.
        n_jobs: How many cores to use. The result is the same for any number.
    """
    started = time.monotonic()
    _check_options(estimator, trials, budget, cv, groups)
    names = getattr(native(y), "columns", [getattr(y, "name", None)])
    X, y, weight, groups = read_data(X, y, sample_weight, groups)
    estimator, space = _wrapped(
        estimator, space, X, y, scale_inputs=scale_inputs, scale_outputs=scale_outputs
    )
    if isinstance(cv, Validation):
        X, y, weight, split = cv.joined(X, y, weight)
        cv = [split]
    objectives = read_objectives(_default_objective(estimator) if objective is None else objective, refit)
    classes = find_classes(estimator, y, list(objectives.values()))
    objectives = with_positive(objectives, y, classes, positive)
    if keep_predictions and any(isinstance(item, EachOutput) for item in objectives.values()):
        raise GlassworkError("keep_predictions takes one column of classes. Use keep_estimators=True.")
    space, template = Space(space, estimator), fresh(estimator)
    pinning = derive_seed(seed, "estimator"), not threads or count_workers(n_jobs) == 1
    pin(template, *pinning)
    splits = make_splits(cv, X, y, groups, classes is not None, seed)
    problem = Problem(
        template,
        space.defaults,
        X,
        y,
        weight,
        splits,
        objectives,
        classes,
        *pinning,
        keep_predictions,
        keep_estimators,
    )

    method = choose_method(method, space)
    length = method.length(problem, space)
    limit = _limit(length, trials, budget)
    prune = isinstance(method, Bayes | TPE) if prune is None else prune and not isinstance(method, Hyperband)
    # An estimator that caps its trials shares a device, which it can do only within one process.
    most = template.max_parallel() if hasattr(template, "max_parallel") else None
    stopped: Literal["budget", "interrupt"] | None = None
    with (
        open_memory(journal, problem) as memory,
        Workers(
            problem, n_jobs=n_jobs, cluster=cluster, threads=threads or most is not None, most=most
        ) as workers,
        progress("Searching", 1) as advance,
    ):
        engine = Engine(
            problem,
            workers,
            memory,
            limit=limit,
            deadline=math.inf if budget is None else started + budget,
            prune=prune,
            advance=_Meter(advance, min(limit, length), started, budget),
        )
        try:
            with suppress(Stop):
                method.explore(engine, space, seed)
            stopped = "budget" if engine.out_of_time else None
        except KeyboardInterrupt:
            if not engine.ranked():
                raise
            stopped = "interrupt"
    problem.cache.clear()

    if not (best := engine.ranked()):
        first = engine.trials[0]
        raise AllFailed(
            f"All {len(engine.trials):,} candidates failed. The first, {first.params}: {first.error}"
        )
    fitted = None
    try:
        with one_thread():
            fitted = problem.fit_all_rows(best[0].params) if refit else None
    except KeyboardInterrupt:
        stopped = "interrupt"
    outputs = None if None in list(names) else [str(name) for name in names]
    return Search(engine.trials, best[0], fitted, stopped, time.monotonic() - started, problem, outputs)


def _check_options(estimator: Any, trials: int | None, budget: float | None, cv: Any, groups: Any) -> None:
    if not is_estimator(estimator):
        raise GlassworkError(
            f'{estimator!r} is not an estimator. Pass one such as Ridge(), or gw.models.catalogue.regressor("ridge").'
        )
    if trials is not None:
        check_count("trials", trials)
    if budget is not None and not (isinstance(budget, Real) and 0 <= budget < math.inf):
        raise GlassworkError(f"budget must be a number of seconds; got {budget!r}.")
    if groups is not None and isinstance(cv, Validation):
        raise GlassworkError("groups has no use with a given validation set. Leave one of them out.")


def _wrapped(estimator: Any, space: Any, X: Table, y: Array, **scalers: Any) -> tuple[Any, Any]:
    """The estimator inside whatever scaling it needs and no more, and the space to search."""
    is_learner = class_name(estimator) == "glasswork.Learner"
    scalers = {name: scaler for name, scaler in scalers.items() if scaler is not None}
    for name, scaler in scalers.items():
        if not (is_estimator(scaler) and hasattr(scaler, "transform")):
            raise GlassworkError(f"{name} must be a scaler, such as StandardScaler(); got {scaler!r}.")
    if not (is_learner or scalers or _refuses_many_outputs(estimator, X, y)):
        return estimator, space
    from glasswork.models.catalogue import Learner

    learner = (fresh(estimator) if is_learner else Learner(estimator)).set_params(**scalers)
    scales = learner.scales()
    needed = scales.inputs is not None or scales.outputs is not None or learner.fits_outputs_apart(y)
    return learner if needed else learner.model, learner.space if space is None else space


def _refuses_many_outputs(estimator: Any, X: Table, y: Array) -> bool:
    tags = tags_of(estimator)
    if y.ndim != 2 or library_of(estimator) not in ("sklearn", "lightgbm") or tags is None:
        return False
    if tags.estimator_type == "classifier":
        return True  # The learner knows which of them take which targets.
    if tags.estimator_type != "regressor" or tags.target_tags.multi_output:
        return False
    # Some take many outputs without saying so. One that does not, refuses before it does any work.
    try:
        fresh(estimator).fit(take(X, slice(_PROBE_ROWS)), y[:_PROBE_ROWS])
    except Exception:
        return True
    return False


def _default_objective(estimator: Any) -> str:
    kind = getattr(tags_of(estimator), "estimator_type", None)
    if kind == "regressor":
        return "rmse"
    if kind == "classifier":
        return "log_loss" if hasattr(estimator, "predict_proba") else "accuracy"
    raise GlassworkError(
        f"{type(estimator).__name__} is neither a regressor nor a classifier, so give objective=."
    )


def _limit(length: float, trials: int | None, budget: float | None) -> float:
    if trials is not None or budget is not None:
        return math.inf if trials is None else trials
    if _LONGEST_GRID < length < math.inf:
        raise GlassworkError(
            f'This grid has {length:,} points. Use method="bayes", or set trials= or budget=.'
        )
    return DEFAULT_TRIALS if math.isinf(length) else math.inf


class _Meter:
    """Turns finished trials into progress: the share of the trials or of the time, whichever is further."""

    def __init__(self, advance: Any, trials: float, started: float, budget: float | None) -> None:
        self._advance, self._trials, self._started, self._budget = (
            advance,
            trials,
            started,
            budget or math.inf,
        )
        self._done = self._shown = 0.0

    def __call__(self, trials: float) -> None:
        self._done += trials
        share = max(self._done / self._trials, (time.monotonic() - self._started) / self._budget)
        self._advance(share - self._shown)
        self._shown = share
