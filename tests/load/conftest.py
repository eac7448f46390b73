import pytest

from testing.load import rig


@pytest.fixture(scope="package")
def engine():
    with rig.engine() as engine:
        yield engine
