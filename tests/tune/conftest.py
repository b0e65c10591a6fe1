import pytest

from tests.tune.helpers import CALLS


@pytest.fixture
def calls():
    CALLS.clear()
    return CALLS
