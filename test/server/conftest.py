import contextlib

import pytest

from support.cluster import Cluster, server_major
from support.database import Database


def pytest_runtest_setup(item):
    for mark in item.iter_markers("since"):
        if server_major() < mark.args[0]:
            pytest.skip(f"needs PostgreSQL {mark.args[0]}")


@pytest.fixture(scope="session")
def cluster():
    """The cluster that tests share. One that restarts or reconfigures it uses new_cluster."""
    with Cluster() as shared:
        yield shared


@pytest.fixture
def db(cluster):
    """A new database in the shared cluster."""
    database = Database(cluster)
    yield database
    database.drop()


@pytest.fixture
def new_cluster():
    """Takes the arguments of Cluster, and gives one that is removed after the test."""
    with contextlib.ExitStack() as stack:
        yield lambda *settings, **options: stack.enter_context(Cluster(*settings, **options))
