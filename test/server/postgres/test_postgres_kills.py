"""A second database stays equal through kills of the command and of both servers."""

import contextlib
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from psycopg2 import errors

from soak.command import STORIES, Story
from soak.postgres import SecondDatabase
from support.chance import EFFORT
from support.database import Database
from support.move import Move, contents
from support.wait import wait_until

pytestmark = pytest.mark.usefixtures("command")

SHOP = Path(__file__).with_name("shop.sql").read_text()

SCHEMA_CHANGES = [
    "ALTER TABLE customers ADD credit numeric DEFAULT 0.12345678901234567890, ADD plain int",
    "TRUNCATE carts CASCADE",
    "ALTER TABLE orders ADD extra jsonb DEFAULT 'null', ADD history status[] DEFAULT '{new}'",
    """ALTER TABLE customers RENAME credit TO spare; ALTER TABLE customers RENAME plain TO credit;
       ALTER TABLE customers RENAME spare TO plain""",
    "TRUNCATE orders_1",
    "ALTER TABLE orders DROP extra, ADD extra timestamptz DEFAULT now()",
    'ALTER TABLE "Shop %s"."page {views}" ADD "it\'s" json DEFAULT \' [1]\'',
    "ALTER TABLE customers DROP credit, ALTER initial DROP EXPRESSION",
    "ALTER TYPE status RENAME VALUE 'paid' TO 'settled'",
    "ALTER TABLE carts ADD luck float8 DEFAULT random(), ALTER id TYPE bigint",
]


def trade(session, chance, stop):
    while not stop.wait(0.03):
        calls = [f"CALL trade({chance.randrange(12)})" for _ in range(chance.randint(1, 3))]
        with contextlib.suppress(errors.DeadlockDetected, errors.SerializationFailure):
            session.run(";".join(calls))


def change_schema(database, statement):
    def went_through():
        with contextlib.suppress(errors.DeadlockDetected):
            return database.run(statement) == []

    wait_until(statement, went_through)


@pytest.mark.parametrize("setting", ["plain", "changing_options"])
def test_the_random_story_ends_equal(new_cluster, chance, setting):
    target = SecondDatabase(Database(new_cluster()))
    counts = Story(Database(new_cluster()), chance, STORIES[setting], target).run(EFFORT, "rows")
    assert counts["target_killed"] > 0
    assert counts["rows"] > 0


@pytest.mark.parametrize("flags", [[], ["--whole-schema"]], ids=["tables", "whole_schema"])
def test_a_shop_stays_equal_through_kills_and_schema_changes(move, chance, flags):
    source = move.source
    source.run(SHOP)
    for database, style in [(source, "'SQL, DMY'"), (move.target, "'SQL, MDY'")]:
        database.run(f"ALTER DATABASE {database.name} SET DateStyle = {style}")
        database.run(f"ALTER DATABASE {database.name} SET extra_float_digits = -5")
    source.run(f"ALTER DATABASE {source.name} SET deadlock_timeout = '50ms'")
    source.run("SET deadlock_timeout = '50ms'")
    source.run(";".join(f"CALL trade({choice % 12})" for choice in range(120)))

    def kill_soon(longest):
        with move.start(*flags) as run:
            time.sleep(chance.uniform(0, longest))
            assert run.process.poll() is None
        assert "set aside" not in run.messages

    stop = threading.Event()
    with ThreadPoolExecutor() as pool, contextlib.ExitStack() as stack:
        stack.callback(stop.set)
        writers = [
            pool.submit(trade, source.connect(), random.Random(chance.random()), stop)
            for _ in range(2)
        ]
        for _ in range(4):  # these land before, during or after the copy
            kill_soon(0.8)
        move.run(*flags)
        for statement in SCHEMA_CHANGES:
            change_schema(source, statement)
            for _ in range(EFFORT):
                kill_soon(0.4)
    for writer in writers:
        writer.result()

    source.run(";".join(f"CALL trade({choice})" for choice in (0, 2, 8, 9)))
    move.run(*flags)
    assert move.assert_equal() == []
    assert move.verify(*flags)["objects"] == []
    assert all(rows for _, rows in contents(source).values())


def test_kills_while_the_indexes_are_restored_repeat_no_change(move):
    """The restore commits by itself, and each later start has a backlog."""
    move.source.run(
        """CREATE TABLE t (id serial); INSERT INTO t DEFAULT VALUES;
           CREATE FUNCTION held(id int) RETURNS int IMMUTABLE LANGUAGE plpgsql
             AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN id; END';
           CREATE INDEX ON t (held(id))"""
    )
    holder = move.target.connect()
    holder.run("SELECT pg_advisory_lock(1)")
    waiters = """FROM pg_stat_activity
                 WHERE datname = current_database() AND wait_event = 'advisory'"""
    for _ in range(3):
        with move.start("--whole-schema") as run:
            move.wait_until(run, f"EXISTS (SELECT {waiters} AND query ~ 'CREATE INDEX')")
        move.target.run(f"SELECT pg_terminate_backend(pid) {waiters}")
        move.source.run("INSERT INTO t DEFAULT VALUES")
    holder.run("SELECT pg_advisory_unlock(1)")
    assert move.copies("--whole-schema") == []
    move.assert_equal()


def test_a_restart_of_the_target_and_a_deadlock_there_are_retried(db, new_cluster):
    move = Move(db, Database(new_cluster("deadlock_timeout = '200ms'")))
    db.run("CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t VALUES (1, 0), (2, 0)")
    with move.start() as run:
        run.wait_until_streaming()
        move.target.cluster.restart()
        move.target.reconnect()
        db.run("UPDATE t SET v = 1")
        move.wait_until(run, "(SELECT sum(v) FROM t) = 2")

        other = move.target.connect()
        other.run("SET deadlock_timeout = '1min'; BEGIN; SELECT FROM t WHERE id = 2 FOR UPDATE")
        other.run("SELECT FROM wal2json.state FOR UPDATE")
        db.run("UPDATE t SET v = 2 WHERE id = 1")
        move.wait_until(run, "EXISTS (SELECT FROM pg_locks WHERE NOT granted)")
        other.run("LOCK t; COMMIT")
        move.wait_until(run, "(SELECT sum(v) FROM t) = 3")
    assert "set aside" not in run.messages


def test_a_target_that_has_lost_commits_is_noticed(db, new_cluster):
    cluster, backup = new_cluster(), new_cluster()
    move = Move(db, Database(cluster))
    db.run("CREATE TABLE t (id int PRIMARY KEY)")
    move.run()
    backup.take_data_of(cluster)
    db.run("INSERT INTO t VALUES (1)")
    move.run()
    cluster.take_data_of(backup)
    assert "the destination has lost commits" in move.run(status=1)


def test_an_unlogged_table_that_a_crash_has_emptied_is_copied_again(db, new_cluster):
    move = Move(db, Database(new_cluster()))
    db.run("CREATE TABLE t AS SELECT 1 AS id; CREATE TABLE u AS SELECT 1 AS id")
    move.target.run("CREATE UNLOGGED TABLE t (id int)")
    move.run()
    move.target.cluster.crash()
    move.target.cluster.start()
    assert move.copies() == ["t"]
    assert move.verify()["equal"]
