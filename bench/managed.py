"""The section on the command through pgoutput: its rate, its memory and its cost to the primary."""

import shutil
import statistics
import tempfile
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from bench.cases import NARROW, OLTP, TEXT, WIDE, Case
from bench.command import DIRECTORY, Runs, with_extension
from bench.huge_transaction import INSERT
from bench.readers import Reader, pgoutput
from bench.report import Table, progress, size
from bench.timing import Result, receive_once, take_turns
from bench.workload import Bench, Workload
from support.command import Running

CASES = NARROW, OLTP, WIDE, TEXT
IDLE_SECONDS = 30

THROUGH_PGOUTPUT = Reader("through-pgoutput", "the command, through pgoutput", "pgoutput")
TO_NOWHERE = Reader("to-nowhere", "the command, through pgoutput to /dev/null", "pgoutput")
PUBLICATION = "--option=publication-names=everything"
FLAGS = {
    DIRECTORY.key: [],
    THROUGH_PGOUTPUT.key: [PUBLICATION],
    TO_NOWHERE.key: [PUBLICATION, "--to=-"],
}


class Meter:
    """Times the command, and counts the CPU time that all the server's processes spend on it."""

    def __init__(self, folder: str) -> None:
        self.runs = Runs(folder)
        self.peaks: dict[str, int] = defaultdict(int)
        self.costs: dict[str, list[float]] = defaultdict(list)

    def measure(self, workload: Workload, result: Result, *more: str) -> None:
        key, cluster = result.reader.key, workload.database.cluster
        if key not in FLAGS:
            return receive_once(workload, result)
        start = cluster.cpu_seconds()
        seconds, peak = self.runs.once(workload, result.reader, *FLAGS[key], *more)
        self.costs[key].append(cluster.cpu_seconds() - start)
        self.peaks[key] = max(peak, self.peaks[key])
        return result.seconds.append(seconds)

    def microseconds(self, reader: Reader, rows: int) -> str:
        return f"{statistics.median(self.costs[reader.key]) * 1e6 / rows:.2f}"


def print_rates(bench: Bench, cases: list[Case], folder: str) -> None:
    table = Table(
        "The command to a directory, through pgoutput. Its peer is pg_recvlogical with pgoutput,"
        " writing to /dev/null. The times include each program's start.",
        *(
            "Workload",
            "Rows a second",
            "Times its peer's rate",
            "Times the rate through the plugin",
        ),
        *("Peak memory", "The primary's µs a row", "Through the plugin"),
        "Times its peer's rate, if it too writes to /dev/null",
    )
    for case in cases:
        meter = Meter(folder)
        with Workload(bench.scaled(5), with_extension(case)) as workload:
            readers = THROUGH_PGOUTPUT, pgoutput(), DIRECTORY, TO_NOWHERE
            results = take_turns(workload, readers, bench.repeats, meter.measure)
        ours, peer, plugin, nowhere = results.values()
        table.add(
            *(
                case.name,
                f"{workload.rows / ours.median:,.0f}",
                *map(ours.times_faster, (peer, plugin)),
            ),
            size(meter.peaks[THROUGH_PGOUTPUT.key]),
            *(
                meter.microseconds(reader, workload.rows)
                for reader in (THROUGH_PGOUTPUT, DIRECTORY)
            ),
            nowhere.times_faster(peer),
        )
    table.print()


def print_growth(bench: Bench, folder: str) -> None:
    rows = bench.size(5_000_000)
    table = Table(
        f"{rows:,} narrow rows. Each is one run.",
        *("As", "Reader", "Rows a second", "Peak memory", "The primary's µs a row"),
    )
    copy = "--snapshot", "--option=add-tables=public.accounts"
    with Workload(bench, with_extension(replace(NARROW, rows=0))) as workload:
        workload.write(INSERT.format(rows))
        for kind, flags in ("One transaction", ()), ("A copy", copy):
            for reader in THROUGH_PGOUTPUT, DIRECTORY:
                progress(f"{kind}: {reader.name}")
                meter, result = Meter(folder), Result(reader)
                meter.measure(workload, result, *flags)
                figures = size(meter.peaks[reader.key]), meter.microseconds(reader, rows)
                table.add(kind, reader.name, f"{rows / result.median:,.0f}", *figures)
    table.print()


def print_idle_cost(bench: Bench, folder: str) -> None:
    table = Table(
        "Watching the catalog of an idle database, whose tables have 10 columns.",
        *("Tables", "The primary's share of one core", "The command's peak memory"),
    )
    columns = "id int PRIMARY KEY" + "".join(f", c{number} text" for number in range(9))
    for count in bench.size(100), bench.size(3000):
        with Workload(bench, replace(NARROW, rows=0)) as workload:
            database = workload.database
            for number in range(count):
                database.run(f"CREATE TABLE t{number} ({columns})")
            shutil.rmtree(path := Path(folder, "idle"), ignore_errors=True)
            flags = f"--dbname={database.dsn}", "--slot=idle", "--plugin=pgoutput", f"--to={path}"
            run = Running("stream", *flags, "--create")
            try:
                run.wait_for_message("streaming slot")
                start, seconds = database.cluster.cpu_seconds(), bench.size(IDLE_SECONDS)
                time.sleep(seconds)
                share = (database.cluster.cpu_seconds() - start) / seconds
                status = Path(f"/proc/{run.process.pid}/status").read_text()
            finally:
                run.kill()
        peak = int(status.partition("VmHWM:")[2].split()[0]) * 1024
        table.add(f"{count:,}", f"{share:.1%}", size(peak))
    table.print()


def managed(bench: Bench, cases: list[Case]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        print_rates(bench, cases, folder)
        print_growth(bench, folder)
        print_idle_cost(bench, folder)
