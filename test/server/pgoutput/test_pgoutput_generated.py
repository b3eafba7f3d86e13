"""A second database has the generated columns, also where pgoutput does not send them."""

import pytest

from support.cluster import server_major
from support.database import Database
from support.move import Move, contents
from support.pipe import PERMANENT

pytestmark = pytest.mark.usefixtures("command")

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
    "make plain": "ALTER TABLE t ALTER twice DROP EXPRESSION; UPDATE t SET twice = 7",
}


@pytest.fixture
def move(db):
    return Move(db, Database(db.cluster))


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
    if server_major() >= 18:
        pytest.skip("pgoutput sends its values")
    function = "CREATE FUNCTION f(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1 + 1'"
    move.source.run(f"""{function}; CREATE TABLE t (id int PRIMARY KEY,
        next int GENERATED ALWAYS AS (f(id)) STORED); INSERT INTO t VALUES (1)""")
    assert "cannot compute" in move.run(PGOUTPUT, status=PERMANENT)
    move.target.run(function)
    move.run()
    move.assert_equal()
