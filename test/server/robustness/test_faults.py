"""Whatever cuts decoding short is an ordinary error.

The server lives, the slot keeps its changes, and the connection keeps no memory.
"""

import itertools
import re
from pathlib import Path

import psycopg2.errors
import pytest
from psycopg2.errorcodes import FEATURE_NOT_SUPPORTED, QUERY_CANCELED, STATEMENT_TOO_COMPLEX

from support.cluster import server_major
from support.memory import process_status
from support.session import error_of
from support.stream import Stream, error_in_stream, flush_wal
from support.wait import PATIENCE, wait_until

WRITING_V = 'writing column "v" of table "public"."t"'
GET = "SELECT pg_logical_slot_get_changes(%s, NULL, NULL, 'format-version', %s::text)"


def create_type(db, name, like, output):
    """A type stored like another, whose output function is one of the server's with another job."""
    internal = "LANGUAGE internal IMMUTABLE STRICT"
    db.run(f"""
        CREATE TYPE {name};
        CREATE FUNCTION {name}_in(cstring) RETURNS {name} {internal} AS '{like}in';
        CREATE FUNCTION {name}_out({name}) RETURNS cstring {internal} AS '{output}';
        CREATE TYPE {name} (LIKE = {like}, INPUT = {name}_in, OUTPUT = {name}_out)""")


@pytest.fixture
def db(db):
    create_type(db, "raising", "text", "any_out")
    create_type(db, "sleeping", "float8", "pg_sleep")
    return db


@pytest.fixture
def faulty_slot(db, modules):
    """Makes a slot for the plugin as test/modules/faulty.cpp builds it."""
    db.run("""
        CREATE FUNCTION fail_allocation(bigint) RETURNS bool LANGUAGE c AS 'wal2json_faulty';
        CREATE FUNCTION cancel_at_size(bigint) RETURNS void LANGUAGE c AS 'wal2json_faulty';
        CREATE FUNCTION largest_allocation() RETURNS bigint LANGUAGE c AS 'wal2json_faulty'""")
    return lambda: db.create_slot("wal2json_faulty")


class Trouble:
    """A slot in which a value lies between other rows, so that a message is half written."""

    def __init__(self, db, kind, value):
        db.run(f"CREATE TABLE t (id text PRIMARY KEY, v {kind})")
        self.slot = db.create_slot()
        db.run(f"INSERT INTO t VALUES ('before', NULL), ('at', {value}), ('after', NULL)")
        self._start = self.slot.confirmed_lsn()

    def assert_nothing_is_lost(self, version):
        assert self.slot.confirmed_lsn() == self._start
        rest = self.slot.messages(consume=True, format_version=version, filter_columns="public.t.v")
        assert re.search('"before".*"at".*"after"', "".join(rest))


def assert_error(error, sqlstate):
    assert (error.severity, error.sqlstate) == ("ERROR", sqlstate), error.message_primary
    assert WRITING_V in error.context


def cancel_once_asleep(db, pid):
    is_asleep = "SELECT FROM pg_stat_activity WHERE pid = %s AND wait_event = 'PgSleep'"
    observer = db.connect()
    wait_until("the output function to sleep", lambda: observer.run(is_asleep, pid))
    observer.run("SELECT pg_cancel_backend(%s)", pid)


def test_an_output_function_raises(db, version):
    trouble = Trouble(db, "raising", "'x'")
    settings = "SELECT name, setting FROM pg_settings ORDER BY name"
    before = db.run(settings)
    assert_error(error_of(trouble.slot.get, format_version=version), FEATURE_NOT_SUPPORTED)
    assert db.run(settings) == before

    assert_error(error_in_stream(trouble.slot, format_version=version), FEATURE_NOT_SUPPORTED)
    trouble.assert_nothing_is_lost(version)


def test_cancel(db, version):
    trouble = Trouble(db, "sleeping", "'1e6'")
    reading = db.session.start(GET, trouble.slot.name, version)
    cancel_once_asleep(db, db.session.pid)
    assert_error(error_of(reading.result, PATIENCE), QUERY_CANCELED)

    with Stream(trouble.slot, format_version=version) as stream:
        cancel_once_asleep(db, stream.pid)
        assert_error(error_of(stream.messages), QUERY_CANCELED)
    trouble.assert_nothing_is_lost(version)


def test_statement_timeout(db, version):
    """On a busy machine the time can run out before the value is reached, so it is raised."""
    trouble = Trouble(db, "sleeping", "'1e6'")
    for limit in (25 * 2**power for power in range(12)):
        sql = f"SET LOCAL statement_timeout = {limit}; {GET}"
        error = error_of(db.run, sql, trouble.slot.name, version)
        assert error.message_primary == "canceling statement due to statement timeout"
        if WRITING_V in (error.context or ""):
            break
    assert_error(error, QUERY_CANCELED)
    trouble.assert_nothing_is_lost(version)


HUGE_VALUES = {
    "text": "repeat(chr(1), 3000000)",
    "bytea": "convert_to(repeat('x', 8000000), 'UTF8')",
    "json": "to_json(repeat(chr(1), 2000000))",
    "jsonb": "to_jsonb(repeat(chr(1), 3000000))",
    "numeric[]": "array_fill(1e10000, ARRAY[2000])",
}


def test_cancel_is_prompt_inside_a_huge_value(db, faulty_slot, version):
    """The plugin's buffers grow with the value, so their size shows how far it got."""
    slot, size = faulty_slot(), 2**20
    for kind, value in HUGE_VALUES.items():
        db.run(f"CREATE TABLE t (v {kind}); INSERT INTO t VALUES ({value}); DROP TABLE t")
        db.run("SELECT cancel_at_size(%s)", size)
        assert_error(error_of(slot.get, format_version=version), QUERY_CANCELED)
        assert db.value("SELECT largest_allocation()") < 4 * size, kind
        slot.advance(flush_wal(db))


def test_deep_jsonb_needs_no_stack(db, version):
    deep = "[" * 3000 + "]" * 3000
    trouble = Trouble(db, "jsonb", f"'{deep}'")
    db.run("SET max_stack_depth = '100kB'")
    assert deep in "".join(trouble.slot.messages(format_version=version))


def test_deep_values_meet_the_stack_check(db, version):
    types, value = ["CREATE DOMAIN c0 AS int"], "1"
    for level in range(1, 801):
        types.append(f"CREATE TYPE c{level} AS (f c{level - 1})")
        value = f"ROW({value})::c{level}"
    db.run(";".join(types))
    db.run("SET max_stack_depth = '6MB'")  # An unoptimized server needs it to parse the value.
    trouble = Trouble(db, "c800", value)
    db.run("SET max_stack_depth = '100kB'")
    assert error_of(trouble.slot.get, format_version=version).sqlstate == STATEMENT_TOO_COMPLEX
    trouble.assert_nothing_is_lost(version)


def test_array_faults_deep_types_meet_the_stack_check(db):
    """Through domains, arrays nest without limit."""
    domains = (f"CREATE DOMAIN d{level + 1} AS d{level}[];" for level in range(1000))
    db.run(f"CREATE DOMAIN d0 AS int; {''.join(domains)} CREATE TABLE t (v d1000)")
    slot = db.create_slot()
    db.run("INSERT INTO t VALUES ('{}'); SET max_stack_depth = '100kB'")
    assert error_of(slot.get).sqlstate == STATEMENT_TOO_COMPLEX
    db.run("RESET max_stack_depth")
    assert '"columnvalues":["{}"]' in slot.messages(consume=True)[0]


def test_each_allocation_fails(db, faulty_slot, version):
    db.run(f"""
        CREATE TYPE mood AS ENUM ('calm');
        CREATE TYPE pair AS (n int, moods mood[]);
        CREATE TABLE root (id serial PRIMARY KEY, m mood DEFAULT 'calm', p pair, j jsonb, i inet,
                           secret text, big text) PARTITION BY RANGE (id);
        CREATE TABLE t PARTITION OF root DEFAULT;
        ALTER TABLE root ADD late text DEFAULT 'late';
        CREATE PUBLICATION p FOR TABLE t {"WHERE (id > 0)" if server_major() >= 15 else ""}""")
    slot = faulty_slot()
    db.run("""
        INSERT INTO t (p, j, i, big) VALUES ('(1,{calm})', '{"a":[1]}', '::1', repeat('é', 9000));
        ALTER TYPE mood RENAME VALUE 'calm' TO 'still';
        UPDATE t SET id = 2;
        TRUNCATE t;
        SELECT pg_logical_emit_message(true, 'p', repeat('m', 50000))""")
    db.run("SET wal2json.options = 'include-pk include-default split-size=1kB batch-size=1kB'")
    options = {
        "format_version": version,
        "add_tables": "public.r*, public.t",
        "filter_columns": "public.t.secret",
        "add_msg_prefixes": "p",
        "publication_names": "p",
        "partition_root": True,
        "include_timestamp": True,
    }
    expected = slot.rows(**options)
    assert any("still" in row.data for row in expected)

    for allocation in itertools.count(1):
        db.run("SELECT fail_allocation(%s)", allocation)
        try:
            rows = slot.rows(consume=True, **options)
        except psycopg2.errors.OutOfMemory:
            continue
        break
    assert rows == expected
    assert db.value("SELECT fail_allocation(0)"), "a failure went unreported"
    assert allocation > 100


@pytest.mark.not_under("sanitizers", "they hold on to freed memory")
@pytest.mark.not_under("assertions", "10,000 runs would take too long")
def test_repeated_faults_leave_nothing_behind(db, faulty_slot):
    db.run("CREATE TABLE t (id serial PRIMARY KEY, v raising)")
    slot = faulty_slot()
    db.run("INSERT INTO t (v) VALUES (NULL), ('x'); SET log_min_error_statement = panic")
    db.run("SET log_min_messages = fatal")

    def fail(calls):
        """In turn: the output function, an allocation, a cancel, and an option that is refused."""
        for call in range(calls):
            options = {"add_tables": "public.t, elsewhere.with_a_long_name_*"}
            match call % 4:
                case 1:
                    db.run("SELECT fail_allocation(%s)", 1 + call // 4 % 41)
                case 2:
                    db.run("SELECT fail_allocation(0), cancel_at_size(1)")
                case 3:
                    options["filter_tables"] = "no_schema"
            error_of(slot.get, format_version=1 + call % 3, **options)
        open_files = list(Path(f"/proc/{db.session.pid}/fd").iterdir())
        return process_status(db.session.pid, "RssAnon"), len(open_files)

    memory, files = fail(500)
    later_memory, later_files = fail(10_000)
    # The smallest allocation, left behind by every call, would come to twice this.
    assert later_memory <= memory + 160_000
    assert later_files <= files
    assert len(slot.get(filter_columns="public.t.v")) == 1
