"""The plugin's own hash table, which holds its plans and their watches."""

import pytest


# Few keys make runs of entries that go round the table's end, and many make it grow.
@pytest.mark.parametrize("keys, seeds", [(14, 300), (60, 50), (3000, 1)])
def test_it_agrees_with_a_set(db, keys, seeds):
    with db.connect() as session:
        session.run("""CREATE FUNCTION hash_table_disagreements(int, int) RETURNS int
            LANGUAGE c AS 'wal2json_faulty'""")
        query = "SELECT sum(hash_table_disagreements(seed, %s)) FROM generate_series(0, %s) seed"
        assert session.value(query, keys, seeds) == 0
