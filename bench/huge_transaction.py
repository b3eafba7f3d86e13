"""The section on one huge transaction, with a consumer that reads while it is written."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from bench.cases import NARROW, Case
from bench.footprint import plugin_memory, spilled_bytes
from bench.readers import batched
from bench.report import Table, progress, size
from bench.workload import Bench, Workload
from support.stream import Message, Stream

INSERT = "INSERT INTO accounts SELECT g, g % 97, g * 7 % 100000, '' FROM generate_series(1, {}) g"
COMMITS = b'{"action":"C"', b'{"action":"stream_commit"'


def huge(bench: Bench, _: list[Case]) -> None:
    table = Table(
        "One transaction of narrow rows, committed as soon as they are written, in format 3 with"
        " batch-size 64 kB and the default logical_decoding_work_mem. Each is one run.",
        *("Rows", "stream-changes", "Spilled", "ms from COMMIT to the last record"),
        "Plugin memory",
    )
    for usual, stream_changes in [(500_000, "on"), (5_000_000, "on"), (5_000_000, "off")]:
        rows = bench.size(usual, NARROW.rows_step)
        table.add(f"{rows:,}", stream_changes, *measure(bench, rows, stream_changes))
    table.print()


def measure(bench: Bench, rows: int, stream_changes: str) -> tuple[str, str, str]:
    reader = batched(3).with_options({"stream-changes": stream_changes})
    with (
        Workload(bench, replace(NARROW, rows=0)) as workload,
        workload.copy_of_slot(reader) as slot,
        ThreadPoolExecutor() as pool,
        Stream(slot, workload.options(reader).items(), decode=False) as stream,
    ):
        progress(f"one transaction of {rows:,} rows, stream-changes {stream_changes}")
        last_record = pool.submit(time_of_commit_record, stream)
        writer = workload.database.connect()
        writer.run("BEGIN; SET LOCAL synchronous_commit = on")
        writer.run(INSERT.format(rows))
        commit = time.perf_counter()
        writer.run("COMMIT")
        delay = last_record.result() - commit
        held = plugin_memory(workload.database, stream.pid)
        return size(spilled_bytes(slot)), f"{delay * 1000:,.0f}", size(held)


def time_of_commit_record(stream: Stream) -> float:
    while True:
        event = stream.next_event()
        if isinstance(event, Message) and ends_transaction(event.data):
            return time.perf_counter()


def ends_transaction(batch: object) -> bool:
    assert isinstance(batch, bytes)
    return batch.startswith(COMMITS, batch.rfind(b"\n") + 1)
