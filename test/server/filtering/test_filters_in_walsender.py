"""Filters over the replication protocol, where one run lasts and starts outside any transaction."""

import pytest
from psycopg2.errorcodes import UNDEFINED_OBJECT

from support.change_lines import json_lines
from support.stream import Stream, error_in_stream


def test_startup_checks_leave_no_trace_of_todays_catalog(db, version):
    """The checks look up the table, its columns and the publication as they are today."""
    db.run("""
        CREATE TABLE t (id int PRIMARY KEY, old_name int, secret text) PARTITION BY RANGE (id);
        CREATE TABLE part (secret text, old_name int, id int NOT NULL);
        ALTER TABLE t ATTACH PARTITION part DEFAULT;
        CREATE PUBLICATION p FOR TABLE t WITH (publish_via_partition_root)""")
    slot = db.create_slot()
    db.run("INSERT INTO t VALUES (1, 7, 'hidden'); UPDATE t SET old_name = 8")
    db.run("""
        ALTER TABLE t RENAME old_name TO new_name;
        ALTER TABLE t ALTER new_name TYPE text USING 'was ' || new_name;
        ALTER TABLE t RENAME secret TO old_name;
        ALTER TABLE t ADD secret text;
        ALTER PUBLICATION p SET (publish = 'insert', publish_via_partition_root = off)""")
    db.run("INSERT INTO t VALUES (2, 'text', 'hidden', 'hidden'); UPDATE t SET new_name = ''")

    filters = {"publication_names": "p", "filter_columns": "public.t.secret", "withheld_names": ""}
    if version == 3:
        filters["include_schema_changes"] = False
    with Stream(slot, format_version=version, **filters) as stream:
        assert json_lines(stream.texts(), version) == [
            "I public.t new(id=1 old_name=7) old()",
            "U public.t new(id=1 old_name=8) old(id=1)",
            "I public.part new(new_name=text id=2) old()",
        ]


def test_unknown_publication_is_an_error_that_consumes_nothing(db):
    db.run("CREATE TABLE t (id int); CREATE PUBLICATION p FOR TABLE t")
    slot = db.create_slot()
    db.run("INSERT INTO t VALUES (1)")
    before = slot.confirmed_lsn()

    error = error_in_stream(slot, publication_names="p, typo")
    assert 'publication "typo" does not exist' in error.message_primary
    assert error.sqlstate == UNDEFINED_OBJECT
    assert slot.confirmed_lsn() == before
    with Stream(slot, publication_names="p") as stream:
        assert json_lines(stream.texts(), 1) == ["I public.t new(id=1) old()"]


def test_unknown_column_is_a_warning_and_is_withheld_once_it_exists(db):
    db.run("CREATE TABLE t (id int)")
    with Stream(db.create_slot(), filter_columns="public.t.later") as stream:
        db.run("INSERT INTO t VALUES (1)")
        assert json_lines(stream.texts(), 1) == ["I public.t new(id=1) old()"]
        db.run("ALTER TABLE t ADD later int; INSERT INTO t VALUES (2, 2)")
        assert json_lines(stream.texts(), 1) == ["I public.t new(id=2) old()"]
        (warning,) = stream.connection.notices
        assert "matches no column" in warning.message_primary


def test_publication_changes_need_no_reconnect(db):
    db.run("CREATE TABLE a (id int); CREATE TABLE b (id int); CREATE PUBLICATION p FOR TABLE a")
    with Stream(db.create_slot(), format_version=2, publication_names="p") as stream:
        for statement, tables in [
            ("", "a"),
            ("ALTER PUBLICATION p SET TABLE b", "b"),
            ("ALTER PUBLICATION p RENAME TO q", ""),
            ("ALTER PUBLICATION q RENAME TO p", "b"),
            ("DROP PUBLICATION p", ""),
            ("CREATE PUBLICATION p FOR ALL TABLES", "ab"),
            ("ALTER PUBLICATION p SET (publish = 'truncate')", ""),
        ]:
            db.run(f"{statement}; INSERT INTO a VALUES (1); INSERT INTO b VALUES (1)")
            expected = [f"I public.{table} new(id=1) old()" for table in tables]
            assert json_lines(stream.texts(), 2) == expected, statement
        (warning,) = stream.connection.notices
        assert "skipping publication" in warning.message_primary


@pytest.mark.since(15)
def test_row_filter_that_fails_names_its_table(db):
    db.run("CREATE TABLE t (id int); CREATE PUBLICATION p FOR TABLE t WHERE (1 / id > 0)")
    slot = db.create_slot()
    db.run("INSERT INTO t VALUES (0)")
    error = error_in_stream(slot, publication_names="p")
    assert error.message_primary == "division by zero"
    assert 'row filter of table "public"."t"' in error.context
