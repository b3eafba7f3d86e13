"""The ways in which a consumer gets changes: SQL, the replication protocol and pg_recvlogical."""

import pytest

from support.cluster import run, server_program
from support.database import Database
from support.lsn import lsn_text, parse_lsn
from support.session import error_of
from support.stream import Stream, error_in_stream, flush_wal

TABLE = "CREATE TABLE t (id int PRIMARY KEY)"
ROWS_ONLY = {"format_version": 2, "include_transaction": False}


@pytest.fixture
def slot(db):
    db.run(TABLE)
    return db.create_slot()


def insert(db, number):
    """Returns a position past the commit."""
    db.run("INSERT INTO t VALUES (%s)", number)
    return parse_lsn(flush_wal(db))


def inserted(*numbers):
    return [
        '{"action":"I","schema":"public","table":"t",'
        f'"columns":[{{"name":"id","type":"integer","value":{number}}}]}}'
        for number in numbers
    ]


def test_peek_leaves_what_get_consumes(db, slot):
    insert(db, 1)
    assert slot.messages(**ROWS_ONLY) == inserted(1)
    assert slot.messages(binary=True, **ROWS_ONLY) == [text.encode() for text in inserted(1)]
    assert slot.messages(consume=True, **ROWS_ONLY) == inserted(1)
    assert slot.messages(consume=True, **ROWS_ONLY) == []


def test_stream_resumes_after_what_was_acknowledged(db, slot):
    first, second = insert(db, 1), insert(db, 2)
    with Stream(slot, **ROWS_ONLY) as stream:
        assert stream.texts(second) == inserted(1, 2)
        stream.acknowledge(first, wait=False)
        stream.stop()
        assert slot.confirmed_lsn() == first
    with Stream(slot, **ROWS_ONLY) as stream:
        assert stream.texts(second) == inserted(2)


def test_stream_starts_where_the_client_asks(db, slot):
    with Stream(slot, start=insert(db, 1), **ROWS_ONLY) as stream:
        insert(db, 2)
        assert [stream.next_message().data] == inserted(2)


def test_bad_option_consumes_nothing(db, slot):
    insert(db, 1)
    assert "no-such-option" in error_of(slot.get, no_such_option=1).message_primary
    assert "no-such-option" in error_in_stream(slot, no_such_option=1).message_primary
    assert slot.messages(consume=True, **ROWS_ONLY) == inserted(1)


def test_pg_recvlogical_creates_a_slot_and_writes_a_line_for_each_message(db):
    db.run(TABLE)
    command = [server_program("pg_recvlogical"), "-d", db.dsn, "--slot=smoke"]
    run(*command, "--create-slot", "-P", "wal2json")
    insert(db, 1)
    command += ["--start", "--no-loop", f"--endpos={lsn_text(insert(db, 2))}", "--file=-"]
    printed = run(*command, "-o", "format-version=2", "-o", "include-transaction=off")
    assert printed.split("\n") == inserted(1, 2)


def test_changes_survive_a_restart_and_a_crash(new_cluster):
    db = Database(new_cluster())
    db.run(TABLE)
    slot = db.create_slot()
    insert(db, 1)
    db.cluster.restart()
    db.reconnect()
    insert(db, 2)
    db.cluster.crash()
    db.cluster.start()
    db.reconnect()
    assert "automatic recovery in progress" in db.cluster.log()
    assert slot.messages(consume=True, **ROWS_ONLY) == inserted(1, 2)
