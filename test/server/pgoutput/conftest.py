import pytest

from support.managed import Managed


@pytest.fixture
def managed(db, tmp_path, command):
    return Managed(db, tmp_path / "out")
