import pytest
from data.plates import make_plates


@pytest.fixture
def root(tmp_path):
    return tmp_path / "source"


@pytest.fixture
def plates():
    return make_plates()
