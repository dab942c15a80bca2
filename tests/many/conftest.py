import pytest

from tests.many.cases import awkward_groups


@pytest.fixture
def data():
    return awkward_groups()
