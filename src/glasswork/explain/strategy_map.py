"""A model's strategies: groups of rows that it judges for the same reasons."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from glasswork.core.errors import GlassworkError, check_choice, check_count
from glasswork.core.frames import as_frame
from glasswork.core.parallel import one_thread
from glasswork.core.results import Result
from glasswork.core.seeds import derive_seed, generator
from glasswork.core.types import Array, Table
from glasswork.explain.subgroups import Description, Pool, describe_in
from glasswork.models import as_model

if TYPE_CHECKING:
    from glasswork.core.charts import Chart

_MOST_CLUSTERS, _MOST_AXES = 8, 12
#: The least silhouette of clusters that are more than pieces of one cloud.
_DISTINCT = 0.25
#: Clusters are fitted, and their number judged, on so many rows.
_FITTED_ROWS, _JUDGED_ROWS = 3000, 1000


@dataclass(frozen=True, repr=False, eq=False)
class Strategies(Result):
    """Clusters of explanations, the largest first, each with a rule on the data that picks out its rows.

    Attributes:
        features: The user's columns.
        points: Rows × 2: each row's place on the map.
        labels: Each row's cluster.
        centres: Clusters × features: the mean explanation.
        rules: For each cluster, a `Description`, with its precision and recall.
        separation: The mean silhouette: near 1 for distinct clusters, under 0.25 for one cloud cut in pieces.
        shown: The share of the explanations' variance that the map shows; NaN for t-SNE.
    """

    features: tuple[str, ...]
    points: Array
    labels: Array
    centres: Array
    rules: tuple[Description, ...]
    separation: float
    shown: float

    def reasons(self, cluster: int, top: int = 2) -> str:
        """The features that count most in a cluster, in words."""
        centre = self.centres[cluster]
        largest = np.argsort(-np.abs(centre), kind="stable")[:top]
        return ", ".join(
            f"{self.features[at]} {float(f'{centre[at]:.2g}'):+,.12g}"
            for at in largest
            if abs(centre[at]) > 0.2 * abs(centre[largest[0]])
        )

    def frame(self) -> pd.DataFrame:
        lines = [
            (at + 1, int((self.labels == at).sum()), str(rule), rule.precision, rule.recall, self.reasons(at))
            for at, rule in enumerate(self.rules)
        ]
        return pd.DataFrame(lines, columns=["strategy", "rows", "rule", "precision", "recall", "reasons"])

    def headline(self) -> str:
        count = f"{len(self.rules)} strategies" if len(self.rules) > 1 else "One strategy"
        return f"{count} among {len(self.labels):,} explanations."

    def remarks(self) -> list[str]:
        if len(self.rules) > 1 and self.separation < _DISTINCT:
            return ["The strategies overlap, so their borders are partly arbitrary."]
        return []

    def chart(self) -> "Chart":
        from glasswork.explain.local_charts import strategies_chart

        return strategies_chart(self)


def strategies(
    model: Any,
    X: Table,
    *,
    method: Literal["shap", "path"] = "shap",
    background: Table = None,
    output: Any = None,
    count: int | None = None,
    length: int = 3,
    layout: Literal["pca", "tsne"] = "pca",
    seed: int = 0,
    n_jobs: int = -1,
) -> Strategies:
    """Explain every row of `X`, cluster the explanations, and describe each cluster by a short rule.

    `method`, `background` and `output` are as in `contributions`; the rest as in `cluster_explanations`.
    """
    from glasswork.explain import contributions

    model = as_model(model)
    frame = model.prepare(X)
    values = contributions(
        model, frame, method=method, background=background, output=output, seed=seed, n_jobs=n_jobs
    ).values
    return cluster_explanations(values, frame, count=count, length=length, layout=layout, seed=seed)


def cluster_explanations(
    values: Array,
    X: Table,
    *,
    count: int | None = None,
    length: int = 3,
    layout: Literal["pca", "tsne"] = "pca",
    seed: int = 0,
) -> Strategies:
    """The strategies in explanations that you have already: `values` is rows × features, as `X` is.

    Args:
        count: The number of k-means clusters; by default whichever of 2 to 8 has the best silhouette.
        length: The most conditions in a rule.
        layout: "pca" keeps distances honest and is instant. "tsne" parts clusters better, and is slow.
    """
    frame, values = as_frame(X), np.asarray(values, dtype=float)
    check_choice("layout", layout, ("pca", "tsne"))
    check_count("length", length)
    if count is not None:
        check_count("count", count)
    if values.shape != frame.shape or not values.size or not np.isfinite(values).all():
        raise GlassworkError(
            f"values must hold a number for each cell of X, {frame.shape}; got shape {values.shape}."
        )
    with one_thread():
        centred = values - values.mean(axis=0)
        variances, axes = np.linalg.eigh(centred.T @ centred)
        axes = axes[:, ::-1][:, :_MOST_AXES]
        scores = centred @ (axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(axes.shape[1])]))
        labels, separation = _cluster(scores, count, seed)
        points = np.pad(scores[:, :2], [(0, 0), (0, max(0, 2 - scores.shape[1]))])
        shown = float(variances[-2:].sum() / variances.sum()) if variances.sum() > 0 else 1.0
        if layout == "tsne" and len(values) > 3 and labels.any():
            from sklearn.manifold import TSNE

            spreader = TSNE(
                perplexity=min(30, len(values) / 4),
                init=1e-4 * points / points[:, 0].std(),
                random_state=derive_seed(seed, "map"),
            )
            points, shown = spreader.fit_transform(scores).astype(float), np.nan
    pool, members = Pool.of(frame), [labels == cluster for cluster in range(labels.max() + 1)]
    centres = np.array([values[rows].mean(axis=0) for rows in members])
    rules = tuple(describe_in(pool, rows, length) for rows in members)
    return Strategies(tuple(frame.columns), points, labels, centres, rules, separation, shown)


def _cluster(scores: Array, count: int | None, seed: int) -> tuple[Array, float]:
    """Each row's cluster, numbered by falling size, and the silhouette."""
    from sklearn.cluster import KMeans
    from sklearn.metrics import pairwise_distances

    sample = scores[generator(seed, "clusters").permutation(len(scores))[:_FITTED_ROWS]]
    distinct = len(np.unique(np.round(sample / (np.abs(sample).max() or 1), 6), axis=0))
    counts = (
        range(2, min(_MOST_CLUSTERS, distinct, len(sample) - 1) + 1)
        if count is None
        else [min(count, distinct)]
    )
    fits = [
        KMeans(k, n_init=3, random_state=derive_seed(seed, "k-means")).fit(sample) for k in counts if k > 1
    ]
    if not fits:
        return np.zeros(len(scores), dtype=int), 0.0
    distances = pairwise_distances(sample[:_JUDGED_ROWS])
    silhouettes = np.array([_silhouette(distances, fit.labels_[:_JUDGED_ROWS]) for fit in fits])
    # Two halves of one cloud would say next to nothing, so it is cut finer.
    first = min(2, len(fits) - 1) if silhouettes.max() < _DISTINCT else 0
    best = first + int(np.argmax(silhouettes[first:]))
    labels = fits[best].predict(scores)
    return np.argsort(np.argsort(-np.bincount(labels), kind="stable"))[labels], float(silhouettes[best])


def _silhouette(distances: Array, labels: Array) -> float:
    from sklearn.metrics import silhouette_score

    if not 1 < len(np.unique(labels)) < len(labels):
        return 0.0
    return float(silhouette_score(distances, labels, metric="precomputed"))
