import contextlib

import pytest

from support.chance import EFFORT, SEED, Chance
from support.cluster import Cluster, server_major
from support.database import Database
from support.libraries import ORACLE, RELEASE, library_file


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


@pytest.fixture
def chance(request):
    """Random choices of the test's own. A failure shows how to repeat them."""
    print(f"Repeat with WAL2JSON_SEED={SEED} WAL2JSON_EFFORT={EFFORT}")
    return Chance(request.node.name)


@pytest.fixture(scope="session")
def oracle():
    """The plugin name of Debian's wal2json."""
    if not library_file(ORACLE).exists():
        pytest.skip("there is no Debian wal2json for this server")
    return ORACLE


@pytest.fixture(scope="session")
def release():
    """The plugin name of our released commit."""
    if not library_file(RELEASE).exists():
        pytest.skip("the released commit is not in this copy's history")
    return RELEASE
