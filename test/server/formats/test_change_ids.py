"""The option include-change-id."""

import pytest

from support.chance import EFFORT
from support.session import error_of
from support.snapshots import take_snapshot
from support.workload.transactions import Workload

IDS = {"include_change_id": True, "missing_identity": "emit"}


def ids(slot, version=3, **options):
    """Each record's id, by its table for a row, and checked to rise."""
    records = slot.peek(format_version=version, **IDS, **options)
    assert all(("id" in record) == (record["action"] in "IUDT") for record in records)
    found = [(record["id"], record["action"]) for record in records if "id" in record]
    assert [id_ for id_, _ in found] == sorted({id_ for id_, _ in found})
    return found


@pytest.mark.parametrize("round_", range(EFFORT))
def test_they_rise_and_depend_on_the_wal_alone(db, chance, round_):
    workload = Workload(db, chance)
    slot = db.create_slot()
    workload.run(40)
    db.run("COPY bystander FROM PROGRAM 'seq -f %.0f 1000000 1002000'")
    everything = ids(slot, 2)
    assert len(everything) > 2000
    rows = [each for each in everything if each[1] != "T"]
    assert [each for each in ids(slot) if each[1] != "T"] == rows
    assert ids(slot, 2, actions="delete, truncate") == [e for e in everything if e[1] in "DT"]
    assert set(ids(slot, 2, filter_tables="*.bystander")) < set(everything)
    assert set(rows) < set(ids(slot, include_schema_changes=True))
    slot.rows(consume=True, upto_changes=30)
    rest = ids(slot, 2)
    assert rest == everything[-len(rest) :]


@pytest.mark.since(15)
def test_rows_that_a_filter_drops_still_count(db):
    db.run("CREATE TABLE t (id int); CREATE PUBLICATION odd FOR TABLE t WHERE (id % 2 = 1)")
    slot = db.create_slot()
    db.run("COPY t FROM PROGRAM 'seq 6'")
    assert ids(slot, publication_names="odd") == ids(slot)[::2]


def test_each_truncated_table_has_its_own_whatever_is_selected(db):
    db.run("CREATE TABLE a (); CREATE TABLE b ()")
    slot = db.create_slot()
    db.run("TRUNCATE b, a")
    assert ids(slot, 2, add_tables="*.a") == ids(slot, 2)[1:] != []


def test_a_snapshots_id_lies_between_what_it_has_and_what_follows(db):
    db.run("CREATE EXTENSION wal2json; CREATE TABLE t (id int)")
    slot = db.create_slot()
    db.run("INSERT INTO t VALUES (1), (2)")
    snapshot = take_snapshot(db, "t", **IDS)
    db.run("INSERT INTO t VALUES (3)")
    (own,) = {record["id"] for record in snapshot.body if record["action"] == "I"}
    _, (before, _), (after, _) = ids(slot)
    assert before < own < after
    db.run("BEGIN ISOLATION LEVEL REPEATABLE READ")
    assert take_snapshot(db, "t", **IDS).body[-1]["id"] == "0" * 40


@pytest.mark.parametrize("other", ["stream_changes", "two_phase"])
def test_it_is_refused_for_transactions_in_progress(db, other):
    error = error_of(db.create_slot().peek, format_version=3, **IDS, **{other: True})
    assert error.sqlstate == "0A000"
    assert "include-change-id" in error.message_primary
