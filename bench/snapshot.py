"""wal2json_snapshot beside the server's own ways to copy a table."""

import os
import random
import statistics
from itertools import chain
from pathlib import Path

from bench.cases import NARROW, WIDE, Case
from bench.report import Table, milliseconds, progress, size
from bench.timing import cpu_seconds
from bench.workload import Bench, Workload
from support.memory import process_status
from support.quoting import literal
from support.session import Session

TABLE_OF = {NARROW.name: "accounts", WIDE.name: "orders"}
PLAIN, ROW_TO_JSON, OURS = "COPY t", "row_to_json", "Format 3"


def statements(table: str, options: dict[str, str]) -> dict[str, str]:
    def ours(more: dict[str, str]) -> str:
        words = chain(*({"format-version": "3"} | options | more).items())
        return f"COPY (SELECT wal2json_snapshot({', '.join(map(literal, [table, *words]))}))"

    batches = {"batch-size": "32kB"}
    return {
        PLAIN: f"COPY {table} TO STDOUT",
        ROW_TO_JSON: f"COPY (SELECT row_to_json(t) FROM {table} t) TO STDOUT",
        OURS: f"{ours({})} TO STDOUT",
        f"{OURS}, binary COPY": f"{ours({})} TO STDOUT (FORMAT binary)",
        f"{OURS}, binary COPY, batch-size": f"{ours(batches)} TO STDOUT (FORMAT binary)",
    }


def copy_once(backend: Session, statement: str) -> float:
    start = cpu_seconds(backend.pid)
    with Path(os.devnull).open("wb") as sink:
        # psycopg2's stubs know only of text files, and a binary COPY is no text.
        backend.connection.cursor().copy_expert(statement, sink)  # type: ignore[arg-type]
    return cpu_seconds(backend.pid) - start


def prepare(workload: Workload) -> dict[str, str]:
    table = TABLE_OF[workload.case.name]
    workload.database.run("CREATE EXTENSION wal2json")
    workload.database.run(f"VACUUM FULL {table}")  # the slots would keep dead rows in its way
    return statements(table, workload.bench.our_options)


def peak_memory(workload: Workload, statement: str) -> str:
    with workload.database.connect() as backend:
        copy_once(backend, statement)
        return size(process_status(backend.pid, "VmHWM") - process_status(backend.pid, "RssShmem"))


def time_copies(workload: Workload, ways: dict[str, str]) -> dict[str, list[float]]:
    seconds: dict[str, list[float]] = {name: [] for name in ways}
    with workload.database.connect() as backend:
        copy_once(backend, ways[OURS])  # loads the library, and the table
        for number in range(1, workload.bench.repeats + 1):
            progress(f"{workload.case.name}: round {number} of {workload.bench.repeats}")
            for name in random.sample(list(ways), len(ways)):
                seconds[name].append(copy_once(backend, ways[name]))
    return seconds


def snapshot(bench: Bench, cases: list[Case]) -> None:
    times = Table(
        "A table copied to a client: the backend's CPU time, and how many times as fast it is.",
        *("Workload", "Rows", "Way", "ms", f"Against {PLAIN}", f"Against {ROW_TO_JSON}"),
    )
    memory = Table(
        "The peak memory of a backend that gives a snapshot, less the shared buffers.",
        *("Workload", "A tenth of the rows", "All of them"),
    )
    for case in cases:
        with Workload(bench.scaled(0.5), case) as workload:
            small = peak_memory(workload, prepare(workload)[OURS])
        with Workload(bench.scaled(5), case) as workload:
            ways = prepare(workload)
            memory.add(case.name, small, peak_memory(workload, ways[OURS]))
            rows = workload.database.value(f"SELECT count(*) FROM {TABLE_OF[case.name]}")
            seconds = time_copies(workload, ways)
        medians = {name: statistics.median(each) for name, each in seconds.items()}
        for name, each in seconds.items():
            ratios = (f"{medians[peer] / medians[name]:.2f}" for peer in (PLAIN, ROW_TO_JSON))
            times.add(case.name, f"{rows:,}", name, milliseconds(each), *ratios)
    times.print()
    memory.print()
