"""Forecast a multivariate series with windows and an LSTM. Needs the `torch` extra.

The series is synthetic: a tank whose level and temperature answer, with a lag, to a feed that has a daily cycle.

    python examples/forecast_lstm.py
"""

import numpy as np
import pandas as pd

import glasswork as gw
from glasswork.nets import LSTM, NetRegressor


def tank(hours: int = 2000) -> pd.DataFrame:
    random = np.random.default_rng(0)
    feed = 2 + np.sin(2 * np.pi * np.arange(hours) / 24) + 0.2 * random.normal(size=hours)
    level, temperature = np.full(hours, 4.0), np.full(hours, 60.0)
    for hour in range(4, hours):
        level[hour] = level[hour - 1] + 0.4 * (feed[hour - 4] - np.sqrt(level[hour - 1]))
        cooling = 0.1 * feed[hour - 2] / level[hour] * (temperature[hour - 1] - 20)
        temperature[hour] = temperature[hour - 1] + 2 - cooling
    return pd.DataFrame({"feed": feed, "level": level, "temperature": temperature})


def main() -> tuple[NetRegressor, pd.DataFrame]:
    # From the last 24 hours of all three columns to the next 3 hours of two. The latest windows are the test.
    windows = gw.tables.windows(tank(), inputs=24, outputs=3, targets=["level", "temperature"])
    train, test = windows.split(0.25)
    net = NetRegressor(
        [LSTM(24)], learning_rate=0.01, schedule="cosine", epochs=20, early_stopping=True, validate_on="last"
    ).fit(train.X, train.y)

    forecasts = {"LSTM": net.predict(test.X), "no change": test.X[:, -1:, 1:]}
    errors = {name: np.sqrt(((made - test.y) ** 2).mean(axis=(0, 1))) for name, made in forecasts.items()}
    return net, pd.DataFrame(errors, index=list(test.targets))


if __name__ == "__main__":
    fitted, rmse = main()
    print(fitted.architecture(), fitted.learning_curves(), "RMSE on the test windows:", rmse, sep="\n\n")
