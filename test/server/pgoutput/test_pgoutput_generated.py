"""A second database has the generated columns, also where pgoutput does not send them."""

import pytest

from support.cluster import server_major
from support.database import Database
from support.move import Move, contents
from support.pipe import PERMANENT

pytestmark = pytest.mark.usefixtures("command", "dump_programs")

PGOUTPUT = "--plugin=pgoutput"
TWICE = "twice int NOT NULL GENERATED ALWAYS AS (n * 2) STORED"
SHAPES = {
    "plain": f"CREATE TABLE t (id int PRIMARY KEY, {TWICE}, n int)",
    "whole rows": f"CREATE TABLE t (id int, {TWICE}, n int); ALTER TABLE t REPLICA IDENTITY FULL",
    "partitioned": f"""CREATE TABLE t (id int PRIMARY KEY, {TWICE}, n int) PARTITION BY HASH (id);
        CREATE TABLE t_0 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE t_1 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 1)""",
}
CHANGES = {
    "add": "ALTER TABLE t ADD word text GENERATED ALWAYS AS (n::text || '%') STORED",
    "drop": "ALTER TABLE t DROP twice",
    "rename": "ALTER TABLE t RENAME twice TO double",
    "rename its source": "ALTER TABLE t RENAME id TO key",
    "retype": "ALTER TABLE t ALTER twice TYPE bigint",
    "retype its source": "ALTER TABLE t DROP twice; ALTER TABLE t ALTER n TYPE bigint",
    "replace": "ALTER TABLE t DROP twice, ADD twice int GENERATED ALWAYS AS (n * 3) STORED",
    "loosen": "ALTER TABLE t ALTER twice DROP NOT NULL; UPDATE t SET n = NULL WHERE id = 3",
    "free its source": """ALTER TABLE t ALTER twice DROP EXPRESSION;
        ALTER TABLE t ALTER n TYPE bigint""",
    "make plain": "ALTER TABLE t ALTER twice DROP EXPRESSION; UPDATE t SET twice = 7",
}


@pytest.fixture
def move(db):
    return Move(db, Database(db.cluster))


def needs_unsent_columns():
    if server_major() >= 18:
        pytest.skip("pgoutput sends its values")


def fill(move, shape):
    move.source.run(f"{SHAPES[shape]}; INSERT INTO t (id, n) VALUES (1, 1), (2, 2), (3, 3)")


@pytest.mark.parametrize("flags", [[], ["--whole-schema"]], ids=["tables", "whole schema"])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("change", CHANGES)
def test_a_generated_column_is_followed(move, shape, change, flags):
    fill(move, shape)
    move.run(PGOUTPUT, *flags)
    move.source.run("UPDATE t SET n = 10 WHERE id = 1; DELETE FROM t WHERE id = 2")
    move.source.run(CHANGES[change])
    move.source.run("UPDATE t SET n = n + 1")
    move.run(*flags)
    move.assert_equal()


def test_a_partition_brings_and_keeps_its_generated_column(move):
    move.source.run(f"""CREATE TABLE t (id int PRIMARY KEY, {TWICE}, n int) PARTITION BY LIST (id);
        CREATE TABLE u (LIKE t INCLUDING ALL); INSERT INTO u (id, n) VALUES (1, 1)""")
    move.run(PGOUTPUT)
    for change in (
        "ALTER TABLE t ATTACH PARTITION u FOR VALUES IN (1)",
        "CREATE TABLE v PARTITION OF t FOR VALUES IN (2); INSERT INTO t (id, n) VALUES (2, 2)",
        "ALTER TABLE t RENAME twice TO double",
        "ALTER TABLE t DETACH PARTITION u; ALTER TABLE u DROP double",
        "ALTER TABLE t DETACH PARTITION v; ALTER TABLE t DROP double",
    ):
        move.source.run(change)
        move.run()
        move.assert_equal()


def test_an_heir_keeps_it_when_only_its_parent_drops_it(move):
    fill(move, "plain")
    move.source.run("CREATE TABLE heir (PRIMARY KEY (id)) INHERITS (t)")
    move.run(PGOUTPUT)
    with move.start() as run:
        move.source.run("INSERT INTO heir (id, n) VALUES (4, 4)")
        move.source.run("ALTER TABLE ONLY t DROP twice")
        named = "SELECT attrelid::regclass::text FROM pg_attribute WHERE attname = 'twice'"
        move.wait_until(run, f"ARRAY({named}) = '{{heir}}'")


def test_a_new_heir_inherits_in_the_target_too(move):
    fill(move, "plain")
    move.run(PGOUTPUT)
    move.source.run("CREATE TABLE heir () INHERITS (t); INSERT INTO heir (id, n) VALUES (4, 4)")
    move.run()
    assert move.target.value("SELECT twice FROM t WHERE id = 4") == 8


@pytest.mark.parametrize("plugin", ["pgoutput", "wal2json"])
def test_an_heir_comes_back_after_its_parent_has_got_a_generated_column(move, plugin):
    fill(move, "plain")
    move.source.run("CREATE TABLE heir () INHERITS (t); INSERT INTO heir (id, n) VALUES (4, 4)")
    move.run(f"--plugin={plugin}")
    move.run("-ofilter-tables=public.heir")
    move.source.run(CHANGES["add"])
    move.run("-ofilter-tables=public.heir")
    move.run()
    move.assert_equal()
    assert move.target.value("SELECT word FROM t WHERE id = 4") == "4%"


@pytest.mark.parametrize("column", ["twice", "n"])
def test_a_generated_column_that_is_withheld_is_not_made(move, column):
    fill(move, "plain")
    move.run(PGOUTPUT, f"-ofilter-columns=public.t.{column}")
    assert "twice" not in str(contents(move.target))


@pytest.mark.parametrize("columns", ["public.t.twice", "public.t.n", "public.t.n,public.t.twice"])
def test_a_generated_column_is_not_computed_where_it_or_its_source_is_hashed(
    move, tmp_path, columns
):
    fill(move, "plain")
    key = tmp_path / "key"
    key.write_text("a key of thirty-two bytes or more")
    key.chmod(0o600)
    move.run(PGOUTPUT, f"-ohash-columns={columns}", f"--hash-key-file={key}")
    assert move.target.run("SELECT FROM pg_attribute WHERE attgenerated <> ''") == []


def test_a_column_that_the_target_cannot_compute_is_an_error(move):
    needs_unsent_columns()
    function = "CREATE FUNCTION f(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1 + 1'"
    move.source.run(f"""{function}; CREATE TABLE t (id int PRIMARY KEY,
        next int GENERATED ALWAYS AS (f(id)) STORED); INSERT INTO t VALUES (1)""")
    assert "cannot compute" in move.run(PGOUTPUT, status=PERMANENT)
    move.target.run(function)
    move.run()
    move.assert_equal()


def test_a_plain_column_in_its_place_is_an_error(move):
    needs_unsent_columns()
    fill(move, "plain")
    move.target.run("CREATE TABLE t (id int PRIMARY KEY, twice int, n int)")
    assert '"twice" of its own' in move.run(PGOUTPUT, status=PERMANENT)
    assert not move.verify(status=None)["equal"]
    move.target.run("ALTER TABLE t DROP twice")
    move.run()
    move.assert_equal()


def test_a_column_that_only_the_partition_generates_is_an_error(move):
    if server_major() >= 16:
        pytest.skip("the server no longer allows it")
    move.source.run(f"""CREATE TABLE t (id int, twice int, n int) PARTITION BY LIST (id);
        CREATE TABLE u (id int, {TWICE}, n int); ALTER TABLE t ATTACH PARTITION u DEFAULT""")
    assert "not in its parent" in move.run(PGOUTPUT, status=PERMANENT)


@pytest.mark.parametrize("flags", [[], ["-opartition-root"]], ids=["leaves", "root"])
@pytest.mark.parametrize("shape", SHAPES)
def test_verify_compares_a_generated_column(move, shape, flags):
    fill(move, shape)
    move.run(PGOUTPUT, *flags)
    assert move.verify()["equal"]
    move.target.run("ALTER TABLE t DROP twice, ADD twice int GENERATED ALWAYS AS (n + 2) STORED")
    tables = move.verify(status=None)["tables"]
    assert sum(len(table["different"] or table["missing"]) for table in tables) == 2


@pytest.mark.parametrize("shape", SHAPES)
def test_what_the_user_has_made_of_it_stays(move, shape):
    fill(move, shape)
    move.run(PGOUTPUT)
    move.target.run("CREATE INDEX mine ON t (twice)")
    move.source.run(CHANGES["retype"])
    move.run()
    move.target.run("CREATE VIEW doubled AS SELECT twice FROM t")
    for change in "DROP NOT NULL", "SET NOT NULL", "DROP EXPRESSION; ALTER TABLE t DROP n":
        move.source.run(f"ALTER TABLE t ALTER twice {change}")
        move.run()
        move.assert_equal()
    assert move.target.column("TABLE doubled ORDER BY 1") == [2, 4, 6]
    assert move.target.value("SELECT to_regclass('mine') IS NOT NULL")


@pytest.mark.parametrize("change", ["make plain", "replace", "retype", "rename"])
@pytest.mark.parametrize(
    "parting", ["ALTER TABLE t DETACH PARTITION t_0", "ALTER TABLE t_0 NO INHERIT t"]
)
def test_it_changes_in_a_table_that_has_just_left_its_parent(move, parting, change):
    fill(move, "partitioned" if "DETACH" in parting else "plain")
    if "INHERIT" in parting:
        move.source.run("""CREATE TABLE t_0 (PRIMARY KEY (id)) INHERITS (t);
            INSERT INTO t_0 (id, n) VALUES (4, 4)""")
    move.run(PGOUTPUT)
    move.source.run(f"{parting}; {CHANGES[change].replace(' t ', ' t_0 ')}")
    move.run()
    move.assert_equal()


def test_it_brings_its_type(move):
    needs_unsent_columns()
    move.source.run("""CREATE TYPE size AS ENUM ('small', 'large'); CREATE DOMAIN whole AS int;
        CREATE TABLE t (id int PRIMARY KEY, next whole GENERATED ALWAYS AS (id + 1) STORED,
          size size GENERATED ALWAYS AS
            (CASE WHEN id > 1 THEN 'large'::size ELSE 'small'::size END) STORED);
        INSERT INTO t VALUES (1), (2)""")
    move.run(PGOUTPUT)
    move.assert_equal()
    move.source.run(
        "ALTER TYPE size RENAME VALUE 'large' TO 'big'; ALTER TYPE size ADD VALUE 'any'"
    )
    move.source.run("ALTER TABLE t ADD other size GENERATED ALWAYS AS ('any'::size) STORED")
    move.run()
    move.assert_equal()


def test_it_is_made_anew_where_old_rows_do_not_fit_its_new_type(move):
    needs_unsent_columns()
    fill(move, "plain")
    move.source.run("UPDATE t SET n = 1e6")
    move.run(PGOUTPUT)
    move.source.run("UPDATE t SET n = 1; ALTER TABLE t ALTER twice TYPE smallint")
    assert "made anew" in move.run()
    move.assert_equal()


@pytest.mark.since(16)
def test_a_partition_has_an_expression_of_its_own(move):
    fill(move, "partitioned")
    thrice = TWICE.replace("2", "3")
    move.source.run(f"""DROP TABLE t_1; CREATE TABLE t_1 (id int NOT NULL, {thrice}, n int);
        ALTER TABLE t ATTACH PARTITION t_1 FOR VALUES WITH (MODULUS 2, REMAINDER 1);
        INSERT INTO t (id, n) VALUES (3, 3)""")
    if server_major() == 16:
        assert "another expression" in move.run(PGOUTPUT, status=PERMANENT)
    else:
        move.run(PGOUTPUT)
        move.assert_equal()


def test_the_whole_schema_has_what_it_uses_and_what_uses_it(move):
    needs_unsent_columns()
    fill(move, "plain")
    move.run(PGOUTPUT, "--whole-schema")
    move.source.run("""CREATE FUNCTION f(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1 + 1';
        ALTER TABLE t ADD next int GENERATED ALWAYS AS (f(n)) STORED; CREATE INDEX ON t (next);
        CREATE VIEW later AS SELECT next FROM t""")
    move.run("--whole-schema")
    move.assert_equal()
    assert move.verify("--whole-schema")["equal"]


@pytest.mark.since(17)
@pytest.mark.parametrize("plugin", ["pgoutput", "wal2json"])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_new_expression_is_followed(move, shape, plugin):
    fill(move, shape)
    move.run(f"--plugin={plugin}")
    move.source.run("ALTER TABLE t ALTER twice SET EXPRESSION AS (n * 5)")
    move.run()
    move.assert_equal()


@pytest.mark.parametrize(
    ("expression", "flags"),
    [("tableoid::int", []), ("n", ["-oadd-columns=public.t.id,public.t.g"])],
)
def test_one_that_cannot_be_computed_is_not_promised(move, expression, flags):
    needs_unsent_columns()
    move.source.run(f"""CREATE TABLE t (id int PRIMARY KEY, n int,
        g int GENERATED ALWAYS AS ({expression}) STORED)""")
    assert "every destination lacks it" in move.run(PGOUTPUT, *flags)
