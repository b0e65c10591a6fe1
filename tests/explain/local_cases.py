"""A table with every kind of column, and a model of it, for the tests of local explanations."""

import numpy as np
import pandas as pd

WORDS = ["sunny", "quiet", "garden", "large", "new", "urgent", "cash", "view", "loft", "cosy"]


def claims(rows=1500, seed=0):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "age": rng.integers(18, 80, rows),
            "amount": rng.normal(5000, 1500, rows),
            "income": np.where(rng.random(rows) < 0.2, np.nan, rng.normal(40, 10, rows)),
            "region": pd.Series(rng.choice(["north", "south", "east", "west"], rows), dtype="str"),
            "filed": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 365, rows), "D"),
            "urban": rng.random(rows) < 0.5,
            "note": pd.Series(
                [" ".join(rng.choice(WORDS, 4, replace=False)) for _ in range(rows)], dtype="str"
            ),
            "noise": rng.normal(size=rows),
        }
    )


def normal(rows=1000, columns=4, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, columns))
