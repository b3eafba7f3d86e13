"""The command and its server: shutdowns, silence, several hosts, poolers and weak roles."""

import json
import os
import pty
import signal
import subprocess

import pytest

from support.cluster import free_port
from support.command import Running, scrape, wal2json
from support.database import Database
from support.pipe import PERMANENT, TREE, USAGE, Pipe
from support.stream import flush_wal
from support.wait import wait_until

pytestmark = pytest.mark.usefixtures("command")


def slots(db):
    return db.column("SELECT slot_name FROM pg_replication_slots WHERE database = %s", db.name)


def test_a_terminal_consumes_nothing(db, pipe):
    pipe.run("--to=-")
    db.run("INSERT INTO t VALUES (4711)")
    screen, terminal = pty.openpty()
    with Running(*pipe.arguments("--to=-", "--until=now"), stdout=terminal) as run:
        assert run.wait() == 0
    assert b"4711" in os.read(screen, 10000)
    assert run.messages.count("stay in the slot") == 1
    pipe.run()
    assert pipe.ids() == [4711]


@pytest.mark.parametrize("rows", [1, 30000])
def test_a_stalled_pipe_does_not_hold_up_a_shutdown(new_cluster, tmp_path, rows):
    pipe = Pipe(db := Database(new_cluster()), tmp_path)
    with Running(*pipe.arguments("--to=-"), stdout=subprocess.PIPE) as run:
        run.wait_until_streaming()
        db.run("INSERT INTO t SELECT -n, repeat('x', 1000) FROM generate_series(1, %s) n", rows)
        db.cluster.restart()
        db.reconnect()
        db.run("INSERT INTO t VALUES (0)")
        with run.process.stdout as lines:
            records = map(json.loads, lines)
            ids = (record["new"]["id"] for record in records if record["action"] == "I")
            assert set(iter(ids.__next__, 0)) == set(range(-rows, 0))


def test_a_silent_server_is_noticed(db, pipe):
    port = free_port()
    impatient = f"{db.dsn} options='-c wal_sender_timeout=5s'"
    with pipe.start("-d", impatient, "--metrics", port) as run:
        run.wait_until_streaming()
        sender = db.value("SELECT active_pid FROM pg_replication_slots WHERE slot_name = 's'")
        os.kill(sender, signal.SIGSTOP)
        try:
            db.run("INSERT INTO t VALUES (2)")
            run.wait_for_message("has not answered")
            assert scrape(port)["streaming"] == 0
        finally:
            os.kill(sender, signal.SIGCONT)
        pipe.slot.wait_until(f"confirmed_flush_lsn >= '{flush_wal(db)}'")
        assert run.stop() == 0
    assert pipe.ids() == [2]


@pytest.mark.since(15)
def test_a_row_filter_that_passes_nothing_for_long_is_no_silence(db, pipe):
    db.run("CREATE TABLE slow AS SELECT generate_series(1, 40000) AS id")
    db.run("""CREATE PUBLICATION p FOR TABLE slow WHERE (md5(repeat('x', 80000 + id)) = '')
        WITH (publish = insert)""")
    impatient = f"{db.dsn} options='-c wal_sender_timeout=5s'"
    messages = pipe.run("-d", impatient, "--snapshot", "-opublication-names=p")
    assert "copied slow" in messages
    assert "has not answered" not in messages
    assert "still reading" not in messages


@pytest.mark.parametrize(
    "row_filter", ["", pytest.param("WHERE (id > 0)", marks=pytest.mark.since(15))]
)
def test_a_server_that_falls_silent_during_a_copy_is_noticed(db, pipe, row_filter):
    db.run(f"CREATE PUBLICATION p FOR TABLE t {row_filter}")
    pipe.run("-opublication-names=p")
    db.run("BEGIN; INSERT INTO t VALUES (2)")
    impatient = f"{db.dsn} options='-c wal_sender_timeout=5s'"
    copier = (
        "SELECT DISTINCT pid FROM pg_locks WHERE pg_backend_pid() = ANY (pg_blocking_pids(pid))"
    )
    with pipe.start("-d", impatient, "--snapshot", "--until=now", "-opublication-names=p") as run:
        [process] = run.wait_until("a copy to wait", lambda: db.column(copier))
        os.kill(process, signal.SIGSTOP)
        try:
            db.run("COMMIT")
            assert run.wait() == 0
        finally:
            os.kill(process, signal.SIGCONT)
        assert "has not answered" in run.messages
    pipe.assert_equal()


def test_all_find_the_primary_among_several_hosts(new_cluster, tmp_path):
    primary = new_cluster()
    pipe = Pipe(db := Database(primary), tmp_path)
    db.run("ALTER ROLE postgres SET default_transaction_read_only = on")
    standby = new_cluster(standby_of=primary)
    both = "-d", f"host={standby.folder},{primary.folder} user=postgres dbname={db.name}"
    port = free_port()
    with pipe.start("--snapshot", *both, "--metrics", port) as run:
        run.wait_until_streaming()
        for slot in [], ["-S", "s"]:
            assert ": streaming" in wal2json("status", *both, *slot).stdout
        sessions = "SELECT array_agg(pid ORDER BY pid) FROM pg_stat_activity WHERE datname = %s"
        assert "lag_bytes" in scrape(port)
        before = db.value(sessions, db.name)
        assert "lag_bytes" in scrape(port)
        assert db.value(sessions, db.name) == before
        assert len(before) == 4  # the test's, the slot's, the command's and that of the metrics


def test_a_label_is_utf8(new_db, tmp_path, version):
    pipe = Pipe(db := new_db("ENCODING LATIN1"), tmp_path)
    db.run("CREATE TABLE caf\xe9 AS SELECT 1")
    port = free_port()
    with pipe.start("--snapshot", "--format", version, "--metrics", port) as run:
        run.wait_until_streaming()
        assert scrape(port)['rows_total{schema="public",table="caf\xe9"}'] == 1


def test_a_copy_outlasts_lock_timeout_and_status_knows_of_it(db, pipe):
    pipe.run()
    db.run(f"ALTER DATABASE {db.name} SET lock_timeout = '1ms'")
    blocker = db.connect()
    blocker.run("BEGIN; LOCK t")
    with pipe.start("--snapshot", "--until=now", "-n") as run:
        pipe.wait_until_blocked(run)
        status = wal2json("status", "-d", db.dsn, "-S", "s").stdout
        assert ": streaming" in status
        run.wait_until("the table's state", lambda: pipe.status()["t"]["state"] == "copying")
        assert "pg_drop_replication_slot" not in status
        blocker.run("COMMIT")
        assert run.wait() == 0


@pytest.fixture
def reader(new_cluster, tmp_path):
    """A pipe whose role has only REPLICATION."""
    pipe = Pipe(db := Database(new_cluster()), tmp_path / "out")
    db.run("CREATE ROLE reader LOGIN REPLICATION")
    db.dsn += " user=reader"
    return pipe


def test_the_check_names_what_would_fail_a_copy(reader):
    db = reader.db
    db.run(f"{TREE}; GRANT SELECT ON tree TO reader; GRANT SELECT (id) ON t TO reader")
    wal2json("check", "-d", db.dsn, "-o", "filter-columns=public.t.body")
    db.run("ALTER TABLE tree ENABLE ROW LEVEL SECURITY")
    findings = wal2json("check", "-d", db.dsn, status=PERMANENT).stdout
    assert "t: --snapshot cannot copy it, since role reader has no SELECT" in findings
    assert "tree_1: --snapshot cannot copy it, since row-level security" in findings
    assert "nothing was started" in reader.run("--snapshot", status=PERMANENT)
    assert slots(db) == []
    for hint in (line for line in findings.splitlines() if "hint:" in line):
        db.run(hint.rpartition(": ")[2])
    assert reader.copies() == ["t", "tree_1", "tree_2"]
    db.run("ALTER ROLE reader NOREPLICATION")
    assert "error: replication: " in wal2json("check", "-d", db.dsn, status=PERMANENT).stdout


@pytest.mark.parametrize(
    ("option", "status"), [("includ-xids", USAGE), ("publication-names=p", PERMANENT)]
)
def test_a_first_start_that_is_refused_leaves_no_slot(db, pipe, option, status):
    db.run("DROP EXTENSION wal2json")
    assert "created slot" in pipe.run("-o", option, status=status)
    assert slots(db) == []
    pipe.run()


@pytest.mark.parametrize("ignored", ["", "replication"])
def test_a_pooler_is_named(db, pipe, ignored):
    folder = db.cluster.folder / f"pooler_{db.name}"
    folder.mkdir()
    owner = db.cluster.folder.stat()
    os.chown(folder, owner.st_uid, owner.st_gid)
    (folder / "ini").write_text(f"""
[databases]
* = host={db.cluster.folder} user=postgres
[pgbouncer]
unix_socket_dir = {folder}
auth_type = any
ignore_startup_parameters = {ignored}
""")
    pooler = subprocess.Popen(["/usr/sbin/pgbouncer", folder / "ini"], user=owner.st_uid)
    try:
        wait_until("the pooler", (folder / ".s.PGSQL.6432").exists)
        pooled = "-d", f"{db.dsn} host={folder} port=6432"
        check = wal2json("check", *pooled, status=PERMANENT)
        assert "through a pooler" in check.stdout + check.stderr
        assert "through a pooler" in pipe.run(*pooled, status=PERMANENT)
        assert slots(db) == []
    finally:
        pooler.kill()
        pooler.wait()


@pytest.mark.since(17)
def test_the_check_warns_of_a_slot_that_can_get_ahead_of_its_standby(db, pipe):
    assert wal2json("check", "-d", db.dsn).stdout == ""
    pipe.run()
    assert "warning: synchronized_standby_slots" in wal2json("check", "-d", db.dsn).stdout
