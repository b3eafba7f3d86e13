"""The wal2json command with a destination that keeps its state: files, snapshots and gaps."""

import fcntl
import json
import os
import resource
import shutil
import stat
import subprocess

import pytest

from support.command import command_line, finished_files, wal2json
from support.database import Database, Slot
from support.failover import fail_over
from support.pipe import PERMANENT, TRANSIENT, TREE, Pipe
from support.stream import flush_wal
from support.wait import PATIENCE, wait_until

pytestmark = pytest.mark.usefixtures("command")


@pytest.mark.parametrize("flags", [[], ["--compress"]])
def test_files_are_cut_by_size_and_stand_alone(db, pipe, flags):
    pipe.run("--snapshot", *flags)
    for number in range(2, 30):
        db.run("INSERT INTO t VALUES (%s, repeat('x', 500))", number)
    pipe.run("--snapshot", "--file-size", "2 kB", *flags)
    assert {file.suffix for file in finished_files(pipe.path)} == {".zst" if flags else ".jsonl"}
    assert pipe.ids() == list(range(1, 30))
    assert pipe.assert_equal().counts["files"] > 8


def test_a_file_is_finished_at_its_age_and_numbers_are_not_reused(db, pipe):
    with pipe.start("--file-age=50ms") as run:
        run.wait_until_streaming()
        for number in 1, 2:
            db.run("INSERT INTO t VALUES (%s)", -number)
            [file] = run.wait_until("a file", lambda: finished_files(pipe.path))
            assert (file.name, pipe.ids()) == (f"{number:012}.jsonl", [-number])
            file.unlink()


def test_a_second_writer_is_refused(pipe):
    with pipe.start() as run:
        run.wait_until_streaming()
        assert "another wal2json is writing" in pipe.run(status=TRANSIENT)


def test_a_writer_on_another_machine_is_refused(pipe):
    """NFS passes on only this kind of lock."""
    pipe.run()
    with (pipe.path / ".wal2json/lock").open("w") as file:
        fcntl.lockf(file, fcntl.LOCK_EX)
        assert "another wal2json is writing" in pipe.run(status=TRANSIENT)


@pytest.mark.parametrize(
    ("made", "folders", "files"),
    [(None, 0o700, 0o600), (0o755, 0o750, 0o640), (0o2770,) * 2 + (0o660,)],
)
def test_others_get_no_access(pipe, made, folders, files):
    if made:
        pipe.path.mkdir(parents=True)
        os.chown(pipe.path, -1, 4711 if os.geteuid() == 0 else -1)
        pipe.path.chmod(made)
    pipe.run("--snapshot")
    assert stat.S_IMODE(pipe.path.stat().st_mode) == (made or 0o700)
    inside = {path: path.stat() for path in pipe.path.rglob("*")}
    assert len(inside) == 5
    for path, status in inside.items():
        assert stat.S_IMODE(status.st_mode) == (folders if path.is_dir() else files), path
        assert status.st_gid == pipe.path.stat().st_gid


def acknowledged_in_open_file(db, pipe, run):
    """Gives that file, once the slot has forgotten its rows 2 to 999."""
    run.wait_until_streaming()
    db.run("INSERT INTO t SELECT generate_series(2, 999)")
    pipe.slot.wait_until(f"confirmed_flush_lsn >= '{flush_wal(db)}'")
    [file] = pipe.path.glob(".wal2json/*.part")
    return file


def zero_a_block(file):
    with file.open("r+b") as damaged:
        damaged.seek(200)
        damaged.write(bytes(512))


@pytest.mark.parametrize("flags", [[], ["--compress"]])
def test_an_open_file_that_is_deleted_is_written_again(db, pipe, flags):
    with pipe.start("--file-age=1h", *flags) as run:
        acknowledged_in_open_file(db, pipe, run).unlink()
        db.run("INSERT INTO t VALUES (1000)")
        assert run.stop() == 0
    pipe.run(*flags)
    assert pipe.ids() == list(range(2, 1001))


def test_a_hidden_folder_that_is_deleted_is_made_again(db, pipe):
    with pipe.start("--file-age=1h") as run:
        shutil.rmtree(acknowledged_in_open_file(db, pipe, run).parent, ignore_errors=True)
        assert run.stop() == 0
    db.run("INSERT INTO t VALUES (1000)")
    pipe.run()
    assert pipe.ids() == list(range(2, 1001))


def test_a_deleted_state_does_not_discard_the_open_file(db, pipe):
    with pipe.start("--file-age=1h") as run:
        file = acknowledged_in_open_file(db, pipe, run)
    pipe.state.unlink()
    assert "was deleted" in pipe.run(status=PERMANENT)
    assert file.exists()


def test_a_commit_does_not_rewrite_the_state_of_many_tables(db, pipe):
    db.run(";".join(f"CREATE TABLE t{number} (id int PRIMARY KEY)" for number in range(100)))
    pipe.copies()
    versions = set()
    for number in range(2, 12):
        with pipe.start("--snapshot") as run:
            db.run("INSERT INTO t VALUES (%s)", number)
            pipe.slot.wait_until(f"confirmed_flush_lsn >= '{flush_wal(db)}'")
            assert "copied" not in run.messages
        versions.add(pipe.state.read_text())
    assert len(versions) <= 2
    assert pipe.copies() == []
    assert pipe.ids() == list(range(1, 12))


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_damaged_open_file_is_never_published(db, pipe, is_killed):
    with pipe.start("--file-age=1h") as run:
        zero_a_block(acknowledged_in_open_file(db, pipe, run))
        assert is_killed or run.stop() == PERMANENT
    for _ in range(2):
        assert "changes were lost" in pipe.run(status=PERMANENT)
    assert finished_files(pipe.path) == []


def test_a_file_that_could_not_be_published_is_still_missed(db, pipe):
    with pipe.start("--file-age=1h") as run:
        file = acknowledged_in_open_file(db, pipe, run)
        (obstacle := pipe.path / file.stem).mkdir()
        assert run.stop() == PERMANENT
    obstacle.rmdir()
    file.unlink()
    assert "changes were lost" in pipe.run(status=PERMANENT)


@pytest.mark.not_under("threads", "the sanitizer writes a file before main()")
@pytest.mark.parametrize("room", [0, 4000])
def test_a_job_does_not_wait_for_a_disk_that_is_full_from_its_start(db, pipe, room):
    pipe.run()
    db.run("INSERT INTO t VALUES (2, repeat('x', 10000))")
    job = subprocess.run(
        command_line(*pipe.arguments("--until=now")),
        capture_output=True,
        timeout=PATIENCE,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )
    assert job.returncode == TRANSIENT, job.stderr
    pipe.run()
    assert pipe.ids() == [2]


def test_a_tilde_is_the_home_folder(pipe, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pipe.run("--snapshot", "--to=~/out", HOME=str(tmp_path / "home"))
    assert [path.name for path in tmp_path.iterdir()] == ["home"]
    assert finished_files(tmp_path / "home/out")
    (tmp_path / "~/out/.wal2json").mkdir(parents=True)
    assert "could mean a home folder" in pipe.run("--to=~/out", status=2, HOME=str(tmp_path))


def test_sizes_and_times_as_people_type_them(pipe):
    for size, time in [("1M", "10sec"), ("1MiB", "5 minutes"), (" 1.5 gb ", "1H")]:
        pipe.run("--file-size", size, "--file-age", time, "-o", "max-value-size=1M")


def test_a_full_disk_loses_nothing(db, pipe):
    with pipe.start("--snapshot") as run:
        run.wait_until_streaming()
        run.limit_file_size(100_000)
        db.run("INSERT INTO t SELECT n, repeat('x', 1000) FROM generate_series(2, 6000) n")
        run.wait_for_message("could not write", count=2)
        run.limit_file_size()
        pipe.slot.wait_until(f"confirmed_flush_lsn >= '{flush_wal(db)}'")
        assert run.stop() == 0
    assert pipe.ids() == list(range(1, 6001))


def test_only_what_the_destination_lacks_is_copied(db, pipe):
    db.run("CREATE TABLE u (id int PRIMARY KEY, secret text); INSERT INTO u VALUES (2)")
    assert pipe.copies("-o", "add-tables=public.t") == ["t"]
    assert pipe.copies("-o", "add-tables=public.t") == []
    assert pipe.copies("-o", "add-tables=public.t,public.u") == ["u"]
    assert pipe.copies("-o", "filter-columns=public.u.secret") == ["u"]
    assert pipe.copies("-o", "batch-size=1kB") == ["u"]
    db.run("CREATE TABLE v (id int PRIMARY KEY); INSERT INTO v VALUES (3)")
    assert pipe.copies() == ["v"]
    assert pipe.copies("-o", "big-numbers-as-string") == ["t", "u", "v"]
    pipe.assert_equal(big_numbers_as_string=True)


def test_a_table_that_goes_stale_is_copied_again(db, pipe):
    db.run("CREATE TYPE mood AS ENUM ('good'); ALTER TABLE t ADD mood mood DEFAULT 'good'")
    with pipe.start("--snapshot") as run:
        run.wait_for_message("copied t")
        db.run("ALTER TYPE mood RENAME VALUE 'good' TO 'fine'")
        run.wait_for_message("copied t", count=2)
        assert run.stop() == 0
    assert pipe.copies() == []
    assert pipe.assert_equal().counts["snapshot_stop"] == 2


@pytest.mark.parametrize("meanwhile", ["", "ALTER TABLE tree ADD x int; UPDATE tree SET x = id"])
def test_copies_resume_by_partition(db, pipe, meanwhile):
    flags = "-o", "partition-root"
    db.run(TREE)
    db.run("SELECT pg_create_logical_replication_slot('s', 'wal2json')")
    blocker = db.connect()
    blocker.run("BEGIN; LOCK tree_2")
    with pipe.start("--snapshot", *flags) as run:
        run.wait_for_message("copied tree_1")
        assert run.stop() == 0
    blocker.run("ROLLBACK")
    db.run("INSERT INTO tree VALUES (3, 1), (4, 2)")
    db.run(meanwhile or "SELECT")
    assert pipe.copies(*flags) == ["tree_2"]
    pipe.assert_equal(partition_root=True)


def test_a_copy_in_one_piece_that_is_cut_short_starts_over(db, pipe):
    db.run("ALTER TABLE t DROP CONSTRAINT t_pkey, REPLICA IDENTITY FULL")
    db.run("INSERT INTO t SELECT n, repeat('x', 1000) FROM generate_series(2, 1000) n")
    pipe.run()
    # This ends the run after its second file.
    obstacle = pipe.path / ".wal2json/000000000003.jsonl.part"
    blocker = db.connect()
    blocker.run("BEGIN; LOCK t")
    with pipe.start("--snapshot", "--file-size=100kB", "--piece-size=100kB") as run:
        pipe.wait_until_blocked(run)
        obstacle.mkdir()
        blocker.run("ROLLBACK")
        assert run.wait() == PERMANENT
    obstacle.rmdir()
    db.run("DELETE FROM t WHERE id = 1")
    assert pipe.copies() == ["t"]
    assert pipe.assert_equal().counts["copies started over"] == 1


def test_a_restart_survives_the_drop_of_a_listed_table(db, pipe):
    db.run("CREATE TABLE u (id int PRIMARY KEY)")
    pipe.run("--snapshot", "-o", "add-tables=public.t,public.u")
    db.run("DROP TABLE u; INSERT INTO t VALUES (2)")
    assert "nothing was started" in pipe.run("-o", "add-tables=public.u", status=PERMANENT)
    assert "going on" in pipe.run("--snapshot", "-o", "add-tables=public.t,public.u")
    pipe.assert_equal()


DROP = "SELECT pg_drop_replication_slot('s')"


@pytest.mark.parametrize(
    ("sql", "flags", "complaint"),
    [
        (DROP, [], "no longer exists"),
        (f"{DROP}; SELECT pg_create_logical_replication_slot('s', 'wal2json')", [], "made again"),
        ("SELECT pg_replication_slot_advance('s', pg_current_wal_lsn())", [], "moved by another"),
        ("SELECT", ["-S", "other"], 'filled from slot "s"'),
        ("SELECT", ["--format=2"], "holds format 3"),
    ],
)
def test_a_gap_is_an_error(db, pipe, sql, flags, complaint):
    pipe.run()
    pipe.slot.wait_until("NOT active")
    db.run("INSERT INTO t VALUES (2)")
    db.run(sql)
    slots = db.run("SELECT slot_name FROM pg_replication_slots")
    messages = pipe.run(*flags, status=PERMANENT)
    assert complaint in messages
    assert "To start over" in messages
    assert db.run("SELECT slot_name FROM pg_replication_slots") == slots


def test_state_that_cannot_be_trusted_is_an_error(pipe):
    pipe.run("--snapshot")
    state = json.loads(pipe.state.read_text())
    del state["checksum"]
    state["source"]["version"] += 1
    for text, complaint in [
        (json.dumps(state), "has version 3"),
        ('{"file"', "is damaged"),
        (pipe.state.read_text().replace('"live"', '"waiting"'), "is damaged"),
    ]:
        pipe.state.write_text(text)
        assert complaint in pipe.run(status=PERMANENT)
    pipe.state.unlink()
    assert "does not know of" in pipe.run(status=PERMANENT)


def test_a_lost_slot_and_another_cluster_are_errors(db, new_cluster, tmp_path, monkeypatch):
    monkeypatch.delenv("WAL2JSON_INITDB_CACHE", raising=False)  # its clusters have one identifier
    own = Database(new_cluster("max_slot_wal_keep_size = 0"))
    pipe = Pipe(own, tmp_path / "out")
    pipe.run()
    for _ in range(3):
        own.run("SELECT pg_switch_wal(); CHECKPOINT")
    assert "is lost: it fell further behind" in pipe.run(status=PERMANENT)
    assert ": lost" in wal2json("status", "-d", own.dsn, status=PERMANENT).stdout
    assert "another cluster" in pipe.run("-d", db.dsn, status=PERMANENT)


def test_a_copy_releases_a_writer_that_waits_for_it(new_cluster, tmp_path):
    db = Database(new_cluster("synchronous_standby_names = wal2json", "synchronous_commit = local"))
    pipe = Pipe(db, tmp_path / "out")
    pipe.run()
    write = db.connect().start("SET synchronous_commit = on; INSERT INTO t VALUES (2)")
    waiting = "SELECT FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
    wait_until("the commit to wait", lambda: db.run(waiting))
    assert pipe.copies() == ["t"]
    assert write.result() == []
    pipe.assert_equal()


@pytest.mark.since(17)
def test_it_follows_its_slot_to_a_promoted_standby(new_cluster, tmp_path):
    primary = new_cluster()
    db = Database(primary)
    pipe = Pipe(db, tmp_path / "out")
    db.run("SELECT pg_create_physical_replication_slot('standby', true)")
    standby = new_cluster(
        "primary_slot_name = standby", "hot_standby_feedback = on", standby_of=primary
    )
    twin = db.on(standby)
    both = f"host={standby.folder},{primary.folder} user=postgres dbname={db.name}"
    with pipe.start("--snapshot", "-d", both) as run:
        run.wait_until_streaming()
        db.run("INSERT INTO t VALUES (2)")
        fail_over(db, twin)
        twin.run("INSERT INTO t VALUES (3)")
        Slot(twin, "s").wait_until(f"confirmed_flush_lsn >= '{flush_wal(twin)}'")
        assert run.stop() == 0
    assert pipe.ids() == [1, 2, 3]


def test_format_2_copies_a_table_that_has_joined_the_publication(db, pipe):
    db.run("CREATE TABLE u AS SELECT 7 id; CREATE PUBLICATION p FOR TABLE t")
    flags = "--format=2", "--option=publication-names=p"
    assert pipe.copies(*flags) == ["t"]
    db.run("ALTER PUBLICATION p ADD TABLE u")
    assert pipe.copies(*flags) == ["u"]
    assert pipe.copies(*flags) == []
