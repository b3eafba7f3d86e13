"""The sections on the wal2json command: its rate, its memory and its latency."""

import itertools
import os
import random
import shutil
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from bench.cases import NARROW, OLTP, TEXT, WIDE, Case
from bench.huge_transaction import INSERT
from bench.readers import Reader, batched, pgoutput
from bench.report import Table, milliseconds, progress, size
from bench.timing import Result, Results, receive_once, take_turns
from bench.workload import Bench, Workload
from support.command import Running, command_line, finished_files, option_flags
from support.libraries import OURS

CASES = NARROW, OLTP, WIDE, TEXT
LATENCY_COMMITS = 300

DIRECTORY = Reader("directory", "the command, to a directory", OURS)
COMPRESSED = Reader("compressed", "the command, with --compress", OURS)
TO_FILE = replace(batched(3), key="file", name="pg_recvlogical, to a file")
KAFKA = Reader("kafka", "the command, to Kafka", OURS)
KCAT = Reader("kcat", "kcat, with the same lines from a file", "")

_topics = itertools.count(1)


class Runs:
    """Runs the command on a workload, each time into a new destination."""

    def __init__(self, folder: str, broker: str = "") -> None:
        self.folder = Path(folder)
        self.output = self.folder / "files"
        self.broker = broker
        self.peaks: dict[str, int] = {}  # resident bytes, by the reader's key

    def time(self, workload: Workload, readers: list[Reader]) -> Results:
        self.peaks.clear()
        return take_turns(workload, readers, workload.bench.repeats, self._measure)

    def once(
        self, workload: Workload, reader: Reader, *more: str, program: str | None = None
    ) -> tuple[float, int]:
        """The seconds from its start to its end, and its peak of resident bytes."""
        shutil.rmtree(self.output, ignore_errors=True)
        to = f"kafka://{self.broker}/bench{next(_topics)}" if reader == KAFKA else self.output
        flags = [f"--to={to}", f"--until={workload.end}", *["--compress"] * (reader == COMPRESSED)]
        peak = self.folder / "peak"
        with workload.copy_of_slot(reader, with_backlog="--snapshot" not in more) as slot:
            arguments = command_line(*stream(workload, slot.name), *flags, *more, program=program)
            seconds = timed(["/usr/bin/time", "--format=%M", f"--output={peak}", *arguments])
        return seconds, int(peak.read_text()) * 1024

    def keep_lines(self, workload: Workload) -> None:
        """For kcat: the records that the command would send to Kafka."""
        self.once(workload, DIRECTORY)
        with (self.folder / "lines").open("wb") as lines:
            for file in finished_files(self.output):
                with file.open("rb") as records:
                    lines.writelines(line for line in records if line[11] not in b"BC")

    def _measure(self, workload: Workload, result: Result) -> None:
        if result.reader == KCAT:
            where = "-b", self.broker, "-t", f"kcat{next(_topics)}"
            file = "-l", str(self.folder / "lines")
            result.seconds.append(timed(["kcat", "-P", "-Xenable.idempotence=true", *where, *file]))
        elif result.reader in (DIRECTORY, COMPRESSED, KAFKA):
            seconds, peak = self.once(workload, result.reader)
            result.seconds.append(seconds)
            self.peaks[result.reader.key] = max(peak, self.peaks.get(result.reader.key, 0))
        elif result.reader == TO_FILE:  # which it syncs at the end
            receive_once(workload, result, str(self.folder / "received"))
            (self.folder / "received").unlink()
        else:
            receive_once(workload, result)


def stream(workload: Workload, slot: str) -> list[str]:
    options = option_flags(**workload.bench.our_options)
    return ["stream", f"--dbname={workload.database.dsn}", f"--slot={slot}", *options]


def timed(arguments: list[str]) -> float:
    start = time.perf_counter()
    process = subprocess.run(
        arguments, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
    )
    if process.returncode != 0:
        raise RuntimeError(f"{arguments} failed:\n{process.stderr}")
    return time.perf_counter() - start


def with_extension(case: Case) -> Case:
    return replace(case, setup=(*case.setup, "CREATE EXTENSION wal2json"))


def print_rates(
    bench: Bench,
    cases: list[Case],
    caption: str,
    runs: Runs,
    readers: list[Reader],
    prepare: Callable[[Workload], None] = lambda _: None,
) -> None:
    """Each is held against the first two readers."""
    table = Table(
        f"{caption} The times include each program's start.",
        *("Workload", "Reader", "ms", "Rows a second"),
        *(f"Times the rate of {reader.name}" for reader in readers[:2]),
        "Peak memory",
    )
    for case in cases:
        with Workload(bench.scaled(5), with_extension(case)) as workload:
            prepare(workload)
            results = runs.time(workload, readers)
        for key, result in results.items():
            table.add(
                *(case.name, result.reader.name, milliseconds(result.seconds)),
                f"{workload.rows / result.median:,.0f}",
                *(result.times_faster(results[reader.key]) for reader in readers[:2]),
                size(runs.peaks[key]) if key in runs.peaks else "",
            )
    table.print()


def print_growth(bench: Bench, runs: Runs, reader: Reader) -> None:
    table = Table(
        f"Narrow rows in one piece: {reader.name}. Each is one run.",
        *("Rows", "As", "Rows a second", "Peak memory"),
    )
    for rows in bench.size(500_000), bench.size(5_000_000):
        progress(f"one transaction and one table of {rows:,} rows")
        with Workload(bench, with_extension(replace(NARROW, rows=0))) as workload:
            snapshot = "--snapshot", "--option=add-tables=public.accounts"
            workload.write(INSERT.format(rows))
            measured = {"One transaction": runs.once(workload, reader)}
            measured["A snapshot"] = runs.once(workload, reader, *snapshot)
        for kind, (seconds, peak) in measured.items():
            table.add(f"{rows:,}", kind, f"{rows / seconds:,.0f}", size(peak))
    table.print()


def print_latency(bench: Bench) -> None:
    delays = []
    with (
        Workload(bench, with_extension(replace(NARROW, rows=0))) as workload,
        workload.copy_of_slot(DIRECTORY) as slot,
    ):
        writer = workload.database.connect()
        writer.run("SET synchronous_commit = on")
        run = Running(*stream(workload, slot.name), stdout=subprocess.PIPE)
        try:
            run.wait_for_message("streaming slot")
            assert run.process.stdout is not None
            for number in range(LATENCY_COMMITS):
                writer.run("BEGIN; INSERT INTO accounts VALUES (%s, 0)", number)
                time.sleep(0.01)  # so that all is idle again
                start = time.perf_counter()
                writer.run("COMMIT")
                next(line for line in run.process.stdout if line.startswith(b'{"action":"C"'))
                delays.append((time.perf_counter() - start) * 1000)
        finally:
            run.kill()
    table = Table(
        f"From sending COMMIT to reading its C record from the command's pipe, {len(delays)} times"
        " on an idle server.",
        *("Median ms", "99th percentile"),
    )
    table.add(f"{statistics.median(delays):.2f}", f"{statistics.quantiles(delays, n=100)[-1]:.2f}")
    table.print()


def against_release(bench: Bench, cases: list[Case]) -> None:
    if "WAL2JSON_RELEASED_COMMAND" not in os.environ:
        print("\nSKIPPED: the released commit is not in this copy's history.")
        return
    programs = os.environ["WAL2JSON_RELEASED_COMMAND"], os.environ["WAL2JSON_COMMAND"]
    table = Table(
        "The command beside our last release, which take turns. Format 3 goes to a directory, and"
        " Debezium's formats to /dev/null.",
        *("Workload", "Format", "The release's ms", "Today's ms", "Times the release's rate"),
    )
    with tempfile.TemporaryDirectory() as folder:
        runs = Runs(folder)
        for case in cases:
            with Workload(bench.scaled(5), with_extension(case)) as workload:
                for name in "3", "debezium", "debezium-plain":
                    progress(f"{case.name}, format {name}")
                    flags = [f"--format={name}", *["--to=-"] * (name != "3")]
                    times: dict[str, list[float]] = {each: [] for each in programs}
                    for _ in range(bench.repeats):
                        for each in random.sample(programs, len(programs)):
                            seconds, _peak = runs.once(workload, DIRECTORY, *flags, program=each)
                            times[each].append(seconds)
                    old, new = times.values()
                    ratio = statistics.median(old) / statistics.median(new)
                    table.add(
                        case.name,
                        name,
                        milliseconds(old),
                        milliseconds(new),
                        f"{ratio:.2f}",
                    )
    table.print()


def command(bench: Bench, cases: list[Case]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        runs = Runs(folder)
        caption = "The command, with its syncs, beside pg_recvlogical writing to /dev/null."
        readers = [batched(3), pgoutput(), TO_FILE, DIRECTORY, COMPRESSED]
        print_rates(bench, cases, caption, runs, readers)
        print_growth(bench, runs, DIRECTORY)
    print_latency(bench)


def kafka(bench: Bench, cases: list[Case]) -> None:
    from broker import running_broker  # only this section needs Kafka's client

    with tempfile.TemporaryDirectory() as folder, running_broker(Path(folder)) as broker:
        runs = Runs(folder, broker.address)
        caption = "The command to a broker on the same machine."
        print_rates(bench, cases, caption, runs, [DIRECTORY, KCAT, KAFKA], runs.keep_lines)
        print_growth(bench, runs, KAFKA)
