"""A poll with the options that Supabase Realtime gives: SQL with a row limit, cast to jsonb."""

from datetime import datetime

import pytest

import story
from formats import changes_in

POLL = """
SELECT data::jsonb FROM pg_logical_slot_get_changes(%s, NULL, 2,
  'format-version', '2', 'include-pk', 'true', 'include-transaction', 'false',
  'include-timestamp', 'true', 'include-type-oids', 'true', 'actions', %s, 'add-tables', %s)
"""


@pytest.fixture
def slot(db):
    db.run(story.TABLE)
    return db.create_slot()


def polls(slot, actions="insert,update,delete", tables="public.items"):
    """The records of each poll, up to the first that finds nothing."""
    return list(iter(lambda: slot.database.column(POLL, slot.name, actions, tables), []))


def drain(slot, **options):
    return [record for poll in polls(slot, **options) for record in poll]


def test_realtime_poll(db, slot):
    db.run("CREATE TABLE unpublished AS SELECT 1 AS id")
    story.BEFORE_RESTART.write(db)
    first, second = polls(slot)  # the limit ends a poll, though never within a transaction
    assert changes_in(first + second, 2) == story.BEFORE_RESTART.changes
    for record in first + second:
        assert record["pk"] == [{"name": "id", "type": "integer", "typeoid": 23}]
        assert datetime.fromisoformat(record["timestamp"]).tzinfo
    assert [column["typeoid"] for column in first[0]["columns"]] == [23, 25, 1700]

    story.restart(db)
    story.WHILE_AWAY.write(db)
    story.SCHEMA_CHANGE.write(db)
    assert changes_in(drain(slot), 2) == story.AFTER_RESTART


@pytest.mark.parametrize("empty", ["actions", "tables"])
def test_realtime_with_an_empty_publication_gets_nothing(db, slot, empty):
    story.BEFORE_RESTART.write(db)
    assert drain(slot, **{empty: ""}) == []


def test_realtime_sees_unchanged_toast_as_a_missing_column(db, slot):
    db.run("ALTER TABLE items ALTER name SET STORAGE EXTERNAL")
    db.run("INSERT INTO items VALUES (1, repeat('x', 10000), 1); UPDATE items SET price = 2")
    assert changes_in(drain(slot), 2) == [
        ("I", {"id": 1, "name": "x" * 10000, "price": 1}),
        ("U", {"id": 1, "price": 2}),
    ]
