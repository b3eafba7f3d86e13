"""wal2json_snapshot by itself. test_after_snapshot.py joins it to the stream."""

import pytest

from support.snapshots import take_snapshot


@pytest.fixture
def db(db):
    db.run("CREATE EXTENSION wal2json")
    return db


def test_a_snapshot_and_the_stream_have_each_row_once(db):
    db.run("CREATE TABLE t (id int PRIMARY KEY)")
    slot = db.create_slot()
    db.run("INSERT INTO t VALUES (1)")
    snapshot = take_snapshot(db, "t")
    db.run("INSERT INTO t VALUES (2)")
    assert snapshot.rows == [{"id": 1}]
    records = slot.peek(format_version=3, after_snapshot=snapshot.token)
    assert [record["new"] for record in records if "new" in record] == [{"id": 2}]
