"""Copies run beside the stream, in pieces that survive a kill."""

import contextlib
import os
import pty
import re
import signal
import threading
import time

import psycopg2
import pytest

from support.chance import EFFORT
from support.command import Running, records_in
from support.database import Database
from support.pipe import USAGE, Pipe
from support.slow_copies import FILL, ONLY_BIG, SLOWLY, fill, half_copied, rows_copied
from support.stream import flush_wal
from support.strict_table import FORMATS, StrictTable
from support.wait import wait_until

pytestmark = pytest.mark.usefixtures("command")

each_format = pytest.mark.parametrize("format", FORMATS)


def test_the_stream_goes_on_and_a_migration_waits_for_one_piece(db, pipe):
    fill(db, 3000)
    pipe.run("--snapshot", "-oadd-tables=public.t")
    with half_copied(pipe, "--snapshot", "--file-age=50ms") as (run, blocker):
        db.run("INSERT INTO t VALUES (-1)")
        run.wait_until("the other table's row", lambda: -1 in pipe.ids())
        pipe.slot.wait_until(f"confirmed_flush_lsn >= '{flush_wal(db)}'")
        blocker.run("ALTER TABLE big ADD extra int DEFAULT 7; COMMIT")
    pipe.run("--snapshot")
    assert pipe.assert_equal().counts["snapshot_start"] == 2


def test_a_small_table_does_not_wait_for_the_copy_of_a_large_one(db, pipe):
    fill(db, 3000)
    with pipe.start("--snapshot", *SLOWLY) as run:
        run.wait_for_message("copied t")
        pipe.recopy("t")
        run.wait_for_message("copied t", count=2)
        assert "copied big" not in run.messages


def test_a_small_table_of_several_pieces_goes_before_a_large_one(db, pipe):
    for table, rows in ("large", 110000), ("little", 3000):
        db.run(f"CREATE TABLE {table} AS SELECT generate_series(1, {rows}) AS id")
        db.run(f"ALTER TABLE {table} ADD PRIMARY KEY (id); ANALYZE {table}")
    messages = pipe.run("--snapshot", "--piece-size=50kB")
    assert messages.index("copied little") < messages.index("copied large")


SWAP = (
    "ALTER TABLE big RENAME id TO x; ALTER TABLE big RENAME n TO id; ALTER TABLE big RENAME x TO n"
)


@pytest.mark.parametrize(
    "changes",
    [
        ["ALTER TABLE big SET UNLOGGED", "ALTER TABLE big SET LOGGED"],
        [SWAP, "INSERT INTO big VALUES (-5, 5000, 'a')", SWAP],
        ["TRUNCATE big", FILL.format(700)],
        ["ALTER TABLE big ALTER n TYPE bigint USING id", "UPDATE big SET n = -n"],
        ["ALTER TABLE big ALTER id TYPE text", "DELETE FROM big WHERE id < '2'"],
        ["ALTER TABLE big DROP CONSTRAINT big_pkey, REPLICA IDENTITY FULL", "UPDATE big SET n = 1"],
    ],
)
def test_a_migration_in_the_middle_of_a_copy(db, pipe, changes):
    fill(db, 3000)
    with half_copied(pipe, *ONLY_BIG) as (_, blocker):
        for change in changes:
            blocker.run(f"{change}; COMMIT; BEGIN")
        blocker.run("COMMIT")
        pipe.slot.wait_until(f"confirmed_flush_lsn >= '{flush_wal(db)}'")
    pipe.run(*ONLY_BIG)
    pipe.assert_equal(add_tables="public.big")


def test_no_change_follows_one_that_was_held_when_the_command_stopped(db, pipe):
    fill(db, 5)
    flags = *ONLY_BIG, "--format=debezium-plain"
    pipe.run(*flags)
    pipe.recopy("big")
    blocker = db.connect()
    blocker.run("BEGIN; UPDATE big SET n = 9 WHERE id = 1")
    with pipe.start(*flags) as run:
        pipe.wait_until_blocked(run)
        db.run("INSERT INTO big VALUES (100, 0, 'a')")
        pipe.slot.wait_until(f"confirmed_flush_lsn >= '{flush_wal(db)}'")
    blocker.run("ROLLBACK")
    db.run("UPDATE big SET n = 1 WHERE id = 100")
    pipe.run(*flags)
    StrictTable("big", "debezium-plain").read_directory(pipe.path).assert_equal(db)


@each_format
@pytest.mark.parametrize("jobs", [1, 3])
def test_a_killed_copy_carries_on(db, pipe, format, jobs):
    fill(db, 3000)
    flags = *ONLY_BIG, f"--format={format}", f"-j{jobs}"
    with half_copied(pipe, *flags) as (run, blocker):
        run.kill()
        blocker.run("UPDATE big SET n = 1 WHERE id IN (1, 3000); COMMIT")
    assert 0 < rows_copied(pipe) < 3000
    pipe.run(*flags)
    table = StrictTable("big", format).read_directory(pipe.path)
    table.assert_equal(db)
    assert (table.counts["I"], table.counts["U"]) == (3000, 1)
    assert table.counts["start"] == (format != "debezium-plain")


@each_format
def test_keys_that_move_between_pieces_keep_their_large_values(db, pipe, format):
    fill(db, 3000)
    flags = *ONLY_BIG, f"--format={format}"
    with half_copied(pipe, *flags) as (run, blocker):
        blocker.run("UPDATE big SET id = -id WHERE id > 2980")
        blocker.run("UPDATE big SET id = id + 5000 WHERE id BETWEEN 1 AND 10")
        blocker.run("UPDATE big SET n = 2 WHERE id < 0; COMMIT")
        pipe.slot.wait_until(f"confirmed_flush_lsn >= '{flush_wal(db)}'")
    pipe.run(*flags)
    table = StrictTable("big", format).read_directory(pipe.path)
    table.assert_equal(db)
    assert table.counts["start"] <= 1


def test_a_commit_that_is_streamed_before_it_is_visible(new_cluster, tmp_path):
    db = Database(new_cluster("synchronous_standby_names = absent", "synchronous_commit = local"))
    pipe = Pipe(db, tmp_path / "out")
    fill(db, 1000)
    with pipe.start(*ONLY_BIG, "--piece-size=2kB", "--copy-rate=60kB") as run:
        run.wait_for_message("streaming slot")
        run.wait_until("a piece", lambda: rows_copied(pipe))
        write = db.connect().start("SET synchronous_commit = on; UPDATE big SET n = 1")
        waiting = "FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
        wait_until("the commit to wait", lambda: db.run(f"SELECT {waiting}"))
        assert "copied" not in run.messages
        run.wait_for_message("copied big")
        db.run(f"SELECT pg_cancel_backend(pid) {waiting}")
        write.result()
        assert run.stop() == 0
    table = StrictTable("big", "3").read_directory(pipe.path)
    table.assert_equal(db)
    assert table.counts["U"] == 1000


KEYS = {
    "sparse": ("bigint", "(n::int8 - 900) ^ 5"),
    "uuid": ("uuid", "md5(n::text)::uuid"),
    "text": ('text COLLATE "C"', """md5(n::text) || 'é"''\\'"""),
    "time": ("timestamptz", "timestamptz '0002-01-01' + (n - 900) * interval '1 day 0.25 s'"),
    "date": ("date", "date '9999-01-01' + n"),
}


@pytest.mark.parametrize(("type", "value"), KEYS.values(), ids=KEYS)
@pytest.mark.parametrize("key", ["k", "few, k"])
def test_jobs_share_out_one_table(db, pipe, type, value, key):
    db.run(f"CREATE TABLE big (k {type}, few int, n int, PRIMARY KEY ({key}))")
    db.run(f"INSERT INTO big SELECT {value}, n / 700, n FROM generate_series(1, 2000) n")
    db.run(f"ALTER DATABASE {db.name} SET DateStyle = German; SET lock_timeout = '1min'")
    jobs = "SELECT count(*) FROM pg_stat_activity WHERE query ~ '[C]OPY' AND datname = %s"
    with pipe.start(*ONLY_BIG, "-j3", "--piece-size=2kB", "--copy-rate=10kB") as run:
        run.wait_until("three jobs", lambda: db.value(jobs, db.name) == 3)
        db.run("UPDATE big SET n = -n; DELETE FROM big WHERE n % 7 = 0")
        assert run.stop() == 0
    pipe.run(*ONLY_BIG, "-j2", "--piece-size=5kB")
    assert pipe.assert_equal(add_tables="public.big").counts["snapshot_start"] == 1


@each_format
@pytest.mark.parametrize("key", ["", ", PRIMARY KEY (id) DEFERRABLE"])
def test_a_table_that_cannot_be_cut_holds_nothing_up(db, pipe, format, key):
    db.run(
        f"CREATE TABLE big (id int, n int, body text{key}); ALTER TABLE big REPLICA IDENTITY FULL"
    )
    db.run(FILL.format(600))
    with pipe.start(
        "--snapshot", f"--format={format}", "--piece-size=20kB", "--copy-rate=200kB"
    ) as run:
        run.wait_for_message("streaming slot")
        run.wait_until("the copy", lambda: pipe.status()["big"]["state"] != "waiting")
        db.run("UPDATE big SET n = 1, body = body || 'y'; DELETE FROM big WHERE id % 3 = 0")
        pipe.slot.wait_until(f"confirmed_flush_lsn >= '{flush_wal(db)}'")
        run.wait_for_message("copied big")
        assert run.stop() == 0
    StrictTable("big", format).read_directory(pipe.path).assert_equal(db)


def test_a_run_ends_though_a_table_keeps_going_stale(db, pipe):
    db.run("CREATE TABLE keyless AS SELECT generate_series(1, 100) AS n")
    with writing(lambda session: session.run("UPDATE keyless SET n = n WHERE n = 1"), db):
        assert "keyless" in pipe.copies()
    pipe.copies()
    pipe.assert_equal()


def test_the_rate_is_capped_and_the_bar_tells_it(db, pipe):
    fill(db, 600)
    db.run("ANALYZE big")
    screen, terminal = pty.openpty()
    start = time.monotonic()
    with Running(
        *pipe.arguments(*ONLY_BIG, "--until=now", "--copy-rate= 300 kB/s"), stderr=terminal
    ) as run:
        assert run.wait() == 0
    assert time.monotonic() - start > 0.7 * len(pipe.text()) / (300 << 10)
    shown = os.read(screen, 100000).decode()
    assert re.search(r"\d+ of about 600 rows, \d+ rows/s, 1 table and \d+ s left", shown)
    assert "could not read --copy-rate" in pipe.run("--copy-rate=fast", status=USAGE)


@each_format
def test_no_change_comes_for_a_table_that_was_dropped_before_the_first_start(db, pipe, format):
    fill(db, 10)
    db.run("SELECT pg_create_logical_replication_slot('s', 'wal2json')")
    db.run("UPDATE big SET n = 1")
    db.run("DROP TABLE big")
    pipe.copies(f"--format={format}")
    assert StrictTable("big", format).read_directory(pipe.path).counts["U"] == 0


def test_a_column_that_is_added_and_renamed_during_a_copy_stays_withheld(db, pipe):
    fill(db, 3000)
    flags = *ONLY_BIG, "-ofilter-columns=*.*.secret"
    with half_copied(pipe, *flags) as (run, blocker):
        before = rows_copied(pipe)
        blocker.run("ALTER TABLE big ADD secret text; UPDATE big SET secret = 'hush'")
        blocker.run("ALTER TABLE big RENAME secret TO plain; COMMIT")
        run.wait_until("more pieces", lambda: rows_copied(pipe) > before + 50)
        assert run.stop() == 0
    pipe.run(*flags)
    assert "hush" not in pipe.text()
    assert records_in(pipe.path)[-1]["rows"] == 3000


@contextlib.contextmanager
def writing(write, db, threads=1):
    """Calls `write` with a session again and again, on other threads."""
    is_over = threading.Event()

    def loop():
        with db.connect() as session:
            while not is_over.wait(0.002):
                try:
                    write(session)
                except (psycopg2.IntegrityError, psycopg2.errors.DeadlockDetected):
                    session.run("ROLLBACK")

    writers = [threading.Thread(target=loop) for _ in range(threads)]
    for writer in writers:
        writer.start()
    try:
        yield
    finally:
        is_over.set()
        for writer in writers:
            writer.join()


def random_statement(chance):
    one, other = chance.randint(-50, 900), chance.randint(-50, 900)
    if chance.one_in(400):
        return f"TRUNCATE big; {FILL.format(600)}"
    if chance.one_in(150):
        return f"ALTER TABLE big ADD c{chance.randint(0, 10**9)} int"
    return chance.pick(
        f"UPDATE big SET n = n + 1 WHERE id BETWEEN {one} AND {one + 20}",
        f"UPDATE big SET id = {other} WHERE id = {one}",
        f"UPDATE big SET id = {other} WHERE id = {one // 5 * 5}",
        f"DELETE FROM big WHERE id = {one}",
        f"INSERT INTO big VALUES ({one}, 0, repeat('y', {chance.pick(1, 2100)}))",
    )


@each_format
def test_a_copy_is_exact_under_random_writes_and_kills(db, pipe, chance, format):
    fill(db, 600)
    db.run(f"ALTER DATABASE {db.name} SET deadlock_timeout = '20ms'")
    db.run("SELECT pg_create_logical_replication_slot('s', 'wal2json')")
    flags = *ONLY_BIG, f"--format={format}"
    table = StrictTable("big", format)

    def write(session):
        session.run("BEGIN")
        for _ in range(chance.randint(1, 3)):
            session.run(random_statement(chance))
            time.sleep(chance.random() / 300)
        session.run("COMMIT")

    for round in range(2 * EFFORT):
        if round > 0:
            pipe.recopy("big")
        with writing(write, db, threads=2):
            for _ in range(3):
                pieces = f"--piece-size={chance.pick(1, 1000, 9000)}", "--copy-rate=500kB"
                with pipe.start(*flags, f"-j{chance.randint(1, 3)}", *pieces) as run:
                    run.wait_for_message("streaming slot")
                    time.sleep(chance.random() / 2)
                    how = chance.pick(signal.SIGKILL, signal.SIGTERM)
                    assert run.stop(how) in (0, -how), run.messages
            pipe.run(*flags, "--piece-size=9000")
        pipe.run(*flags)
        table.read_directory(pipe.path).assert_equal(db)


@pytest.mark.since(15)
@pytest.mark.parametrize("plugin", ["wal2json", "pgoutput"])
def test_the_state_has_no_key_of_a_row_that_is_filtered_out(db, pipe, plugin):
    db.run("""CREATE TABLE big (id text COLLATE "C" PRIMARY KEY);
        INSERT INTO big SELECT n || CASE WHEN n % 20 = 0 THEN 'shown' ELSE 'secret' END
        FROM generate_series(1, 100000) n;
        CREATE PUBLICATION few FOR TABLE big WHERE (id LIKE '%shown')""")
    flags = "--snapshot", "-opublication-names=few", f"--plugin={plugin}", "--file-age=50ms", "-j3"
    with pipe.start(*flags, *SLOWLY) as run:
        run.wait_for_message("streaming slot")
        run.wait_until("a stored range", lambda: re.search(r"\dshown", pipe.state.read_text()))
        assert "secret" not in pipe.state.read_text()
    pipe.run(*flags)
    assert sorted(pipe.ids()) == sorted(db.column("SELECT id FROM big WHERE id LIKE '%shown'"))
