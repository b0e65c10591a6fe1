import pickle
import sys

import joblib
import lightgbm
import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import Ridge
from sklearn.preprocessing import FunctionTransformer
from skops.io import dump

from glasswork.core.errors import GlassworkError
from glasswork.study.model_files import open_model

X = np.random.default_rng(0).normal(size=(80, 3))
Y = X @ [1.0, 2.0, 0.0]


class Touches:
    """Makes a file when it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_lightgbm_text(tmp_path, newline):
    booster = lightgbm.LGBMRegressor(n_estimators=3, verbose=-1, n_jobs=1).fit(X, Y).booster_
    (tmp_path / "m").write_text(booster.model_to_string(), newline=newline)
    assert np.array_equal(open_model(tmp_path / "m", allow_code=False).predict(X), booster.predict(X))


@pytest.mark.parametrize("kind", ["json", "ubj"])
def test_xgboost_under_any_name(tmp_path, kind):
    xgboost = pytest.importorskip("xgboost")
    booster = xgboost.XGBRegressor(n_estimators=3, n_jobs=1).fit(X, Y).get_booster()
    (tmp_path / "m.model").write_bytes(booster.save_raw(kind))
    assert np.array_equal(open_model(tmp_path / "m.model").inplace_predict(X), booster.inplace_predict(X))


def test_skops(tmp_path):
    for model, allow_code in [(Ridge(), False), (RandomForestRegressor(2), True)]:
        dump(model.fit(X, Y), tmp_path / "m.skops")
        assert np.array_equal(
            open_model(tmp_path / "m.skops", allow_code=allow_code).predict(X), model.predict(X)
        )


def test_skops_that_names_a_function_needs_trust(tmp_path):
    dump(FunctionTransformer(pickle.dumps), tmp_path / "m.skops")
    with pytest.raises(GlassworkError, match=r"dumps.*--trust-pickle"):
        open_model(tmp_path / "m.skops")
    assert open_model(tmp_path / "m.skops", trust_pickle=True).func is pickle.dumps


@pytest.mark.parametrize("compress", [0, 3])
def test_a_pickle_runs_only_with_trust(tmp_path, compress):
    joblib.dump(Touches(tmp_path / "ran"), tmp_path / "m.pmml", compress=compress)
    for options in ({}, {"trust_pickle": True, "allow_code": False}):
        with pytest.raises(GlassworkError, match="can run any code"):
            open_model(tmp_path / "m.pmml", **options)
    assert not (tmp_path / "ran").exists()
    open_model(tmp_path / "m.pmml", trust_pickle=True)
    assert (tmp_path / "ran").exists()


def test_module_and_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my_own_model.py").write_text("def double(x):\n    return 2 * x\n")
    with pytest.raises(GlassworkError, match="names Python code"):
        open_model("my_own_model:double", allow_code=False)
    assert "my_own_model" not in sys.modules
    before = list(sys.path)
    assert open_model("my_own_model:double")(2) == 4
    assert sys.path == before
    with pytest.raises(GlassworkError, match="triple"):
        open_model("my_own_model:triple")


@pytest.mark.parametrize("content", [b"", b"a,b\n1,2\n", b"PK\x03\x04cut short", b'{"learner": '])
def test_other_files_get_one_message(tmp_path, content):
    (tmp_path / "odd").write_bytes(content)
    with pytest.raises(GlassworkError, match="odd"):
        open_model(tmp_path / "odd")
    with pytest.raises(GlassworkError, match="No such file"):
        open_model(tmp_path / "absent.pmml")
