"""The section on the command's copies: their rate, and what they cost the stream beside them."""

import os
import random
import shutil
import statistics
import tempfile
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path

from bench.cases import Case
from bench.command import timed
from bench.report import Table, milliseconds, progress, size
from bench.workload import Bench
from support.command import Running, command_line, finished_files
from support.database import Database

TABLES = """CREATE EXTENSION wal2json;
    CREATE TABLE large (id bigint, balance bigint, note text);
    INSERT INTO large SELECT n, n * 7, md5(n::text) FROM generate_series(1, {rows}) n;
    ALTER TABLE large ADD PRIMARY KEY (id);
    CREATE TABLE other (sent float8 PRIMARY KEY)"""
KEPT_WAL = """SELECT max(pg_current_wal_lsn() - restart_lsn)::int8,
    max(pg_current_wal_lsn() - confirmed_flush_lsn)::int8 FROM pg_replication_slots"""
OLDEST_TRANSACTION = """SELECT coalesce(max(extract(epoch FROM clock_timestamp() - xact_start)), 0)
    FROM pg_stat_activity WHERE application_name = 'wal2json' AND backend_type = 'client backend'"""
RELEASE = "The last release"
OTHER_ROW = b'"table":"other","new":{"sent":'


class Copies:
    """Runs the command on a database, each time with a new slot and a new directory."""

    def __init__(self, database: Database, folder: str) -> None:
        self.database = database
        self.output = Path(folder, "files")

    def arguments(self, *more: str) -> list[str]:
        shutil.rmtree(self.output, ignore_errors=True)
        self.database.run("SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots")
        self.database.run("SELECT pg_create_logical_replication_slot('copies', 'wal2json')")
        where = f"--dbname={self.database.dsn}", "--slot=copies", f"--to={self.output}"
        return ["stream", *where, "--snapshot", *more]

    def seconds(self, *more: str, program: str | None = None) -> float:
        return timed(command_line(*self.arguments("--until=now", *more), program=program))


@dataclass
class Load:
    """Each 10 ms it commits a row to another table and updates one of the large one's."""

    copies: Copies
    rows: int
    is_over: threading.Event = field(default_factory=threading.Event)
    most_kept: int = 0
    most_unacknowledged: int = 0
    oldest_transaction: float = 0

    def run(self) -> None:
        with self.copies.database.connect() as session:
            session.run("SET synchronous_commit = on")
            while not self.is_over.wait(0.01):
                session.run(
                    "UPDATE large SET balance = 0 WHERE id = %s; INSERT INTO other VALUES (%s)",
                    *(random.randint(1, self.rows), time.time()),
                )
                [(kept, unacknowledged)] = session.run(KEPT_WAL)
                self.most_kept = max(self.most_kept, kept)
                self.most_unacknowledged = max(self.most_unacknowledged, unacknowledged)
                age = float(session.value(OLDEST_TRANSACTION))
                self.oldest_transaction = max(self.oldest_transaction, age)


def delays_in(directory: Path) -> list[float]:
    """From each row's insert until its file was moved into sight, which sets the file's ctime."""
    return [
        file.stat().st_ctime - float(part[: part.index(b"}")])
        for file in finished_files(directory)
        for part in file.read_bytes().split(OTHER_ROW)[1:]
    ]


def peak_memory(process: int) -> int:
    status = Path(f"/proc/{process}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024


def under_load(copies: Copies, rows: int, *flags: str) -> list[str]:
    copies.database.run("TRUNCATE other")
    load = Load(copies, rows)
    writer = threading.Thread(target=load.run)
    run = Running(*copies.arguments("--file-age=1s", *flags))
    try:
        run.wait_for_message("copied other")
        writer.start()
        run.wait_for_message("copied large")
        peak = peak_memory(run.process.pid)
    finally:
        load.is_over.set()
        run.stop()
    writer.join()
    delays = sorted(delays_in(copies.output))
    return [
        f"{delays[len(delays) * 99 // 100]:.2f}" if delays else "",
        *(size(load.most_unacknowledged), size(load.most_kept)),
        *(f"{load.oldest_transaction:.2f}", size(peak)),
    ]


def add_rates(table: Table, copies: Copies, rows: int, key: str, repeats: int) -> None:
    runs: dict[str, tuple[str, str | None]] = {"-j 1": ("-j1", None), "-j 2": ("-j2", None)}
    if release := os.environ.get("WAL2JSON_RELEASED_COMMAND"):
        runs = {RELEASE: ("-j1", release)} | runs
    times: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(repeats):
        for name, (jobs, program) in random.sample(list(runs.items()), len(runs)):
            times[name].append(copies.seconds(jobs, program=program))
    medians = {name: statistics.median(seconds) for name, seconds in times.items()}
    for name, median in medians.items():
        ratio = f"{medians[RELEASE] / median:.2f}" if release else ""
        table.add(f"{rows:,}", key, name, milliseconds(times[name]), f"{rows / median:,.0f}", ratio)


def print_large_table(bench: Bench, folder: str) -> None:
    rates = Table(
        "One table into a directory. The times include the command's start.",
        *("Rows", "Key", "Command", "ms", "Rows a second", "Times the release's rate"),
    )
    costs = Table(
        "The same with --file-age 1s, while each 10 ms a commit writes to it and to another table.",
        *("Rows", "Table", "The other's delay in s, 99th percentile", "Most WAL unacknowledged"),
        *("Most WAL kept", "Oldest transaction of ours in s", "Peak memory"),
    )
    for rows in bench.size(2_000_000), bench.size(20_000_000):
        progress(f"a table of {rows:,} rows")
        copies = Copies(database := Database(bench.cluster), folder)
        for statement in TABLES.format(rows=rows), "VACUUM ANALYZE large", "CHECKPOINT":
            database.run(statement)
        add_rates(rates, copies, rows, "In the table's order", bench.repeats)
        costs.add(f"{rows:,}", "With a key", *under_load(copies, rows))
        costs.add(f"{rows:,}", "With a key, -j 4", *under_load(copies, rows, "-j4"))
        database.run("ALTER TABLE large REPLICA IDENTITY FULL, DROP CONSTRAINT large_pkey")
        database.run("CREATE INDEX ON large (id)")
        costs.add(f"{rows:,}", "With no key", *under_load(copies, rows))
        if rows == bench.size(2_000_000):
            database.run("ALTER TABLE large ALTER note TYPE uuid USING note::uuid")
            database.run("ALTER TABLE large ADD PRIMARY KEY (note)")
            database.run("VACUUM ANALYZE large")
            add_rates(rates, copies, rows, "Random", bench.repeats)
        database.drop()
    rates.print()
    costs.print()


def print_many_tables(bench: Bench, folder: str) -> None:
    table = Table(
        "Many tables of ten rows into a directory, in seconds. Each is one run.",
        *("Tables", "Each by itself", "Named in add-tables", "Under partition-root"),
    )
    for count in bench.size(100), bench.size(1000), bench.size(3000):
        progress(f"{count:,} partitions")
        copies = Copies(database := Database(bench.cluster), folder)
        database.run("CREATE EXTENSION wal2json")
        database.run("CREATE TABLE tree (id int PRIMARY KEY) PARTITION BY RANGE (id)")
        for number in range(count):
            bound = f"FROM ({10 * number}) TO ({10 * number + 10})"
            database.run(f"CREATE TABLE t{number} PARTITION OF tree FOR VALUES {bound}")
        database.run(f"INSERT INTO tree SELECT generate_series(0, {10 * count - 1})")
        named = "-oadd-tables=" + ",".join(f"public.t{number}" for number in range(count))
        times = copies.seconds(), copies.seconds(named), copies.seconds("-opartition-root")
        table.add(f"{count:,}", *(f"{seconds:.2f}" for seconds in times))
        database.drop()
    table.print()


def backfill(bench: Bench, _: list[Case]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        print_many_tables(bench, folder)
        print_large_table(bench, folder)
