"""The command into a second server, beside a subscription and pgcopydb."""

import contextlib
import random
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from bench.cases import NARROW, OLTP, WIDE, Case
from bench.command import DIRECTORY, stream, timed, with_extension
from bench.huge_transaction import INSERT
from bench.readers import pgoutput
from bench.report import Table, milliseconds, progress, size
from bench.workload import FOLDER, SETTINGS, SQL_FILES, Bench, Mismatch, Workload
from support.cluster import Cluster, server_program
from support.command import Running, command_line
from support.database import Database
from support.move import uri_of

CASES = NARROW, OLTP, WIDE
TABLES = "accounts", "wallets", "ledger", "orders"
LATENCY_COMMITS = 300
OURS, SUBSCRIPTION, PGCOPYDB = "the command", "a subscription", "pgcopydb"

INDEXES = """CREATE INDEX ON accounts (bid, abalance); CREATE UNIQUE INDEX ON orders (public_id);
    CREATE INDEX ON orders (customer_id)"""

Copier = Callable[[Workload, Database], float]


@contextlib.contextmanager
def new_target(cluster: Cluster, *, with_tables: bool) -> Iterator[Database]:
    target = Database(cluster)
    for name in SQL_FILES if with_tables else ():
        target.run((FOLDER / name).read_text())
    target.run("CHECKPOINT")
    yield target
    target.drop()


def digests(database: Database) -> list[object]:
    query = "SELECT count(*), sum(hashtextextended(t::text, 0)) FROM {} t"
    return [database.run(query.format(table)) for table in TABLES]


def seconds_until(database: Database, condition: str) -> float:
    start = time.perf_counter()
    while not database.run(f"SELECT WHERE {condition}"):
        time.sleep(0.01)
    return time.perf_counter() - start


def subscribe(workload: Workload, target: Database, *, copies: bool, until: str) -> float:
    """The time starts only when its worker has."""
    with workload.copy_of_slot(pgoutput(), with_backlog=not copies) as slot:
        target.run(
            "CREATE SUBSCRIPTION s CONNECTION %s PUBLICATION everything"
            " WITH (create_slot = false, slot_name = %s, copy_data = %s)",
            *(workload.database.dsn, slot.name, str(copies)),
        )
        seconds_until(target, "(SELECT max(pid) FROM pg_stat_subscription) IS NOT NULL")
        seconds = seconds_until(target, until)
        for step in "DISABLE", "SET (slot_name = NONE)":
            target.run(f"ALTER SUBSCRIPTION s {step}")
        target.run("DROP SUBSCRIPTION s")
    return seconds


def catch_up_by_subscription(workload: Workload, target: Database) -> float:
    until = f"(SELECT max(received_lsn) FROM pg_stat_subscription) >= '{workload.end}'"
    return subscribe(workload, target, copies=False, until=until)


def catch_up(workload: Workload, target: Database, *prefix: str) -> float:
    with workload.copy_of_slot(DIRECTORY) as slot:
        flags = f"--to={uri_of(target)}", f"--until={workload.end}"
        return timed([*prefix, *command_line(*stream(workload, slot.name), *flags)])


def copy_by_subscription(workload: Workload, target: Database) -> float:
    with tempfile.NamedTemporaryFile() as schema:
        dump = "--schema-only", "--no-publications", f"--file={schema.name}"
        timed([str(server_program("pg_dump")), *dump, workload.database.dsn])
        timed([str(server_program("psql")), "-Xq", f"--file={schema.name}", target.dsn])
    until = "NOT EXISTS (SELECT FROM pg_subscription_rel WHERE srsubstate NOT IN ('s', 'r'))"
    return subscribe(workload, target, copies=True, until=until)


def copy_by_pgcopydb(workload: Workload, target: Database) -> float:
    with tempfile.TemporaryDirectory() as folder:
        ends = f"--source={uri_of(workload.database)}", f"--target={uri_of(target)}"
        jobs = "--table-jobs=2", "--index-jobs=2"
        return timed(["pgcopydb", "clone", *ends, *jobs, f"--dir={folder}/work"])


def copy(workload: Workload, target: Database, verified: list[float] | None = None) -> float:
    with workload.copy_of_slot(DIRECTORY, with_backlog=False) as slot:
        pipeline = *stream(workload, slot.name)[1:], f"--to={uri_of(target)}"
        flags = "--snapshot", "--whole-schema", "--until=now"
        seconds = timed(command_line("stream", *pipeline, *flags))
        if verified is not None:
            verified.append(timed(command_line("verify", *pipeline)))
    return seconds


def race(
    workload: Workload, cluster: Cluster, copiers: dict[str, Copier], *, with_tables: bool
) -> dict[str, list[float]]:
    """They take turns, and each must leave the source's rows."""
    times: dict[str, list[float]] = {name: [] for name in copiers}
    expected = digests(workload.database)
    for _ in range(workload.bench.repeats):
        for name in random.sample(list(copiers), len(copiers)):
            progress(f"{workload.case.name}: {name}")
            with new_target(cluster, with_tables=with_tables) as target:
                times[name].append(copiers[name](workload, target))
                if digests(target) != expected:
                    raise Mismatch(f"{name} has not made an equal copy")
    return times


def ratio(times: list[float], than: list[float]) -> str:
    return f"{statistics.median(than) / statistics.median(times):.2f}"


def print_catching_up(bench: Bench, cases: list[Case], cluster: Cluster) -> None:
    table = Table(
        "Catching up with a backlog. Only the command's time includes its start.",
        *("Workload", "A subscription's ms", "The command's ms", "Rows a second", "Times its rate"),
    )
    copiers: dict[str, Copier] = {OURS: catch_up, SUBSCRIPTION: catch_up_by_subscription}
    for case in cases:
        with Workload(bench.scaled(5), with_extension(case)) as workload:
            ours, theirs = race(workload, cluster, copiers, with_tables=True).values()
        rate = f"{workload.rows / statistics.median(ours):,.0f}"
        table.add(case.name, milliseconds(theirs), milliseconds(ours), rate, ratio(ours, theirs))
    table.print()


def print_first_copy(bench: Bench, cluster: Cluster) -> None:
    narrow, wide = bench.size(2_000_000, 1000), bench.size(250_000, 100)
    verified: list[float] = []
    copiers: dict[str, Copier] = {
        OURS: lambda workload, target: copy(workload, target, verified),
        PGCOPYDB: copy_by_pgcopydb,
        SUBSCRIPTION: copy_by_subscription,
    }
    with Workload(bench, with_extension(replace(NARROW, rows=0))) as workload:
        for sql in f"CALL load_narrow({narrow})", f"CALL load_wide({2 * wide})", INDEXES, "VACUUM":
            workload.write(sql)
        times = race(workload, cluster, copiers, with_tables=False)
        scans = [f"--command=COPY {name} TO STDOUT" for name in TABLES]
        psql = [str(server_program("psql")), "-X", workload.database.dsn, *scans]
        scanned = [timed(psql) for _ in range(bench.repeats)]
    table = Table(
        f"The first copy of {narrow:,} narrow and {wide:,} wide rows, with five indexes.",
        *("By", "ms", "The command's rate, times this one's"),
    )
    for name, seconds in times.items():
        table.add(name, milliseconds(seconds), ratio(times[OURS], seconds))
    table.print()
    table = Table("Verifying that copy.", "verify's ms", "COPY TO STDOUT of one side, ms", "Times")
    table.add(milliseconds(verified), milliseconds(scanned), ratio(verified, scanned))
    table.print()


def median_delay(workload: Workload, target: Database) -> float:
    delays = []
    workload.database.run("SET synchronous_commit = on")
    with workload.copy_of_slot(DIRECTORY, with_backlog=False) as slot:
        run = Running(*stream(workload, slot.name), f"--to={uri_of(target)}")
        try:
            run.wait_for_message("streaming slot")
            for number in range(-LATENCY_COMMITS, 0):
                workload.database.run("BEGIN; INSERT INTO accounts VALUES (%s, 0)", number)
                time.sleep(0.02)  # so that all is idle again
                start = time.perf_counter()
                workload.database.run("COMMIT")
                while not target.run("SELECT FROM accounts WHERE aid = %s", number):
                    time.sleep(0.0002)
                delays.append(time.perf_counter() - start)
        finally:
            run.kill()
    return statistics.median(delays)


def print_limits(bench: Bench, cluster: Cluster) -> None:
    rows = bench.size(5_000_000)
    progress(f"one transaction of {rows:,} rows")
    with Workload(bench, with_extension(replace(NARROW, rows=0))) as workload:
        workload.write(INSERT.format(rows))
        with new_target(cluster, with_tables=True) as target, tempfile.NamedTemporaryFile() as peak:
            catch_up(workload, target, "/usr/bin/time", "--format=%M", f"--output={peak.name}")
            memory = int(Path(peak.name).read_text()) * 1024
        with new_target(cluster, with_tables=True) as target:
            delay = median_delay(workload, target)
    table = Table(
        "Latency and memory.",
        "From sending COMMIT to seeing the row in the target, when idle: median ms",
        f"Peak memory for a transaction of {rows:,} rows",
    )
    table.add(f"{delay * 1000:.1f}", size(memory))
    table.print()


def postgres(bench: Bench, cases: list[Case]) -> None:
    # Without the last, a subscription would wait 5 s before it starts each worker.
    with Cluster(*SETTINGS, "wal_retrieve_retry_interval = '10ms'") as cluster:
        print_catching_up(bench, cases, cluster)
        print_first_copy(bench, cluster)
        print_limits(bench, cluster)
