"""DDL whose catalog rows take the places of ones that were rolled back to a savepoint."""

import pytest

from reassemble import reassemble
from support.database import Database

ENOUGH_TO_STREAM = "INSERT INTO filler SELECT generate_series(1, 2000)"


def after_a_rollback(db, undone, changes, end="COMMIT"):
    """Leaves `changes` the places that `undone` had in the catalog."""
    vacuum = "VACUUM (INDEX_CLEANUP on) pg_class, pg_attribute"
    writer = db.connect()
    db.run(vacuum)
    writer.run(f"BEGIN; SAVEPOINT s; {undone}; ROLLBACK TO s")
    db.run(vacuum)
    writer.run(f"{changes}; {end}")


@pytest.mark.parametrize(
    "way",
    [
        "plain",
        pytest.param("stream_changes", marks=pytest.mark.since(14)),
        pytest.param("two_phase", marks=pytest.mark.since(14)),
    ],
)
def test_a_rewrite_and_a_rename_are_decoded_as_they_happened(new_cluster, way):
    db = Database(new_cluster("autovacuum = off", "logical_decoding_work_mem = 64kB"))
    db.run("CREATE TABLE filler (id int)")
    slot = db.create_slot(two_phase=way == "two_phase")
    expected = []
    for count in range(1, 9):  # which moves the places against each other
        table = f"t{count}"
        db.run(f"CREATE TABLE {table} (id int PRIMARY KEY, v int)")
        undone = "; ".join(
            f"ALTER TABLE {table} ADD c{n} int; CLUSTER {table} USING {table}_pkey"
            for n in range(count)
        )
        changes = f"""
            INSERT INTO {table} VALUES (1, 1);
            ALTER TABLE {table} RENAME v TO w; INSERT INTO {table} VALUES (2, 2);
            ALTER TABLE {table} ALTER w TYPE text; INSERT INTO {table} VALUES (3, 3);
            {ENOUGH_TO_STREAM}"""
        if way == "two_phase":
            after_a_rollback(db, undone, changes, "PREPARE TRANSACTION 'p'")
            db.run("COMMIT PREPARED 'p'")
        else:
            after_a_rollback(db, undone, changes)
        expected += [{"id": 1, "v": 1}, {"id": 2, "w": 2}, {"id": 3, "w": "3"}]

    options = {way: True} if way != "plain" else {}
    records = slot.peek(format_version=3, add_tables="public.t*", **options)
    committed = [each for transaction in reassemble(records, {}) for each in transaction]
    assert [each["new"] for each in committed if each["action"] == "I"] == expected
