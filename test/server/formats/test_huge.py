"""The server's limit of 1 GB for a message. These take minutes, and 4 GB of memory."""

import fcntl
import os
import tempfile
from pathlib import Path

import pytest
from psycopg2.errorcodes import PROGRAM_LIMIT_EXCEEDED

from support.memory import decoding_memory, plugin_memory, process_status
from support.session import error_of
from support.stream import Stream, error_in_stream

pytestmark = pytest.mark.skipif("WAL2JSON_HUGE" not in os.environ, reason="set WAL2JSON_HUGE=1")

MEGABYTE = 2**20
TOO_LONG_ONCE_ESCAPED = "repeat(repeat(chr(1), 1000), 180000)"


@pytest.fixture
def db(db):
    """Tests run side by side, but these take turns for the memory."""
    db.run("SET statement_timeout = '20min'")
    with Path(tempfile.gettempdir(), "huge.lock").open("w") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        yield db


def slot_with_rows(db, count):
    """Each row is a megabyte of JSON. The value is compressed once, and takes little WAL."""
    db.run("CREATE TABLE t (id int, v text); CREATE TABLE seed AS SELECT repeat('x', 1 << 20) v")
    slot = db.create_slot()
    db.run("INSERT INTO t SELECT generate_series(1, %s), v FROM seed", count)
    return slot


def refusal(slot, **options):
    """The same error comes through both interfaces, and leaves the slot where it was."""
    start = slot.confirmed_lsn()
    error = error_of(slot.get, **options)
    assert error_in_stream(slot, **options).message_primary == error.message_primary
    assert slot.confirmed_lsn() == start
    assert error.sqlstate == PROGRAM_LIMIT_EXCEEDED
    return error


def messages_with_rows(stream, count):
    while count > 0:
        data = stream.next_message().data
        count -= data.count(b'"table":"t"')
        yield data


def test_a_transaction_past_the_limit_names_ways_out_that_work(db):
    slot = slot_with_rows(db, 1030)
    error = refusal(slot)
    assert error.message_primary == "transaction is too large for one message"
    assert "wal2json.options" in error.message_hint
    for way_out in [("split-size", "1GB"), ("write-in-chunks", "on"), ("format-version", "2")]:
        assert way_out[0] in error.message_hint
        with Stream(slot, [way_out], decode=False) as stream:
            assert sum(map(len, messages_with_rows(stream, 1030))) > 1030 * MEGABYTE, way_out


@pytest.mark.since(14)  # for pg_log_backend_memory_contexts
def test_two_gigabytes_go_through_in_parts(db):
    with Stream(slot_with_rows(db, 2048), split_size="64MB", decode=False) as stream:
        for part, data in enumerate(messages_with_rows(stream, 2048), start=1):
            assert data[:20].startswith(b'{"part":%d,' % part)
            assert len(data) <= 64 * MEGABYTE
            assert plugin_memory(stream) + decoding_memory(stream) < 100_000_000
        assert part == 33
        # The rest is the server's: a copy of the message that it is sending, and queued changes.
        assert process_status(stream.pid, "VmHWM") < 200 * MEGABYTE


def test_a_value_past_the_limit_is_named(db):
    db.run("CREATE TABLE t (id text, v text)")
    slot = db.create_slot()
    db.run(f"INSERT INTO t VALUES ('kept', {TOO_LONG_ONCE_ESCAPED})")
    for options in [
        {"format_version": 1},
        {"split_size": "64MB"},
        {"format_version": 2},
        {"format_version": 3, "batch_size": "1MB"},
    ]:
        complaint = 'value of column "v" in table "public"."t" is too large for a message'
        assert refusal(slot, **options).message_primary == complaint, options
        assert "kept" in "".join(slot.messages(filter_columns="public.t.v", **options)), options


def test_a_value_that_the_server_cannot_print_is_named(db):
    """The server's own output function meets the limit first, and its error knows of no column."""
    db.run("CREATE TYPE numbers AS (n numeric[]); CREATE TABLE t (v numbers)")
    slot = db.create_slot()
    db.run("INSERT INTO t VALUES (ROW(array_fill(1e131071, ARRAY[8200])))")
    error = error_of(slot.messages, format_version=2)
    assert error.context.startswith('writing column "v" of table "public"."t"')


def test_a_logical_message_past_the_limit_can_be_left_out(db):
    slot = db.create_slot()
    db.run(f"SELECT pg_logical_emit_message(true, 'p', {TOO_LONG_ONCE_ESCAPED})")
    assert refusal(slot, format_version=2).message_primary == "record is too large for a message"
    assert slot.messages(consume=True, filter_msg_prefixes="p")[0] == '{"change":[]}'
