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
    ways = re.findall(r"(filter-\w+)=(.*?)(?:, or |\.$)", error.message_hint)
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
    assert 'writing column "first"' in error_of(slot.messages).context


def test_a_missing_identity_names_the_primary_key(db):
    db.run("CREATE TABLE t (id int PRIMARY KEY); ALTER TABLE t REPLICA IDENTITY NOTHING")
    slot = db.create_slot()
    db.run("INSERT INTO t VALUES (1); UPDATE t SET id = 1")
    error = error_of(slot.messages, missing_identity="error")
    assert "row (id)=(1)" in error.context
    assert "missing-identity" in error.message_hint
