"""An error at a change says which change it is, and how to get past it."""

import re

import pytest

from support.hash_key import set_hash_key
from support.session import error_of

# Its output function refuses every value.
BROKEN = """
    CREATE TYPE broken;
    CREATE FUNCTION broken_in(cstring) RETURNS broken LANGUAGE internal STRICT AS 'int4in';
    CREATE FUNCTION broken_out(broken) RETURNS cstring LANGUAGE internal STRICT AS 'enum_out';
    CREATE TYPE broken (INPUT = broken_in, OUTPUT = broken_out, LIKE = int4);
    CREATE TABLE "Odd Table" (shop text, id int, "the value" broken, PRIMARY KEY (shop, id))"""


def ways_past(error):
    return re.findall(r"([a-z-]+)=(.*?)(?: or | gets past it\.$)", error.message_hint)


@pytest.fixture
def slot(db):
    db.run(BROKEN)
    slot = db.create_slot()
    db.run("""INSERT INTO "Odd Table" VALUES ('north', 7, '1')""")
    return slot


def test_it_names_the_transaction_and_the_row_and_its_hint_works(slot, version):
    begin, _ = slot.peek(format_version=3, add_tables="", include_empty_transaction=True)
    error = error_of(slot.messages, format_version=version)
    assert f"transaction {begin['xid']}, committed at {begin['lsn']}" in error.context
    assert 'row (shop, id)=(north, 7) of table "public"."Odd Table"' in error.context
    ways = ways_past(error)
    assert [name for name, _ in ways] == ["filter-columns", "filter-tables"]
    sent = ["north" in str(slot.rows([way], format_version=version)) for way in ways]
    assert sent == [True, False]


@pytest.mark.parametrize("option", ["filter_columns", "hash_columns"])
def test_a_key_that_is_withheld_or_hashed_is_not_shown(db, slot, option):
    set_hash_key(db)
    error = error_of(slot.messages, format_version=3, **{option: "*.*.shop"})
    assert "committed at" in error.context
    assert "north" not in error.context


def test_a_key_that_cannot_be_printed_is_left_out(db):
    db.run(f"{BROKEN}; CREATE CAST (broken AS int) WITHOUT FUNCTION AS IMPLICIT")
    db.run("CREATE TABLE t (first broken, id broken); CREATE UNIQUE INDEX i ON t (id int4_ops)")
    db.run("ALTER TABLE t ALTER id SET NOT NULL, REPLICA IDENTITY USING INDEX i")
    slot = db.create_slot()
    db.run("INSERT INTO t VALUES ('1', '2')")
    error = error_of(slot.messages)
    assert 'writing column "first"' in error.context
    assert "committed at" in error.context
    assert ways_past(error)[0] == ("filter-columns", "public.t.first")


def test_no_key_is_printed_that_needs_the_catalog(db):
    """The error may have left a read of a page unfinished, after which no other may begin."""
    db.run(f"{BROKEN}; CREATE TYPE pair AS (a int); CREATE TYPE mood AS ENUM ('ok')")
    db.run("""CREATE DOMAIN code AS text;
              CREATE TABLE t (a code, b pair[], c mood, d regclass, e text, v broken,
                              PRIMARY KEY (a, b, c, d, e))""")
    slot = db.create_slot()
    db.run("INSERT INTO t VALUES ('x', '{(1)}', 'ok', 't', repeat('e', 300), '1')")
    assert "row (a, b, c, d, e)=(x, ..., ..., ..., ...)" in error_of(slot.messages).context


def test_a_key_that_the_wal_lacks_is_not_given_as_null(db):
    db.run("""CREATE TABLE t (id int PRIMARY KEY, email text NOT NULL UNIQUE);
              ALTER TABLE t REPLICA IDENTITY USING INDEX t_email_key""")
    slot = db.create_slot()
    db.run("INSERT INTO t VALUES (1, 'a'); DELETE FROM t")
    error = error_of(slot.messages, missing_identity="error", filter_columns="*.*.email")
    assert "row (" not in error.context


@pytest.mark.parametrize("name", ["t", "a\\b", "a*", "a.b,c", 'a"b', "user"])
def test_an_error_in_describing_a_table_has_a_way_past_too(db, name):
    table = '"' + name.replace('"', '""') + '"'
    db.run(f"{BROKEN}; CREATE TABLE {table} (id int); CREATE TABLE ab (id int)")
    db.run(f"ALTER TABLE {table} ADD v broken DEFAULT '1'")
    slot = db.create_slot()
    db.run(f"INSERT INTO {table} VALUES (1, NULL); INSERT INTO ab VALUES (2)")
    error = error_of(slot.messages, format_version=3)
    assert f'describing table "public"."{name}"' in error.context
    assert "committed at" in error.context
    assert '"new":{"id":2}' in slot.rows(ways_past(error), format_version=3)[-2].data


def test_the_hint_offers_a_size_only_where_that_works(db, slot):
    assert "max-value-size" not in error_of(slot.messages, format_version=3).message_hint
    db.run("""CREATE TYPE huge;
        CREATE FUNCTION huge_in(cstring) RETURNS huge LANGUAGE internal STRICT AS 'textin';
        CREATE FUNCTION huge_out(huge) RETURNS cstring LANGUAGE internal STRICT AS 'anyarray_in';
        CREATE TYPE huge (INPUT = huge_in, OUTPUT = huge_out, STORAGE = extended);
        CREATE CAST (text AS huge) WITHOUT FUNCTION; CREATE TABLE t (id int, v huge)""")
    slot = db.create_slot()
    db.run("INSERT INTO t VALUES (1, repeat(repeat('x', 1024), 65 * 1024)::huge)")
    way = ways_past(error_of(slot.messages, format_version=3))[0]
    assert way == ("max-value-size", "64MB")
    assert "omitted" in slot.rows([way], format_version=3)[-2].data


def test_a_missing_identity_names_the_primary_key(db):
    db.run("CREATE TABLE t (id int PRIMARY KEY); ALTER TABLE t REPLICA IDENTITY NOTHING")
    slot = db.create_slot()
    db.run("INSERT INTO t VALUES (1); UPDATE t SET id = 1")
    error = error_of(slot.messages, missing_identity="error")
    assert "row (id)=(1)" in error.context
    assert "missing-identity" in error.message_hint
