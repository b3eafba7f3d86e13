"""wal2json verify finds each difference, and no other, while writes go on."""

import contextlib
import threading

import pytest

from support.command import wal2json
from support.pipe import TREE
from support.wait import wait_until

TABLES = """CREATE TABLE t (id int PRIMARY KEY, v numeric, body text);
    ALTER TABLE t ALTER body SET STORAGE EXTERNAL;
    INSERT INTO t SELECT n, 1.0, CASE WHEN n < 4 THEN repeat('x', 5000) END
    FROM generate_series(1, 5000) n;
    CREATE TABLE bag (v int); ALTER TABLE bag REPLICA IDENTITY FULL;
    INSERT INTO bag VALUES (1), (1), (2), (NULL)"""

BUSY = """UPDATE t SET v = v + 1 WHERE id < 20; INSERT INTO t SELECT max(id) + 1 FROM t;
    DELETE FROM t WHERE id = (SELECT min(id) FROM t WHERE id > 1000);
    UPDATE t SET id = -id WHERE abs(id) = 30; UPDATE bag SET v = v + 1 WHERE v > 1"""


@contextlib.contextmanager
def writing(database, sql):
    stop, session = threading.Event(), database.connect()

    def write():
        while not stop.wait(0.002):
            session.run(sql)

    thread = threading.Thread(target=write)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def differences(verdict):
    return {
        (table["table"], state): table[state]
        for table in verdict["tables"]
        for state in ("missing", "extra", "different")
        if table[state]
    }


def test_it_names_the_keys_and_has_the_tables_repaired(move):
    move.source.run(TABLES + "; CREATE TABLE sound ()")
    move.run()
    move.target.run("""DELETE FROM t WHERE id IN (10, 9); INSERT INTO t VALUES (0);
        UPDATE t SET v = 1.00 WHERE id = 7; UPDATE t SET body = '' WHERE id = 8;
        DELETE FROM bag WHERE ctid = '(0,1)'; INSERT INTO bag VALUES (NULL)""")
    assert wal2json("verify", *move.flags(), "t", "sound", status=1).stdout.splitlines() == [
        '"public"."sound": equal, 0 rows',
        '"public"."t": not equal, 2 missing, 1 extra, 2 different',
        "  missing: (id)=(9)",
        "  missing: (id)=(10)",
        "  extra: (id)=(0)",
        "  different: (id)=(7)",
        "  different: (id)=(8)",
    ]
    found = differences(move.verify("--repair", status=1))
    assert (found["bag", "missing"], found["bag", "extra"]) == ([{"v": "1"}], [{"v": None}])
    assert move.copies() == ["bag", "t"]
    move.assert_equal()


def test_writes_cause_no_false_alarm_and_hide_no_difference(move):
    move.source.run(TABLES)
    with move.start() as run, writing(move.source, BUSY):
        run.wait_until_streaming()
        for _ in range(4):
            assert move.verify()["equal"]
        move.target.run("UPDATE t SET body = 'wrong' WHERE id = 2")  # a row that never rests
        assert differences(move.verify(status=1)) == {("t", "different"): [{"id": "2"}]}
    slots = "SELECT slot_name FROM pg_replication_slots WHERE database = current_database()"
    wait_until("its slot to go", lambda: move.source.column(slots) == [move.slot])


def test_schema_changes_cause_no_false_alarm(move):
    move.source.run(TABLES)
    changes = """ALTER TABLE t ADD x int DEFAULT 1; COMMIT; SELECT pg_sleep(0.1);
        ALTER TABLE t DROP x; TRUNCATE bag; INSERT INTO bag VALUES (1); COMMIT;
        SELECT pg_sleep(0.1)"""

    def is_equal():
        """On a busy machine every try can take longer than those pauses, and it then says so."""
        found = move.verify(status=None)
        for table in found["tables"]:
            assert table["equal"] or "during each try" in (table["cause"] or ""), table
        return found["equal"]

    with move.start() as run:
        run.wait_until_streaming()
        with writing(move.source, changes):
            for _ in range(4):
                wait_until("a whole comparison", is_equal)


def test_a_copy_that_is_behind_is_not_equal(move):
    move.source.run(TABLES)
    move.run()
    move.source.run("UPDATE t SET v = 2 WHERE id = 1; CREATE TABLE new ()")
    causes = {table["table"]: table["cause"] for table in move.verify(status=1)["tables"]}
    assert causes == {
        "bag": None,
        "new": "it has not been copied yet",
        "t": "it has changes that the destination lacks, and no stream is running",
    }


def test_it_goes_by_the_filters_that_the_target_was_filled_with(move):
    move.source.run(TABLES)
    move.run("-o", "filter-tables=public.bag", "-o", "filter-columns=public.t.body")
    assert [(each["table"], each["rows"]) for each in move.verify()["tables"]] == [("t", 5000)]


def test_a_value_that_the_targets_type_has_altered_differs(move):
    move.source.run(
        "CREATE TABLE t (id int PRIMARY KEY, v numeric); INSERT INTO t VALUES (1, 1.25), (2, 1.5)"
    )
    move.target.run("CREATE TABLE t (id bigint PRIMARY KEY, v numeric(5, 1))")
    move.run()
    assert differences(move.verify(status=1)) == {("t", "different"): [{"id": "1"}]}


def test_it_needs_a_destination_with_current_rows(move, tmp_path):
    assert "current rows" in wal2json("verify", "--to", tmp_path, status=2).stderr
    assert "holds nothing yet" in wal2json("verify", *move.flags(), status=1).stderr


@pytest.mark.parametrize("change", ["a = 'abcdef'", "b = 1.4", "c = '2020-01-01 05:00'"])
def test_a_wider_type_in_the_target_hides_no_difference(move, change):
    move.source.run("CREATE TABLE t (a varchar(3), b int, c date, d bool)")
    move.source.run("INSERT INTO t VALUES ('abc', 1, '2020-01-01')")
    move.target.run("CREATE TABLE t (a text, b numeric, c timestamp, d text)")
    move.run()
    assert move.verify()["equal"]
    move.target.run(f"UPDATE t SET {change}")
    assert not move.verify(status=1)["equal"]


@pytest.mark.parametrize("in_source_too", [False, True])
def test_a_partition_that_is_detached_in_the_target_is_not_equal(move, in_source_too):
    move.source.run(TREE)
    move.run()
    move.target.run("ALTER TABLE tree DETACH PARTITION tree_1")
    assert "detached" in move.verify("tree_1", status=1)["tables"][0]["cause"]
    if in_source_too:
        move.source.run("ALTER TABLE tree DETACH PARTITION tree_1")
    move.recopy("tree_1")
    move.run()
    move.assert_equal()
