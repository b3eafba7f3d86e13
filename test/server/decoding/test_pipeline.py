"""The row pipeline, driven by test/modules/pipeline.cpp with tuples that never were in the WAL."""

import json

import pytest

pytestmark = pytest.mark.needs_modules

OLD = """ROW(1, 'tea', 'a secret', '{"a": [1]}')::t"""
NEW = """ROW(2, 'tea', 'another', NULL)::t"""


@pytest.fixture
def db(db):
    db.connect().run("""
        CREATE FUNCTION send_row(anyelement, anyelement, pg_lsn) RETURNS text
            LANGUAGE c AS 'wal2json_faulty';
        CREATE TABLE t (id int PRIMARY KEY, item text, secret text, more jsonb)""")
    return db


def send(db, options, old="NULL::t", new="NULL::t"):
    """In a connection of its own, since the module has its own copy of the plugin."""
    with db.connect() as session:
        session.run("SET wal2json.options = %s", options)
        lines = session.value(f"SELECT send_row({old}, {new}, '1/23')")
    return [json.loads(line) for line in lines.splitlines()]


def test_a_row_goes_through_plan_filters_and_format(db):
    options = "format-version=3 include-lsn filter-columns=public.t.secret"
    _, relation, update, _ = send(db, options, OLD, NEW)
    assert [column["name"] for column in relation["columns"]] == ["id", "item", "more"]
    assert update == {
        "action": "U",
        "lsn": "1/23",
        "schema": "public",
        "table": "t",
        "key": {"id": 1},
        "new": {"id": 2, "item": "tea", "more": None},
    }


@pytest.mark.parametrize("options", ["filter-tables=public.t", "actions=delete"])
def test_a_row_that_is_not_selected_gives_no_record(db, options):
    records = send(db, f"format-version=2 {options}", new=NEW)
    assert [record["action"] for record in records] == ["B", "C"]


@pytest.mark.parametrize("version", [1, 2, 3])
@pytest.mark.parametrize("identity", ["DEFAULT", "FULL"])
def test_the_records_are_those_that_decoding_gives(db, version, identity):
    db.run(f"ALTER TABLE t REPLICA IDENTITY {identity}")
    slot = db.create_slot()
    db.run(f"INSERT INTO t SELECT ({OLD}).*")
    db.run(f"UPDATE t SET (id, item, secret, more) = (SELECT ({NEW}).*)")
    db.run("DELETE FROM t")

    def rows(records):
        return [each for each in records if each.get("action") not in ("B", "C", "R")]

    options = f"format-version={version}"
    sent = send(db, options, new=OLD) + send(db, options, OLD, NEW) + send(db, options, old=NEW)
    assert len(rows(sent)) == 3
    assert rows(sent) == rows(slot.peek(format_version=version))
