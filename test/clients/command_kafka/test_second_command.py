"""A second command with the same prefix cannot disturb one that is at work."""

import signal

from confluent_kafka import Producer

from pipe import PERMANENT, SLOWLY, TRANSIENT, Pipe
from support.cluster import Cluster
from support.command import wal2json
from support.database import Database
from support.wait import PATIENCE, wait_until


def assert_undisturbed(first, pipe, count):
    pipe.insert(count, count)
    first.wait_until("the rows", lambda: pipe.committed_rows() == count)
    assert first.stop() == 0
    assert "trying again" not in first.messages
    assert pipe.ids() == [*range(1, count + 1)]


def test_only_a_mistaken_newcomer_fails(db, new_db, broker, pipe):
    stranger = Pipe(new_db(), broker)  # on a clone, as the tests' clusters are
    stranger.prefix = pipe.prefix
    with pipe.start() as first:
        first.wait_until_streaming()
        assert 'not from slot "other"' in pipe.run(slot="other", status=PERMANENT)
        assert "not format debezium" in pipe.run("--format=debezium", status=PERMANENT)
        assert "nothing was started" in pipe.run("-o", "add-tables=public.typo", status=PERMANENT)
        assert "no longer exists" in stranger.run(status=PERMANENT)
        assert "is being read" in pipe.run(status=TRANSIENT)
        assert_undisturbed(first, pipe, 1)
    assert db.column("SELECT slot_name FROM pg_replication_slots") == ["s"]


def test_a_newcomer_fails_during_a_copy_too(pipe, proxy):
    count = 2000
    pipe.insert(1, count, width=8000)
    with pipe.start(*SLOWLY, "--piece-size=100kB") as first:
        with proxy.slowed():
            first.wait_until("a part of the copy", pipe.committed_rows)
            assert 'not from slot "other"' in pipe.run(slot="other", status=PERMANENT)
            assert "is being read" in pipe.run(status=TRANSIENT)
            assert "copied" not in first.messages
        assert_undisturbed(first, pipe, count + 1)


def test_a_newcomer_fails_before_the_writers_first_commit_too(db, pipe):
    db.run("SELECT pg_create_logical_replication_slot('other', 'wal2json')")
    db.run("BEGIN; INSERT INTO t VALUES (1)")
    with pipe.start() as first:
        first.wait_for_message("the new slot waits")
        assert "another wal2json is writing" in pipe.run(slot="other", status=PERMANENT)
        db.run("COMMIT")
        assert_undisturbed(first, pipe, 2)


def test_a_newcomer_fails_on_a_clone_that_has_the_slot(broker):
    with Cluster() as original, Cluster() as clone:
        pipe = Pipe(db := Database(original), broker)
        pipe.prefix = "cloned"
        pipe.run()
        clone.take_data_of(original)
        db.reconnect()
        with pipe.start() as first:
            first.wait_until_streaming()
            mistaken = pipe.arguments("-d", clone.dsn(db.name))
            assert "another wal2json is writing" in wal2json(*mistaken, status=PERMANENT).stderr
            assert_undisturbed(first, pipe, 1)


def test_a_writer_goes_on_if_the_one_that_fenced_it_has_written_nothing(broker, pipe):
    """As when two start at the same moment."""
    with pipe.start() as first:
        first.wait_until_streaming()
        identity = {"transactional.id": f"wal2json-{pipe.prefix}"}
        Producer({"bootstrap.servers": broker.address, **identity}).init_transactions(PATIENCE)
        pipe.insert(1, 1)
        first.wait_until("the row", pipe.committed_rows)
        assert first.stop() == 0
    assert pipe.ids() == [1]


def test_a_writer_that_was_replaced_while_it_hung_is_fenced(db, pipe):
    with pipe.start() as first:
        first.wait_until_streaming()
        first.process.send_signal(signal.SIGSTOP)
        theirs = "FROM pg_stat_activity WHERE application_name = 'wal2json'"
        db.run(f"SELECT pg_terminate_backend(pid) {theirs}")
        wait_until("its connections to end", lambda: db.value(f"SELECT count(*) = 0 {theirs}"))
        with pipe.start() as second:
            second.wait_until_streaming()
            first.process.send_signal(signal.SIGCONT)
            assert first.wait() == PERMANENT
            assert "fenced" in first.messages
            assert_undisturbed(second, pipe, 1)
