"""Feature selection by random probes: a column must matter more than a shuffled one."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import stdtr

from glasswork.core.errors import GlassworkError, check_choice, check_count, check_share
from glasswork.core.frames import as_frame
from glasswork.core.losses import Loss
from glasswork.core.parallel import map_threads
from glasswork.core.results import Result
from glasswork.core.seeds import derive_seed, generator
from glasswork.core.types import Array, Table

if TYPE_CHECKING:
    from glasswork.core.charts import Chart

_MOST_CELLS = 400_000


@dataclass(frozen=True, repr=False, eq=False)
class Selection(Result):
    """Which columns beat their probes. Importances are mean shares of a small booster's gain."""

    features: tuple[str, ...]
    importance: Array
    probe: Array
    p_value: Array
    keep: Array

    @property
    def kept(self) -> list[str]:
        return [name for name, keep in zip(self.features, self.keep, strict=True) if keep]

    def frame(self) -> pd.DataFrame:
        columns = {name: getattr(self, name) for name in ("importance", "probe", "p_value", "keep")}
        return pd.DataFrame(columns, index=pd.Index(self.features, name="feature")).sort_values(
            "importance", ascending=False
        )

    def headline(self) -> str:
        return f"{len(self.kept)} of {len(self.features)} columns matter more than a random probe."

    def remarks(self) -> list[str]:
        return ["Selection has seen the target, so score the kept columns on other rows."]

    def chart(self) -> "Chart":
        import altair as alt

        from glasswork.core.charts import BLUE, GREY, RED, finish, plot

        base = plot(self.frame().head(40).reset_index()).encode(y=alt.Y("feature:N", sort=None, title=None))
        colour = alt.condition("datum.keep", alt.value(BLUE), alt.value(GREY))
        bars = base.mark_bar().encode(x=alt.X("importance:Q", title="Share of the gain"), color=colour)
        probes = base.mark_tick(color=RED, thickness=2).encode(x="probe:Q")
        return finish(bars + probes, "Columns against their probes", "Blue: kept. Red: the probe.")


def probe_gains(
    matrix: Array,
    truth: Array,
    loss: Loss,
    source: Array,
    rows: Array,
    seed: int,
    *,
    single: bool = False,
    cells: int = _MOST_CELLS,
) -> Array:
    """One round: 2 × sources, each source's share of a small booster's gain and then its probe's.

    A column's probe is a shuffled copy of it, which offers as many cuts. With `single`, all face one column of noise.
    """
    import lightgbm

    from glasswork.models.boosting import labels, settings

    rng, sources = generator(seed), int(source.max()) + 1
    # Rounds on different halves disagree about a column that matters only by luck.
    size = min(len(rows) if single else len(rows) // 2, max(500, cells // matrix.shape[1]))
    rows = rng.choice(rows, size, replace=False)
    probes = rng.random((size, 1)) if single else matrix[rng.permutation(rows)]
    values = (
        truth[rows] if loss in ("logit", "softmax") else (truth[rows] - truth.mean()) / (truth.std() or 1)
    )
    params = settings(loss, truth, seed) | {
        "num_leaves": 8,
        "learning_rate": 0.2,
        "feature_fraction": 0.5,
        "max_bin": 31,
    }
    params["min_data_in_leaf"] = max(2, min(20, size // 20))
    binned = lightgbm.Dataset(np.hstack([matrix[rows], probes]), labels(loss, values), params=params)
    booster = lightgbm.Booster(params, binned)
    for _ in range(max(6, 24 // truth.shape[1])):
        booster.update()
    own, theirs = np.split(booster.feature_importance("gain"), [matrix.shape[1]])
    gains = np.array(
        [
            np.bincount(source, own, sources),
            np.repeat(theirs, sources) if single else np.bincount(source, theirs, sources),
        ]
    )
    return gains / (own.sum() + theirs.sum() or 1)


def probe_p_values(gains: Array) -> Array:
    """From rounds × 2 × sources: a one-sided paired t-test that each source gains more than its probe."""
    lead = np.sqrt(gains[:, 0]) - np.sqrt(gains[:, 1])
    error = lead.std(axis=0, ddof=1) / np.sqrt(len(lead))
    return np.asarray(stdtr(len(lead) - 1, -lead.mean(axis=0) / np.maximum(error, 1e-12)))


def select_features(
    X: Table,
    y: Any,
    *,
    probes: str = "repeated",
    rounds: int = 20,
    risk: float = 0.01,
    task: str | None = None,
    seed: int = 0,
    n_jobs: int = -1,
) -> Selection:
    """The columns of a table that help to predict `y` more than noise does.

    Args:
        probes: "repeated" races each column against shuffled copies of itself, on a fresh half of the rows each
            round, and keeps it if it wins by a paired test. "one" adds a single column of noise, once, and keeps
            what outranks it: quick, but it varies with the seed and undervalues columns with few values.
        risk: The test's level. The rounds share rows, so a column that is related to `y` by luck can pass.
        task: "classification" or "regression"; by default what `y` looks like.
    """
    from glasswork.models.targets import read_target
    from glasswork.tables import Cleaner

    check_choice("probes", probes, ("repeated", "one"))
    check_count("rounds", rounds, 2)
    check_share("risk", risk)
    frame, target = as_frame(X), read_target(y, task)
    if len(frame) != len(target.truth) or len(target.names) > 1:
        raise GlassworkError(f"y must hold one value for each of the {len(frame):,} rows of X.")
    cleaner = Cleaner().fit(frame)
    matrix, source = cleaner.transform(frame), np.array([column.source for column in cleaner.columns_])
    single, rows = probes == "one", np.flatnonzero(target.known)

    def one_round(number: int) -> Array:
        return probe_gains(
            matrix, target.truth, target.loss, source, rows, derive_seed(seed, number), single=single
        )

    gains = np.array(map_threads(one_round, range(1 if single else rounds), n_jobs))
    own, theirs = gains.mean(axis=0)
    p_value = np.full(len(own), np.nan) if single else probe_p_values(gains)
    return Selection(
        tuple(cleaner.features_), own, theirs, p_value, own > theirs if single else p_value <= risk
    )
