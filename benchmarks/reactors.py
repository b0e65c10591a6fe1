"""pyMAISE's published table, and our score on one split of it. The benchmarks and the tests share these."""

import numpy as np
import pandas as pd

import glasswork as gw
from glasswork.core.metrics import get_metric

#: Best test R², averaged over outputs.
PUBLISHED = {
    "mit_reactor": 0.998556,
    "reactor_physics": 0.999923,
    "fuel_performance": 0.989715,
    "heat_conduction": 0.994233,
    "bwr": 0.983725,
    "rod_ejection": 0.997077,
    "critical_heat_flux": 0.984016,
    "htgr": 0.911719,
}


def reactor_error(train, test):
    """1 − R² on the test rows, of the main job with its defaults."""
    outputs = pd.DataFrame(train.y)
    study = gw.run(pd.concat([train.X, outputs], axis=1), list(outputs), n_jobs=1)
    return 1 - get_metric("r2")(test.y, np.asarray(study.predict(test.X)))
