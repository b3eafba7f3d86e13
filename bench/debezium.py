"""The section on Debezium's formats, beside Debezium's embedded engine."""

import re
import statistics
import subprocess
import tempfile
from pathlib import Path

from bench.cases import NARROW, WIDE, Case
from bench.command import stream, with_extension
from bench.readers import ours, pgoutput
from bench.report import Table, progress, size
from bench.workload import Bench, Workload
from debezium_engine import FORMATS, engine_arguments
from support.cluster import ROOT
from support.command import command_line

CASES = NARROW, WIDE
TABLES = {NARROW.name: "public.accounts", WIDE.name: "public.orders"}
ENGINE = ROOT / "build/clients/debezium3"

Run = tuple[float, int]  # events a second, and the peak of resident bytes


def run_engine(workload: Workload, format_name: str, events: int, copied: str | None) -> Run:
    database = workload.database
    with workload.copy_of_slot(pgoutput()) as slot:
        more = {
            "count": events,
            "topic.prefix": "bench",
            "slot.name": slot.name,
            "publication.name": "everything",
            "snapshot.mode": "initial_only" if copied else "no_data",
            "table.include.list": TABLES[workload.case.name],
        }
        command = [
            *("java", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error"),
            *(f"--class-path={ENGINE}:{ENGINE}/lib/*", "RunEngine"),
            *engine_arguments(database.cluster.port, database.name, format_name, more),
        ]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as engine:
            assert engine.stdout is not None
            rate = float(engine.stdout.readline())
            status = Path(f"/proc/{engine.pid}/status").read_text()
    return rate, int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) * 1024


def run_command(workload: Workload, format_name: str, events: int, copied: str | None) -> Run:
    flags = [f"--format={format_name}", f"--until={workload.end}"]
    if copied:
        flags += ["--snapshot", f"--option=add-tables={copied}"]
    with (
        workload.copy_of_slot(ours(3), with_backlog=not copied) as slot,
        tempfile.NamedTemporaryFile("r") as figures,
    ):
        subprocess.run(
            [
                *("/usr/bin/time", "--format=%e %M", f"--output={figures.name}"),
                *command_line(*stream(workload, slot.name), *flags),
            ],
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            check=True,
        )
        seconds, peak = figures.read().split()
    return events / float(seconds), int(peak) * 1024


def compare(workload: Workload, format_name: str, copied: str | None) -> list[str]:
    events = workload.database.value(f"SELECT count(*) FROM {copied}") if copied else workload.rows
    theirs: list[Run] = []
    mine: list[Run] = []
    for number in range(1, workload.bench.repeats + 1):
        progress(f"{workload.case.name}, {format_name}: round {number}")
        theirs.append(run_engine(workload, format_name, events, copied))
        mine.append(run_command(workload, format_name, events, copied))
    rates = [statistics.median(rate for rate, _ in runs) for runs in (theirs, mine)]
    return [
        f"{events:,}",
        *(f"{rate:,.0f}" for rate in rates),
        f"{rates[1] / rates[0]:.1f}",
        *(size(max(peak for _, peak in runs)) for runs in (theirs, mine)),
    ]


def debezium(bench: Bench, cases: list[Case]) -> None:
    table = Table(
        "Events a second, which both discard. Debezium's rate is that of its second half, and it"
        " also makes keys and headers. The command's includes its start.",
        *("Workload", "Format", "Events", "Debezium", "The command", "Times Debezium's rate"),
        *("Debezium's peak memory", "The command's"),
    )
    for case in cases:
        with Workload(bench.scaled(5), with_extension(case)) as workload:
            for copied in None, TABLES[case.name]:
                for format_name in FORMATS:
                    name = f"{case.name}, snapshot" if copied else case.name
                    table.add(name, format_name, *compare(workload, format_name, copied))
    table.print()
