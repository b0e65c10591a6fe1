import json

import numpy as np
import pytest

import glasswork as gw
from glasswork import sensitivity

INPUTS = {"a.b[0]": (0, 1), "<b>": (0, 2), "kind": gw.Choice(["x", "y"])}


def single(runs):
    return runs["a.b[0]"] * (1 + runs["<b>"]) + (runs["kind"] == "x")


def series(runs):
    return np.outer(single(runs), np.arange(8)) + np.outer(runs["<b>"], np.ones(8))


def named(runs):
    return {"height": single(runs), "width": runs["<b>"]}


RESULTS = {
    "bars": lambda: sensitivity.sobol(single, INPUTS, n=64),
    "over time": lambda: sensitivity.sobol(series, INPUTS, n=64),
    "by output": lambda: sensitivity.sobol(named, INPUTS, n=64),
    "interactions": lambda: sensitivity.sobol(single, INPUTS, n=512, second_order=True).interactions(),
    "convergence": lambda: sensitivity.sobol(single, INPUTS, n=256).convergence(),
    "morris": lambda: sensitivity.morris(single, INPUTS),
    "no interval": lambda: sensitivity.factorial(single, INPUTS),
    "density": lambda: sensitivity.propagate(single, INPUTS, n=512),
    "fan": lambda: sensitivity.propagate(series, INPUTS, n=64),
    "boxes": lambda: sensitivity.propagate(named, INPUTS, n=64),
    "emulator": lambda: sensitivity.emulate(named, INPUTS, runs=12, kind="gp"),
    "main effects": lambda: sensitivity.emulate(single, INPUTS, runs=12, kind="gp").main_effects(),
}


@pytest.mark.parametrize("name", RESULTS)
def test_results_show_themselves_with_users_names_as_text(name):
    result = RESULTS[name]()
    specification = result.chart().to_dict()
    assert '"field": "a.b' not in json.dumps(specification) and specification["title"]["text"]
    assert len(result.frame()) and result.headline() in repr(result)
    assert "<td><b>" not in result._repr_html_().replace("\n", "")
