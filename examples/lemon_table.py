"""Reproduce the faithfulness table of LEMON (Collaris et al.).

A 200-tree forest is explained at some of its rows by a linear surrogate on 5,000 samples, drawn as LIME does
and as LEMON does. Faithfulness is the RMSE between surrogate and model, for the predicted class, on fresh draws
from the kernel. The published figures are from the authors' notebook, for one forest; `lemon_noise` is the
standard deviation of our figure between forests, each with its own rows.

    python examples/lemon_table.py [ROWS] [FRESH_DRAWS]
"""

import sys

import numpy as np
import pandas as pd
from scipy.special import gammainccinv
from sklearn import datasets
from sklearn.ensemble import RandomForestClassifier

import glasswork as gw

FORESTS = 5
WIDTHS = (0.1, 0.3, 0.5, 1, 4)
#: (LIME, LEMON) at each width.
PUBLISHED = {
    "wine": [(0.041, 0.018), (0.118, 0.051), (0.186, 0.082), (0.156, 0.120), (0.545, 0.120)],
    "diabetes": [(0.072, 0.036), (0.141, 0.053), (0.112, 0.064), (0.104, 0.088), (0.419, 0.096)],
    "breast_cancer": [(0.038, 0.015), (0.103, 0.038), (0.171, 0.057), (0.265, 0.072), (0.358, 0.065)],
}


def kernel_draws(rng, count, dimensions):
    """Draws from a unit Gaussian, cut where 99.9% of its mass lies. Written apart from the sampler that it judges."""
    points = rng.normal(size=(count, dimensions))
    return points[(points**2).sum(axis=1) <= 2 * gammainccinv(dimensions / 2, 0.001)]


def lemon_table(rows=40, fresh=50_000, samplers=("lime", "lemon"), n_jobs=-1):
    lines = []
    for name, published in PUBLISHED.items():
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        y = y > 200 if name == "diabetes" else y
        # Several forests, since in a wide region the figure depends more on the forest than on the row.
        models = [
            gw.as_model(RandomForestClassifier(200, random_state=seed).fit(X, y)) for seed in range(FORESTS)
        ]
        rng = np.random.default_rng(0)
        chosen = X[rng.choice(len(X), rows, replace=False)]
        steps = kernel_draws(rng, fresh, X.shape[1]) * X.std(axis=0)
        for width, theirs in zip(WIDTHS, published, strict=True):
            errors = {sampler: [] for sampler in samplers}
            for seed, row in enumerate(chosen):
                model, near = models[seed % FORESTS], row + width * steps
                truth = model.predict(near)[:, model.predict(row).argmax()]
                predicted = model.classes[model.predict(row).argmax()]
                for sampler in samplers:
                    copy = gw.explain.surrogate(
                        model,
                        row,
                        X,
                        sampler=sampler,
                        width=width,
                        output=predicted,
                        seed=seed,
                        n_jobs=n_jobs,
                    )
                    errors[sampler].append(np.sqrt(np.mean((copy.predict(near) - truth) ** 2)))
            line = {"data": name, "width": width}
            for sampler, found in errors.items():
                line |= {sampler: np.mean(found), f"{sampler}_published": theirs[sampler == "lemon"]}
            by_forest = [np.mean(errors["lemon"][first::FORESTS]) for first in range(FORESTS)]
            lines.append(line | {"lemon_noise": np.std(by_forest, ddof=1)})
    return pd.DataFrame(lines)


if __name__ == "__main__":
    print(lemon_table(*map(int, sys.argv[1:])).to_string(index=False, float_format="{:.3f}".format))
