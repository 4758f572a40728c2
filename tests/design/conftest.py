import pytest

from tests.design.support import table


@pytest.fixture
def data():
    return table()
