"""One table never stops the rest; repeated copies back off; status, recopy and drop."""

import json

import pytest

from support.cluster import free_port
from support.command import scrape, wal2json
from support.database import Database
from support.pipe import PERMANENT, TREE, USAGE, Pipe
from support.stream import flush_wal

pytestmark = pytest.mark.usefixtures("command")


@pytest.fixture
def weak(new_cluster, tmp_path):
    """A pipe whose role may read t, but not u."""
    pipe = Pipe(db := Database(new_cluster()), tmp_path / "out")
    db.run("CREATE ROLE reader LOGIN REPLICATION; GRANT SELECT ON t TO reader")
    db.run("CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (1)")
    db.dsn += " user=reader"
    return pipe


def states(pipe):
    return {name: table["state"] for name, table in pipe.status().items()}


def subcommand(pipe, name, *more, **how):
    return wal2json(name, "-d", pipe.db.dsn, "-S", "s", "--to", pipe.path, *more, **how)


def test_a_job_stores_the_rest_and_then_fails(weak, version):
    db, flag = weak.db, f"--format={version}"
    weak.copies(flag, "-oadd-tables=public.t")
    for number in 2, 3:
        db.run("INSERT INTO t VALUES (%s); INSERT INTO u VALUES (%s)", number, number)
        position = flush_wal(db)
        messages = weak.run("--snapshot", flag, status=PERMANENT)
        [line] = [line for line in messages.splitlines() if "is set aside" in line]
        assert all(
            word in line for word in ['"u"', "permission denied", "GRANT SELECT ON u TO reader;"]
        )
        weak.slot.wait_until(f"confirmed_flush_lsn >= '{position}'")
    assert states(weak) == {"t": "live", "u": "set_aside"}
    assert "set_aside" in weak.text()
    if version < 3:
        assert weak.tables() == {"t": [1, 2, 3], "u": [2, 3]}
    else:
        assert weak.ids() == [1, 2, 2, 3, 3]

    db.run(weak.status()["u"]["remedy"].rpartition(": ")[2])
    assert weak.copies(flag) == ["u"]
    assert weak.status()["u"] == {
        "schema": "public",
        "table": "u",
        "state": "live",
        "rows_copied": 3,
        "cause": None,
        "remedy": None,
    }
    if version < 3:
        assert weak.tables() == {"t": [1, 2, 3], "u": [1, 2, 3]}
    else:
        weak.assert_equal()


def test_a_service_tries_again_by_itself(weak):
    db, port = weak.db, free_port()
    weak.copies("-oadd-tables=public.t")
    with weak.start("--snapshot", "--metrics", port) as run:
        run.wait_until_streaming()
        db.run("INSERT INTO t VALUES (2); UPDATE u SET id = 5")
        weak.slot.wait_until(f"confirmed_flush_lsn >= '{flush_wal(db)}'")
        assert scrape(port)["tables_set_aside"] == 1
        assert "Remedy: Run this as its owner" in subcommand(weak, "status").stdout
        db.run("GRANT SELECT ON u TO reader")
        run.wait_until("the copy", lambda: scrape(port)["tables_set_aside"] == 0)
        assert run.stop() == 0
    weak.assert_equal()


def test_a_table_with_an_idle_writer_stops_no_other(db, pipe):
    db.run("CREATE TABLE keyless AS SELECT 0 AS n")
    with pipe.start("--snapshot") as run:
        run.wait_until_streaming()
        idle = db.connect()
        idle.run("BEGIN; INSERT INTO keyless VALUES (5)")
        db.run("UPDATE keyless SET n = 1")
        run.wait_for_message("is set aside")
        assert str(idle.pid) in run.messages.rpartition("is set aside")[2]
        db.run("INSERT INTO t VALUES (2)")
        pipe.slot.wait_until(f"confirmed_flush_lsn >= '{flush_wal(db)}'")
        idle.run("COMMIT")
        run.wait_for_message("copied keyless", count=2)
        assert run.stop() == 0
    pipe.assert_equal()


def test_a_copy_that_cannot_succeed_waits_for_nobody(weak):
    weak.copies("--to=-", "-oadd-tables=public.t")
    weak.db.connect().run("BEGIN; LOCK u")
    messages = weak.run("--to=-", "--snapshot", status=PERMANENT)
    assert "copied t" in messages
    assert "waiting for" not in messages


def test_a_dropped_table_is_released_with_no_schema_changes(weak):
    flags = "--format=2", "-oschema-messages=off"
    weak.copies(*flags, "-oadd-tables=public.t")
    weak.run("--snapshot", *flags, status=PERMANENT)
    weak.db.run("DROP TABLE u")
    weak.copies(*flags)


@pytest.mark.parametrize("ending", ["DROP TABLE u", "SELECT"])
def test_a_table_that_leaves_is_no_longer_set_aside(weak, ending):
    weak.copies("-oadd-tables=public.t")
    weak.run("--snapshot", status=PERMANENT)
    weak.db.run(ending)
    weak.copies(*["-oadd-tables=public.t"] * (ending == "SELECT"))
    assert states(weak) == {"t": "live"}


def test_one_partition_sets_its_root_aside(weak):
    flags = "-opartition-root", "-ofilter-tables=public.u", "--jobs=2"
    weak.copies(*flags)
    weak.db.run(f"{TREE}; GRANT SELECT ON tree_1 TO reader")
    weak.run("--snapshot", *flags, status=PERMANENT)
    assert states(weak) == {"t": "live", "tree": "set_aside"}
    weak.db.run("GRANT SELECT ON tree TO reader")
    assert weak.copies(*flags) == ["tree"]
    weak.assert_equal(partition_root=True, filter_tables="public.u")


@pytest.mark.since(15)
def test_a_copy_that_fails_in_its_middle(db, pipe, version):
    flags = f"--format={version}", "-opublication-names=p"
    db.run("CREATE TABLE a AS SELECT id, repeat('x', 99) FROM generate_series(1, 5000) id")
    db.run(
        "CREATE PUBLICATION p FOR TABLE t, a WHERE (id / (5000 - id) >= 0) WITH (publish = insert)"
    )
    assert "division by zero" in pipe.run("--snapshot", *flags, status=PERMANENT)
    assert states(pipe) == {"a": "set_aside", "t": "live"}
    assert version == 3 or "a" not in pipe.tables()
    db.run("DELETE FROM a WHERE id > 2")
    assert pipe.copies(*flags) == ["a"]
    if version < 3:
        assert pipe.tables() == {"a": [1, 2], "t": [1]}
    else:
        pipe.assert_equal(publication_names="p")


def test_repeated_copies_back_off(db, pipe):
    db.run("CREATE TABLE keyless AS SELECT 0 AS n")
    with pipe.start("--snapshot") as run:
        run.wait_until_streaming()
        for _ in range(10):
            db.run("UPDATE keyless SET n = n + 1")
            pipe.slot.wait_until(f"confirmed_flush_lsn >= '{flush_wal(db)}'")

        def backs_off():
            db.run("UPDATE keyless SET n = n + 1")
            table = pipe.status()["keyless"]
            return table["state"] == "waiting" and "back off" in table["cause"] and table

        assert "REPLICA IDENTITY FULL" in run.wait_until("the pause", backs_off)["remedy"]
        assert run.stop() == 0
    assert run.messages.count("copied keyless") <= 6
    db.run("UPDATE keyless SET n = 0")
    assert pipe.copies() == ["keyless"]
    pipe.assert_equal()


def test_status_shows_a_copy_in_progress(db, pipe):
    db.run("CREATE TABLE u (id int PRIMARY KEY)")
    pipe.run()
    blocker = db.connect()
    blocker.run("BEGIN; LOCK t")
    with pipe.start("--snapshot") as run:
        run.wait_until("the copy", lambda: states(pipe) == {"t": "copying", "u": "waiting"})
    assert "not from slot" in subcommand(pipe, "status", "-S", "other", status=PERMANENT).stderr
    assert "tables" not in json.loads(wal2json("status", "-d", db.dsn, "-Ss", "--json").stdout)[0]


def test_recopy(db, pipe):
    db.run(f'{TREE}; CREATE TABLE "Order Items" (id int PRIMARY KEY)')
    pipe.copies()
    for typed, copied in [
        (["t"], ["t"]),
        (["PUBLIC.T", " tree_2"], ["t", "tree_2"]),
        (["tree"], ["tree_1", "tree_2"]),
        (["Order Items"], ['"Order']),
        (['public."Order Items"'], ['"Order']),
    ]:
        subcommand(pipe, "recopy", *typed)
        assert pipe.copies() == copied
    assert 'no table "tt"' in subcommand(pipe, "recopy", "t", "tt", status=PERMANENT).stderr
    assert pipe.copies() == []
    with pipe.start("--snapshot", "-opartition-root") as run:
        run.wait_for_message("copied tree_2")
        subcommand(pipe, "recopy", "tree_1")
        run.wait_for_message("copied tree:")
        assert run.stop() == 0
    pipe.assert_equal(partition_root=True)
    wal2json("recopy", "-d", db.dsn, "-Ss", "t", status=USAGE)


def test_recopy_needs_replication(weak):
    weak.copies("-oadd-tables=public.t")
    weak.db.run("CREATE ROLE guest LOGIN")
    subcommand(weak, "recopy", "-d", f"{weak.db.dsn} user=guest", "t", status=PERMANENT)
    assert weak.copies("-oadd-tables=public.t") == []


def test_drop(db, pipe):
    pipe.run()
    blocker = db.connect()
    blocker.run("BEGIN; LOCK t")
    with pipe.start("--snapshot") as run:
        pipe.wait_until_blocked(run)
        assert "is being read" in subcommand(pipe, "drop", status=PERMANENT).stderr
        blocker.run("ROLLBACK")
        run.wait_until_streaming()
        assert "is being read" in subcommand(pipe, "drop", status=PERMANENT).stderr
        assert run.stop() == 0
    files = sorted(pipe.path.rglob("*"))
    subcommand(pipe, "drop")
    assert db.run("SELECT FROM pg_replication_slots WHERE slot_name = 's'") == []
    assert sorted(pipe.path.rglob("*")) == files
    assert "does not exist" in subcommand(pipe, "drop", status=PERMANENT).stderr


def test_another_clusters_slot_is_not_taken_for_the_destinations(pipe, new_cluster, monkeypatch):
    monkeypatch.delenv("WAL2JSON_INITDB_CACHE", raising=False)  # its clusters have one identifier
    pipe.run()
    other = Database(new_cluster())
    other.run("SELECT pg_create_logical_replication_slot('s', 'wal2json')")
    for name in "status", "drop":
        assert "another cluster" in subcommand(pipe, name, "-d", other.dsn, status=PERMANENT).stderr
    assert other.run("SELECT FROM pg_replication_slots")
