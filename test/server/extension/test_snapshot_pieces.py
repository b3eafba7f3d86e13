"""wal2json_snapshot reads a table in pieces of its key."""

import json

import pytest

from support.session import error_of
from support.snapshots import with_extension


@pytest.fixture
def table(db):
    with_extension(db).run("""
        CREATE TABLE t (a int, b text COLLATE "C", n int, PRIMARY KEY (a, b));
        INSERT INTO t SELECT n % 7, md5(n::text), 0 FROM generate_series(1, 500) n;
        UPDATE t SET n = 1 WHERE a = 2; DELETE FROM t WHERE a = 3""")


def piece(db, *options):
    query = "SELECT wal2json_snapshot('t', VARIADIC %s::text[])"
    return [json.loads(line) for line in db.column(query, ["format-version", "3", *options])]


@pytest.mark.parametrize("tidying", ["ANALYZE t", "VACUUM t", "CLUSTER t USING t_pkey"])
def test_the_pieces_have_each_row_once_in_the_keys_order(db, table, tidying):
    db.run(tidying)
    rows, rest, count = [], [], 0
    while rest is not None:
        heading, *records = piece(db, "piece-size", "3kB", *rest)
        rows += [tuple(each["new"].values()) for each in records if each["action"] == "I"]
        after = [word for value in records[-2].get("after", []) for word in ("piece-after", value)]
        rest, count = ["piece-key", heading["key"], *after] if after else None, count + 1
    assert rows == db.run("SELECT * FROM t ORDER BY a, b")
    assert count > 10


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["piece-size", "0"], "above 0"),
        (["piece-size", "much"], "invalid size"),
        (["piece-size", "1", "piece-after", "1"], 'need a "piece-key"'),
        (["piece-size", "1", "piece-key", "other"], "no longer has the key"),
        (["piece-size", "1", "piece-key", None, "piece-after", "1"], "a value for each column"),
        (["piece-size", "1", "piece-key", None, *["piece-through", "x"] * 2], "invalid input"),
    ],
)
def test_a_wrong_request_is_refused(db, table, options, message):
    key = piece(db, "piece-size", "1")[0]["key"]
    assert message in error_of(piece, db, *(word or key for word in options)).message_primary


def test_a_table_is_not_cut_by_a_column_that_is_withheld(db, table):
    heading, *records = piece(db, "piece-size", "1", "filter-columns", "public.t.b")
    assert "key" not in heading
    assert records[-1]["rows"] == db.value("SELECT count(*) FROM t")


@pytest.mark.since(15)
def test_a_piece_ends_only_at_a_row_that_passes_the_filter(db, table):
    db.run("CREATE PUBLICATION few FOR TABLE t WHERE (a = 5)")
    heading, *records = piece(db, "piece-size", "1", "publication-names", "few")
    first = db.value("SELECT min(b) FROM t WHERE a = 5")
    assert heading["has_row_filter"]
    assert [each["after"] for each in records if "after" in each] == [["5", first]]
