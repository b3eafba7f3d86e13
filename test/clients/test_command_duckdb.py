"""The recipe in docs/command.md, in which DuckDB reads the command's directory."""

import duckdb

from support.cluster import ROOT
from support.command import wal2json
from support.pages import examples

STEPS = [
    "INSERT INTO orders SELECT n, 'new' FROM generate_series(1, 40) n",
    "UPDATE orders SET status = 'paid', note = repeat('é', 5000) WHERE id % 2 = 0",
    "DELETE FROM orders WHERE id % 3 = 0; INSERT INTO other VALUES (1); TRUNCATE other",
    "UPDATE orders SET id = -id, status = NULL WHERE id % 4 = 0; INSERT INTO orders VALUES (3)",
    "ALTER TYPE status RENAME VALUE 'paid' TO 'settled'; DELETE FROM orders WHERE id = 2",
    "ALTER TABLE orders ALTER id TYPE int USING id + 1000",
    "TRUNCATE other, orders; INSERT INTO orders VALUES (5, 'new', 'again')",
    """UPDATE orders SET note = 'last words'; DROP TABLE orders;
       CREATE TABLE orders (id int PRIMARY KEY, status status, note text);
       INSERT INTO orders VALUES (6, 'new', 'another table')""",
]


def test_duckdb_shows_the_current_rows(db, tmp_path):
    [recipe] = [each for each in examples(ROOT / "docs/command.md") if each.language == "duckdb"]
    query = recipe.code.replace("/srv/shop", str(tmp_path))
    db.run(
        """CREATE EXTENSION wal2json; CREATE TYPE status AS ENUM ('new', 'paid');
           CREATE TABLE other (id int PRIMARY KEY);
           CREATE TABLE orders (id int PRIMARY KEY, status status, note text);
           ALTER TABLE orders REPLICA IDENTITY FULL, ALTER note SET STORAGE EXTERNAL"""
    )
    stream = "stream", "-d", db.dsn, "-S", "s", "--create", "--snapshot", "--to", tmp_path
    for number, step in enumerate(STEPS):
        db.run(step)
        wal2json(*stream, "--until=now", "--file-size=2kB", *["--compress"] * (number % 2))
        assert duckdb.sql(query).fetchall() == db.run("SELECT * FROM orders ORDER BY id"), step
