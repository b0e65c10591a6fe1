import numpy as np
import pytest
from scipy.optimize import minimize

from glasswork.core.errors import GlassworkError
from glasswork.core.model import apply_link
from glasswork.models.calibration import CALIBRATIONS, fit_calibration


def calibrated(raw, scale, shift):
    return apply_link("logit" if raw.shape[1] == 1 else "softmax", raw * scale + shift)


def draw(columns, rows=3000):
    random = np.random.default_rng(columns)
    logits = random.normal(size=(rows, columns)) * 1.5
    codes = (calibrated(logits, 1, 0).cumsum(axis=1) < random.random((rows, 1))).sum(axis=1)
    return logits * np.linspace(2, 3, columns) + np.linspace(1, -1, columns), codes


@pytest.mark.parametrize("kind", CALIBRATIONS)
@pytest.mark.parametrize("columns", [1, 4])
def test_reaches_the_loss_of_a_general_optimiser(kind, columns):
    raw, codes = draw(columns)
    weight = np.random.default_rng(0).random(len(raw))

    def loss(scale, shift):
        return -np.average(np.log(calibrated(raw, scale, shift)[np.arange(len(raw)), codes]), weights=weight)

    def tied(free):
        return loss(free[:columns] if kind == "vector" else free[0], free[columns:] * (kind != "temperature"))

    best = minimize(tied, np.full(2 * columns, 0.3)).fun
    scale, shift = fit_calibration(raw, codes, kind, weight)
    assert scale.shape == shift.shape == (columns,)
    assert loss(scale, shift) == pytest.approx(best, abs=1e-5)


@pytest.mark.parametrize(("factor", "offset"), [(1e-4, -2.0), (1e4, 0.0), (1.0, 20.0)])
def test_the_units_of_the_score_do_not_matter(factor, offset):
    raw, codes = draw(1)
    moved = raw * factor + offset
    expected = calibrated(raw, *fit_calibration(raw, codes, "bcts"))
    assert calibrated(moved, *fit_calibration(moved, codes, "bcts")) == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("kind", CALIBRATIONS)
def test_separable_constant_and_one_class_samples_stay_finite(kind):
    for raw, codes in [
        ([[-1.0], [1.0]], [0, 1]),
        ([[0.3], [0.3], [0.3]], [0, 1, 1]),
        ([[0.5], [2.0]], [1, 1]),
        (np.eye(3)[:2], [0, 1]),
    ]:
        assert np.abs(fit_calibration(np.array(raw), np.array(codes), kind)).max() < 10


def test_bad_input_is_named():
    with pytest.raises(GlassworkError, match="finite"):
        fit_calibration(np.array([[np.inf]]), np.array([0]))
    with pytest.raises(GlassworkError, match="temperature"):
        fit_calibration(np.zeros((2, 1)), np.array([0, 1]), "platt")
