"""Who may set wal2json.options, and that format 3's settings stay inside the plugin."""

import psycopg2
import pytest
from psycopg2.extras import LogicalReplicationConnection

from support.cluster import ROOT
from support.database import Database
from support.pages import examples
from support.stream import Stream

HIDING = "add-tables=public.none"


@pytest.fixture(params=["preloaded", "loaded on use"])
def owned(request, new_cluster):
    """A database, and a session of its owner in which the library is loaded."""
    preload = ["shared_preload_libraries = 'wal2json'"] if request.param == "preloaded" else []
    db = Database(new_cluster(*preload))
    db.run(f"CREATE ROLE boss REPLICATION CREATEROLE; ALTER DATABASE {db.name} OWNER TO boss")
    session = db.connect()
    session.run("SET SESSION AUTHORIZATION boss; CREATE ROLE underling")
    session.run("SELECT pg_create_logical_replication_slot('own', 'wal2json')")
    return db, session


def stored(db):
    return db.column("SELECT unnest(setconfig) FROM pg_db_role_setting")


def test_only_a_superuser_stores_options_for_others(owned):
    db, boss = owned
    boss.run("SET wal2json.options = %s", HIDING)
    for statement in [
        f"ALTER DATABASE {db.name} SET wal2json.options = '{HIDING}'",
        f"ALTER DATABASE {db.name} SET \"WAL2JSON.Options\" = '{HIDING}'",
        f"ALTER DATABASE {db.name} SET wal2json.options FROM CURRENT",
        f"DO $$ BEGIN ALTER DATABASE {db.name} SET wal2json.options = '{HIDING}'; END $$",
        f"ALTER ROLE underling SET wal2json.options = '{HIDING}'",
        f"ALTER ROLE underling IN DATABASE {db.name} SET wal2json.options = '{HIDING}'",
    ]:
        with pytest.raises(psycopg2.errors.InsufficientPrivilege):
            boss.run(statement)
    assert stored(db) == []

    boss.run("SET wal2json.options = 'format-version=2'")
    assert boss.value("SHOW wal2json.options") == "format-version=2"


def test_only_a_superuser_removes_stored_options(owned):
    db, boss = owned
    db.run(f"ALTER DATABASE {db.name} SET wal2json.options = '{HIDING}'")
    boss.run(f"ALTER DATABASE {db.name} SET work_mem = '5MB'")
    for ending in ["RESET wal2json.options", "SET wal2json.options TO DEFAULT"]:
        with pytest.raises(psycopg2.errors.InsufficientPrivilege):
            boss.run(f"ALTER DATABASE {db.name} {ending}")
    boss.run(f"ALTER DATABASE {db.name} RESET ALL")
    assert stored(db) == [f"wal2json.options={HIDING}"]


@pytest.mark.since(15)
def test_the_right_to_store_options_can_be_granted(owned):
    db, boss = owned
    db.run("GRANT SET ON PARAMETER wal2json.options TO boss")
    boss.run(f"ALTER DATABASE {db.name} SET wal2json.options = '{HIDING}'")
    assert stored(db) == [f"wal2json.options={HIDING}"]


@pytest.mark.parametrize(
    "setting",
    ["include-transaction=off", "include-empty-transaction=off", "batch-size=1MB only-local"],
)
def test_the_last_resort_skips_one_transaction_under_any_setting(db, setting):
    (recipe,) = [
        each.code
        for each in examples(ROOT / "docs/plugin/operations.md")
        if "pg_replication_slot_advance" in each.code and "add-tables" in each.code
    ]
    db.run("CREATE TABLE t (id int)")
    db.run(f"ALTER DATABASE {db.name} SET wal2json.options = '{setting}'")
    db.reconnect()
    slot = db.create_slot()
    for statement in ["INSERT INTO t VALUES (0); DELETE FROM t", "INSERT INTO t VALUES (1)"]:
        db.run(statement)
    db.run("SELECT pg_logical_emit_message(true, 'last', '')")
    with pytest.raises(psycopg2.errors.ObjectNotInPrerequisiteState):
        slot.get(format_version=3, missing_identity="error")

    db.connect().run(recipe.replace("'cdc'", f"'{slot.name}'"))
    records = slot.get(format_version=3, missing_identity="error")
    assert [each["new"] for each in records if each["action"] == "I"] == [{"id": 1}]


def test_format_3_reports_no_setting_to_the_client(db):
    db.run("CREATE TABLE t (span interval, during tstzrange)")
    slot = db.create_slot()
    db.run("INSERT INTO t VALUES ('1 day', '[2026-01-01 00:00+00,)')")
    own = {"TimeZone": "Asia/Tokyo", "DateStyle": "German, DMY", "IntervalStyle": "postgres"}
    connection = psycopg2.connect(
        db.dsn,
        connection_factory=LogicalReplicationConnection,
        options="-c TimeZone=Asia/Tokyo -c DateStyle=German",
    )
    cursor = connection.cursor()
    cursor.start_replication(slot.name, options={"format-version": "3"}, decode=True)
    payloads = []

    def take(message):
        assert {name: connection.get_parameter_status(name) for name in own} == own
        payloads.append(message.payload)
        if '"C"' in message.payload:
            raise psycopg2.extras.StopReplication

    with pytest.raises(psycopg2.extras.StopReplication):
        cursor.consume_stream(take)
    connection.close()
    assert r'"span":"P1D","during":"[\"2026-01-01 00:00:00+00\",)"' in payloads[-2]


def test_the_checks_at_the_start_leave_no_new_names_for_old_rows(db):
    db.run("CREATE SCHEMA a; CREATE TABLE a.t (id int)")
    slot = db.create_slot()
    db.run("INSERT INTO a.t VALUES (1)")
    db.run("ALTER SCHEMA a RENAME TO b")
    with Stream(slot, format_version=3, filter_columns="b.t.id") as stream:
        (row,) = [each for each in stream.records() if each["action"] == "I"]
    assert (row["schema"], row["new"]) == ("a", {"id": 1})
