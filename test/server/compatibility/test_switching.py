"""A half-read slot goes from Debian's wal2json to ours and back, as the manual says."""

import json

import psycopg2
import pytest

from support.cluster import ROOT
from support.database import Database
from support.libraries import ORACLE, library_file
from support.pages import examples
from support.stream import Stream, parse_lsn
from support.wait import wait_until

OURS = library_file("wal2json")
DEBIANS = library_file(ORACLE)

needs_debians = pytest.mark.usefixtures("oracle")


def loaded(session):
    session.run("LOAD 'wal2json'")
    has_our_setting = session.run("SELECT 1 FROM pg_settings WHERE name = 'wal2json.options'")
    return OURS if has_our_setting else DEBIANS


def step_with(words):
    (code,) = (e.code for e in examples(ROOT / "docs/plugin/migrating.md") if words in e.code)
    return code


def read_with_sql(slot, end, version):
    get = "SELECT data FROM pg_logical_slot_get_changes(%s, %s, NULL, VARIADIC %s)"
    options = ["format-version", version, "include-lsn", "on"]
    return slot.database.connect().column(get, slot.name, end, options)


def read_by_streaming(slot, end, version):
    """Hangs up after the commit that ends there, with later messages already on their way."""
    messages = []
    with Stream(slot, format_version=version, include_lsn=True) as stream:
        for message in stream:
            messages.append(message.data)
            record = json.loads(message.data)
            if record.get("action") != "B" and record.get("nextlsn") == end:
                break
        stream.acknowledge(parse_lsn(end))
    return messages


def inserted_ids(messages):
    for record in map(json.loads, messages):
        yield from (c["columnvalues"][0] for c in record.get("change", []) if c["kind"] == "insert")
        if record.get("action") == "I":
            yield record["columns"][0]["value"]


@pytest.fixture
def db(cluster):
    """A database in the shared cluster, which gets our library back afterwards."""
    database = Database(cluster)
    yield database
    cluster.install(OURS)
    database.drop()


@needs_debians
@pytest.mark.parametrize("version", ["1", "2"])
@pytest.mark.parametrize("read", [read_with_sql, read_by_streaming])
def test_a_slot_carries_on_with_no_gap_or_repeat(db, read, version):
    db.cluster.install(DEBIANS)
    db.run("CREATE TABLE t (id int PRIMARY KEY, note text); CREATE TABLE late (id int)")
    slot, witness = db.create_slot(), db.create_slot()

    # All is written first, so each plugin is left a backlog. Row 0 is in a transaction that begins
    # in the first one's part of the WAL, and commits in the last one's.
    straddler = db.connect()
    straddler.run("BEGIN; INSERT INTO late VALUES (0)")
    last_commit = "SELECT max(lsn) FROM pg_logical_slot_peek_changes(%s, NULL, NULL)"
    ends = []
    for part in range(3):
        for row in range(part * 10 + 1, part * 10 + 11):
            db.run("INSERT INTO t VALUES (%s, 'a \"note\"')", row)
        db.run(f"ALTER TABLE t ADD added_{part} numeric DEFAULT 1.50")
        db.run("UPDATE t SET note = NULL WHERE id % 5 = 1; DELETE FROM t WHERE id % 10 = 2")
        if part == 2:
            straddler.run("COMMIT")
        ends.append(db.value(last_commit, witness.name))
    unswitched = read(witness, ends[-1], version)

    parts = []
    for library, end in zip([DEBIANS, OURS, DEBIANS], ends, strict=True):
        db.cluster.install(library)
        assert loaded(db.connect()) == library
        parts.append(read(slot, end, version))

    assert [list(inserted_ids(part)) for part in parts] == [
        [*range(1, 11)],
        [*range(11, 21)],
        [*range(21, 31), 0],
    ]
    assert [message for part in parts for message in part] == unswitched


@needs_debians
def test_a_connection_keeps_the_library_that_it_loaded(db):
    db.cluster.install(DEBIANS)
    db.run("CREATE TABLE t (id int PRIMARY KEY)")
    slot = db.create_slot()
    db.cluster.install(OURS)
    db.run("INSERT INTO t VALUES (1)")

    assert loaded(db) == DEBIANS
    assert list(inserted_ids(slot.messages())) == [1]
    assert loaded(db.connect()) == OURS


def test_a_stream_is_cut_and_gets_again_what_it_had_not_acknowledged(db):
    db.run("CREATE TABLE t (id int PRIMARY KEY)")
    slot, idle_slot = db.create_slot(), db.create_slot()
    with Stream(slot, format_version=2) as stream:
        db.run("INSERT INTO t VALUES (1)")
        db.run("INSERT INTO t VALUES (2)")
        messages = stream.messages()
        assert list(inserted_ids(message.data for message in messages)) == [1, 2]
        stream.acknowledge(next(m.lsn for m in messages if json.loads(m.data)["action"] == "C"))

        db.run(step_with("pg_terminate_backend"))
        running = "SELECT FROM pg_stat_activity WHERE pid = %s"
        wait_until("the walsender to end", lambda: not db.run(running, stream.pid))
        with pytest.raises(psycopg2.Error):
            stream.messages()

    with Stream(slot, format_version=2) as stream:
        assert list(inserted_ids(message.data for message in stream)) == [2]
    assert list(inserted_ids(idle_slot.messages())) == [1, 2]


def test_a_slot_waits_until_the_plugin_is_allowed(new_cluster):
    db = Database(new_cluster())
    show = "SELECT current_setting('output_plugin_libraries', true)"
    if db.value(show) is None:
        pytest.skip("this server loads any plugin")
    db.run("CREATE TABLE t (id int PRIMARY KEY)")
    slot = db.create_slot()
    db.run("INSERT INTO t VALUES (1)")

    db.run("ALTER SYSTEM SET output_plugin_libraries = pgoutput")
    db.cluster.restart()
    db.reconnect()
    with pytest.raises(psycopg2.Error, match='library "wal2json"'):
        slot.get()

    for statement in step_with("ALTER SYSTEM").splitlines():
        db.run(statement)
    wait_until("the reload", lambda: "wal2json" in db.value(show))
    assert list(inserted_ids(slot.messages())) == [1]
