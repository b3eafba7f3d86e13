"""A column's collation changes alone, which no schema tells of."""

import psycopg2.errors
import pytest

COLLATIONS = """SELECT attrelid::regclass::text, attname, attcollation::regcollation::text
    FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
    WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'p') AND attcollation <> 0
    ORDER BY 1, 2"""

TABLES = """CREATE TABLE t (k text PRIMARY KEY, "a ""b" varchar(9)[] COLLATE "C", n int);
    CREATE TABLE tree (id int PRIMARY KEY, v text) PARTITION BY LIST (id);
    CREATE TABLE leaf PARTITION OF tree DEFAULT; CREATE VIEW keys AS SELECT k FROM t;
    INSERT INTO t VALUES ('a', '{x}', 1); INSERT INTO tree VALUES (1, 'b')"""

CHANGES = """DROP VIEW keys;
    ALTER TABLE t ALTER k TYPE text COLLATE "POSIX", ALTER "a ""b" TYPE varchar(9)[];
    ALTER TABLE tree ALTER v TYPE text COLLATE "C"; CREATE VIEW keys AS SELECT k FROM t"""


@pytest.mark.parametrize("plugin", ["wal2json", "pgoutput"])
@pytest.mark.parametrize("flags", [(), ("--whole-schema",)], ids=["tables", "whole"])
def test_it_is_followed(move, plugin, flags):
    move.source.run(TABLES)
    move.run("--plugin", plugin, *flags)
    move.source.run(CHANGES)
    move.run("--plugin", plugin, *flags)
    assert move.target.run(COLLATIONS) == [
        ("leaf", "v", '"C"'),
        ("t", 'a "b', '"default"'),
        ("t", "k", '"POSIX"'),
        ("tree", "v", '"C"'),
    ]
    move.assert_equal()
    assert move.verify(*flags)["equal"]


@pytest.mark.parametrize("plugin", ["wal2json", "pgoutput"])
@pytest.mark.parametrize("table", ["t", "tree"])
def test_a_generated_column_is_computed_by_the_new_one(move, plugin, table):
    column = "k" if table == "t" else "v"
    add = f"ALTER TABLE {table} ADD big text GENERATED ALWAYS AS (upper({column})) STORED"
    move.source.run(f"{TABLES}; {add}; UPDATE {table} SET {column} = 'é'")
    move.run("--plugin", plugin)
    move.source.run(f"ALTER TABLE {table} DROP big; {CHANGES}; {add}")
    move.run("--plugin", plugin)
    assert move.target.column(f"SELECT big FROM {table}") == ["é"]
    assert move.target.run(COLLATIONS) == move.source.run(COLLATIONS)
    move.assert_equal()


def test_it_is_followed_while_the_stream_runs(move):
    move.source.run(TABLES)
    move.run()
    with move.start() as run:
        move.source.run(CHANGES + "; INSERT INTO t VALUES ('b')")
        move.wait_until(run, """(SELECT pg_collation_for(min(k)) FROM t) = '"POSIX"'""")
        move.source.run("UPDATE t SET n = 2")
        move.wait_until(run, "(SELECT sum(n) FROM t) = 4")
    move.assert_equal()


def test_verify_names_a_column_with_another(move):
    move.source.run(TABLES)
    move.run("--whole-schema")
    move.target.run('ALTER TABLE t ALTER "a ""b" TYPE varchar(9)[], ADD extra name')
    assert move.verify("--whole-schema", status=1)["objects"] == [
        {"kind": "collation of column", "name": 'public.t."a ""b"', "state": "different"}
    ]


def test_a_users_table_keeps_its_own(move):
    move.source.run('CREATE TABLE t (k text COLLATE "C")')
    move.target.run('CREATE TABLE t (k text COLLATE "POSIX")')
    move.run()
    assert move.target.run(COLLATIONS) == [("t", "k", '"POSIX"')]


def test_one_that_the_target_lacks_stops_nothing(move):
    move.source.run("""CREATE COLLATION own FROM "C"; CREATE TABLE t (k text COLLATE own);
        INSERT INTO t VALUES ('a')""")
    move.run()
    move.source.run("ALTER TABLE t ALTER k TYPE varchar COLLATE own")
    move.run()
    move.assert_equal()
    move.target.run('CREATE COLLATION own FROM "C"')
    move.run()
    assert move.target.run(COLLATIONS) == [("t", "k", "own")]


def test_a_users_view_in_the_way_is_named_and_kept(move):
    move.source.run(TABLES)
    move.run()
    move.target.run("CREATE VIEW mine AS SELECT k FROM t")
    move.source.run(CHANGES)
    assert 'give column "k" of "public"."t" the collation "POSIX"' in move.run()
    move.target.run("DROP VIEW mine")
    move.run()
    assert move.target.run(COLLATIONS) == move.source.run(COLLATIONS)


@pytest.mark.parametrize("plugin", ["wal2json", "pgoutput"])
def test_a_domains_collation_is_there_from_the_start(move, plugin):
    move.source.run("""CREATE DOMAIN d AS text COLLATE "C";
        CREATE TABLE t (k d, big text GENERATED ALWAYS AS (upper(k)) STORED);
        CREATE TABLE tree (k d) PARTITION BY LIST (k); CREATE TABLE leaf PARTITION OF tree DEFAULT;
        INSERT INTO t VALUES ('é')""")
    assert "collation" not in move.run("--plugin", plugin)
    assert move.target.run(COLLATIONS) == move.source.run(COLLATIONS)
    move.assert_equal()


def test_a_new_one_comes_with_the_whole_schema_and_views_stay(move):
    move.source.run(TABLES)
    move.run("--whole-schema")
    move.source.run('CREATE COLLATION own FROM "C";' + CHANGES.replace('"POSIX"', "own"))
    move.run("--whole-schema")
    assert move.verify("--whole-schema")["objects"] == []


def test_a_nondeterministic_one_does_not_overtake_a_delete(move):
    try:
        move.in_both("""CREATE COLLATION blind
            (provider = icu, locale = 'und-u-ks-level2', deterministic = false)""")
    except psycopg2.errors.FeatureNotSupported:
        pytest.skip("this server has no ICU")
    move.source.run("""CREATE TABLE t (k text NOT NULL, n int); CREATE UNIQUE INDEX u ON t (k);
        ALTER TABLE t REPLICA IDENTITY USING INDEX u; INSERT INTO t VALUES ('a', 1), ('A', 2)""")
    move.run()
    move.source.run("ALTER TABLE t ADD twice int GENERATED ALWAYS AS (n * 2) STORED")
    move.source.run("DELETE FROM t WHERE k = 'A'")
    move.source.run("ALTER TABLE t ALTER k TYPE text COLLATE blind")
    assert "the collation public.blind in the target" in move.run()
    move.assert_equal()
