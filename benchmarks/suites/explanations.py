"""Explanations

Models are fitted to 10,000 made-up rows of 20 features (`make_friedman1`, with weak effects added to the idle
features) and have 100 trees, unless a case says otherwise. Both sides get the fitted model and a DataFrame, and their
time includes converting the model. A background has 100 rows. Where a rival is marked "scaled", it ran on every
tenth tree, and on any stated share of rows, and its time was multiplied up: its cost is linear in both.
"""

import copy
import tempfile
import tracemalloc
import warnings
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from joblib import Memory

from benchmarks.harness import Row, seconds
from glasswork import as_model, explain, trees

TREES = 100
KINDS = {"forest": "depth-8 forest", "xgboost": "depth-6 XGBoost", "lightgbm": "depth-6 LightGBM"}
# Fitting takes longer than anything that is timed here.
remember = Memory(tempfile.gettempdir() + "/glasswork-benchmarks", verbose=0).cache


@cache
def table(rows: int, features: int = 20, seed: int = 1) -> tuple[pd.DataFrame, np.ndarray]:
    from sklearn.datasets import make_friedman1

    X, y = make_friedman1(rows, features, noise=1, random_state=seed)
    y += np.sin(6 * X[:, 5:]).sum(axis=1)
    return pd.DataFrame(X, columns=[f"f{index}" for index in range(features)]), y


@cache
@remember
def fitted(kind: str, count: int = TREES, features: int = 20) -> Any:
    from lightgbm import LGBMRegressor
    from sklearn.ensemble import RandomForestRegressor
    from xgboost import XGBRegressor

    model = {
        "forest": RandomForestRegressor(count, max_depth=8, max_features=0.5),
        "deep": RandomForestRegressor(count, max_features=0.5),
        "xgboost": XGBRegressor(n_estimators=count, max_depth=6, learning_rate=0.1),
        "lightgbm": LGBMRegressor(n_estimators=count, max_depth=6, num_leaves=64, verbose=-1),
    }[kind]
    return model.set_params(n_jobs=1, random_state=0).fit(*table(10_000, features, 0))


def tenth(model: Any) -> Any:
    """Every tenth tree, since a booster's later trees differ from its first."""
    if hasattr(model, "get_booster"):
        return model.get_booster()[::10]
    if hasattr(model, "booster_"):
        import lightgbm

        head, *rest = model.booster_.model_to_string().split("\nTree=")
        head = head[: head.index("tree_sizes=")]
        return lightgbm.Booster(model_str="\nTree=".join([head, *rest[9::10]]))
    small = copy.copy(model)
    small.estimators_ = model.estimators_[::10]
    small.n_estimators = len(small.estimators_)
    return small


def shap_rivals(model: Any, X: pd.DataFrame, background: Any, share: int) -> dict[str, Callable[[], float]]:
    """Each gives its seconds for the whole job. Those that go row by row see one row in `share`."""
    import shap
    from woodelf import WoodelfExplainer

    warnings.simplefilter("ignore")
    small, some = tenth(model), X[: len(X) // share]

    def by_row(prepare: Callable[[], Any], run: Callable[[Any], Any]) -> float:
        ready = prepare()
        return 10 * (
            seconds(prepare, repeats=1) + share * seconds(lambda: run(ready), repeats=2, patience=0.1)
        )

    def woodelf() -> float:
        return 10 * seconds(
            lambda: WoodelfExplainer(small, background).shap_values(X, verbose=False), patience=0.2
        )

    rivals = {
        "woodelf, scaled": woodelf,
        "shap, scaled": lambda: by_row(
            lambda: shap.TreeExplainer(small, background),
            lambda ready: ready.shap_values(some, check_additivity=False),
        ),
    }
    if background is None and (own := own_shap(small)):
        rivals["its own, scaled"] = lambda: by_row(lambda: None, lambda _: own(some))
    return rivals


def own_shap(booster: Any) -> Callable[[pd.DataFrame], Any] | None:
    if hasattr(booster, "inplace_predict"):
        from xgboost import DMatrix

        return lambda X: booster.predict(DMatrix(X, nthread=1), pred_contribs=True)
    if hasattr(booster, "model_to_string"):
        return lambda X: booster.predict(X, pred_contrib=True, num_threads=1)
    return None


def against(
    job: str, ours: Callable[[], object], rivals: dict[str, Callable[[], float]], target: float | None
) -> Row:
    times = {name: measure() for name, measure in rivals.items()}
    fastest = min(times, key=times.__getitem__)
    return Row(job, seconds(ours, patience=0.5), fastest, times[fastest], target)


def race_shap(name: str, model: Any, rows: int, targets: tuple[float, float], share: int) -> Iterator[Row]:
    X, _ = table(rows, model.n_features_in_)
    for background, target in zip((None, table(100, model.n_features_in_, 2)[0]), targets, strict=True):
        for count in (1, 200):
            explain.contributions(tenth(model), X[:count], background=background)
        yield against(
            f"{name}, {'path-dependent' if background is None else 'with a background'}",
            lambda background=background: explain.contributions(model, X, background=background, n_jobs=1),
            shap_rivals(model, X, background, share),
            target,
        )


def case_shap() -> Iterator[Row]:
    """Exact SHAP of 10,000 rows. shap and the boosters ran on one row in 20."""
    for kind, name in KINDS.items():
        yield from race_shap(name, fitted(kind), 10_000, (5, 5), 20)


def case_shap_large() -> Iterator[Row]:
    """Exact SHAP of 100,000 rows. shap and the boosters ran on one row in 200."""
    for kind, name in KINDS.items():
        yield from race_shap(name, fitted(kind), 100_000, (2, 2), 200)


def case_shap_deep() -> Iterator[Row]:
    """Exact SHAP of 10,000 rows through 10 trees grown to full depth, about 6,300 leaves each. shap ran on one row in 50."""
    for features in (8, 20):
        yield from race_shap(f"{features} features", fitted("deep", 10, features), 10_000, (5, 1), 50)


def case_one_row() -> Iterator[Row]:
    """Exact SHAP of one row, as an array, with the model and background prepared beforehand on both sides."""
    import shap

    row = table(10_000)[0].to_numpy()[:1]
    for kind, name in KINDS.items():
        model = fitted(kind)
        for background in (None, table(100, seed=2)[0]):
            ours, theirs = as_model(model, background=background), shap.TreeExplainer(model, background)
            rivals = {"shap": lambda theirs=theirs: theirs.shap_values(row, check_additivity=False)}
            if background is None and kind == "lightgbm":
                rivals["its own"] = lambda model=model: own_shap(model.booster_)(row)
            times = {rival: seconds(work, repeats=30) for rival, work in rivals.items()}
            explain.contributions(ours, row)
            yield Row(
                f"{name}, {'path-dependent' if background is None else 'with a background'}",
                1e3 * seconds(lambda ours=ours: explain.contributions(ours, row, n_jobs=1), repeats=30),
                fastest := min(times, key=times.__getitem__),
                1e3 * times[fastest],
                2,
                "ms",
            )


def case_path() -> Iterator[Row]:
    """Path contributions of 10,000 rows. shap's approximate mode does not take LightGBM.

    With full-depth trees, about half of our time goes to converting them, and the ratio varies widely between runs.
    """
    import shap

    X, _ = table(10_000)
    for name, model in (
        ("depth-8 forest", fitted("forest")),
        ("depth-6 XGBoost", fitted("xgboost")),
        ("10 full-depth trees", fitted("deep", 10)),
    ):
        explain.contributions(model, X[:1], method="path")

        def theirs(model: Any = model) -> object:
            return shap.TreeExplainer(model).shap_values(X, approximate=True, check_additivity=False)

        ours = seconds(lambda model=model: explain.contributions(model, X, method="path", n_jobs=1))
        yield Row(name, ours, "shap", seconds(theirs, patience=0.4), 2)


def case_ice() -> Iterator[Row]:
    """ICE curves of 1,000 rows at 50 points. For all 20 features, scikit-learn's time for one was multiplied up.

    With a single feature, exporting and reading the model takes half of our time for LightGBM, and a quarter for XGBoost.
    """
    from sklearn.inspection import partial_dependence

    X, _ = table(1000)
    for kind, name in KINDS.items():
        model = fitted(kind)
        explain.dependence(model, X[:2])
        one = seconds(
            lambda model=model: partial_dependence(model, X, ["f0"], grid_resolution=50, kind="individual"),
            repeats=1,
        )
        for label, features, count in (("all features", None, 20), ("one feature", ["f0"], 1)):
            ours = seconds(
                lambda model=model, features=features: explain.dependence(
                    model, X, features=features, n_jobs=1
                )
            )
            yield Row(f"{name}, {label}", ours, "scikit-learn", one * count, 20)


@remember
def fraud_forest() -> tuple[dict[str, np.ndarray], pd.DataFrame]:
    from sklearn.ensemble import RandomForestClassifier

    X, y = table(10_000, 50, 0)
    X = X.mask(np.random.default_rng(0).random(X.shape) < 0.1)
    forest = RandomForestClassifier(500, max_leaf_nodes=27, max_samples=400, random_state=0).fit(
        X, y > np.median(y)
    )
    return trees.read(forest).to_arrays(), X


def case_fraud() -> Iterator[Row]:
    """One row through a prepared model of 100 forests × 500 trees: 1.3 million splits on 50 features, with gaps.

    The forests are separate copies of one that was fitted. The grids come from 10,000 rows.
    """
    arrays, X = fraud_forest()
    model = as_model(trees.combine([trees.Forest.from_arrays(arrays)] * 100), classes=[0, 1])

    def both() -> None:
        explain.contributions(model, X[:1], method="path", n_jobs=1)
        explain.dependence(model, X[:1], background=X, n_jobs=1)

    both()
    yield Row("path contributions and all ICE curves", seconds(both), target=0.1)


def case_threads() -> Iterator[Row]:
    """The depth-8 forest, prepared, on two threads against one."""
    model, background = as_model(fitted("forest")), table(100, seed=2)[0]
    jobs: dict[str, tuple[int, Callable[..., object]]] = {
        "path-dependent SHAP": (30_000, explain.contributions),
        "SHAP with a background": (
            30_000,
            lambda *given, **more: explain.contributions(*given, background=background, **more),
        ),
        "path contributions": (
            100_000,
            lambda *given, **more: explain.contributions(*given, method="path", **more),
        ),
        "ICE": (10_000, explain.dependence),
    }
    for name, (rows, work) in jobs.items():
        X, _ = table(rows)
        work(model, X[:200])
        one, two = (
            seconds(lambda X=X, work=work, n_jobs=n_jobs: work(model, X, n_jobs=n_jobs)) for n_jobs in (1, 2)
        )
        yield Row(f"{name}, {rows:,} rows", two, "one thread", one, 1.7)


def case_memory() -> Iterator[Row]:
    """Peak memory beyond the result, as tracemalloc sees it, for SHAP of 10 depth-8 trees with a background.

    The result's labels are made last, after the working space is freed, so on many rows they hide it.
    """
    model = as_model(tenth(fitted("forest")), background=table(100, seed=2)[0])
    for rows in (10_000, 100_000, 1_000_000):
        X, _ = table(rows)
        explain.contributions(model, X[:200])
        tracemalloc.start()
        result = explain.contributions(model, X, n_jobs=1)
        kept, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        yield Row(f"{len(result.values):,} rows", (peak - kept) / 1e6, unit="MB")


def case_others() -> Iterator[Row]:
    """Jobs with no target. KernelSHAP has 1,024 coalitions on both sides."""
    import shap
    from sklearn.neural_network import MLPRegressor
    from woodelf import WoodelfExplainer

    warnings.simplefilter("ignore")
    (X, y), model, background = table(1000), fitted("forest"), table(100, seed=2)[0]
    explain.interactions(model, X[:2])
    yield against(
        "interactions, depth-8 forest, 1,000 rows",
        lambda: explain.interactions(model, X, n_jobs=1),
        {
            "woodelf, scaled": lambda: (
                10
                * seconds(
                    lambda: WoodelfExplainer(tenth(model)).shap_interaction_values(X, verbose=False),
                    repeats=1,
                )
            )
        },
        None,
    )
    function, rows, typical = (
        MLPRegressor(hidden_layer_sizes=(16,), max_iter=5).fit(X.to_numpy(), y).predict,
        X.to_numpy()[:5],
        background.to_numpy(),
    )
    yield against(
        "KernelSHAP, a small network as a function, 5 rows",
        lambda: explain.contributions(function, rows, background=typical, samples=1024),
        {
            "shap": lambda: seconds(
                lambda: shap.KernelExplainer(function, typical).shap_values(rows, nsamples=1024, silent=True),
                repeats=2,
            )
        },
        None,
    )
    forest = as_model(model)
    X, _ = table(100_000)
    yield against(
        "prediction, depth-8 forest, 100,000 rows",
        lambda: forest.predict(X),
        {"scikit-learn": lambda: seconds(lambda: model.predict(X), repeats=1)},
        None,
    )
