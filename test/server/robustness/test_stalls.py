"""Situations in which a plugin can wait for ever, or fail at one position for good."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.cluster import server_major
from support.database import Database
from support.lsn import parse_lsn
from support.stream import Keepalive, Stream, flush_wal, walsender
from support.wait import PATIENCE, wait_until

# Each format, with the options that make it read the most from the catalog.
DETAILS = {"include_pk": True, "include_default": True}
FORMATS = [{"format_version": 1} | DETAILS, {"format_version": 2} | DETAILS, {"format_version": 3}]

TABLES = """
CREATE TABLE parent (id serial PRIMARY KEY, v text DEFAULT 'none') PARTITION BY RANGE (id);
CREATE TABLE t PARTITION OF parent FOR VALUES FROM (1) TO (MAXVALUE);
CREATE INDEX t_v ON t (v);
INSERT INTO t VALUES (1)"""
LAST_MARK = "SELECT pg_logical_emit_message(true, 'p', '<after>')"


@pytest.fixture
def db(db):
    db.run(TABLES)
    return db


def marks_in(texts):
    """The words of the values written as <word>, which look the same in every format."""
    return re.findall("<(.*?)>", "".join(texts))


def assert_marks(slot, expected):
    """Each reader is new, so nothing that it needs is cached, and a wait for a lock is an error."""
    db = slot.database
    for detailed in FORMATS:
        # What is read for an insert decides what is cached for the update after it.
        plain = {"format_version": detailed["format_version"]}
        for options in (plain, detailed, detailed | {"partition_root": True}):
            with db.cluster.connect(db.name) as reader:
                reader.run("SET lock_timeout = '10s'")
                assert marks_in(slot.messages(session=reader, **options)) == expected, options
        with Stream(slot, **detailed) as stream:
            assert marks_in(stream.texts()) == expected, detailed


@pytest.mark.parametrize(
    "statement",
    [
        pytest.param("CREATE INDEX CONCURRENTLY ON t (v, id)", id="create_index_concurrently"),
        pytest.param("REINDEX TABLE CONCURRENTLY t", id="reindex_concurrently"),
        pytest.param("DROP INDEX CONCURRENTLY t_v", id="drop_index_concurrently"),
        pytest.param(
            "ALTER TABLE parent DETACH PARTITION t CONCURRENTLY",
            id="detach_partition_concurrently",
            marks=pytest.mark.since(14),
        ),
    ],
)
def test_none_around(db, statement):
    """A updates a row, the statement starts and waits for A, C inserts and commits, A commits."""
    slot, a, b = db.create_slot(), db.connect(), db.connect()
    a.run("BEGIN; UPDATE parent SET v = '<a>' WHERE id = 1")
    waiting = b.start(statement)
    db.wait_until_blocked(b)
    db.run("INSERT INTO t VALUES (2, '<c>')")
    a.run("COMMIT")
    waiting.result(PATIENCE)
    db.run("UPDATE t SET v = '<later>' WHERE id = 2")
    assert_marks(slot, ["c", "a", "later"])


@pytest.mark.parametrize(
    "statement",
    ["REINDEX TABLE t", "LOCK TABLE parent, t IN ACCESS EXCLUSIVE MODE"],
    ids=["an_open_reindex", "a_locked_table"],
)
def test_none_behind(db, statement):
    slot = db.create_slot()
    db.run("INSERT INTO t VALUES (2, '<insert>'); UPDATE t SET v = '<update>' WHERE id = 2")
    db.run("DELETE FROM t WHERE id = 2")
    db.connect().run(f"BEGIN; {statement}")
    flush_wal(db)
    assert_marks(slot, ["insert", "update"])


def pings_before_mark(slot, options):
    connection = walsender(slot.database, wal_sender_timeout="2s")
    late_filter = {"filter_tables": "public.t", "early_filter": False}
    with Stream(slot, connection=connection, **late_filter, **options) as stream:
        pings = 0
        while True:
            event = stream.next_event()
            if isinstance(event, Keepalive):
                pings += event.reply_requested
            elif marks_in([event.data]):
                return pings


def test_a_filtered_transaction_outlasts_the_sender_timeout(db, modules):
    """wal2json_slow spends a millisecond or more on each change, so this takes three seconds."""
    slots = [db.create_slot("wal2json_slow") for _ in FORMATS]
    db.run("INSERT INTO t SELECT generate_series(2, 3000)")
    db.run(LAST_MARK)
    with ThreadPoolExecutor(len(slots)) as readers:
        assert min(readers.map(pings_before_mark, slots, FORMATS)) >= 2


def synchronous_stream(slot, options):
    connection = walsender(slot.database, application_name="consumer", synchronous_commit="on")
    return Stream(slot, connection=connection, **options)


def read_while_committing(db, options, statement):
    """What the consumer reads until the statement, whose commit waits for it, has returned."""
    slot, texts = db.create_slot(), []
    commit = db.connect().start(f"SET synchronous_commit = on; {statement}")
    waiting = "SELECT FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
    wait_until("the commit to wait for the consumer", lambda: db.run(waiting))

    def has_returned():
        while event := stream.next_event(timeout=0.001):
            if isinstance(event, Keepalive):
                stream.acknowledge(event.wal_end, wait=False)
            else:
                texts.append(event.data)
        return commit.done()

    with synchronous_stream(slot, options) as stream:
        wait_until("the commit to return", has_returned)
    commit.result()
    return texts


def assert_keepalive_in_backlog(db, options):
    """Behind a backlog the walsender is never idle, so only the plugin can prompt a keepalive."""
    slot = db.create_slot()
    skipped = db.value("UPDATE t SET v = '<hidden>' RETURNING pg_current_wal_insert_lsn()")
    db.run(LAST_MARK)
    flush_wal(db)
    reported = 0
    with synchronous_stream(slot, options) as stream:
        while isinstance(event := stream.next_event(), Keepalive):
            reported = event.wal_end
    assert reported > parse_lsn(skipped)


def test_a_synchronous_consumer_never_holds_up_a_commit(new_cluster):
    # Only the walsender and the writer take part; the statements that set the test up do not wait.
    db = Database(new_cluster("synchronous_standby_names = consumer", "synchronous_commit = local"))
    db.run(TABLES)
    for options in FORMATS:
        reindexing = "BEGIN; UPDATE t SET v = '<a>'; REINDEX TABLE t; COMMIT"
        assert marks_in(read_while_committing(db, options, reindexing)) == ["a"], options

        skipping = options | {"filter_tables": "public.t", "include_empty_transaction": False}
        assert read_while_committing(db, skipping, "UPDATE t SET v = '<hidden>'") == [], options
        if server_major() >= 15:
            assert_keepalive_in_backlog(db, skipping)
