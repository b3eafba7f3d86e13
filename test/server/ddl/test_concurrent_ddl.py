"""DDL that commits while a writer is at work, so that older rows come after newer ones."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import psycopg2
import pytest

from support.stream import Stream
from support.wait import wait_until

TREE = """
    CREATE TABLE root (id int PRIMARY KEY, secret text) PARTITION BY RANGE (id);
    CREATE TABLE low PARTITION OF root FOR VALUES FROM (0) TO (10);
    CREATE TABLE high PARTITION OF root FOR VALUES FROM (10) TO (20);
    CREATE PUBLICATION via_root FOR TABLE root WITH (publish_via_partition_root)"""
DETACH = "ALTER TABLE root DETACH PARTITION low CONCURRENTLY"
BY_ROOT = [{"partition_root": True, "add_tables": "public.root"}, {"publication_names": "via_root"}]


@contextlib.contextmanager
def overtaken(db, writes, statement):
    """The writes begin first and commit last. The statement starts meanwhile, and waits."""
    writer, changer = db.connect(), db.connect()
    writer.run(f"BEGIN; {writes}")
    with ThreadPoolExecutor() as pool:
        change = pool.submit(changer.run, statement)
        try:
            wait_until(
                "the statement to wait", lambda: db.run("SELECT FROM pg_locks WHERE NOT granted")
            )
            yield
        finally:
            writer.run("COMMIT")
        change.result()


def rows(slot, **options):
    """The same through SQL and from a walsender."""
    options = {"format_version": 3, **options}
    with Stream(slot, **options) as stream:
        records = stream.records()
    assert records == slot.peek(**options)
    return [
        (record["action"], record["table"], record.get("new") or record.get("key"))
        for record in records
        if record["action"] in "IUD"
    ]


@pytest.mark.since(14)
def test_a_partition_is_attached_until_its_detach_is_complete(db):
    db.run(TREE)
    slot = db.create_slot()
    with overtaken(db, "INSERT INTO root VALUES (1, 'a')", DETACH):
        db.run("INSERT INTO low VALUES (2, 'b')")
    db.run("INSERT INTO low VALUES (3, 'c')")

    for options in BY_ROOT:
        assert rows(slot, **options) == [
            ("I", "root", {"id": 2, "secret": "b"}),
            ("I", "root", {"id": 1, "secret": "a"}),
        ]
    withheld = rows(slot, filter_columns="public.root.secret", withheld_names="")
    assert [row for *_, row in withheld] == [{"id": 2}, {"id": 1}, {"id": 3}]


@pytest.mark.since(14)
@pytest.mark.parametrize("change", ["ADD x int", "RENAME secret TO x", "ALTER secret TYPE char(9)"])
def test_a_root_can_change_without_a_half_detached_partition(db, change):
    db.run(f"{TREE}; INSERT INTO low VALUES (1)")
    slot = db.create_slot()
    with db.connect() as reader, db.connect() as changer:
        reader.run("BEGIN; TABLE root")
        changer.run("SET lock_timeout = 100")
        with pytest.raises(psycopg2.errors.LockNotAvailable):
            changer.run(DETACH)
        reader.run("COMMIT")
    db.run(f"ALTER TABLE root {change}; INSERT INTO root VALUES (10); DELETE FROM low")

    sent = [(table, row["id"]) for _, table, row in rows(slot, partition_root=True)]
    assert sent == [("root", 10), ("low", 1)]
    assert [row["id"] for *_, row in rows(slot, publication_names="via_root")] == [10]


def test_an_identity_index_serves_the_changes_made_before_its_drop(db):
    db.run("""
        CREATE TABLE t (id int NOT NULL, v text); CREATE UNIQUE INDEX identity ON t (id);
        ALTER TABLE t REPLICA IDENTITY USING INDEX identity; INSERT INTO t VALUES (1), (2)""")
    slot = db.create_slot()
    writes = "UPDATE t SET v = 'a' WHERE id = 1; DELETE FROM t WHERE id = 2"
    with overtaken(db, writes, "DROP INDEX CONCURRENTLY identity"):
        db.run("INSERT INTO t VALUES (3)")
    db.run("DELETE FROM t WHERE id = 3")

    assert rows(slot, missing_identity="warn") == [
        ("I", "t", {"id": 3, "v": None}),
        ("U", "t", {"id": 1, "v": "a"}),
        ("D", "t", {"id": 2}),
    ]


@pytest.mark.parametrize("format_version", [1, 2, 3])
def test_composite_values_wait_for_no_lock(db, format_version):
    db.run("""
        CREATE TABLE other (a int); CREATE TYPE pair AS (document json, others other[]);
        CREATE TABLE t (p pair)""")
    slot = db.create_slot()
    db.run("INSERT INTO t VALUES (ROW('{}', ARRAY[ROW(7)::other]))")
    db.connect().run("BEGIN; LOCK TABLE other; ALTER TYPE pair ADD ATTRIBUTE more int")
    db.reconnect()  # with nothing cached
    db.run("SET lock_timeout = '10s'")
    assert r'"({},\"{(7)}\")"' in "".join(slot.messages(format_version=format_version))
