import numpy as np
import pytest
from scipy import optimize, sparse

from glasswork.core.losses import loss_and_slope
from glasswork.linear import Additive
from glasswork.linear.basis import shape_of
from glasswork.linear.splines import fit_splines

KINDS = ["number", "number", "category", "term"]


def table(rows=300):
    rng = np.random.default_rng(0)
    matrix = np.column_stack([rng.normal(size=(rows, 2)), rng.integers(0, 4, rows), rng.random(rows)])
    signal = np.sin(2 * matrix[:, 0]) + matrix[:, 1] + (matrix[:, 2] == 1)
    matrix[::9, 1] = np.nan
    return matrix, signal + rng.normal(size=rows)


@pytest.mark.parametrize("loss", ["squared", "logit", "softmax"])
def test_each_fold_matches_a_plain_solver(loss):
    matrix, signal = table()
    truth = {
        "squared": signal[:, None] / signal.std(),
        "logit": 1.0 * (signal[:, None] > 0),
        "softmax": np.eye(3)[np.digitize(signal, [-0.5, 1])],
    }[loss]
    weights = 1.0 * (np.arange(300)[:, None] % 3 != np.arange(2))
    fitted = fit_splines(matrix, truth, weights, kinds=KINDS, loss=loss, tolerance=1e-13)
    shapes = [shape_of(values, kind, 8) for values, kind in zip(matrix.T, KINDS, strict=True)]
    blocks = [shape.design(values).toarray() for shape, values in zip(shapes, matrix.T, strict=True)]
    design = np.hstack([np.ones((300, 1)), *blocks])
    penalty = sparse.block_diag([[[0.0]], *(shape.penalty(1.0, 30.0, 10.0) for shape in shapes)]).toarray()

    def objective(flat):
        coefficients = flat.reshape(len(penalty), -1)
        value, slope = loss_and_slope(loss, design @ coefficients, truth)
        pull = penalty @ coefficients
        return value @ weights[:, 1] + np.vdot(coefficients, pull) / 2, (
            design.T @ (slope * weights[:, 1:]) + pull
        ).ravel()

    plain = optimize.minimize(
        objective, np.zeros(len(penalty) * truth.shape[1]), jac=True, method="BFGS", tol=1e-7
    ).x
    expected = loss_and_slope(loss, design @ plain.reshape(len(penalty), -1), truth)[1]
    assert loss_and_slope(loss, fitted[1].raw(matrix), truth)[1] == pytest.approx(expected, abs=1e-3)


def test_parts_gradient_arrays_and_barred_columns():
    matrix, signal = table()
    allowed = np.array([[True, False, True, True]])
    model = fit_splines(
        matrix, signal[:, None], np.ones((300, 1)), kinds=KINDS, loss="squared", allowed=allowed
    )[0]
    model = Additive.from_arrays(model.to_arrays())
    assert model.parts(matrix).sum(axis=1) + model.intercept == pytest.approx(model.raw(matrix))
    assert not model.parts(matrix)[:, 1].any()
    step = (model.raw(matrix + np.array([1e-7, 0, 0, 0])) - model.raw(matrix))[:, 0] / 1e-7
    assert model.gradient(matrix)[:, 0] == pytest.approx(step, abs=1e-5)
