"""The command's copies of partitions that are sent under their root's name."""

import pytest

from support.slow_copies import FILL, ONLY_BIG, SLOWLY, half_copied, rows_copied
from support.strict_table import FORMATS, StrictTable

pytestmark = pytest.mark.usefixtures("command")

PARTS = """CREATE TABLE tree (id int, part int, PRIMARY KEY (id, part)) PARTITION BY RANGE (part);
    CREATE TABLE large PARTITION OF tree FOR VALUES FROM (MINVALUE) TO (10);
    CREATE TABLE branch PARTITION OF tree FOR VALUES FROM (10) TO (20) PARTITION BY LIST (id);
    CREATE TABLE small PARTITION OF branch FOR VALUES IN (1, 2);
    CREATE TABLE sibling PARTITION OF branch FOR VALUES IN (3);
    CREATE TABLE loose (LIKE tree INCLUDING ALL); INSERT INTO loose VALUES (1, 25);
    INSERT INTO tree SELECT generate_series(1, 500), 0;
    INSERT INTO tree VALUES (1, 10), (2, 19), (3, 10)"""
ATTACH = "ALTER TABLE tree ATTACH PARTITION loose FOR VALUES FROM (20) TO (30)"
ONLY_TREE = "-opartition-root", "-oadd-tables=public.tree"


@pytest.mark.parametrize(
    "change",
    [
        "DROP TABLE small",
        "DROP TABLE branch",
        "ALTER TABLE branch DETACH PARTITION small",
        "TRUNCATE small; INSERT INTO tree VALUES (2, 11); TRUNCATE small;"
        "INSERT INTO tree VALUES (1, 12)",
        f"{ATTACH}; UPDATE tree SET id = 2 WHERE part = 25",
        "DROP TABLE small; CREATE TABLE new PARTITION OF branch DEFAULT;"
        "INSERT INTO tree VALUES (1, 10)",
        "UPDATE tree SET part = 5 WHERE part = 19; ALTER TABLE branch DETACH PARTITION small",
    ],
)
def test_only_the_partition_that_has_changed_is_touched(db, pipe, change):
    db.run(PARTS)
    pipe.copies(*ONLY_TREE)
    db.run(change)
    pipe.copies(*ONLY_TREE)
    counts = pipe.assert_equal(partition_root=True, add_tables="public.tree").counts
    assert counts["I"] < 510
    assert not [name for name in counts if name.startswith("stale")]


@pytest.mark.parametrize("format", FORMATS[1:])
def test_an_attached_partition_is_copied_alone_in_any_format(db, pipe, format):
    db.run(PARTS)
    db.run("DELETE FROM tree WHERE part > 0; UPDATE loose SET id = 1000")
    pipe.copies(*ONLY_TREE, f"--format={format}")
    db.run(ATTACH)
    assert pipe.copies(*ONLY_TREE, f"--format={format}") == ["loose"]
    table = StrictTable("tree", format).read_directory(pipe.path)
    table.assert_equal(db, ("id", "part"))
    assert table.counts["I"] == 501


def test_a_move_out_of_a_partition_that_is_detached_before_the_first_copy(db, pipe):
    db.run(PARTS)
    db.run("SELECT pg_create_logical_replication_slot('s', 'wal2json')")
    db.run("UPDATE tree SET part = 5 WHERE part = 19")
    db.run("ALTER TABLE branch DETACH PARTITION small")
    pipe.copies(*ONLY_TREE)
    counts = pipe.assert_equal(partition_root=True, add_tables="public.tree").counts
    assert (counts["I"], counts["D"], counts["snapshot_start"]) == (502, 0, 1)


def test_a_consumer_is_never_asked_to_find_a_hash_partitions_rows(db, pipe):
    db.run("""CREATE TABLE tree (id int PRIMARY KEY, part int) PARTITION BY HASH (id);
        CREATE TABLE even PARTITION OF tree FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE odd PARTITION OF tree FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        INSERT INTO tree SELECT generate_series(1, 100), 0""")
    pipe.copies(*ONLY_TREE)
    for change in (
        "ALTER TABLE tree DETACH PARTITION odd",
        "ALTER TABLE tree ATTACH PARTITION odd FOR VALUES WITH (MODULUS 2, REMAINDER 1)",
        "TRUNCATE odd",
    ):
        db.run(change)
        assert pipe.copies(*ONLY_TREE) == ["tree"]
    assert '"condition"' not in pipe.text()
    pipe.assert_equal(partition_root=True, add_tables="public.tree")


@pytest.mark.parametrize(
    "change",
    [
        """CREATE TEMP TABLE kept AS TABLE rest; TRUNCATE rest;
        CREATE TABLE new PARTITION OF tree FOR VALUES FROM (30) TO (40);
        INSERT INTO tree TABLE kept""",
        """TRUNCATE small; ALTER TABLE tree DETACH PARTITION branch;
        ALTER TABLE tree ATTACH PARTITION branch FOR VALUES FROM (10) TO (11)""",
    ],
)
def test_a_truncated_partitions_range_shrinks_before_its_copy(db, pipe, change):
    db.run(f"{PARTS}; CREATE TABLE rest PARTITION OF tree DEFAULT; INSERT INTO tree VALUES (1, 35)")
    pipe.copies(*ONLY_TREE)
    db.run(change)
    pipe.copies(*ONLY_TREE)
    pipe.assert_equal(partition_root=True, add_tables="public.tree")


@pytest.mark.parametrize("change", ["DROP TABLE new", "TRUNCATE new"])
def test_a_row_that_the_server_has_let_into_the_wrong_partition_is_kept(db, pipe, change):
    db.run("""CREATE TABLE tree (id int, part int, PRIMARY KEY (id, part)) PARTITION BY LIST (part);
        CREATE TABLE rest PARTITION OF tree DEFAULT PARTITION BY HASH (id);
        CREATE TABLE leaf PARTITION OF rest FOR VALUES WITH (MODULUS 1, REMAINDER 0)""")
    db.run("INSERT INTO leaf VALUES (1, 1)")
    db.connect().run("CREATE TABLE new PARTITION OF tree FOR VALUES IN (2)")
    db.run("INSERT INTO leaf VALUES (2, 2); INSERT INTO new VALUES (3, 2)")
    pipe.copies(*ONLY_TREE)
    db.run(change)
    pipe.copies(*ONLY_TREE)
    pipe.assert_equal(partition_root=True, add_tables="public.tree")


def test_a_partition_changes_its_root_within_a_transaction(db, pipe):
    db.run(f"{PARTS}; CREATE TABLE other (LIKE tree INCLUDING ALL) PARTITION BY LIST (part)")
    db.run("CREATE TABLE other_1 PARTITION OF other FOR VALUES IN (1)")
    pipe.copies("-opartition-root")
    db.run("""INSERT INTO tree VALUES (0, 0); ALTER TABLE tree DETACH PARTITION large;
        ALTER TABLE other ATTACH PARTITION large FOR VALUES IN (0);
        UPDATE other SET id = -1 WHERE id = 1""")
    pipe.copies("-opartition-root")
    pipe.assert_equal(partition_root=True)


def test_a_partition_is_attached_behind_a_stale_while_its_root_waits_for_a_job(db, pipe):
    db.run(f"{PARTS}; CREATE TYPE mood AS ENUM ('a')")
    db.run("ALTER TABLE tree ADD mood mood; ALTER TABLE loose ADD mood mood")
    flags = *ONLY_TREE, "-oadd-tables=public.t"
    pipe.copies(*flags)
    blocker = db.connect()
    blocker.run("BEGIN; INSERT INTO t VALUES (5)")
    pipe.recopy("t")
    pipe.recopy("tree")
    with pipe.start("--snapshot", *flags) as run:
        pipe.wait_until_blocked(run)
        db.run(f"ALTER TYPE mood RENAME VALUE 'a' TO 'b'; {ATTACH}")
        run.wait_for_message("is stale")
        blocker.run("COMMIT")
        run.wait_for_message("copied tree")
        assert run.stop() == 0
    pipe.copies(*flags)
    pipe.assert_equal(partition_root=True, add_tables="public.tree,public.t")


BIG_TREE = f"""CREATE TABLE big (id int, n int, body text, part int DEFAULT 0)
        PARTITION BY RANGE (id);
    CREATE TABLE big_1 PARTITION OF big FOR VALUES FROM (0) TO (10);
    CREATE TABLE big_2 PARTITION OF big FOR VALUES FROM (10) TO (9999);
    ALTER TABLE big_2 REPLICA IDENTITY FULL; {FILL.format(2000)}"""


def test_a_root_loses_all_its_partitions_during_its_copy(db, pipe):
    db.run(f"{BIG_TREE}; ALTER TABLE big ADD PRIMARY KEY (id)")
    with half_copied(pipe, *ONLY_BIG, "-opartition-root") as (_, blocker):
        pass
    blocker.run("DROP TABLE big_1, big_2; COMMIT")
    pipe.run(*ONLY_BIG, "-opartition-root")
    pipe.assert_equal(partition_root=True, add_tables="public.big")


def test_a_partition_in_one_piece_that_is_cut_short_starts_again_alone(db, pipe):
    db.run(BIG_TREE)
    with pipe.start(*ONLY_BIG, "-opartition-root", *SLOWLY) as run:
        run.wait_for_message("copied big_1")
        run.wait_until("a part of the other", lambda: rows_copied(pipe) > 9)
    db.run("DELETE FROM big WHERE id = 10")
    assert pipe.copies(*ONLY_BIG, "-opartition-root") == ["big_2"]
    pipe.assert_equal(partition_root=True, add_tables="public.big")


@pytest.mark.parametrize("change", ["DROP TABLE only_one", "ALTER TABLE only_one SET UNLOGGED"])
def test_a_root_is_left_with_no_partition_that_is_sent(db, pipe, change):
    db.run("CREATE TABLE tree (id int PRIMARY KEY, part int) PARTITION BY RANGE (id)")
    db.run("CREATE TABLE only_one PARTITION OF tree DEFAULT; INSERT INTO tree VALUES (1)")
    pipe.copies(*ONLY_TREE)
    db.run(change)
    pipe.copies(*ONLY_TREE)
    pipe.assert_equal(partition_root=True, add_tables="public.tree")


def test_a_locked_partition_does_not_hold_up_the_stream(db, pipe):
    db.run(PARTS)
    pipe.copies("-opartition-root")
    pipe.recopy("tree")
    blocker = db.connect()
    blocker.run("BEGIN; LOCK small")
    with pipe.start("--snapshot", "-opartition-root", "--file-age=50ms") as run:
        db.run("INSERT INTO t VALUES (-1)")
        run.wait_until("the other table's row", lambda: -1 in pipe.ids())
    blocker.run("ROLLBACK")
