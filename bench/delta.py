"""The command into Delta tables, beside deltalake."""

import functools
import itertools
import random
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import chdb
import pyarrow
from deltalake import DeltaTable, QueryBuilder, write_deltalake
from pyarrow import csv

from bench.cases import NARROW, Case
from bench.command import DIRECTORY, stream, timed, with_extension
from bench.postgres import ratio
from bench.report import Table, milliseconds, progress, size
from bench.workload import Bench, Mismatch, Workload
from support.cluster import server_program
from support.command import command_line

ROWS_TO_A_COMMIT = 10_000
COMMITS, MERGES = 200, 3
COMMITS_IN_A_DAY = 24 * 360
SUMS = "SELECT count(*), sum(abalance) FROM accounts"
GROUPS = "SELECT bid, sum(abalance), max(filler) FROM accounts GROUP BY bid"

# Each of its lines has about 200 bytes, so a commit comes after each transaction.
ONE_TRANSACTION_TO_A_COMMIT = "--file-size=1MB"

MANY_TABLES = """DO $$ BEGIN FOR n IN 1 .. {} LOOP EXECUTE format('{}', 't' || n); COMMIT;
    END LOOP; END $$"""


class Lake:
    """A folder that one slot fills."""

    def __init__(self, workload: Workload, slot: str, folder: Path, *flags: str) -> None:
        shutil.rmtree(folder, ignore_errors=True)
        self.folder = folder
        self.accounts = str(folder / "public/accounts")
        self.arguments = *stream(workload, slot), "--format=delta", f"--to={folder}", *flags
        self.peak = 0

    def run(self, *more: str) -> float:
        with tempfile.NamedTemporaryFile() as peak:
            measured = "/usr/bin/time", "--format=%M", f"--output={peak.name}"
            seconds = timed([*measured, *command_line(*self.arguments, "--until=now", *more)])
            self.peak = int(Path(peak.name).read_text()) * 1024
        return seconds


def only(table: str) -> str:
    return f"--option=add-tables=public.{table}"


def empty_workload(bench: Bench) -> Workload:
    return Workload(bench, with_extension(replace(NARROW, rows=0)))


def update(workload: Workload, keys: list[int]) -> None:
    sql = "UPDATE accounts SET abalance = abalance + 1 WHERE aid = ANY (%s::int[])"
    workload.database.run(sql, "{" + ",".join(map(str, keys)) + "}")


def query(table: str, sql: str = SUMS) -> list[tuple[object, ...]]:
    rows = QueryBuilder().register("accounts", DeltaTable(table)).execute(sql).read_all()
    return [tuple(row.values()) for row in pyarrow.table(rows).to_pylist()]


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def copy_by_deltalake(workload: Workload, table: str, folder: Path) -> None:
    """COPY's text goes through a pipe to Arrow's reader of CSV, which guesses the types."""
    shutil.rmtree(folder, ignore_errors=True)
    sql = f"COPY {table} TO STDOUT (FORMAT csv, HEADER)"
    psql = [str(server_program("psql")), "-X", workload.database.dsn, "-c", sql]
    with subprocess.Popen(psql, stdout=subprocess.PIPE) as copy:
        write_deltalake(folder, csv.open_csv(copy.stdout))


def copy(workload: Workload, table: str, folder: Path) -> float:
    with workload.copy_of_slot(DIRECTORY, with_backlog=False) as slot:
        return Lake(workload, slot.name, folder, only(table)).run()


def print_first_copy(bench: Bench, folder: Path) -> None:
    table = Table(
        "The first copy. Only the command's time includes its start and its syncs.",
        *("Table", "Rows", "deltalake's ms", "The command's ms", "Rows a second", "Times its rate"),
    )
    narrow, wide = bench.size(5_000_000, 1000), bench.size(1_000_000, 100)
    with empty_workload(bench) as workload:
        for sql in f"CALL load_narrow({narrow})", f"CALL load_wide({2 * wide})", "VACUUM ANALYZE":
            workload.write(sql)
        for case, name, rows in ("narrow", "accounts", narrow), ("wide", "orders", wide):
            ours, theirs = [], []
            for _ in range(bench.repeats):
                progress(f"copying {name}")
                theirs.append(
                    seconds_of(functools.partial(copy_by_deltalake, workload, name, folder))
                )
                ours.append(copy(workload, name, folder))
            rate = f"{rows / statistics.median(ours):,.0f}"
            times = milliseconds(theirs), milliseconds(ours)
            table.add(case, f"{rows:,}", *times, rate, ratio(ours, theirs))
    table.print()


def merge_rate(table: Path, batches: list[list[int]]) -> float:
    def merge(keys: list[int]) -> None:
        ones = [1] * len(keys)
        rows = pyarrow.table(
            {"aid": keys, "bid": ones, "abalance": ones, "filler": [" " * 84] * len(keys)}
        )
        merger = DeltaTable(table).merge(rows, "t.aid = s.aid", source_alias="s", target_alias="t")
        merger.when_matched_update_all().execute()

    return statistics.median(
        len(keys) / seconds_of(functools.partial(merge, keys)) for keys in batches
    )


def measure_updates(bench: Bench, rows: int, folder: Path) -> list[str]:
    chance = random.Random(1)
    batches = [
        chance.sample(range(1, rows + 1), min(rows, ROWS_TO_A_COMMIT))
        for _ in range(bench.size(COMMITS))
    ]
    with empty_workload(bench) as workload:
        workload.write(f"CALL load_narrow({rows})")
        workload.write("VACUUM ANALYZE")
        copy_by_deltalake(workload, "accounts", folder / "theirs")
        with workload.copy_of_slot(DIRECTORY, with_backlog=False) as slot:
            lake = Lake(workload, slot.name, folder / "ours", only("accounts"))
            lake.run()
            copy_peak = lake.peak
            update(workload, [rows // 2])
            one_row = lake.run()
            progress(f"updating {rows:,} rows")
            for keys in batches:
                update(workload, keys)
            workload.write("CHECKPOINT")
            rate = sum(map(len, batches)) / lake.run(ONE_TRANSACTION_TO_A_COMMIT)
        if query(lake.accounts) != workload.database.run(SUMS):
            raise Mismatch("the lake's table differs")
    theirs = merge_rate(folder / "theirs", batches[:MERGES])
    rates = f"{rate:,.0f}", f"{theirs:,.0f}", f"{rate / theirs:.1f}"
    return [f"{rows:,}", *rates, size(copy_peak), size(lake.peak), f"{one_row * 1000:.0f}"]


def print_updates(bench: Bench, folder: Path) -> None:
    table = Table(
        f"{bench.size(COMMITS)} commits of {ROWS_TO_A_COMMIT:,} random updates. The command's time"
        " is one run, with its start, its index and its compactions. MERGE's is the median of"
        f" {MERGES}.",
        *("Rows", "Updates a second", "By MERGE", "Times its rate"),
        *("The copy's peak memory", "The updates'", "A run for one update, ms"),
    )
    for rows in bench.size(1_000_000, 1000), bench.size(10_000_000, 1000):
        table.add(*measure_updates(bench, rows, folder))
    table.print()


def print_many_tables(bench: Bench, folder: Path) -> None:
    count = bench.size(1000)
    table = Table(f"{count:,} tables of 1,000 narrow rows.", "A run for", "ms", "Peak memory")
    with empty_workload(bench) as workload:
        workload.write("CALL load_narrow(1000)")
        create = "CREATE TABLE %1$I (LIKE accounts INCLUDING ALL); INSERT INTO %1$I TABLE accounts"
        workload.write(MANY_TABLES.format(count, create))
        with workload.copy_of_slot(DIRECTORY, with_backlog=False) as slot:
            lake = Lake(workload, slot.name, folder, only("t*"))
            table.add("The first copy", milliseconds([lake.run()]), size(lake.peak))
            workload.write(MANY_TABLES.format(count, "UPDATE %I SET bid = 0 WHERE aid <= 500"))
            table.add("Updating half of each", milliseconds([lake.run()]), size(lake.peak))
    table.print()


def print_aging(bench: Bench, folder: Path) -> None:
    rows, commits = bench.size(10_000_000, 1000), bench.size(COMMITS_IN_A_DAY)
    chance = random.Random(1)
    with empty_workload(bench) as workload:
        workload.write(f"CALL load_narrow({rows})")
        with workload.copy_of_slot(DIRECTORY, with_backlog=False) as slot:
            lake = Lake(workload, slot.name, folder / "aged", only("accounts"))
            lake.run()
            progress(f"{commits:,} commits")
            for _ in range(commits):
                keys = chance.sample(range(1, rows + 1), 100)
                update(workload, keys)
            lake.run("--file-size=10kB")
        copy(workload, "accounts", folder / "fresh")
    table = Table(
        f"A query of {rows:,} rows, after {commits:,} commits of 100 random updates.",
        *("Reader", "Query", "A fresh copy's ms", "That table's ms", "Times as long"),
    )
    readers: dict[str, Callable[[str, str], object]] = {"deltalake": query, "chdb": query_by_chdb}
    for (name, read), sql in itertools.product(readers.items(), [SUMS, GROUPS]):
        times: dict[str, list[float]] = {
            lake.accounts: [],
            str(folder / "fresh/public/accounts"): [],
        }
        for _ in range(3 * bench.repeats):
            for each, seconds in times.items():
                seconds.append(seconds_of(functools.partial(read, each, sql)))
        aged, fresh = times.values()
        table.add(name, sql, milliseconds(fresh), milliseconds(aged), ratio(fresh, aged))
    table.print()
    used = sum(file.stat().st_size for file in lake.folder.rglob("*") if file.is_file())
    print(f"\nWith all its versions it takes {size(used)}.")


def query_by_chdb(table: str, sql: str) -> object:
    return chdb.query(sql.replace("accounts", f"deltaLakeLocal('{table}')"))


def delta(bench: Bench, _cases: list[Case]) -> None:
    for measure in print_first_copy, print_updates, print_many_tables, print_aging:
        with tempfile.TemporaryDirectory() as folder:
            measure(bench, Path(folder, "lake"))
