"""examples/replicate.py, run as its users run it."""

import contextlib
import os
import random
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from psycopg2 import errors

import replicate
from support.cluster import ROOT
from support.database import Database
from support.wait import PATIENCE, wait_until

SHOP = Path(__file__).with_name("shop.sql").read_text()
SEED = int(os.environ.get("WAL2JSON_SEED", "1"))
EFFORT = int(os.environ.get("WAL2JSON_EFFORT", "1"))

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
]


class Pipeline:
    def __init__(self, source, target):
        self.source = source
        self.target = target
        self.process = None

    def create(self, schema):
        for database in (self.source, self.target):
            database.run(schema + "; CREATE TABLE marks (id serial PRIMARY KEY)")

    def start(self):
        command = [sys.executable, ROOT / "examples/replicate.py", self.source.dsn, self.target.dsn]
        self.process = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.communicate()

    def assert_running(self):
        assert self.process.poll() is None, self.process.stderr.read()

    def catch_up(self):
        mark = self.source.value("INSERT INTO marks DEFAULT VALUES RETURNING id")

        def has_arrived():
            self.assert_running()
            return self.target.run("SELECT 1 FROM marks WHERE id = %s", mark)

        wait_until("the target to catch up", has_arrived)

    def last_words(self):
        assert self.process.wait(PATIENCE) == 1
        return self.process.stderr.read()


@pytest.fixture
def pipeline(db, cluster):
    pipeline = Pipeline(db, Database(cluster))
    yield pipeline
    pipeline.kill()
    pipeline.target.drop()


def contents(database):
    """Each table's column names and rows, as exact text."""
    tables = database.run(
        """SELECT oid::regclass::text, ARRAY(SELECT attname::text FROM pg_attribute
               WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum)
           FROM pg_class c WHERE relkind = 'r' AND relnamespace::regnamespace::text
               NOT IN ('pg_catalog', 'information_schema', 'replicate')"""
    )
    return {
        table: (columns, database.column(f"SELECT t::text FROM ONLY {table} t ORDER BY 1"))
        for table, columns in tables
    }


def trade(session, chance, stop):
    while not stop.wait(0.01):
        calls = [f"CALL trade({chance.randrange(12)})" for _ in range(chance.randint(1, 3))]
        with contextlib.suppress(errors.DeadlockDetected, errors.SerializationFailure):
            session.run(";".join(calls))


def change_schema(database, statement):
    def went_through():
        with contextlib.suppress(errors.DeadlockDetected):
            return database.run(statement) == []

    wait_until(statement, went_through)


def test_a_shop_stays_equal_through_kills_and_schema_changes(pipeline):
    source, chance = pipeline.source, random.Random(SEED)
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
                    pipeline.catch_up()  # so that some kills land mid-stream on a slow machine too
                kill_at_random(0.3)
    for writer in writers:
        writer.result()

    # A table is described only before a change to it.
    source.run(";".join(f"CALL trade({choice})" for choice in (0, 2, 8, 9)))
    pipeline.catch_up()
    expected = contents(source)
    assert len(expected) == 7
    assert all(rows for _, rows in expected.values())
    assert contents(pipeline.target) == expected


def test_a_rewrite_between_the_snapshot_and_the_copy_loses_no_rows(pipeline, monkeypatch):
    pipeline.create("CREATE TABLE t (id int PRIMARY KEY)")
    pipeline.source.run("INSERT INTO t VALUES (1), (2)")
    rewrites = ["ALTER TABLE t ALTER id TYPE int USING id + 0"]  # empty, to an older snapshot
    run = replicate.run

    class Copied(Exception):
        pass

    def run_after_a_rewrite(cursor, template, *parts):
        if template.startswith("LOCK") and rewrites:
            pipeline.source.run(rewrites.pop())
        if "pg_replication_slots" in template:
            raise Copied
        return run(cursor, template, *parts)

    monkeypatch.setattr(replicate, "run", run_after_a_rewrite)
    with pytest.raises(Copied):
        replicate.replicate(pipeline.source.dsn, pipeline.target.dsn)
    assert not rewrites
    assert pipeline.target.column("SELECT id FROM t ORDER BY id") == [1, 2]


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ("ALTER TABLE t ALTER v TYPE bigint USING v * 2", "column v of t changed its type"),
        ("ALTER TABLE t ADD r float8 DEFAULT random()", "column r may hold values that were never"),
        ("ALTER TABLE t ADD d dice", "column d may hold values that were never"),
        (
            "ALTER TABLE t ADD u uuid DEFAULT gen_random_uuid();"
            " ALTER TABLE t ALTER u DROP DEFAULT",
            "column u may hold values that were never",
        ),
        (
            "ALTER TABLE t ADD w int DEFAULT 7; ALTER TABLE t ALTER w DROP DEFAULT;"
            " CLUSTER t USING t_pkey",  # as VACUUM FULL, but allowed in a transaction
            "column w may hold values that were never",
        ),
        ("CREATE TABLE u AS SELECT 1 AS id", "table public.u is new or was renamed"),
        ("DROP TABLE t; CREATE TABLE t (id int, v int)", "table public.t is new or was renamed"),
        ("ALTER TABLE t DROP CONSTRAINT t_pkey; DELETE FROM t", "t has no key"),
    ],
)
def test_it_stops_at_a_change_that_it_cannot_follow(pipeline, change, complaint):
    pipeline.create(
        "CREATE DOMAIN dice AS real DEFAULT random(); CREATE TABLE t (id int PRIMARY KEY, v int)"
    )
    pipeline.source.run("INSERT INTO t VALUES (1, 1)")
    pipeline.start()
    pipeline.catch_up()
    before = contents(pipeline.target)
    pipeline.source.run(f"INSERT INTO t VALUES (2, 2); {change}; INSERT INTO t VALUES (3, 3)")
    message = pipeline.last_words()
    assert message.startswith("cannot follow the source: ")
    assert complaint in message
    assert contents(pipeline.target) == before, "a part of the transaction was applied"


def follow(pipeline, schema):
    pipeline.create(schema)
    pipeline.start()
    pipeline.catch_up()


def test_a_truncation_is_not_taken_for_a_rewrite_that_fills_a_column(pipeline):
    follow(pipeline, "CREATE TABLE t (id int PRIMARY KEY)")
    pipeline.source.run("TRUNCATE t; INSERT INTO t VALUES (1)")
    pipeline.catch_up()
    pipeline.source.run("ALTER TABLE t ADD v int; INSERT INTO t VALUES (2, 2)")
    pipeline.catch_up()
    assert pipeline.target.run("SELECT * FROM t ORDER BY id") == [(1, None), (2, 2)]


def test_a_truncation_cascades_to_tables_that_are_not_copied(pipeline):
    follow(
        pipeline,
        "CREATE TABLE t (id serial PRIMARY KEY); CREATE UNLOGGED TABLE cache (id int REFERENCES t)",
    )
    pipeline.source.run("INSERT INTO t VALUES (1)")
    pipeline.catch_up()
    pipeline.target.run("INSERT INTO cache VALUES (1); SELECT setval('t_id_seq', 9)")
    pipeline.source.run("TRUNCATE t RESTART IDENTITY CASCADE; INSERT INTO t VALUES (2)")
    pipeline.catch_up()
    assert contents(pipeline.target) == contents(pipeline.source)
    assert pipeline.target.value("SELECT nextval('t_id_seq')") == 1


@pytest.mark.parametrize("earlier", ["", "TRUNCATE child; INSERT INTO child VALUES (1);"])
def test_a_truncation_does_not_cascade_to_rows_that_the_source_keeps(pipeline, earlier):
    follow(
        pipeline, "CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE child (id int REFERENCES t)"
    )
    drop_key = "ALTER TABLE child DROP CONSTRAINT child_id_fkey"
    pipeline.source.run(f"INSERT INTO t VALUES (1); INSERT INTO child VALUES (1); {drop_key}")
    pipeline.source.run(f"{earlier} TRUNCATE t CASCADE")
    assert "would empty table child in the target alone" in pipeline.last_words()
    pipeline.target.run(drop_key)
    pipeline.start()
    pipeline.catch_up()
    assert contents(pipeline.target) == contents(pipeline.source)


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
        ("RENAME v TO w",) * 2,
        ("DROP v",) * 2,
        ("ALTER twice DROP EXPRESSION",) * 2,
    ],
)
def test_a_change_of_columns_may_be_made_in_the_target_first(pipeline, in_target, in_source):
    follow(pipeline, CHANGEABLE)
    pipeline.source.run("INSERT INTO t VALUES (1, 1)")
    pipeline.catch_up()
    pipeline.target.run(f"ALTER TABLE t {in_target}")
    if in_target.startswith("ADD"):
        pipeline.source.run("INSERT INTO t VALUES (2, 2); UPDATE t SET v = 5 WHERE id = 1")
    pipeline.source.run(f"ALTER TABLE t {in_source}; INSERT INTO t VALUES (3)")
    pipeline.catch_up()
    assert contents(pipeline.target) == contents(pipeline.source)


@pytest.mark.parametrize("other", ["numeric(5, 1)", "numeric GENERATED ALWAYS AS (1) STORED"])
def test_it_stops_at_a_new_column_that_the_target_has_in_another_form(pipeline, other):
    follow(pipeline, CHANGEABLE)
    pipeline.target.run(f"ALTER TABLE t ADD w {other}")
    pipeline.source.run("ALTER TABLE t ADD w numeric; INSERT INTO t (id, w) VALUES (1, 0.25)")
    assert "column w of t is in the target already" in pipeline.last_words()


def test_a_rewrite_is_noticed_from_behind(pipeline):
    follow(pipeline, "CREATE TABLE t (id int PRIMARY KEY)")
    pipeline.kill()
    for statement in [
        "INSERT INTO t VALUES (1)",  # its R must not make the later files look old
        "ALTER TABLE t ADD v int DEFAULT 7; ALTER TABLE t ALTER v DROP DEFAULT",
        "VACUUM FULL t",
        "INSERT INTO t VALUES (2)",
    ]:
        pipeline.source.run(statement)
    pipeline.start()
    assert "column v may hold values that were never" in pipeline.last_words()


def test_it_ignores_options_that_were_set_for_another_consumer(pipeline):
    source = pipeline.source
    source.run(f"ALTER DATABASE {source.name} SET wal2json.options = 'actions=insert'")
    follow(pipeline, "CREATE TABLE t (id int PRIMARY KEY)")
    source.run("INSERT INTO t VALUES (1), (2); DELETE FROM t WHERE id = 1")
    pipeline.catch_up()
    assert pipeline.target.column("SELECT id FROM t") == [2]


@pytest.mark.parametrize("afterwards", ["", "DROP MATERIALIZED VIEW m"])
def test_it_skips_materialized_views(pipeline, afterwards):
    follow(
        pipeline,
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


@pytest.mark.parametrize(
    ("change", "row"),
    [
        ("RENAME ATTRIBUTE x TO y", "ROW(5), NULL"),
        ("RENAME ATTRIBUTE x TO y", "NULL, ROW(ARRAY[NULL, ROW(5)::a])"),
        ("ADD ATTRIBUTE y int", "ROW(5, 6), NULL"),
    ],
)
def test_it_stops_until_the_target_has_a_composites_new_fields(pipeline, change, row):
    follow(
        pipeline, "CREATE TYPE a AS (x int); CREATE TYPE b AS (many a[]); CREATE TABLE t (v a, w b)"
    )
    pipeline.source.run(f"ALTER TYPE a {change}; INSERT INTO t VALUES ({row})")
    assert "has other fields in the target" in pipeline.last_words()
    pipeline.target.run(f"ALTER TYPE a {change}")
    pipeline.start()
    pipeline.catch_up()
    assert contents(pipeline.target) == contents(pipeline.source)


@pytest.mark.parametrize("change", ["ADD w int", "RENAME v TO w"])
@pytest.mark.parametrize("table", ["parent", "child"])
def test_it_stops_at_changed_columns_under_inheritance(pipeline, change, table):
    follow(pipeline, "CREATE TABLE parent (v int); CREATE TABLE child () INHERITS (parent)")
    pipeline.source.run("INSERT INTO parent VALUES (1); INSERT INTO child VALUES (2)")
    pipeline.catch_up()
    pipeline.source.run(f"ALTER TABLE parent {change}; INSERT INTO {table} VALUES (3)")
    assert f"table {table} uses INHERITS" in pipeline.last_words()


def test_it_stops_if_the_target_has_lost_a_row(pipeline):
    pipeline.create("CREATE TABLE t (id int PRIMARY KEY)")
    pipeline.source.run("INSERT INTO t VALUES (1)")
    pipeline.start()
    pipeline.catch_up()
    pipeline.target.run("DELETE FROM t")
    pipeline.source.run("UPDATE t SET id = 2")
    assert "the target lacks the row" in pipeline.last_words()


def test_it_leaves_a_target_that_has_rows_alone(pipeline):
    pipeline.create("CREATE TABLE t AS SELECT 1 AS id")
    pipeline.start()
    assert "table t of the target is not empty" in pipeline.last_words()
    assert pipeline.target.column("SELECT id FROM t") == [1]
    slots = "SELECT slot_name FROM pg_replication_slots WHERE database = current_database()"
    assert not pipeline.source.run(slots)
