import numpy as np
import pytest

from tests.sensitivity.helpers import covers
from tests.sensitivity.simulations import EMULATED, REFERENCE_ERROR, SAMPLED, measure

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", SAMPLED)
def test_sampled_intervals_cover(name):
    assert measure(SAMPLED[name], 160).share >= 0.92


@pytest.mark.parametrize("name", ["sobol, n = 128", "sobol, n = 1,024", "efast", "first_order, 5,000 rows"])
@pytest.mark.parametrize("problem", range(4))
def test_each_index_is_covered_and_not_only_their_pool(name, problem):
    _, interval, truth = map(np.array, zip(*map(SAMPLED[name], range(problem, 1200, 4)), strict=True))
    # The worst of up to 16 shares, each with a standard error of 0.013.
    assert covers(interval, truth).mean(axis=0).min() >= 0.91


@pytest.mark.parametrize("name", EMULATED)
def test_emulated_intervals_cover_and_are_not_needlessly_wide(name):
    found = measure(EMULATED[name], 32, REFERENCE_ERROR)
    # An exact 95% interval of a normal error has a half-width of 2.5 mean errors.
    assert found.share >= 0.92 and found.half_width < 8 * found.error
