"""examples/replicate.py, run as its users run it."""

import contextlib
import random
import re
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psycopg2
import pytest
from psycopg2 import errors

import replicate
from replication.session import Session
from support.chance import EFFORT
from support.pipeline import Pipeline, contents
from support.release import released_file
from support.wait import wait_until

SHOP = Path(__file__).with_name("shop.sql").read_text()

SCHEMA_CHANGES = [
    "ALTER TABLE customers ADD credit numeric DEFAULT 0.12345678901234567890, ADD plain int",
    "TRUNCATE carts CASCADE",
    "ALTER TABLE orders ADD extra jsonb DEFAULT 'null', ADD history status[] DEFAULT '{new}'",
    """ALTER TABLE customers RENAME credit TO spare; ALTER TABLE customers RENAME plain TO credit;
       ALTER TABLE customers RENAME spare TO plain""",
    "TRUNCATE orders_1",
    "ALTER TABLE orders DROP extra, ADD extra timestamptz DEFAULT now()",
    'ALTER TABLE "Shop %s"."page {views}" ADD "it\'s" json DEFAULT \' [1]\'',
    "ALTER TABLE customers DROP credit, ALTER initial DROP EXPRESSION",
    "ALTER TYPE status RENAME VALUE 'paid' TO 'settled'",
    "ALTER TABLE carts ADD luck float8 DEFAULT random(), ALTER id TYPE bigint",
]


@pytest.fixture
def pipeline(db, new_db):
    db.run("CREATE EXTENSION wal2json")
    with tempfile.NamedTemporaryFile() as log:
        pipeline = Pipeline(db, new_db(), log)
        yield pipeline
        pipeline.kill()


@pytest.fixture(params=["with_extension", "without_extension"])
def either_pipeline(request, pipeline):
    if request.param == "without_extension":
        pipeline.source.run("DROP EXTENSION wal2json")
    return pipeline


def trade(session, chance, stop):
    while not stop.wait(0.03):
        calls = [f"CALL trade({chance.randrange(12)})" for _ in range(chance.randint(1, 3))]
        with contextlib.suppress(errors.DeadlockDetected, errors.SerializationFailure):
            session.run(";".join(calls))


def change_schema(database, statement):
    def went_through():
        with contextlib.suppress(errors.DeadlockDetected):
            return database.run(statement) == []

    wait_until(statement, went_through)


def test_a_shop_stays_equal_through_kills_and_schema_changes(either_pipeline, chance):
    pipeline, source = either_pipeline, either_pipeline.source
    pipeline.create(SHOP)
    for database, style in [(source, "'SQL, DMY'"), (pipeline.target, "'SQL, MDY'")]:
        database.run(f"ALTER DATABASE {database.name} SET DateStyle = {style}")
    source.run(f"ALTER DATABASE {source.name} SET extra_float_digits = -5")
    source.run(f"ALTER DATABASE {source.name} SET deadlock_timeout = '50ms'")
    source.run("SET deadlock_timeout = '50ms'")
    source.run(";".join(f"CALL trade({choice % 12})" for choice in range(120)))

    def kill_at_random(longest):
        time.sleep(chance.uniform(0, longest))
        pipeline.assert_running()
        pipeline.kill()
        pipeline.start()

    stop = threading.Event()
    with ThreadPoolExecutor() as pool, contextlib.ExitStack() as stack:
        stack.callback(stop.set)
        writers = [
            pool.submit(trade, source.connect(), random.Random(chance.random()), stop)
            for _ in range(2)
        ]
        pipeline.start()
        for _ in range(3):  # these land before, during or after the copy
            kill_at_random(0.4)
        pipeline.catch_up()
        for statement in SCHEMA_CHANGES:
            change_schema(source, statement)
            for _ in range(EFFORT):
                if chance.random() < 0.5:
                    pipeline.pass_mark()  # so that some kills land mid-stream on a slow machine too
                kill_at_random(0.3)
    for writer in writers:
        writer.result()

    source.run(";".join(f"CALL trade({choice})" for choice in (0, 2, 8, 9)))
    pipeline.assert_equal()
    assert [bool(rows) for _, _, rows in contents(source).values()] == [True] * 6
    assert pipeline.copied_again() == ["orders"], pipeline.said()
    assert "lacks a row" not in pipeline.said()


def test_a_rewrite_between_the_snapshot_and_the_copy_loses_no_rows(either_pipeline, monkeypatch):
    pipeline = either_pipeline
    pipeline.create("CREATE TABLE t (id int PRIMARY KEY)")
    pipeline.source.run("INSERT INTO t VALUES (1), (2)")
    rewrites = ["ALTER TABLE t ALTER id TYPE int USING id + 0"]  # empty, to an older snapshot
    run = Session.run

    class Copied(Exception):
        pass

    def run_after_a_rewrite(session, template, *parts):
        if template.startswith("LOCK") and rewrites:
            pipeline.source.run(rewrites.pop())
        if "pg_replication_slots" in template:
            raise Copied
        return run(session, template, *parts)

    monkeypatch.setattr(Session, "run", run_after_a_rewrite)
    with pytest.raises(Copied):
        replicate.replicate(pipeline.source.dsn, pipeline.target.dsn)
    assert not rewrites
    assert pipeline.target.column("SELECT id FROM t ORDER BY id") == [1, 2]


TABLES = """CREATE TYPE mood AS ENUM ('good', 'bad'); CREATE TYPE pair AS (x int, y mood);
    CREATE DOMAIN dice AS real NOT NULL DEFAULT random(); CREATE TYPE spot AS (x int);
    CREATE TABLE t (id int PRIMARY KEY, v int NOT NULL DEFAULT 0, w varchar(5),
        twice int GENERATED ALWAYS AS (id * 2) STORED);
    CREATE TABLE child (id int REFERENCES t);
    CREATE TABLE typed (id int PRIMARY KEY, m mood, p pair[], s spot);
    CREATE TABLE parent (v int); CREATE TABLE heir () INHERITS (parent);
    CREATE TABLE tree (id int PRIMARY KEY, v int) PARTITION BY RANGE (id);
    CREATE TABLE leaf PARTITION OF tree FOR VALUES FROM (0) TO (10)"""

ROWS = """INSERT INTO t VALUES (1, 1, 'a'), (2, 2, 'b'); INSERT INTO child VALUES (1);
    INSERT INTO typed VALUES (1, 'good', '{"(1,bad)"}', '(1)'); INSERT INTO tree VALUES (1, 1);
    INSERT INTO parent VALUES (1); INSERT INTO heir VALUES (2)"""

# Each of these is a transaction, and the stream has all that it takes.
SENT_IN_FULL = [
    "ALTER TABLE t ALTER v TYPE bigint USING v * 2, ALTER w TYPE text",
    "ALTER TABLE t ALTER w TYPE int USING length(w); UPDATE t SET w = w + id",
    "ALTER TABLE t ALTER w TYPE int USING w + 1",
    "ALTER TABLE t ADD u uuid DEFAULT gen_random_uuid(); ALTER TABLE t ALTER u DROP DEFAULT",
    "ALTER TABLE t ADD d dice, ADD n int GENERATED ALWAYS AS IDENTITY",
    "ALTER TABLE t ADD thrice int GENERATED ALWAYS AS (id * 3) STORED, ALTER twice TYPE numeric",
    "ALTER TABLE t ALTER v DROP NOT NULL, ALTER w SET NOT NULL; UPDATE t SET v = NULL",
    "CLUSTER t USING t_pkey",
    "ALTER TABLE t ADD plain int",
    """CREATE SCHEMA "it's {new}"; CREATE TYPE "it's {new}"."a.%s" AS ENUM ('x', 'it''s');
       CREATE TYPE span AS RANGE (subtype = float8); CREATE DOMAIN code AS varchar(3);
       CREATE TYPE mix AS (s span, c code[]);
       CREATE TABLE "it's {new}"."100%" (id serial PRIMARY KEY, e "it's {new}"."a.%s", b mix);
       INSERT INTO "it's {new}"."100%" VALUES (1, 'it''s', ROW('[1,2)', '{abc}'))""",
    """ALTER SCHEMA "it's {new}" RENAME TO other; UPDATE other."100%" SET e = 'x'""",
    "ALTER TYPE mood ADD VALUE 'fair' BEFORE 'bad'; ALTER TYPE spot ADD ATTRIBUTE z text",
    "INSERT INTO typed VALUES (2, 'fair', ARRAY[ROW(1, 'fair')::pair], ROW(2, 'z'))",
    """ALTER TYPE mood RENAME TO old_mood; CREATE TYPE mood AS ENUM ('good', 'fair', 'new');
       ALTER TABLE typed ALTER m TYPE mood USING m::text::mood; UPDATE typed SET m = 'new'""",
    "CREATE TABLE a AS SELECT 1 AS id; CREATE TABLE b AS SELECT 'b' AS name; CREATE TABLE bare ()",
    """ALTER TABLE a RENAME TO c; ALTER TABLE b RENAME TO a; ALTER TABLE c RENAME TO b;
       INSERT INTO b VALUES (2); INSERT INTO bare DEFAULT VALUES""",
    "DROP TABLE a; CREATE TABLE a (id int PRIMARY KEY); INSERT INTO a VALUES (1)",
    "ALTER TABLE a DROP CONSTRAINT a_pkey; INSERT INTO a VALUES (1)",
    "ALTER TABLE b ADD PRIMARY KEY (id)",
    "ALTER TABLE b SET SCHEMA other; DELETE FROM other.b WHERE id = 1",
    "ALTER TABLE a SET UNLOGGED",
    "ALTER TABLE a SET LOGGED",
    "ALTER TABLE parent ADD w int DEFAULT 7; ALTER TABLE parent RENAME v TO x",
    "ALTER TABLE parent ALTER x TYPE text; INSERT INTO heir VALUES ('x')",
    "ALTER TABLE heir NO INHERIT parent; DROP TABLE parent",
    "ALTER TABLE tree ALTER v TYPE text USING v + 1",
    "ALTER TABLE child DROP CONSTRAINT child_id_fkey; TRUNCATE t CASCADE",
    "INSERT INTO t (id, w) VALUES (1, 1); TRUNCATE t",
]

# After each of these, the table that is named has to be copied again.
NOT_SENT_IN_FULL = [
    ("typed", "ALTER TYPE mood RENAME VALUE 'good' TO 'fine'"),
    ("typed", "ALTER TYPE pair ADD ATTRIBUTE z text"),  # an array of it may have come as text
    ("typed", "ALTER TYPE pair RENAME ATTRIBUTE x TO first"),
    ("typed", "ALTER TYPE mood RENAME VALUE 'bad' TO 'poor'; ALTER TYPE mood ADD VALUE 'bad'"),
    ("typed", "ALTER TYPE pair DROP ATTRIBUTE first; INSERT INTO typed VALUES (2, 'poor')"),
    ("child", "UPDATE child SET id = 2"),
    ("t", "ALTER TABLE t DROP CONSTRAINT t_pkey CASCADE; DELETE FROM t WHERE id = 1"),
    ("tree", "TRUNCATE leaf; INSERT INTO tree VALUES (2, 2)"),
    (
        "tree",
        """CREATE TABLE more (LIKE tree); INSERT INTO more VALUES (11, 11);
           ALTER TABLE tree ATTACH PARTITION more FOR VALUES FROM (10) TO (20)""",
    ),
    ("leaf", "ALTER TABLE tree DETACH PARTITION leaf; INSERT INTO leaf VALUES (3, 3)"),
    ("tree", "DROP TABLE more"),
]


def test_it_follows_what_is_sent_in_full_with_no_new_copy(pipeline):
    pipeline.follow(TABLES, ROWS)
    for change in SENT_IN_FULL:
        pipeline.source.run(change)
        pipeline.assert_equal()
        assert not pipeline.said(), change
        if change.startswith("ALTER TABLE parent"):
            assert pipeline.target.value("SELECT count(*) FROM parent") > 1, "it lost its heir"


def test_it_copies_a_stale_table_again(either_pipeline):
    either_pipeline.follow(TABLES, ROWS)
    for table, change in NOT_SENT_IN_FULL:
        earlier = len(either_pipeline.said())
        either_pipeline.source.run(change)
        either_pipeline.assert_equal()
        assert f"will copy public.{table} again" in either_pipeline.said()[earlier:], change


def test_it_follows_from_far_behind(either_pipeline):
    """A copy is then ahead of the stream, in its rows, its columns, its types and its name."""
    pipeline = either_pipeline
    pipeline.follow(TABLES + "; CREATE TABLE one (id int); CREATE TABLE two (name text)", ROWS)
    pipeline.kill()
    for change in [
        "CREATE TABLE brief AS SELECT 1 AS id; DELETE FROM brief",
        "CREATE TABLE late (id int NOT NULL, v text); DELETE FROM t WHERE id = 2",
        "INSERT INTO one VALUES (1); UPDATE one SET id = 2; INSERT INTO late VALUES (21)",
        "UPDATE late SET v = 'v'; UPDATE child SET id = 1; TRUNCATE leaf",
        "INSERT INTO two VALUES ('in the way')",
        "ALTER TABLE two RENAME TO three; ALTER TABLE one RENAME TO two",
        "ALTER TYPE mood RENAME VALUE 'bad' TO 'sad'",
        "ALTER TYPE mood RENAME VALUE 'sad' TO 'bad'",
        *SENT_IN_FULL,
        "ALTER TYPE pair ADD ATTRIBUTE z text",
        "DROP TABLE brief; INSERT INTO two VALUES (3)",
        "ALTER TABLE tree ATTACH PARTITION late FOR VALUES FROM (20) TO (30)",
    ]:
        pipeline.source.run(change)
    pipeline.start()
    pipeline.assert_equal()
    assert "lacks a row" not in pipeline.said()


def test_it_follows_changes_in_any_order(either_pipeline, chance):
    pipeline = either_pipeline
    pipeline.follow(TABLES.replace(" REFERENCES t", ""), ROWS)
    changes = SENT_IN_FULL + [change for _, change in NOT_SENT_IN_FULL]
    changes += [
        f"INSERT INTO {table} (id) VALUES ({number}); UPDATE {table} SET id = id WHERE id = 1"
        for table in ("t", "typed", "tree", "leaf", "more", "a")
        for number in (4, 5, 14)
    ]
    for _ in range(20 * EFFORT):
        chosen = chance.sample(changes, chance.randint(1, 3))
        with contextlib.suppress(psycopg2.DatabaseError):  # not every order makes sense
            pipeline.source.run(";".join(chosen))
            print(*chosen, sep=";\n", end="\n\n")
        if chance.one_in(10):
            pipeline.kill()
            pipeline.start()
        if chance.one_in(10):
            pipeline.assert_equal()
    pipeline.assert_equal()
    assert "lacks a row" not in pipeline.said()


def test_a_row_that_fits_no_partition_gets_one(pipeline):
    pipeline.follow(TABLES, ROWS)
    pipeline.source.run("CREATE TABLE next PARTITION OF tree FOR VALUES FROM (10) TO (20)")
    pipeline.source.run("INSERT INTO tree VALUES (11)")
    pipeline.assert_equal()


def test_a_slow_statement_in_the_target_does_not_end_the_stream(pipeline):
    pipeline.source.run(f"ALTER DATABASE {pipeline.source.name} SET wal_sender_timeout = '200ms'")
    pipeline.follow("CREATE TABLE t (id int)")
    pipeline.target.run("ALTER TABLE t ADD CHECK (pg_sleep(0.5) IS NOT NULL)")
    pipeline.source.run("INSERT INTO t VALUES (1)")
    pipeline.catch_up()
    pipeline.assert_equal()


def test_it_stops_at_a_constraint_that_only_the_target_has(either_pipeline):
    pipeline = either_pipeline
    pipeline.follow("CREATE TABLE t (id int CONSTRAINT small CHECK (id < 5))")
    pipeline.source.run("ALTER TABLE t DROP CONSTRAINT small; INSERT INTO t VALUES (5)")
    assert re.search('stopped: .* constraint "small"', pipeline.last_words())
    pipeline.target.run("ALTER TABLE t DROP CONSTRAINT small")
    pipeline.start()
    pipeline.assert_equal()


def test_it_carries_on_from_the_state_of_the_release(either_pipeline, release):
    pipeline, source = either_pipeline, either_pipeline.source
    pipeline.create(TABLES)
    source.run(ROWS)
    pipeline.start(released_file("examples/replicate.py"))
    pipeline.pass_mark()
    source.run("UPDATE t SET v = 5; UPDATE child SET id = 2")  # the latter makes it copy again
    pipeline.catch_up()
    pipeline.kill()
    said = pipeline.said()
    assert pipeline.copied_again() == ["child"]
    source.run("UPDATE t SET v = 6; ALTER TABLE parent ADD w int DEFAULT 7")
    pipeline.start()
    pipeline.catch_up()
    source.run("ALTER TYPE mood RENAME TO humor")
    pipeline.assert_equal()
    assert pipeline.said() == said, "it made a needless copy"


def test_a_truncation_cascades_to_tables_that_are_not_copied(pipeline):
    pipeline.follow(
        "CREATE TABLE t (id serial PRIMARY KEY); CREATE UNLOGGED TABLE cache (id int REFERENCES t)",
    )
    pipeline.source.run("INSERT INTO t VALUES (1)")
    pipeline.catch_up()
    pipeline.target.run("INSERT INTO cache VALUES (1); SELECT setval('t_id_seq', 9)")
    pipeline.source.run("TRUNCATE t RESTART IDENTITY CASCADE; INSERT INTO t VALUES (2)")
    pipeline.catch_up()
    assert not pipeline.target.run("TABLE cache")
    assert pipeline.target.column("TABLE t") == [2]
    assert pipeline.target.value("SELECT nextval('t_id_seq')") == 1


CHANGEABLE = """CREATE TYPE mood AS ENUM ('good', 'bad');
    CREATE TABLE t (id int PRIMARY KEY, v int, twice int GENERATED ALWAYS AS (id * 2) STORED)"""


@pytest.mark.parametrize(
    ("in_target", "in_source"),
    [
        ("ADD w int", "ADD w int"),
        ("ADD w mood NOT NULL DEFAULT 'good'", "ADD w mood NOT NULL DEFAULT 'bad'"),
        ("ADD w json DEFAULT '[1]'", "ADD w json"),
        ("ADD w timestamptz(3) DEFAULT now()", "ADD w timestamptz(3) DEFAULT now()"),
        ("ADD w int GENERATED ALWAYS AS (id + 1) STORED",) * 2,
        ("ADD w numeric(5, 1)", "ADD w numeric DEFAULT 0.25"),
        ("ADD w numeric GENERATED ALWAYS AS (1) STORED", "ADD w numeric"),
        ("ALTER v TYPE bigint",) * 2,
        ("RENAME TO u", "RENAME TO u; CREATE TABLE t (id int)"),
        ("RENAME v TO w",) * 2,
        ("DROP v",) * 2,
        ("ALTER twice DROP EXPRESSION",) * 2,
    ],
)
def test_a_change_of_columns_may_be_made_in_the_target_first(pipeline, in_target, in_source):
    pipeline.follow(CHANGEABLE)
    pipeline.source.run("INSERT INTO t VALUES (1, 1)")
    pipeline.catch_up()
    pipeline.target.run(f"ALTER TABLE t {in_target}")
    if in_target.startswith("ADD"):
        pipeline.source.run("INSERT INTO t VALUES (2, 2); UPDATE t SET v = 5 WHERE id = 1")
    pipeline.source.run(f"ALTER TABLE t {in_source}; INSERT INTO t VALUES (3)")
    pipeline.assert_equal()
    assert not pipeline.said()


def test_it_ignores_options_that_were_set_for_another_consumer(pipeline):
    source = pipeline.source
    source.run(f"ALTER DATABASE {source.name} SET wal2json.options = 'actions=insert'")
    pipeline.follow("CREATE TABLE t (id int PRIMARY KEY)")
    source.run("INSERT INTO t VALUES (1), (2); DELETE FROM t WHERE id = 1")
    pipeline.catch_up()
    assert pipeline.target.column("SELECT id FROM t") == [2]


@pytest.mark.parametrize("afterwards", ["", "DROP MATERIALIZED VIEW m"])
def test_it_skips_materialized_views(pipeline, afterwards):
    pipeline.follow(
        """CREATE TABLE t (id int PRIMARY KEY);
        CREATE MATERIALIZED VIEW m AS TABLE t; CREATE UNIQUE INDEX ON m (id)""",
    )
    refresh = "REFRESH MATERIALIZED VIEW CONCURRENTLY m"
    pipeline.source.run(
        f"INSERT INTO t VALUES (1); {refresh}; UPDATE t SET id = 2; {refresh}; {afterwards}"
    )
    pipeline.catch_up()
    assert pipeline.target.column("SELECT id FROM t") == [2]
    assert not pipeline.target.run("TABLE m")


def test_it_copies_a_table_again_that_has_lost_a_row(pipeline):
    pipeline.follow("CREATE TABLE t (id int PRIMARY KEY)", "INSERT INTO t VALUES (1), (2)")
    pipeline.target.run("DELETE FROM t")
    pipeline.source.run("UPDATE t SET id = 3 WHERE id = 1")
    pipeline.assert_equal()
    assert "the target lacks a row" in pipeline.said()


def test_it_leaves_a_target_that_has_rows_alone(pipeline):
    pipeline.create("CREATE TABLE t AS SELECT 1 AS id")
    pipeline.start()
    assert "table t of the target is not empty" in pipeline.last_words()
    assert pipeline.target.column("SELECT id FROM t") == [1]
    slots = "SELECT slot_name FROM pg_replication_slots WHERE database = current_database()"
    assert not pipeline.source.run(slots)
