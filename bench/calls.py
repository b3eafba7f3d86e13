"""The command calling a URL whose receiver only counts."""

import os
import statistics
import tempfile
import threading
import time
from dataclasses import replace

from bench.cases import NARROW, Case
from bench.command import DIRECTORY, LATENCY_COMMITS, Runs, stream, with_extension
from bench.huge_transaction import INSERT
from bench.postgres import ratio
from bench.report import Table, size
from bench.workload import Bench, Mismatch, Workload
from support.command import Running
from support.http_server import Request, serving


class Counter:
    def __init__(self) -> None:
        self.rows = 0
        self.called = threading.Event()

    def __call__(self, request: Request) -> tuple[int, dict[str, str], bytes]:
        self.rows += request.body.count(b'{"action":"I"')
        self.called.set()
        return 204, {}, b""


def deliver(
    runs: Runs, workload: Workload, url: str, counter: Counter, rows: int
) -> tuple[float, int]:
    counter.rows = 0
    measured = runs.once(workload, DIRECTORY, f"--to={url}", f"--state={runs.output}")
    if counter.rows != rows:
        raise Mismatch(f"the receiver has got {counter.rows} rows of {rows}")
    return measured


def median_delay(workload: Workload, flags: list[str], counter: Counter) -> float:
    delays = []
    workload.database.run("SET synchronous_commit = on")
    with workload.copy_of_slot(DIRECTORY, with_backlog=False) as slot:
        run = Running(*stream(workload, slot.name), *flags)
        try:
            run.wait_for_message("streaming slot")
            for number in range(-LATENCY_COMMITS, 0):
                workload.database.run("BEGIN; INSERT INTO accounts VALUES (%s, 0)", number)
                time.sleep(0.02)  # so that all is idle again
                counter.called.clear()
                start = time.perf_counter()
                workload.database.run("COMMIT")
                counter.called.wait()
                delays.append(time.perf_counter() - start)
        finally:
            run.kill()
    return statistics.median(delays)


def calls(bench: Bench, _cases: list[Case]) -> None:
    os.environ["no_proxy"] = "127.0.0.1"
    counter, huge = Counter(), bench.size(5_000_000)
    with tempfile.TemporaryDirectory() as folder, serving(counter) as url:
        runs = Runs(folder)
        with Workload(bench.scaled(5), with_extension(NARROW)) as workload:
            to_files, to_url = [], []
            for _ in range(bench.repeats):
                to_files.append(runs.once(workload, DIRECTORY)[0])
                to_url.append(deliver(runs, workload, url, counter, workload.rows)[0])
            rate = workload.rows / statistics.median(to_url)
        with Workload(bench, with_extension(replace(NARROW, rows=0))) as workload:
            workload.write(INSERT.format(huge))
            _, peak = deliver(runs, workload, url, counter, huge)
            delay = median_delay(workload, [f"--to={url}", f"--state={folder}/idle"], counter)
    table = Table(
        "Narrow rows to a receiver on the same machine, which only counts.",
        *(
            "Rows a second",
            "Times the rate to a directory",
            "From COMMIT to the call, when idle: median ms",
        ),
        f"Peak memory for a transaction of {huge:,} rows",
    )
    table.add(f"{rate:,.0f}", ratio(to_url, to_files), f"{delay * 1000:.1f}", size(peak))
    table.print()
