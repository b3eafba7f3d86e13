"""The sections on Debezium's formats, beside Debezium's embedded engine and Kafka Connect."""

import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import TYPE_CHECKING

from bench.cases import NARROW, WIDE, Case
from bench.command import stream, timed, with_extension
from bench.readers import ours, pgoutput
from bench.report import Table, progress, size
from bench.timing import warm_free_memory
from bench.workload import Bench, Workload
from debezium_engine import FORMATS, engine_arguments
from support.cluster import ROOT, free_port
from support.command import command_line

if TYPE_CHECKING:
    from broker import Broker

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


def records_in(broker: "Broker", topic: str) -> int:
    from confluent_kafka import TopicPartition
    from confluent_kafka.admin import OffsetSpec

    if topic not in broker.topics():
        return 0
    ends = {TopicPartition(*at): OffsetSpec.latest() for at in broker.partitions_of([topic])}
    answers = broker.admin().list_offsets(ends).values()
    # A topic that has just been made has no leader yet.
    return sum(end.result().offset for end in answers if not end.exception())


def connect_files(workload: Workload, broker: "Broker", format_name: str, slot: str) -> list[Path]:
    """The settings of a worker and of its connector. Both have their defaults where they can."""
    database, folder = workload.database, broker.folder
    worker = {
        "bootstrap.servers": broker.address,
        "listeners": f"http://127.0.0.1:{free_port()}",
        "offset.storage.file.filename": folder / f"{slot}.offsets",
        "plugin.discovery": "service_load",
    }
    for part in "key", "value":
        worker[f"{part}.converter"] = "org.apache.kafka.connect.json.JsonConverter"
        worker[f"{part}.converter.schemas.enable"] = format_name == "debezium"
    more = {
        "topic.prefix": slot,
        "slot.name": slot,
        "publication.name": "everything",
        "snapshot.mode": "no_data",
    }
    connector = engine_arguments(database.cluster.port, database.name, format_name, more)
    files = [folder / "worker.properties", folder / "connector.properties"]
    files[0].write_text("".join(f"{name}={value}\n" for name, value in worker.items()))
    files[1].write_text("\n".join(connector))
    return files


def rate_of_connect(workload: Workload, broker: "Broker", format_name: str) -> float:
    """That of its second half, when the JVM is warm."""
    warm_free_memory()
    with workload.copy_of_slot(pgoutput()) as slot:
        command = [
            *("java", "-Dorg.slf4j.simpleLogger.defaultLogLevel=error"),
            *(f"--class-path={ENGINE}/lib/*", "org.apache.kafka.connect.cli.ConnectStandalone"),
            *map(str, connect_files(workload, broker, format_name, slot.name)),
        ]
        topic, marks = f"{slot.name}.{TABLES[workload.case.name]}", []
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as connect:
            try:
                for goal in workload.rows // 2, workload.rows:
                    while (count := records_in(broker, topic)) < goal:
                        assert connect.poll() is None, "Kafka Connect has ended"
                        time.sleep(0.1)
                    marks.append((count, time.monotonic()))
            finally:
                connect.kill()
        slot.wait_until("NOT active")
    (half, start), (whole, end) = marks
    broker.admin().delete_topics([topic])[topic].result()
    return (whole - half) / (end - start)


def rate_into_kafka(workload: Workload, broker: "Broker", format_name: str) -> float:
    warm_free_memory()
    with workload.copy_of_slot(ours(3)) as slot:
        flags = (
            f"--format={format_name}",
            f"--until={workload.end}",
            f"--to=kafka://{broker.address}/{slot.name}",
        )
        seconds = timed(command_line(*stream(workload, slot.name), *flags))
    topic = f"{slot.name}.{TABLES[workload.case.name]}"
    assert records_in(broker, topic) >= workload.rows
    broker.admin().delete_topics([topic])[topic].result()
    return workload.rows / seconds


def debezium_kafka(bench: Bench, cases: list[Case]) -> None:
    from broker import running_broker  # only this section needs Kafka's client

    table = Table(
        "Events a second into one broker on the same machine. Debezium runs in Kafka Connect, and"
        " its rate is that of its second half. The command's includes its start.",
        *("Workload", "Format", "Events", "Debezium", "The command", "Times Debezium's rate"),
    )
    with (
        tempfile.TemporaryDirectory() as folder,
        running_broker(Path(folder), megabytes=1024) as broker,
    ):
        for case in cases:
            with Workload(bench.scaled(5), with_extension(case)) as workload:
                for format_name in FORMATS:
                    progress(f"{case.name}, {format_name}")
                    rounds = [
                        [
                            rate(workload, broker, format_name)
                            for rate in (rate_of_connect, rate_into_kafka)
                        ]
                        for _ in range(bench.repeats)
                    ]
                    theirs, mine = map(statistics.median, zip(*rounds, strict=True))
                    rates = f"{theirs:,.0f}", f"{mine:,.0f}", f"{mine / theirs:.1f}"
                    table.add(case.name, format_name, f"{workload.rows:,}", *rates)
    table.print()
