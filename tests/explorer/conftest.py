import pytest

from tests.explorer.helpers import Client, claims, fitted, start


@pytest.fixture(scope="session")
def table():
    return claims()


@pytest.fixture(scope="session")
def model(table):
    return fitted(table)


@pytest.fixture(scope="module")
def explorer(model, table):
    with start(model, table) as running:
        yield running


@pytest.fixture(scope="module")
def client(explorer):
    with Client(explorer) as opened:
        yield opened
