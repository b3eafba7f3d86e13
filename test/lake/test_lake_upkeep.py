"""Compaction, checkpoints and vacuum, by the command and by other engines."""

import contextlib
import json
import shutil
import signal
from pathlib import Path

import pyarrow
import pytest
from deltalake import DeltaTable, write_deltalake

from support.chance import EFFORT
from support.command import wal2json
from support.delta_readers import by_deltalake
from support.wait import wait_until

ROWS = "INSERT INTO t SELECT g, 0, now(), '{{a}}' FROM generate_series({}, {}) g"


@pytest.fixture(autouse=True)
def filled(lake):
    lake.db.run("CREATE TABLE t (id int PRIMARY KEY, n int, at timestamptz, tags text[])")
    lake.db.run(ROWS.format(1, 2000))
    lake.run()


def write_in_turns(lake, run, count, chance):
    """Each statement gets a commit of its own."""
    log = lake.path("t") / "_delta_log"
    for _ in range(count):
        before = max(log.glob("*.json"))
        lake.db.run(f"UPDATE t SET n = n + 1 WHERE id % 97 = {chance.randrange(97)}")
        run.wait_until("a commit", lambda before=before: max(log.glob("*.json")) > before)


def live_files(lake):
    return pyarrow.table(DeltaTable(lake.address("t")).get_add_actions()).to_pylist()


def latest_journal_commit(lake):
    return max(lake.path("t").parents[1].glob(".wal2json/*.json"))


def test_files_are_compacted_and_checkpoints_written(lake, chance):
    with lake.start("--file-age=5ms") as run:
        write_in_turns(lake, run, 80 * EFFORT, chance)
    assert "copied" not in run.messages + lake.run()
    lake.assert_equal()
    assert len(live_files(lake)) <= 15
    commits = lake.commits("t")
    merges = [commit for commit in commits if commit["commitInfo"][0]["operation"] == "OPTIMIZE"]
    assert merges
    assert not any(
        each["dataChange"] for commit in merges for each in commit["add"] + commit["remove"]
    )
    hint = json.loads((lake.path("t") / "_delta_log/_last_checkpoint").read_text())
    assert hint["version"] >= len(commits) - 10
    assert len(by_deltalake(lake.address("t"), version=1)) == 2000


def test_a_file_with_many_deleted_rows_is_rewritten(lake):
    lake.follow("DELETE FROM t WHERE id % 2 = 0")
    assert [file["num_records"] for file in live_files(lake)] == [1000]


def test_old_files_and_logs_go_after_the_retention(lake, chance):
    lake.follow("CREATE TABLE dropped (id int); INSERT INTO dropped VALUES (1)")
    (orphan := lake.path("t") / "part-orphan.parquet").touch()
    (foreign := lake.path("t") / "notes.txt").touch()
    with lake.start("--file-age=5ms", "--retain=1s") as run:
        write_in_turns(lake, run, 25, chance)
        lake.db.run("DROP TABLE dropped")
        run.wait_until("one commit", lambda: len([*lake.path("t").glob("_delta_log/*.json")]) == 1)
        run.wait_until("the folder to go", lambda: not lake.path("dropped").exists())
    assert {file.name for file in lake.path("t").glob("*.parquet")} == {
        file["path"] for file in live_files(lake)
    }
    assert (orphan.exists(), foreign.exists()) == (False, True)
    lake.follow("DELETE FROM t WHERE id < 100")


def test_a_name_can_be_used_again_after_a_kill_in_the_removal_of_its_folder(lake):
    lake.follow("CREATE TABLE reused (id int); INSERT INTO reused VALUES (1)")
    lake.follow("DROP TABLE reused")
    DeltaTable(lake.address("reused")).create_checkpoint()
    for file in lake.path("reused").glob("**/*.*"):
        if ".checkpoint." not in file.name:
            file.unlink()
    assert by_deltalake(lake.address("reused")) == []
    lake.follow("CREATE TABLE reused (id int); INSERT INTO reused VALUES (2)")
    assert by_deltalake(lake.address("reused")) == [{"id": 2}]


@pytest.mark.parametrize("is_running", [False, True])
def test_it_carries_on_after_another_engine_has_compacted(lake, is_running):
    lake.follow(ROWS.format(2001, 2010))
    with lake.start() as run:
        run.wait_until_streaming()
        if not is_running:
            run.stop()
        table = DeltaTable(lake.address("t"))
        assert table.optimize.compact()["numFilesRemoved"] == 2
        table.create_checkpoint()
        table.vacuum(0, dry_run=False, enforce_retention_duration=False)
        lake.db.run("UPDATE t SET n = 1 WHERE id % 50 = 0")
        if is_running:
            run.wait_until("the update", lambda: any(row["n"] for row in lake.rows("t")))
    assert "copied" not in run.messages
    lake.follow("DELETE FROM t WHERE id % 75 = 0")


@pytest.mark.parametrize("meanwhile", ["nothing", "compaction", "vacuum"])
def test_a_commit_that_is_only_in_the_journal_is_finished(lake, meanwhile):
    lake.follow(ROWS.format(2001, 2010))
    lake.db.run("UPDATE t SET n = 1 WHERE id % 50 = 0")
    lake.run()
    assert "delta commit" in latest_journal_commit(lake).read_text()
    max(lake.path("t").glob("_delta_log/*.json")).unlink()
    assert not lake.verify(status=1)["equal"]
    if meanwhile != "nothing":
        DeltaTable(lake.address("t")).optimize.compact()
    if meanwhile == "vacuum":
        DeltaTable(lake.address("t")).vacuum(0, dry_run=False, enforce_retention_duration=False)
    assert ("copied" in lake.run()) == (meanwhile == "vacuum")
    lake.assert_equal()
    lake.follow("DELETE FROM t WHERE id % 75 = 0")


def delete_a_row(lake):
    DeltaTable(lake.address("t")).delete("id = 5")


def delete_the_folder(lake):
    shutil.rmtree(lake.path("t"))


def damage_a_file(lake):
    next(lake.path("t").glob("*.parquet")).write_bytes(b"PAR1" * 100)


@pytest.mark.parametrize("harm", [delete_a_row, delete_the_folder, damage_a_file])
@pytest.mark.parametrize("is_running", [False, True])
def test_a_table_that_someone_has_harmed_is_copied_again(lake, harm, is_running):
    with lake.start() as run:
        run.wait_until_streaming()
        if not is_running:
            run.stop()
        harm(lake)
        assert not lake.verify(status=1)["equal"]
        lake.db.run("UPDATE t SET n = 1 WHERE id = 9")
        if is_running:
            run.wait_for_message("copied t")
    assert "copied t" in run.messages + lake.run()
    lake.assert_equal()


def test_verify_names_the_row_and_repairs(lake):
    delete_a_row(lake)
    assert lake.verify("--repair", status=1)["tables"][0]["missing"] == [{"id": "5"}]
    lake.run()
    lake.assert_equal()


def test_a_delta_table_of_someone_else_is_left_alone(lake):
    write_deltalake(lake.address("theirs"), pyarrow.table({"a": [1]}))
    lake.db.run("CREATE TABLE theirs (id int PRIMARY KEY); DELETE FROM t WHERE id = 1")
    assert "someone else's Delta table" in lake.run(status=1)
    assert (lake.rows("theirs"), len(lake.rows("t"))) == ([{"a": 1}], 1999)
    shutil.rmtree(lake.path("theirs"))
    lake.run()
    lake.assert_equal()


def test_a_feature_that_asks_more_of_a_writer_sets_the_table_aside(lake):
    DeltaTable(lake.address("t")).alter.set_table_properties({"delta.appendOnly": "true"})
    lake.db.run("DELETE FROM t WHERE id = 1")
    assert "the property delta.appendOnly" in lake.run(status=1)
    DeltaTable(lake.address("t")).alter.set_table_properties({"delta.appendOnly": "false"})
    lake.run()
    lake.assert_equal()


def test_a_second_writer_loses_cleanly(lake):
    """The first is frozen and loses its connection, as in a network's split."""
    reader = f"SELECT active_pid FROM pg_replication_slots WHERE slot_name = '{lake.db.name}'"
    with lake.start("--file-age=1h") as first:
        first.wait_until_streaming()
        lake.db.run("UPDATE t SET n = n + 1")
        sent = "SELECT FROM pg_stat_replication WHERE sent_lsn >= %s"
        now = lake.db.value("SELECT pg_current_wal_flush_lsn()")
        first.wait_until("the update", lambda: lake.db.run(sent, now))
        first.process.send_signal(signal.SIGSTOP)
        lake.db.run(f"SELECT pg_terminate_backend(({reader}))")
        wait_until("the slot", lambda: lake.db.value(reader) is None)
        lake.follow("DELETE FROM t WHERE id > 10")
        first.process.send_signal(signal.SIGCONT)
        first.wait_until("the loss", lambda: "another wal2json is writing" in first.messages)
        first.wait_until_streaming()
    lake.assert_equal()
    lake.follow("UPDATE t SET n = n + 1")
    lake.assert_equal()


def test_a_damaged_journal_is_an_error(lake):
    commit = latest_journal_commit(lake)
    commit.write_text(commit.read_text().replace('"entries":{', '"entries":{ '))
    assert "is damaged" in lake.run(status=1)


def test_a_first_commit_is_not_finished_in_a_folder_that_was_deleted(lake):
    lake.db.run("CREATE TABLE u (id int); INSERT INTO u VALUES (1)")
    with lake.start("--file-age=1h") as run:
        run.wait_for_message("no copy is left")
    assert "delta commit public/u/" in latest_journal_commit(lake).read_text()
    shutil.rmtree(lake.path("u"))
    assert "copied u" in lake.run()
    lake.assert_equal()


def test_a_missing_file_is_noticed_by_an_insert(lake):
    next(lake.path("t").glob("*.parquet")).unlink()
    lake.db.run(ROWS.format(0, 0))
    assert "copied t" in lake.run()
    lake.assert_equal()


def test_a_deleted_value_is_gone_after_a_copy_and_the_retention(lake):
    def has_it():
        files = [file for file in Path(lake.place).rglob("*") if file.is_file()]
        with contextlib.suppress(FileNotFoundError):
            return any(b"zSECRET" in file.read_bytes() for file in files)
        return True

    lake.follow("ALTER TABLE t ADD word text; UPDATE t SET word = 'zSECRET' WHERE id = 1")
    lake.follow("DELETE FROM t WHERE id = 1")
    assert has_it()
    wal2json("recopy", *lake.flags(), "t")
    with lake.start("--retain=1s") as run:
        run.wait_until("the value to go", lambda: not has_it())
