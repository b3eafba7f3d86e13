"""Format 3's schema changes, case by case. A ModelConsumer follows each."""

import pytest

from support.cluster import server_major
from support.hash_key import set_hash_key
from support.lsn import parse_lsn
from support.model_consumer import BY_DEFAULT, OPTIONS, ModelConsumer
from support.schema_records import TABLE, TREE, summary
from support.session import error_of
from support.snapshots import take_snapshot
from support.stream import Stream, flush_wal

REWRITE = "R t, T rewrite t, I t, I t"


class Follower:
    """Each call is a new run, which starts with an R for a table that has rows."""

    def __init__(self, db, setup, **options):
        self.db = db
        db.run("CREATE EXTENSION wal2json")
        if "publication_names" in options:
            db.run("CREATE PUBLICATION pub")
        self.slot = db.create_slot()
        self.consumer = ModelConsumer(db.connect(), **options)
        self.consumer.session.run("SET lock_timeout = '1ms'")
        self(setup)

    def __call__(self, sql=None):
        """Runs a transaction, holds the copy against the source, and sums up what was sent."""
        if sql:
            self.db.run(sql)
        self.records = self.read()
        assert self.consumer.copy_stale_tables()
        differences = self.consumer.differences()
        assert not differences, f"{differences} after {summary(self.records)}"
        return summary(self.records)

    def read(self, **limits):
        flush_wal(self.db)
        return self.consumer.read(self.slot, **limits)

    def meanwhile(self, sql):
        """While a writer is open, for which a snapshot would wait."""
        self.db.run(sql)
        return summary(self.read())

    def last(self, action):
        return [record for record in self.records if record["action"] == action][-1]


def test_a_new_description_is_sent_though_no_row_follows(db):
    sent = Follower(db, "CREATE SCHEMA s")
    assert sent("CREATE TABLE t (id int NOT NULL, v varchar(9))") == "R t"
    sent("INSERT INTO t VALUES (1, 'a')")
    for change in [
        "ADD a int",
        "ADD b text DEFAULT 'old'",
        "DROP a",
        "RENAME b TO c",
        "ALTER v TYPE varchar(20)",
        "ALTER v TYPE text",
        "ALTER v SET DEFAULT 'x'",
        "ALTER v SET NOT NULL",
        "ALTER id ADD GENERATED ALWAYS AS IDENTITY",
        "ADD PRIMARY KEY (id)",
        "REPLICA IDENTITY FULL",
        "SET SCHEMA s",
    ]:
        assert sent(f"ALTER TABLE t {change}") == "R t", change
    assert sent("ALTER TABLE s.t RENAME TO u") == "R u"
    assert sent("CREATE TABLE c AS SELECT 1 AS id") == "R c, I c"


def test_by_default_all_that_changes_a_copys_rows_is_sent(db):
    sent = Follower(db, "CREATE TYPE pair AS (a int)", base=BY_DEFAULT)
    assert sent("CREATE TABLE t (id int PRIMARY KEY, v pair)") == ""
    assert sent("INSERT INTO t VALUES (1, '(1)'), (2, NULL)") == "R t, I t, I t"
    assert "typeinfo" not in sent.last("R")["columns"][1]
    assert sent("ALTER TABLE t ADD b int DEFAULT 5") == "R t"
    assert sent("ALTER TABLE t ALTER id TYPE bigint USING id * 100") == "R t, stale rewrite t"
    sent("ALTER TABLE t REPLICA IDENTITY NOTHING")
    assert sent("DELETE FROM t WHERE id = 200") == "R t, stale unknown t, D t"
    assert sent("ALTER TYPE pair ADD ATTRIBUTE b int") == "R t, stale values t"
    assert sent("DROP TABLE t") == "gone dropped t"


def test_by_default_a_refresh_lets_no_withheld_value_out(db):
    db.run("""CREATE TABLE u AS SELECT 'secret' AS ssn;
              CREATE MATERIALIZED VIEW m AS TABLE u""")
    slot = db.create_slot()
    db.run("REFRESH MATERIALIZED VIEW m")
    assert summary(slot.peek(**BY_DEFAULT, filter_columns="public.u.ssn")) == "R m, stale rewrite m"


@pytest.mark.parametrize(
    "options",
    [
        {"include_schema_changes": False},
        {"include_relations": False},
        pytest.param({"two_phase": True}, marks=pytest.mark.since(14)),
    ],
    ids=str,
)
def test_the_default_gives_way(db, options):
    db.run("CREATE TABLE t AS SELECT 1 AS id")
    slot = db.create_slot(two_phase="two_phase" in options)
    db.run("ALTER TABLE t ALTER id TYPE bigint; DROP TABLE t")
    assert slot.peek(**BY_DEFAULT | options) == []


def test_a_change_to_what_a_table_is_made_of_describes_it_again(db):
    sent = Follower(
        db,
        """CREATE SCHEMA s; CREATE SCHEMA types; CREATE SEQUENCE q;
           CREATE TYPE types.mood AS ENUM ('good'); CREATE TYPE pair AS (a int, m types.mood);
           CREATE DOMAIN pairs AS pair[];
           CREATE FUNCTION f() RETURNS int AS 'SELECT 1' LANGUAGE sql;
           CREATE TABLE bystander (id int);
           CREATE TABLE s.t (id int DEFAULT nextval('q'), n int DEFAULT f(), p pairs);
           CREATE UNIQUE INDEX key ON s.t (id); ALTER TABLE s.t ALTER id SET NOT NULL;
           ALTER TABLE s.t REPLICA IDENTITY USING INDEX key;
           INSERT INTO s.t (p) VALUES (ARRAY[(1, 'good')::pair])""",
    )
    for sql in [
        "ALTER TYPE types.mood ADD VALUE 'bad'",
        "ALTER TYPE types.mood RENAME TO temper",
        "ALTER SCHEMA types RENAME TO kinds",
        "ALTER DOMAIN pairs RENAME TO couples",
        "ALTER SEQUENCE q RENAME TO r",
        "ALTER FUNCTION f RENAME TO g",
        "DROP FUNCTION g CASCADE",
        "DROP INDEX s.key",
        "ALTER SCHEMA s RENAME TO z",
        "DROP DOMAIN couples CASCADE",
    ]:
        assert sent(sql) == "R t", sql


def test_a_rewrite_sends_every_row(db):
    sent = Follower(db, TABLE)
    for change in [
        "ALTER id TYPE bigint",
        "ALTER v TYPE text USING repeat(md5(v), 90000)",
        "ALTER v TYPE text USING left(v, 3)",
        "ADD r float8 DEFAULT random()",
        "ADD g int GENERATED ALWAYS AS (id * 2) STORED",
        "ADD i int GENERATED ALWAYS AS IDENTITY",
        *["ALTER g SET EXPRESSION AS (id * 3)"] * (server_major() >= 17),
    ]:
        assert sent(f"ALTER TABLE t {change}") == REWRITE, change
    assert sent("ALTER TABLE t SET UNLOGGED") == "gone unlogged t"
    assert sent("UPDATE t SET v = 'unseen'; ALTER TABLE t ADD u int") == ""
    assert sent("ALTER TABLE t SET LOGGED") == REWRITE
    assert sent("CREATE MATERIALIZED VIEW m AS SELECT id FROM t WHERE id = 1").endswith("I m")
    assert sent("REFRESH MATERIALIZED VIEW m") == "R m, T rewrite m, I m"


def test_records_come_in_their_place_among_rows(db):
    sent = Follower(db, TABLE)
    assert sent(
        """DELETE FROM t WHERE id = 2; ALTER TABLE t ALTER id TYPE bigint;
           ALTER TABLE t RENAME TO u; CREATE TABLE t (id int);
           SELECT pg_logical_emit_message(true, 'a', 'b');
           INSERT INTO t VALUES (1); DROP TABLE u; INSERT INTO t VALUES (2)"""
    ) == ("R t, D t, R t, T rewrite t, I t, R u, R t, M, I t, gone dropped u, I t")


def test_a_new_file_with_no_rows_is_told_from_one_that_was_copied(db):
    sent = Follower(db, f"{TABLE}; CREATE MATERIALIZED VIEW m AS SELECT id FROM t")
    assert sent("VACUUM FULL t") == sent("VACUUM FULL m") == ""
    assert sent("DELETE FROM t; REFRESH MATERIALIZED VIEW m").endswith("R m, stale unknown m")

    db.run("ALTER TABLE t ALTER v TYPE int USING 1")
    db.run("VACUUM FULL pg_class")
    assert sent() == "R t"

    sent("INSERT INTO t VALUES (1, 1)")
    assert sent("ALTER TABLE t ADD a int; CLUSTER t USING t_pkey") == "R t"
    assert sent("CLUSTER t; ALTER TABLE t ADD b int DEFAULT 7") == "R t"
    assert sent("ALTER TABLE t ADD c int DEFAULT 7; CLUSTER t") == "R t, stale unknown t"
    assert sent("ALTER TABLE t SET UNLOGGED; DELETE FROM t; ALTER TABLE t SET LOGGED") == (
        "R t, stale unknown t"
    )


def test_nothing_is_sent_for_what_changes_no_copy(db):
    sent = Follower(db, f"{TABLE}; {TREE}", filter_tables="*.other", partition_root=True)
    for sql in [
        "ANALYZE t, p",
        "VACUUM t, p",
        "VACUUM FULL t, p",
        "CLUSTER t USING t_pkey",
        "REINDEX TABLE t",
        "REINDEX TABLE CONCURRENTLY t",
        "CREATE UNIQUE INDEX CONCURRENTLY i ON t (v)",
        "DROP INDEX i",
        "GRANT ALL ON t, p TO PUBLIC; GRANT USAGE ON SCHEMA public TO PUBLIC",
        "COMMENT ON TABLE t IS 'x'; ALTER TABLE t SET (fillfactor = 50), ADD CHECK (id > 0)",
        "CREATE TEMPORARY TABLE x AS TABLE t; ALTER TABLE x ALTER id TYPE bigint; DROP TABLE x",
        "CREATE UNLOGGED TABLE x AS TABLE t; CREATE VIEW w AS TABLE x; CREATE SEQUENCE q",
        "CREATE TABLE other AS TABLE t; ALTER TABLE other ALTER id TYPE bigint",
        "DROP TABLE other",
        "BEGIN; SAVEPOINT s; ALTER TABLE t ALTER id TYPE bigint; DROP TABLE p; ROLLBACK TO s; END",
        "CREATE TABLE p4 PARTITION OF p FOR VALUES IN (4)",
        "CREATE TABLE p5 (LIKE p); ALTER TABLE p ATTACH PARTITION p5 FOR VALUES IN (5)",
        "ALTER TABLE p1 RENAME TO first",
    ]:
        sent(sql)
        assert sent.records == [], sql


def test_gone_has_the_name_that_the_reader_knows(db):
    setup = f"CREATE SCHEMA s; CREATE TABLE s.c (); {TABLE}"
    sent = Follower(db, setup, filter_tables="*.out", guard_filtered_tables=False)
    assert sent("DROP SCHEMA s CASCADE") == "gone dropped c"
    assert sent("ALTER TABLE t RENAME TO out") == "gone unselected t"
    assert sent("ALTER TABLE out RENAME TO t") == "R t, stale selected t"
    oid = db.value("SELECT 't'::regclass::oid")
    assert sent("ALTER TABLE t RENAME TO u; DROP TABLE u; CREATE TABLE t ()") == (
        "gone dropped t, R t"
    )
    assert sent.last("gone") == {
        "action": "gone",
        "schema": "public",
        "table": "t",
        "oid": oid,
        "reason": "dropped",
    }


def test_values_that_are_written_otherwise_are_stale(db):
    sent = Follower(
        db,
        """CREATE TYPE mood AS ENUM ('good'); CREATE TYPE pair AS (a int, b int);
           CREATE TABLE t (m mood[], p pair, at timestamp);
           INSERT INTO t VALUES ('{good}', (1, 2), '2026-01-01')""",
    )
    for sql in [
        "ALTER TYPE mood RENAME VALUE 'good' TO 'fine'",
        "ALTER TYPE pair RENAME ATTRIBUTE a TO c",
        "ALTER TYPE pair DROP ATTRIBUTE b",
        "SET LOCAL timezone = 'UTC'; ALTER TABLE t ALTER at TYPE timestamptz",
    ]:
        assert sent(sql) == "R t, stale values t", sql


@pytest.mark.parametrize(
    ("value", "is_literal"),
    [
        ("ROW(1)::part", False),
        ("ROW(ROW(1), '[1,2)')::whole", False),
        ("ROW(1)::part::part_domain", False),
        ("ROW(ROW(1), '{}')::with_json", True),
        ("ROW(ROW(1), '1 2')::with_vector", True),
        ("ROW(ROW(1), '[0:0]={1}')::with_array", True),
        ("'[0:0]={(1)}'::part[]", True),
        ("'[0:0]={(1)}'::part_domain[]", True),
        ("ARRAY['{(1)}'::parts]", True),
        ("part_range(ROW(1), ROW(2))", True),
        ("ROW(part_range(ROW(1), ROW(2)))::with_range", True),
        pytest.param(
            "part_multirange(part_range(ROW(1), NULL))", True, marks=pytest.mark.since(14)
        ),
    ],
)
@pytest.mark.parametrize("kind", ["TYPE", "TABLE"])
def test_a_composite_that_gains_a_field_is_stale_as_a_literal(db, kind, value, is_literal):
    sent = Follower(
        db,
        f"""CREATE {kind} part {"AS" * (kind == "TYPE")} (a int);
            CREATE DOMAIN part_domain AS part; CREATE DOMAIN parts AS part[];
            CREATE TYPE part_range AS RANGE (subtype = part);
            CREATE TYPE whole AS (p part, r int4range); CREATE TYPE with_json AS (p part, j json);
            CREATE TYPE with_vector AS (p part, v int2vector);
            CREATE TYPE with_array AS (p part, a int[]); CREATE TYPE with_range AS (r part_range);
            CREATE TABLE t AS SELECT {value} AS v""",
        add_tables="*.t",
    )
    add = f"ALTER {kind} part ADD {'ATTRIBUTE' * (kind == 'TYPE')}"
    assert sent(f"{add} b int") == ("R t, stale values t" if is_literal else "R t")
    assert sent(f"{add} c jsonb") == "R t, stale values t"


def test_a_composite_that_is_too_deep_to_describe_is_stale_if_it_gains_a_field(db):
    types = "".join(f"CREATE DOMAIN d{n + 1} AS d{n};" for n in range(25))
    sent = Follower(db, f"CREATE TYPE d0 AS (a int); {types} CREATE TABLE t (v d25)")
    sent("INSERT INTO t VALUES (ROW(1))")
    assert sent("ALTER TYPE d0 ADD ATTRIBUTE b int") == "R t, stale values t"


def test_a_change_that_names_no_row_comes_after_stale(db):
    sent = Follower(db, "CREATE TABLE t AS SELECT generate_series(1, 2) AS id")
    assert sent("UPDATE t SET id = -id") == "R t, stale unknown t, U t, U t"


def test_partitions_under_their_own_names(db):
    sent = Follower(db, TREE)
    assert sent("ALTER TABLE p DETACH PARTITION p1") == ""
    assert sent("ALTER TABLE p ATTACH PARTITION p1 FOR VALUES IN (1)") == ""
    assert sent("DROP TABLE p") == ", ".join(f"gone dropped p{n}" for n in ["", 1, 2, 3])


def test_partitions_under_a_roots_name(db):
    sent = Follower(db, TREE, partition_root=True)
    assert sent("ALTER TABLE p ALTER v TYPE bigint") == "R p, T rewrite p, I p, I p"
    assert sent("ALTER TABLE p ADD a int DEFAULT 7") == "R p"
    assert sent("ALTER TABLE p DETACH PARTITION p1") == (
        "R p1, R p, stale detached p/p1, stale selected p1"
    )
    assert sent("ALTER TABLE p ATTACH PARTITION p1 FOR VALUES IN (1, 9)") == (
        "gone unselected p1, R p, stale attached p/p1"
    )
    assert sent.last("stale")["bound"] == "FOR VALUES IN (1, 9)"
    assert sent("TRUNCATE p1") == "R p, T p1, R p, stale truncated p/p1"
    assert sent("DROP TABLE p2") == "R p, stale detached p/p2"
    assert sent("TRUNCATE p") == "R p, T p"


@pytest.mark.since(14)
def test_a_partition_that_is_detached_concurrently(db):
    sent = Follower(db, TREE, partition_root=True)
    assert "stale detached p/p1" in sent("ALTER TABLE p DETACH PARTITION p1 CONCURRENTLY")


def test_a_stale_partition_is_stale_again_under_its_own_name(db):
    sent = Follower(db, TREE, partition_root=True)
    assert sent(
        "TRUNCATE p1; INSERT INTO p VALUES (1, 5); ALTER TABLE p DETACH PARTITION p1; DROP TABLE p"
    ).endswith("stale selected p1")


def test_older_rows_that_the_roots_description_does_not_fit_are_stale(db):
    sent = Follower(db, f"CREATE TABLE old (id int NOT NULL, v int); {TREE}", partition_root=True)
    assert sent(
        """ALTER TABLE p ADD a int DEFAULT 7; ALTER TABLE old ADD a int DEFAULT 8;
           ALTER TABLE p ATTACH PARTITION old FOR VALUES IN (0)"""
    ).endswith("stale unknown p")


def test_a_tree_whose_oldest_partition_is_empty_is_rewritten_in_full(db):
    sent = Follower(db, f"{TREE}, (3, 3); DELETE FROM p1", partition_root=True)
    records = sent("ALTER TABLE p ADD a int DEFAULT 7; ALTER TABLE p ALTER v TYPE bigint")
    assert records.replace("R p, ", "") == "T rewrite p, I p, I p"


def test_publications(db):
    sent = Follower(db, f"{TABLE}; {TREE}", publication_names="pub")
    assert sent("ALTER PUBLICATION pub ADD TABLE t") == "R t, stale selected t"
    assert sent("CREATE TABLE n (); ALTER PUBLICATION pub ADD TABLE n") == "R n"
    assert sent("ALTER PUBLICATION pub DROP TABLE n; CREATE PUBLICATION other FOR ALL TABLES") == (
        "gone unselected n"
    )
    sent(
        "ALTER PUBLICATION pub SET (publish_via_partition_root); ALTER PUBLICATION pub ADD TABLE p"
    )
    assert sent("TRUNCATE p1") == "R p, stale truncated p/p1"
    assert "R n, " in sent("DROP PUBLICATION pub; ALTER PUBLICATION other RENAME TO pub")


@pytest.mark.since(15)
def test_a_publications_filters(db):
    sent = Follower(db, f"{TABLE}; ALTER PUBLICATION pub ADD TABLE t", publication_names="pub")
    change = "ALTER PUBLICATION pub SET TABLE t"
    assert sent(f"{change} WHERE (id > 1)") == "R t, stale filter t"
    assert sent(f"{change}    WHERE (id > 1)") == ""
    assert sent("ALTER TABLE t ALTER v TYPE text USING v || 'x'") == "R t, T rewrite t, I t"
    assert sent(f"{change} (id) WHERE (id > 1)") == "R t, stale filter t"
    assert sent(change) == "R t, stale filter t"


def test_a_column_that_is_no_longer_generated_enters_a_publication(db):
    sent = Follower(db, f"{TABLE}; ALTER PUBLICATION pub ADD TABLE t", publication_names="pub")
    sent("ALTER TABLE t ADD g int GENERATED ALWAYS AS (id * 2) STORED")
    assert sent("ALTER TABLE t ALTER g DROP EXPRESSION") == "R t, stale filter t"


def test_withheld_columns_stay_out(db):
    sent = Follower(db, f"{TABLE}; {TREE}", filter_columns="*.t.secret,*.p.id", partition_root=True)
    sent("CREATE TYPE mood AS ENUM ('secret'); ALTER TABLE t ADD secret mood DEFAULT 'secret'")
    assert "secret" not in str(sent.records)
    assert sent("ALTER TYPE mood RENAME VALUE 'secret' TO 'secret too'") == ""
    assert sent("ALTER TABLE t ALTER id TYPE bigint") == REWRITE
    assert "secret" not in str(sent.records)
    assert sent("DROP TABLE p1") == "R p, stale detached p/p1"
    assert sent.last("stale")["bound"] is None


def test_hashed_columns(db):
    set_hash_key(db)
    db.run("CREATE TYPE pair AS (a int); CREATE TABLE t AS SELECT ROW(1)::pair AS h, 1 AS v")
    slot = db.create_slot()
    for sql, expected in [
        ("ALTER TYPE pair ADD ATTRIBUTE b int", "R t, stale values t"),
        ("ALTER TABLE t ADD h2 text DEFAULT 'x'", "R t"),
        ("ALTER TABLE t RENAME v TO h3", "R t, stale filter t"),
    ]:
        db.run(sql)
        assert summary(slot.get(**OPTIONS, hash_columns="*.t.h*")) == expected, sql


def test_a_rewrite_whose_rows_are_not_wanted_is_stale(db):
    db.run(TABLE)
    slot = db.create_slot()
    db.run("ALTER TABLE t ALTER id TYPE bigint")
    assert summary(slot.peek(**OPTIONS, actions="update")) == "R t, stale unknown t"
    assert summary(slot.peek(**OPTIONS, actions="insert")) == REWRITE


def test_a_prepared_transaction(db):
    sent = Follower(db, TABLE)
    db.run("BEGIN; ALTER TABLE t ALTER id TYPE bigint; CREATE TABLE n (); PREPARE TRANSACTION 'x'")
    assert sent.read() == []
    assert sent("COMMIT PREPARED 'x'") == f"{REWRITE}, R n"


# Transactions that overlap


@pytest.fixture
def in_schema(db):
    """A follower of the table s.t, and a session whose transaction is open."""
    setup = "CREATE SCHEMA s; CREATE TABLE s.t (id int PRIMARY KEY); INSERT INTO s.t VALUES (1)"
    sent = Follower(db, setup, filter_tables="out.*")
    writer = db.connect()
    writer.run("BEGIN")
    return sent, writer


def schemas_in(records):
    return [(record["action"], record["schema"]) for record in records if "schema" in record]


def test_a_writer_that_commits_after_a_rename_ends_with_the_new_name(db, in_schema):
    sent, writer = in_schema
    writer.run("INSERT INTO s.t VALUES (2)")
    assert sent.meanwhile("ALTER SCHEMA s RENAME TO z") == "R t"
    writer.run("COMMIT")
    sent()
    assert schemas_in(sent.records) == [("R", "s"), ("I", "s"), ("R", "z")]


def test_a_writer_that_commits_after_its_table_left_ends_with_gone(db, in_schema):
    sent, writer = in_schema
    writer.run("UPDATE s.t SET id = 2")
    assert sent.meanwhile("ALTER SCHEMA s RENAME TO out") == "gone unselected t"
    writer.run("COMMIT")
    assert sent() == "R t, U t, gone unselected t"


TEMPORARY = "CREATE TEMP TABLE scratch (id serial PRIMARY KEY, v text) ON COMMIT DROP"


def test_temporary_tables_hide_no_other_change(db):
    sent = Follower(db, "CREATE TYPE mood AS ENUM ('ok'); CREATE TABLE t AS SELECT 'ok'::mood")
    assert sent(f"{TEMPORARY}; INSERT INTO t VALUES ('ok')") == "R t, I t"
    assert sent(f"{TEMPORARY}; ALTER TYPE mood RENAME TO feeling") == "R t"
    assert (
        sent(f"{TEMPORARY}; ALTER TYPE feeling RENAME VALUE 'ok' TO 'x'") == "R t, stale values t"
    )
    assert sent(f"{TEMPORARY}; DROP TABLE t") == "gone dropped t"


@pytest.mark.parametrize("kind, value", [("scratch", "(1)"), ("scratch[]", "{(1)}")])
def test_a_column_can_have_a_temporary_tables_type(db, kind, value):
    sent = Follower(db, "CREATE TEMP TABLE scratch (a int)")
    sent(f"CREATE TABLE t AS SELECT '{value}'::{kind}")
    assert sent("ALTER TABLE scratch RENAME a TO z") == "R t, stale values t"
    assert sent("ALTER TABLE scratch RENAME TO other") == "R t"


def test_a_writer_outlasts_a_rename_among_temporary_tables(db, in_schema):
    """All in one run, which remembers what the commits in between were."""
    sent, writer = in_schema
    writer.run(f"{TEMPORARY}; INSERT INTO s.t VALUES (2)")
    for sql in TEMPORARY, "ALTER SCHEMA s RENAME TO z", TEMPORARY:
        db.run(sql)
    writer.run("COMMIT")
    sent()
    assert schemas_in(sent.records) == [("R", "z"), ("R", "s"), ("I", "s"), ("R", "z")]


def test_a_root_ends_with_its_name_whichever_partition_had_the_last_row(db):
    sent = Follower(db, f"{TREE}; DELETE FROM p", partition_root=True)
    writer = db.connect()
    writer.run("BEGIN; INSERT INTO p VALUES (1)")
    sent.meanwhile("ALTER SCHEMA public RENAME TO z")
    writer.run("INSERT INTO z.p VALUES (2)")
    sent.meanwhile("ALTER SCHEMA z RENAME TO public")
    writer.run("COMMIT")
    sent()
    assert schemas_in(sent.records)[-2:] == [("I", "z"), ("R", "public")]


def test_ddl_is_held_against_what_the_reader_was_told_meanwhile(db):
    sent = Follower(db, f"{TABLE}; CREATE TYPE mood AS ENUM ('good')")
    writer = db.connect()
    writer.run("BEGIN; ALTER TYPE mood RENAME VALUE 'good' TO 'fine'")
    sent("CREATE TABLE late (m mood); INSERT INTO late VALUES ('good'); ALTER TABLE t RENAME TO u")
    writer.run("COMMIT")
    assert sent() == "R late, stale values late"


def test_a_new_table_is_stale_if_its_rows_were_outdated_before_its_commit(db):
    sent = Follower(db, "CREATE TYPE mood AS ENUM ('good')")
    writer = db.connect()
    writer.run("BEGIN; CREATE TABLE n AS SELECT 'good'::mood")
    assert sent("ALTER TYPE mood RENAME VALUE 'good' TO 'fine'") == ""
    writer.run("COMMIT")
    assert sent() == "R n, I n, R n, stale values n"


# With snapshots


def test_after_snapshot_leaves_out_what_the_snapshot_shows(db):
    db.run(f"CREATE EXTENSION wal2json; {TABLE}; CREATE TABLE u (id int)")
    slot = db.create_slot()
    db.run("ALTER TABLE t ALTER id TYPE bigint; ALTER TABLE u ADD a int")
    db.run("ALTER TABLE t SET UNLOGGED")
    db.run("ALTER TABLE t SET LOGGED")
    token = take_snapshot(db, "t", **OPTIONS).token
    db.run("ALTER TABLE t ADD a int")
    db.run("DROP TABLE t")
    assert summary(slot.peek(**OPTIONS, after_snapshot=token)) == "R u, R t, gone dropped t"


def test_leaves_that_were_copied_on_either_side_of_a_rewrite_are_stale(db):
    db.run(f"CREATE EXTENSION wal2json; {TREE}")
    slot = db.create_slot()
    options = OPTIONS | {"partition_root": True}
    db.run("ALTER TABLE p ALTER v TYPE bigint")
    tokens = [take_snapshot(db, f"p{n}", **options).token for n in (1, 2, 3)]
    assert summary(slot.peek(**options, after_snapshot=tokens[0])) == "R p, stale unknown p"
    assert slot.peek(**options, after_snapshot=",".join(tokens)) == []


@pytest.mark.parametrize(
    "change",
    [
        "ALTER TYPE mood RENAME VALUE 'good' TO 'fine'",
        "ALTER TYPE pair ADD ATTRIBUTE b int",
        "ALTER TYPE pair RENAME ATTRIBUTE m TO n",
    ],
)
def test_a_snapshot_that_sees_a_types_change_waits_for_the_writers_before_it(db, change):
    """Such a writer's commit can come before the change, and yet be visible only after it."""
    db.run(
        """CREATE EXTENSION wal2json; CREATE TYPE mood AS ENUM ('good');
           CREATE TYPE pair AS (m mood); CREATE TABLE t (v pair[])"""
    )
    first, second, reader = db.connect(), db.connect(), db.connect()
    insert = "BEGIN; INSERT INTO t VALUES ('{(good)}')"
    first.run(insert)
    records = reader.start(
        "SELECT wal2json_snapshot('t', 'format-version', '3', 'include-schema-changes', 'on')"
    )
    db.wait_until_blocked(reader)
    second.run(insert)
    db.run(change)
    first.run("COMMIT")
    db.wait_until_blocked(reader)
    second.run("COMMIT")
    assert '"rows":2' in records.result()[-1][0]


DEFAULTS = {
    "a leaf": "CREATE TABLE rest PARTITION OF p DEFAULT",
    "under a branch": """CREATE TABLE branch PARTITION OF p DEFAULT PARTITION BY LIST (id);
                         CREATE TABLE rest PARTITION OF branch DEFAULT""",
}
NEW_LEAF = "CREATE TABLE new PARTITION OF p FOR VALUES IN (2)"
NEW_BRANCH = """CREATE TABLE up PARTITION OF p FOR VALUES IN (2) PARTITION BY LIST (id); {}
                CREATE TABLE new PARTITION OF up DEFAULT"""
SPLITS = {
    "created": NEW_LEAF,
    "after the delete": f"COMMIT; {NEW_LEAF}",
    "attached": "CREATE TABLE new (LIKE p); ALTER TABLE p ATTACH PARTITION new FOR VALUES IN (2)",
    "with a branch": NEW_BRANCH.format(""),
    "after its branch": NEW_BRANCH.format("COMMIT;"),
}


@pytest.fixture(params=DEFAULTS)
def with_default(db, request):
    """A follower of p, whose row is in the default partition, and a way to copy a partition."""
    sent = Follower(
        db,
        f"""CREATE TABLE p (id int, part int, PRIMARY KEY (id, part)) PARTITION BY LIST (part);
            CREATE TABLE other PARTITION OF p FOR VALUES IN (1); {DEFAULTS[request.param]};
            INSERT INTO p VALUES (25, 2)""",
        partition_root=True,
    )

    def copy(*partitions):
        for name in partitions:
            (oids,) = db.run("SELECT 'p'::regclass::oid, %s::regclass::oid", name)
            sent.consumer.copy_partition_again(*oids)

    return sent, copy


@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize("copied_later", ["new", "rest"])
def test_partitions_that_were_copied_on_either_side_of_a_split_are_stale(
    db, with_default, split, copied_later
):
    sent, copy = with_default
    copy("rest")
    db.run(f"DELETE FROM p; {SPLITS[split]}; INSERT INTO p VALUES (25, 2)")
    copy(copied_later)
    assert "stale unknown p" in sent().split(", ")


@pytest.mark.parametrize("split", [SPLITS["created"], SPLITS["with a branch"]])
@pytest.mark.parametrize("copied_later", [["other"], ["new", "rest"]], ids=str)
def test_copies_on_one_side_of_a_split_fit(db, with_default, split, copied_later):
    sent, copy = with_default
    copy("rest")
    db.run(f"DELETE FROM p; {split}; INSERT INTO p VALUES (25, 2)")
    copy(*copied_later)
    assert "stale" not in sent()


def test_a_partition_that_is_not_sent_takes_its_range_too(db, with_default):
    sent, copy = with_default
    db.run(f"DELETE FROM p; {NEW_LEAF.replace('TABLE', 'UNLOGGED TABLE')}")
    copy("rest")
    assert sent() == "R p, stale unknown p"


# Types


def type_in(db, name, oid_of=None, **typeinfo):
    oid = db.value("SELECT %s::regtype::oid", oid_of or name)
    return {"type": name, "typeoid": oid} | ({"typeinfo": typeinfo} if typeinfo else {})


def typeinfo_of(db, *types, **options):
    slot = db.create_slot()
    columns = ", ".join(f"c{number} {name}" for number, name in enumerate(types))
    db.run(f"CREATE TABLE t ({columns}); INSERT INTO t DEFAULT VALUES")
    _, description, *_ = slot.peek(**OPTIONS | options)
    db.run("DROP TABLE t")
    return [column.get("typeinfo") for column in description["columns"]]


def test_typeinfo(db):
    db.run(
        """CREATE TYPE mood AS ENUM ('b', 'q"\\'); ALTER TYPE mood ADD VALUE 'a' BEFORE 'b';
           CREATE DOMAIN code AS varchar(3); CREATE TYPE pair AS (gap int, "m m" mood, c code);
           ALTER TYPE pair DROP ATTRIBUTE gap"""
    )
    mood = {"kind": "enum", "labels": ["a", "b", 'q"\\']}
    code = {"kind": "domain", "base": type_in(db, "character varying(3)")}
    fields = [
        {"name": "m m"} | type_in(db, "public.mood", **mood),
        {"name": "c"} | type_in(db, "public.code", **code),
    ]
    assert typeinfo_of(db, "int", "point", "mood", "code", "pair", "int4range") == [
        None,
        None,
        mood,
        code,
        {"kind": "composite", "fields": fields},
        {"kind": "range", "subtype": type_in(db, "integer")},
    ]
    assert typeinfo_of(db, "bit(2)[]", "bit(3)[]") == [
        {"kind": "array", "element": type_in(db, f"bit({length})")} for length in (2, 3)
    ]
    assert typeinfo_of(db, "mood", include_schema_changes=False) == [None]


@pytest.mark.since(14)
def test_typeinfo_of_a_multirange(db):
    expected = {"kind": "multirange", "subtype": type_in(db, "date")}
    assert typeinfo_of(db, "datemultirange") == [expected]


def test_typeinfo_is_left_out_if_it_is_too_deep_or_too_large(db):
    db.run("CREATE DOMAIN d1 AS int; CREATE TYPE c1 AS (a int, b int)")
    for n in range(2, 27):
        db.run(f"CREATE DOMAIN d{n} AS d{n - 1}")
    for n in range(2, 17):
        db.run(f"CREATE TYPE c{n} AS (a c{n - 1}, b c{n - 1})")
    found = typeinfo_of(db, "d25", "d26", "c5", "c16")
    assert [each is not None for each in found] == [True, False, True, False]


# The run


@pytest.mark.parametrize(
    "options",
    [
        {"format_version": 1},
        {"format_version": 2},
        {"include_relations": False},
        pytest.param({"stream_changes": True}, marks=pytest.mark.since(14)),
        pytest.param({"two_phase": True}, marks=pytest.mark.since(14)),
    ],
    ids=str,
)
def test_refusals(db, options):
    slot = db.create_slot(two_phase="two_phase" in options)
    assert "include-schema-changes" in error_of(slot.peek, **OPTIONS | options).message_primary


def test_no_lock_is_taken(db):
    slot = db.create_slot()
    db.run(f"{TABLE}; {TREE}; CREATE TYPE pair AS (a int); CREATE SEQUENCE q")
    db.run("ALTER TABLE t ADD p pair, ADD n int DEFAULT nextval('q')")
    db.run("ALTER TABLE p ALTER v TYPE bigint")
    db.run("ALTER TABLE p DETACH PARTITION p1; TRUNCATE p2; ALTER TYPE pair ADD ATTRIBUTE b int")
    db.run("CREATE TABLE w (LIKE t); ALTER TABLE p ATTACH PARTITION p1 DEFAULT")
    expected = slot.peek(**OPTIONS, partition_root=True)
    db.connect().run("BEGIN; DROP TABLE t, p, w; DROP TYPE pair; DROP SEQUENCE q")
    reader = db.connect()
    reader.run("SET lock_timeout = '1ms'")
    assert slot.peek(**OPTIONS, partition_root=True, session=reader) == expected


@pytest.mark.parametrize("batch", [{}, {"batch_size": "64kB"}], ids=str)
def test_only_the_commit_has_the_end_position(db, batch):
    """A client that acknowledges an earlier message must get the transaction again."""
    db.run(f"{TABLE}; CREATE TABLE u ()")
    slot = db.create_slot()
    db.run("INSERT INTO t VALUES (3); ALTER TABLE t ADD a int; DROP TABLE u")
    with Stream(slot, **OPTIONS, **batch) as stream:
        *earlier, last = stream.messages()
    _, _, insert, *at_commit, commit = slot.peek(**OPTIONS, include_lsn=True)
    assert summary(at_commit) == "gone dropped u, R t"
    assert {record["lsn"] for record in at_commit} == {commit["lsn"]} != {insert["lsn"]}
    assert last.lsn == parse_lsn(commit["nextlsn"])
    assert all(message.lsn <= parse_lsn(commit["lsn"]) for message in earlier)
