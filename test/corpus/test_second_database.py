"""A second database follows PostgreSQL's own regression suite."""

import contextlib

from support.cluster import Cluster
from support.corpus import Corpus
from support.database import Database
from support.move import Move

LEAST_TABLES = 200

# These have base types that the suite makes in C, and no description can bring one of those.
SET_ASIDE = {"city": "city_budget", "ec1": "int8alias1", "ec2": "int8alias1"}


def test_verify_finds_it_equal():
    with Cluster() as source, Cluster() as target, contextlib.ExitStack() as stack:
        started = []

        def start(database):
            move = Move(database, Database(target))
            run = stack.enter_context(move.start())
            run.wait_until_streaming()
            started.append((move, run))

        Corpus(source, start)
        ((move, run),) = started
        assert run.stop() == 0
        move.source.run("CREATE EXTENSION IF NOT EXISTS wal2json")
        for _ in range(2):  # the second run copies what the first has set aside
            print(move.run(status=None, timeout=600))
        tables = move.verify(status=None, timeout=600)["tables"]
    assert {table["table"]: table["cause"] for table in tables if not table["equal"]} == {
        table: f'it is set aside: type "public.{type_}" does not exist'
        for table, type_ in SET_ASIDE.items()
    }
    assert len(tables) > LEAST_TABLES
