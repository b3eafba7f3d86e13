import contextlib
import os

import pytest

from support.chance import EFFORT, SEED, Chance
from support.cluster import Cluster, pg_config, server_major, server_program
from support.command import released_program
from support.database import Database
from support.libraries import ORACLE, RELEASE, library_file
from support.pipe import Pipe
from support.wait import PATIENCE

# The fixtures for what takes a while to build or install. Their users get a mark, by which
# scripts/test finds out whether any of the chosen tests needs them.
COSTLY_FIXTURES = {
    name: f"needs_{name}"
    for name in ("release", "released_command", "modules", "command", "repack")
}


def pytest_itemcollected(item):
    for fixture in COSTLY_FIXTURES.keys() & item.fixturenames:
        item.add_marker(COSTLY_FIXTURES[fixture])


def pytest_runtest_setup(item):
    for mark in item.iter_markers("since"):
        if server_major() < mark.args[0]:
            pytest.skip(f"needs PostgreSQL {mark.args[0]}")
    for mark in item.iter_markers("not_under"):
        mode, reason = mark.args
        if mode in os.environ.get("WAL2JSON_HARDENING", "").split():
            pytest.skip(f"not under {mode}: {reason}")


def assert_no_crash(log):
    """No fault of the plugin's ends a process with signal 9, which a test sends on purpose."""
    crashes = log.count("terminating any other active server processes")
    if crashes > log.count("terminated by signal 9"):
        pytest.fail(f"the server crashed:\n{log[-8000:]}", pytrace=False)


@pytest.fixture(scope="session")
def cluster():
    """The cluster that tests share. One that restarts or reconfigures it uses new_cluster."""
    with Cluster(f"statement_timeout = '{PATIENCE}s'") as shared:
        yield shared


@pytest.fixture(autouse=True)
def crash_check(request):
    """Fails a test during which the shared server crashed, even if it saw nothing amiss."""
    if "cluster" not in request.fixturenames:
        yield
        return
    shared = request.getfixturevalue("cluster")
    start = shared.log_size()
    yield
    shared.wait_until_ready()  # by when it has also logged any process that died
    assert_no_crash(shared.log(start))


@pytest.fixture
def new_db(cluster):
    """Takes clauses for CREATE DATABASE, and gives a new database in the shared cluster."""
    with contextlib.ExitStack() as stack:

        def create(clauses=""):
            database = Database(cluster, clauses)
            stack.callback(database.drop)
            return database

        yield create
        cluster.wait_until_ready()


@pytest.fixture
def db(new_db):
    return new_db()


@pytest.fixture
def new_cluster():
    """Takes the arguments of Cluster, and gives one that is removed after the test."""
    with contextlib.ExitStack() as stack:

        def create(*settings, **options):
            own = stack.enter_context(Cluster(*settings, **options))
            stack.callback(lambda: assert_no_crash(own.log()))
            return own

        yield create


@pytest.fixture(params=[1, 2, 3], ids="format_{}".format)
def version(request):
    """Runs the test once for each format."""
    return request.param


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


@pytest.fixture(scope="session")
def command():
    """For a test that runs the wal2json command."""
    assert os.environ.get("WAL2JSON_COMMAND"), "build the target wal2json_command first"


@pytest.fixture
def pipe(db, tmp_path, command):
    return Pipe(db, tmp_path / "a folder/out")


@pytest.fixture(scope="session")
def released_command():
    """The path of the command that our released commit builds."""
    return released_program()


@pytest.fixture(scope="session")
def modules():
    """For a test that loads a library from test/modules."""
    assert library_file("wal2json_faulty").exists(), "build the target test_modules first"


@pytest.fixture(scope="session")
def repack():
    """The path of pg_repack. scripts/test installs it for a server from apt."""
    program = server_program("pg_repack")
    if not program.exists():
        assert not program.is_relative_to("/usr/lib/postgresql"), "install pg_repack first"
        pytest.skip("there is no pg_repack for this server")
    return program


@pytest.fixture
def dump_programs(monkeypatch):
    """The system's may be older than the server."""
    monkeypatch.setenv("PATH", pg_config("--bindir"), prepend=":")
