import pytest

from tests.ondemand.virtual_time import Clock


@pytest.fixture
def clock():
    with Clock() as clock:
        yield clock
