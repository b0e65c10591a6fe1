import pytest

from tests.sensitivity.simulations import EMULATED, REFERENCE_ERROR, SAMPLED, measure

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", SAMPLED)
def test_sampled_intervals_cover(name):
    assert measure(SAMPLED[name], 160).share >= 0.92


@pytest.mark.parametrize("name", EMULATED)
def test_emulated_intervals_cover_and_are_not_needlessly_wide(name):
    found = measure(EMULATED[name], 32, REFERENCE_ERROR)
    # An exact 95% interval of a normal error has a half-width of 2.5 mean errors.
    assert found.share >= 0.92 and found.half_width < 8 * found.error
