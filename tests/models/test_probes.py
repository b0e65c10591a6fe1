import numpy as np
import pandas as pd
import pytest

import glasswork as gw


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(1500, 12))).add_prefix("noise")
    frame = frame.assign(size=rng.normal(size=1500), flag=rng.choice(["on", "off"], 1500))
    return frame, frame["size"] + 0.6 * (frame["flag"] == "on") + rng.normal(size=1500) > 0.5


@pytest.mark.parametrize("seed", [0, 1])
def test_repeated_probes_keep_the_signal_and_little_noise(table, seed):
    kept = gw.models.select_features(*table, seed=seed).kept
    assert {"size", "flag"} <= set(kept) and len(kept) <= 5


def test_one_probe_keeps_what_outranks_it(table):
    found = gw.models.select_features(*table, probes="one")
    assert "size" in found.kept and len(set(found.probe)) == 1
    assert found.chart().to_dict()["layer"]
