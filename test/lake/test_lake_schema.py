"""Migrations."""

import pytest

from support.delta_readers import by_deltalake

TREE = """CREATE TABLE tree (id int, part int, PRIMARY KEY (id, part)) PARTITION BY LIST (part);
    CREATE TABLE tree_1 PARTITION OF tree FOR VALUES IN (1);
    CREATE TABLE tree_2 PARTITION OF tree FOR VALUES IN (2);
    INSERT INTO tree SELECT g, 1 + g % 2 FROM generate_series(1, 100) g"""


@pytest.fixture
def filled(lake):
    lake.db.run("""CREATE TYPE pair AS (a int, b text); CREATE TYPE mood AS ENUM ('good');
        CREATE TABLE t (id int PRIMARY KEY, s varchar(9), n numeric(6,2), p pair, m mood);
        INSERT INTO t SELECT g, g, g / 4.0, ROW(g, 'b')::pair, 'good' FROM generate_series(1,
        50) g""")
    lake.run()
    lake.follow("UPDATE t SET s = 'new' WHERE id = 1")


@pytest.mark.usefixtures("filled")
@pytest.mark.parametrize(
    ("migration", "keeps_files", "is_mapped"),
    [
        ("ALTER TABLE t ADD c int", True, False),
        ("ALTER TABLE t ADD c jsonb DEFAULT 'null', ADD d date DEFAULT '2026-01-01'", False, False),
        ("ALTER TABLE t ADD c float8 DEFAULT random()", False, False),
        ("ALTER TABLE t DROP n", True, False),
        ("ALTER TABLE t DROP n, ADD n int", True, True),
        ("ALTER TABLE t RENAME n TO amount", True, True),
        (
            "ALTER TABLE t RENAME n TO x; ALTER TABLE t RENAME s TO n; ALTER TABLE t RENAME x TO s",
            True,
            True,
        ),
        ("ALTER TABLE t ALTER s TYPE text", True, False),
        ("ALTER TABLE t ALTER n TYPE numeric(9,2)", False, False),
        ("ALTER TABLE t ALTER n TYPE numeric", False, False),
        ("ALTER TABLE t ALTER id TYPE bigint USING id * 2", False, False),
        ("ALTER TYPE pair ADD ATTRIBUTE c date", False, False),
        ("ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (n, s)", True, False),
    ],
)
def test_a_migration_needs_no_copy(lake, migration, keeps_files, is_mapped):
    earlier = len(lake.commits("t"))
    lake.follow(migration)
    assert any(commit["remove"] for commit in lake.commits("t")[earlier:]) != keeps_files
    assert ("columnMapping" in lake.features("t")) == is_mapped
    lake.follow("UPDATE t SET id = -id WHERE id % 10 = 0")


@pytest.mark.usefixtures("filled")
def test_a_renamed_label_is_copied_again(lake):
    lake.db.run("ALTER TYPE mood RENAME VALUE 'good' TO 'fine'")
    assert "copied t" in lake.run()
    lake.assert_equal()


@pytest.mark.usefixtures("filled")
def test_renamed_swapped_and_dropped_tables(lake):
    lake.follow("ALTER TABLE t RENAME TO u; DELETE FROM u WHERE id = 2")
    assert lake.rows("t") == []
    lake.follow("CREATE TABLE t (word text PRIMARY KEY); INSERT INTO t VALUES ('a')")
    lake.follow("ALTER TABLE t RENAME TO x; ALTER TABLE u RENAME TO t; ALTER TABLE x RENAME TO u")
    lake.follow(
        "DROP TABLE u; CREATE TABLE u (n int); CREATE SCHEMA shop; ALTER TABLE t SET SCHEMA shop"
    )
    lake.follow("DROP TABLE shop.t")
    assert lake.rows("t", "shop") == []
    assert len(by_deltalake(lake.address("t", "shop"), version=0)) == 49


def test_a_partition_touches_only_its_own_rows(lake):
    lake.db.run(TREE)
    lake.run()
    assert not lake.path("tree_1").exists()
    lake.follow("UPDATE tree SET part = 3 - part WHERE id < 10")
    for sql, copies in [
        (
            "CREATE TABLE x (LIKE tree); INSERT INTO x VALUES (1, 3);"
            " ALTER TABLE tree ATTACH PARTITION x FOR VALUES IN (3)",
            1,
        ),
        ("TRUNCATE tree_1; INSERT INTO tree VALUES (7, 1)", 1),
        ("ALTER TABLE tree ADD c int DEFAULT 1", 0),
        ("DROP TABLE tree_2", 0),
        ("ALTER TABLE tree ALTER c TYPE bigint", 0),
        ("DROP TABLE x", 0),
    ]:
        lake.db.run(sql)
        said = lake.run()
        assert (said.count("copied "), "copied tree:" in said) == (copies, False), said
        lake.assert_equal()


def test_partitions_can_go_by_their_own_names(lake):
    lake.run("-opartition-root=off")
    lake.db.run(TREE)
    lake.run("-opartition-root=off")
    lake.assert_equal(partition_root=False)
    assert not lake.path("tree").exists()


@pytest.mark.usefixtures("filled")
def test_a_table_or_a_column_that_is_taken_out_of_the_options_goes(lake):
    lake.run("-ofilter-columns=public.t.s")
    lake.assert_equal(filter_columns="public.t.s")
    lake.run("-ofilter-tables=public.t")
    assert lake.rows("t") == []


@pytest.mark.parametrize("is_seen_in_time", [True, False])
def test_a_column_that_one_partition_withholds_keeps_the_others_values(lake, is_seen_in_time):
    lake.db.run(f"{TREE}; ALTER TABLE tree ADD v text; UPDATE tree SET v = 'kept'")
    lake.always = ["-o", "filter-columns=public.closed*.v"]
    lake.run()
    lake.db.run("""CREATE TABLE closed PARTITION OF tree FOR VALUES IN (3);
        INSERT INTO tree VALUES (1, 3, 'secret')""")
    if is_seen_in_time:
        assert "its partitions are sent with different columns" in lake.run(status=1)
        assert {row["v"] for row in lake.rows("tree")} == {"kept"}
    lake.db.run("DROP TABLE closed; INSERT INTO tree VALUES (0, 1, 'new')")
    lake.run()
    lake.assert_equal()
