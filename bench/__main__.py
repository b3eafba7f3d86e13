"""Reads the arguments of scripts/bench, and runs the sections that they choose."""

import argparse
import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NoReturn

import psycopg2

from bench import (
    backfill,
    calls,
    cases,
    command,
    debezium,
    growth,
    huge_transaction,
    instructions,
    managed,
    postgres,
    schema_changes,
    snapshot,
    speed,
)
from bench.cases import CASES, Case
from bench.report import hardware, progress
from bench.workload import SETTINGS, Bench, Mismatch
from support.cluster import Cluster, server_major
from support.libraries import RELEASE, library_file


@dataclass(frozen=True)
class Section:
    run: Callable[[Bench, list[Case]], None]
    # 14 brought pgoutput's binary mode, slots' statistics and a look into another process's memory.
    first_major: int
    cases: Sequence[Case] = ()  # those that --workload chooses among


def delta(bench: Bench, chosen: list[Case]) -> None:
    from bench.delta import delta  # only this section needs the readers of Delta tables

    delta(bench, chosen)


SECTIONS = {
    "sql": Section(speed.sql, 14, cases.ROWS),
    "streaming": Section(speed.streaming, 14, (cases.NARROW, cases.OLTP, cases.WIDE, cases.TEXT)),
    "publications": Section(speed.publications, 15),
    "ignored": Section(speed.ignored, 14, cases.IGNORED),
    "catalog": Section(speed.catalog, 13, cases.CATALOG),
    "documents": Section(speed.documents, 13),
    "churn": Section(speed.churn, 13),
    "overlap": Section(speed.overlap, 13, cases.OVERLAP),
    "snapshot": Section(snapshot.snapshot, 13, (cases.NARROW, cases.WIDE)),
    "schema": Section(schema_changes.schema_changes, 14, cases.SCHEMA),
    "growth": Section(growth.growth, 14),
    "tables": Section(growth.tables, 14),
    "memory": Section(growth.memory, 14),
    "huge": Section(huge_transaction.huge, 14),
    "command": Section(command.command, 13, command.CASES),
    "command-history": Section(command.against_release, 13, command.CASES),
    "managed": Section(managed.managed, 13, managed.CASES),
    "backfill": Section(backfill.backfill, 13),
    "kafka": Section(command.kafka, 13, command.CASES),
    "debezium": Section(debezium.debezium, 13, debezium.CASES),
    "debezium-kafka": Section(debezium.debezium_kafka, 13, debezium.CASES),
    "postgres": Section(postgres.postgres, 13, postgres.CASES),
    "calls": Section(calls.calls, 13),
    "delta": Section(delta, 13),
    "instructions": Section(instructions.instructions, 13, cases.ROWS),
}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"bench: {message}; see --help\n")


def factor(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ValueError(text)
    return float(text)


def count(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def option(text: str) -> tuple[str, str]:
    name, value = text.split("=", 1)
    return name, value


def parse_arguments() -> argparse.Namespace:
    parser = Parser(add_help=False, allow_abbrev=False)
    parser.add_argument("sections", nargs="*")
    parser.add_argument("--scale", type=factor, default=1.0)
    parser.add_argument("--repeats", type=count, default=5)
    parser.add_argument("--workload", choices=CASES, action="append", default=[])
    parser.add_argument("--plugin", action="append", default=[])
    parser.add_argument("--option", type=option, action="append", default=[])
    parser.add_argument("--tcp", action="store_true")
    parser.add_argument("--print-needs", action="store_true")  # for scripts/bench itself
    arguments = parser.parse_intermixed_args()
    arguments.sections = arguments.sections or list(SECTIONS)[:-1]
    for name in arguments.sections:
        if name not in SECTIONS:
            parser.error(f'unknown section "{name}"')
    counted = chosen_cases("instructions", arguments.workload)
    keys = dict.fromkeys(reader.key for case in counted for reader in case.readers)
    for key in arguments.plugin:
        if "instructions" not in arguments.sections:
            parser.error("--plugin is for the section instructions")
        if key not in keys:
            parser.error(f'the plugin "{key}" is not one of these workloads\': {", ".join(keys)}')
    return arguments


def chosen_cases(section: str, workloads: list[str]) -> list[Case]:
    """Instructions can be counted for any workload. Another section has only its own."""
    own = SECTIONS[section].cases
    named = [CASES[name] for name in workloads]
    return [case for case in named or own if case in own or section == "instructions"]


def needs_release(chosen: list[Case]) -> bool:
    return any(reader.plugin == RELEASE for case in chosen for reader in case.readers)


def reason_to_skip(section: Section, chosen: list[Case]) -> str | None:
    if server_major() < section.first_major:
        return f"it needs PostgreSQL {section.first_major}"
    if section.cases and not chosen:
        return "--workload names none of its workloads"
    if needs_release(chosen) and not library_file(RELEASE).exists():
        return "it needs the released commit, which is not in this copy's history"
    return None


def print_needs(arguments: argparse.Namespace) -> None:
    if "instructions" in arguments.sections:
        print("valgrind")
    print(
        *{
            "command",
            "command-history",
            "managed",
            "backfill",
            "kafka",
            "debezium",
            "debezium-kafka",
            "postgres",
            "delta",
            "calls",
        }.intersection(arguments.sections)
    )
    if any(needs_release(chosen_cases(name, arguments.workload)) for name in arguments.sections):
        print("release")


def run_sections(arguments: argparse.Namespace) -> None:
    tcp = arguments.tcp or "debezium" in " ".join(arguments.sections)
    with Cluster(*SETTINGS, tcp=tcp) as cluster:
        if arguments.tcp:
            cluster.host = "127.0.0.1"
        options = dict(arguments.option)
        bench = Bench(cluster, arguments.scale, arguments.repeats, options, arguments.plugin)
        with cluster.connect() as session:
            version = session.value("SHOW server_version")
        print(
            f"{hardware()}; PostgreSQL {version}. Scale {bench.scale:g}. Times are medians of"
            f" {bench.repeats} interleaved runs, ± half their range.",
            *(f"Ours has {name}={value}." for name, value in options.items()),
        )
        for name in arguments.sections:
            chosen = chosen_cases(name, arguments.workload)
            if reason := reason_to_skip(SECTIONS[name], chosen):
                print(f"\nSKIPPED {name}: {reason}.")
            else:
                SECTIONS[name].run(bench, chosen)
    progress("done")


def main() -> None:
    arguments = parse_arguments()
    try:
        (print_needs if arguments.print_needs else run_sections)(arguments)
    except (Mismatch, psycopg2.Error) as error:
        sys.exit(f"bench: {error}")


main()
