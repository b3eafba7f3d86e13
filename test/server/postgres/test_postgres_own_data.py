"""What users keep in the target survives whatever the source does."""

import pytest


@pytest.fixture
def noted(move):
    move.in_both("CREATE DOMAIN sure AS int NOT NULL; CREATE TABLE t (id int PRIMARY KEY, v text)")
    move.source.run("INSERT INTO t VALUES (1, 'a')")
    move.run()
    move.target.run("ALTER TABLE t ADD note text; UPDATE t SET note = 'mine'")
    return move


@pytest.mark.parametrize(
    ("change", "where"),
    [
        ("ALTER TABLE t ADD note text", "note_old_1 FROM t"),
        ("ALTER TABLE t ADD c sure DEFAULT 5", "note FROM t WHERE pg_typeof(c) = 'sure'::regtype"),
        ("ALTER TABLE t ALTER v TYPE int USING 1", "note FROM t"),
        ("ALTER TABLE t ALTER id TYPE text USING 'k' || id", "note FROM t_old_1"),
        ("ALTER TABLE t ALTER id TYPE uuid USING md5(v)::uuid", "note FROM t_old_1"),
        ("ALTER TABLE t DROP CONSTRAINT t_pkey, ADD c serial", "note FROM t_old_1"),
        ("DROP TABLE t", "note FROM t"),
    ],
)
def test_an_extra_columns_values_are_kept(noted, change, where):
    noted.source.run(change)
    noted.run()
    assert noted.target.column(f"SELECT {where}") == ["mine"]
    assert noted.verify()["equal"]


def test_a_composite_loses_only_the_field_that_is_dropped(move):
    move.in_both("CREATE TYPE c AS (a int, b text); CREATE TABLE t (v c)")
    move.target.run("CREATE TABLE mine AS SELECT ROW(7, 'precious')::c AS v")
    move.run()
    move.source.run("ALTER TYPE c DROP ATTRIBUTE a")
    move.run()
    assert move.target.column("SELECT v::text FROM mine") == ["(precious)"]


def test_a_sequence_that_feeds_a_table_of_the_users_does_not_go_back(move):
    move.in_both("CREATE SEQUENCE s; CREATE TABLE t (id int DEFAULT nextval('s'))")
    move.target.run("CREATE TABLE mine (id int DEFAULT nextval('s')); SELECT setval('s', 100)")
    move.source.run("INSERT INTO t DEFAULT VALUES")
    move.run()
    assert move.target.value("SELECT nextval('s')") == 101


def test_a_materialized_view_of_the_users_stays(move):
    move.in_both("CREATE MATERIALIZED VIEW m AS SELECT 1 AS id")
    move.run()
    move.source.run("DROP MATERIALIZED VIEW m")
    move.run()
    assert move.target.column("TABLE m") == [1]


@pytest.mark.parametrize(
    "constraint",
    [
        "ALTER TABLE t ADD UNIQUE (v) DEFERRABLE",
        """CREATE FUNCTION no() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''no''; END';
           CREATE CONSTRAINT TRIGGER no AFTER INSERT ON t DEFERRABLE FOR EACH ROW
             EXECUTE FUNCTION public.no();
           ALTER TABLE t ENABLE ALWAYS TRIGGER no""",
    ],
)
def test_a_deferred_constraint_sets_only_its_table_aside(move, role, constraint):
    move.source.run("CREATE TABLE t (id int PRIMARY KEY, v int); CREATE TABLE other (id int)")
    move.run()
    move.target.run(constraint)
    move.source.run("INSERT INTO t VALUES (1, 1), (2, 1); INSERT INTO other VALUES (1)")
    for _ in range(2):
        assert 'all is stored but 1 table set aside: "public"."t"' in move.run(status=1)
    assert move.target.column("TABLE other") == [1]
