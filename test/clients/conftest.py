import contextlib
import itertools

import pytest

from broker import running_broker
from programs import Program
from support.cluster import Cluster
from support.database import Database


@pytest.fixture
def new_db():
    """Gives a database in a cluster of its own, which listens on loopback and may be restarted."""
    with contextlib.ExitStack() as stack:
        yield lambda: Database(stack.enter_context(Cluster(tcp=True)))


@pytest.fixture
def db(new_db):
    return new_db()


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with running_broker(tmp_path_factory.mktemp("kafka")) as running:
        yield running


@pytest.fixture
def start(tmp_path):
    """Starts a Program, which is killed after the test."""
    numbers = itertools.count(1)
    with contextlib.ExitStack() as stack:

        def start_program(*command):
            program = Program(command, tmp_path / f"output-{next(numbers)}")
            stack.callback(program.kill)
            return program

        yield start_program
