"""The command goes on only with a server that has the destination's past."""

import shutil
import subprocess

import pytest

from support.cluster import run as run_program
from support.cluster import server_program
from support.database import Database
from support.pipe import PERMANENT, Pipe
from support.stream import flush_wal

pytestmark = pytest.mark.usefixtures("command")


class Backup:
    """A copy of a stopped server's data folder."""

    def __init__(self, db):
        self.db, self.data = db, db.cluster.folder / "data"
        self._while_stopped(lambda: run_program("cp", "-a", self.data, f"{self.data}.copy"))

    def restore(self):
        self._while_stopped(
            lambda: (shutil.rmtree(self.data), self.data.with_suffix(".copy").rename(self.data))
        )

    def _while_stopped(self, action):
        self.db.cluster.stop()
        action()
        self.db.cluster.start()
        self.db.reconnect()


def write_past(db, position, write):
    while db.value("SELECT pg_current_wal_flush_lsn() <= %s", position):
        write()


@pytest.fixture
def pipe(new_cluster, tmp_path):
    return Pipe(Database(new_cluster()), tmp_path / "out")


OURS = "INSERT INTO t SELECT max(id) + 1, repeat('x', 1000) FROM t"


def write_elsewhere(db):
    with db.cluster.connect() as other:
        other.run("CREATE TEMP TABLE scratch AS SELECT generate_series(1, 10)")


@pytest.mark.parametrize(
    ("lost", "later"), [("ours", "ours"), ("ours", "others"), ("others", "ours")]
)
def test_a_restored_server_is_a_gap(pipe, version, lost, later):
    db, flags = pipe.db, ["--snapshot", f"--format={version}"]
    write = {"ours": lambda: db.run(OURS), "others": lambda: write_elsewhere(db)}
    pipe.run(*flags)
    backup = Backup(db)
    for _ in range(20):
        write[lost]()
    pipe.run(*flags)
    position = flush_wal(db)
    backup.restore()
    assert "it was restored" in pipe.run(*flags, status=PERMANENT)
    write_past(db, position, write[later])
    for _ in range(2):
        assert "it was restored" in pipe.run(*flags, status=PERMANENT)


def test_a_slot_that_has_only_fallen_back_is_no_gap(pipe, version):
    db, flags = pipe.db, ["--snapshot", f"--format={version}"]
    pipe.run(*flags)
    db.run("SELECT pg_copy_logical_replication_slot('s', 'earlier')")
    db.run("CHECKPOINT")
    db.run("INSERT INTO t VALUES (2)")
    db.run("SELECT pg_logical_emit_message(false, 'app', 'alone')")
    write_elsewhere(db)
    pipe.run(*flags)
    pipe.slot.wait_until("NOT active")
    db.run("SELECT pg_drop_replication_slot('s'), pg_copy_logical_replication_slot('earlier', 's')")
    db.run("INSERT INTO t VALUES (3)")
    pipe.run(*flags)
    assert (pipe.ids() if version == 3 else pipe.tables()["t"]) == [1, 2, 3]


def test_a_restore_of_rows_that_only_a_copy_had_is_a_gap(pipe):
    db = pipe.db
    pipe.run()
    backup = Backup(db)
    db.run("INSERT INTO t SELECT generate_series(101, 200)")
    assert pipe.copies() == ["t"]
    position = flush_wal(db)
    backup.restore()
    write_past(db, position, lambda: db.run("INSERT INTO t SELECT generate_series(1001, 9000)"))
    assert "it was restored" in pipe.run("--snapshot", status=PERMANENT)


def test_a_copy_of_what_a_restore_has_undone_is_a_gap(pipe):
    db = pipe.db
    db.run("CREATE TABLE u (id int PRIMARY KEY)")
    pipe.run()
    backup = Backup(db)
    db.run("INSERT INTO t VALUES (2)")
    blocker = db.connect()
    blocker.run("BEGIN; LOCK u")
    with pipe.start("--snapshot") as run:
        run.wait_for_message("copied t")
        assert run.stop() == 0
    position = db.value("SELECT pg_current_wal_insert_lsn()")
    backup.restore()
    write_past(db, position, lambda: db.run(OURS))
    assert "it was restored" in pipe.run("--snapshot", status=PERMANENT)


SKIP_A_ROW = """INSERT INTO t VALUES (9); COMMIT;
    SELECT pg_replication_slot_advance('s', pg_current_wal_lsn())"""
TOOLS = "initdb", "psql", "vacuumdb"


def programs_of(cluster):
    """The folder of its own copy of the server, which finds our extension, with all the tools."""
    installed = server_program("postgres").parent
    folder = cluster.folder / "server" / installed.relative_to("/")
    for program in [*installed.glob("pg_*"), *map(server_program, TOOLS)]:
        shutil.copy(program, folder)
    return folder


def upgrade(db, new):
    """From the database's cluster into another, which is of the same version."""
    old = db.cluster
    old.stop()
    new.stop()
    old_programs, new_programs = map(programs_of, (old, new))
    owner = new.folder.stat()
    programs = "-b", old_programs, "-B", new_programs
    folders = "-d", old.folder / "data", "-D", new.folder / "data", "--socketdir", new.folder
    subprocess.run(
        [new_programs / "pg_upgrade", "--no-sync", "--username=postgres", *programs, *folders],
        check=True,
        cwd=new.folder,
        user=owner.st_uid,
        group=owner.st_gid,
    )
    new.start()
    return db.on(new)


@pytest.mark.since(17)
@pytest.mark.parametrize("history", ["job", "service", "moved before", "moved after"])
def test_it_goes_on_after_pg_upgrade_if_nothing_is_missing(
    new_cluster, tmp_path, monkeypatch, history
):
    monkeypatch.delenv("WAL2JSON_INITDB_CACHE", raising=False)  # its clusters have one identifier
    pipe = Pipe(db := Database(new_cluster()), tmp_path / "out")
    pipe.run("--snapshot")
    if history == "service":
        with pipe.start("--snapshot") as run:
            run.wait_until_streaming()
            after = db.value("INSERT INTO t VALUES (2) RETURNING txid_current() + 1")
            run.wait_until(
                "a quiet moment", lambda: f'"next_xid": {after}' in pipe.state.read_text()
            )
            db.cluster.stop()
            assert run.stop() == 0
    else:
        db.run("INSERT INTO t VALUES (2)")
        pipe.run("--snapshot")
    if history == "moved before":
        pipe.slot.wait_until("NOT active")
        db.run(SKIP_A_ROW)
    pipe.db = db = upgrade(db, new_cluster())
    if history == "moved after":
        db.run(SKIP_A_ROW)
    db.run("INSERT INTO t VALUES (3)")
    if history.startswith("moved"):
        assert "another cluster" in pipe.run("--snapshot", status=PERMANENT)
    else:
        assert pipe.copies() == pipe.copies() == []
        assert pipe.ids() == [1, 2, 3]
