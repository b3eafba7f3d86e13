"""Spark, DuckDB and Polars read the command's Delta tables."""

import contextlib
import pickle
import subprocess

import pytest

from soak.command import STORIES, Story
from soak.lake import DeltaTables
from support.chance import EFFORT, Chance
from support.cluster import ROOT
from support.lake import Lake

FOLDER = ROOT / "build/clients/lake"

TABLE = """CREATE EXTENSION wal2json; CREATE TYPE pair AS (a int, b text[]);
    CREATE TABLE t (id int PRIMARY KEY, n numeric(30, 4), m money, f real, d date, local timestamp,
        at timestamptz, bytes bytea, doc jsonb, p pair, list int[], gone boolean);
    INSERT INTO t SELECT g, g / 7.0, g, g / 3.0, date '1500-01-01' + 400 * g,
        '2026-01-01 00:00:00.000001', now(),
        '\\xff', '{"a": 1}', ROW(g, '{x}')::pair, ARRAY[g, NULL], true
        FROM generate_series(1, 500) g;
    CREATE TABLE tree (id int PRIMARY KEY) PARTITION BY HASH (id);
    CREATE TABLE leaf PARTITION OF tree FOR VALUES WITH (MODULUS 1, REMAINDER 0);
    INSERT INTO tree VALUES (1), (2), (3), (4), (5); CREATE TABLE empty (id int)"""

STEPS = [
    *[f"UPDATE t SET n = -n WHERE id % 100 = {number}" for number in range(12)],
    "INSERT INTO t (id, n, d, at) VALUES (0, 'NaN', 'infinity', '-infinity');"
    " DELETE FROM tree WHERE id = 1",
    "ALTER TABLE t DROP gone, ADD extra text",
    "ALTER TABLE t ADD filled int DEFAULT 7; DELETE FROM t WHERE id = 500",
]
RENAMES = ['ALTER TABLE t RENAME n TO "a b"', "UPDATE t SET f = 0 WHERE id < 9"]


@contextlib.contextmanager
def engine(name):
    """Gives a function of a table's folder and a verb."""
    if name == "duckdb" and not (FOLDER / "has_duckdb_delta").exists():
        pytest.skip("DuckDB could not download its extension delta")
    program = [FOLDER / "python/bin/python", FOLDER / "read.py", name]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(program, cwd=FOLDER, **pipes) as process:

        def ask(path, verb="read"):
            process.stdin.write(f"{path}\t{verb}\n".encode())
            process.stdin.flush()
            return pickle.load(process.stdout)

        yield ask


@pytest.mark.parametrize("name", ["spark", "duckdb", "polars"])
def test_every_type_and_migration(db, tmp_path, name):
    """Polars cannot read column mapping."""
    with engine(name) as read:
        lake = Lake(db, tmp_path / "lake", [read])
        for number, step in enumerate([TABLE, *STEPS, *RENAMES * (name != "polars")]):
            db.run(step)
            lake.run()
            if number == 0 or number > 11:
                lake.compare()


@pytest.mark.parametrize("name", ["spark", "duckdb"])
def test_the_random_story(db, tmp_path, name):
    with engine(name) as read:
        chance = Chance(name)
        lake = DeltaTables(tmp_path / "lake", chance, readers=[read])
        assert Story(db, chance, STORIES["roots"], lake).run(EFFORT, "rows")["rows"] > 0


def test_it_carries_on_after_spark_has_compacted(db, tmp_path):
    with engine("spark") as spark:
        lake = Lake(db, tmp_path / "lake", [spark])
        for step in TABLE, *STEPS[:2], *RENAMES:
            db.run(step)
            lake.run()
        spark(lake.address("t"), "compact")
        assert lake.commits("t")[-1]["commitInfo"][0]["engineInfo"].startswith("Apache-Spark")
        lake.follow("DELETE FROM t WHERE id % 2 = 0")
