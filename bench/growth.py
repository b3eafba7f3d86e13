"""The sections on how time and memory grow with the number of rows and of tables."""

from dataclasses import replace

from bench.cases import MANY_TABLES, NARROW, WIDE, Case
from bench.footprint import measure_footprint
from bench.readers import FLOOR, Reader, original, ours
from bench.report import Table, milliseconds, progress, size
from bench.timing import time_sql
from bench.workload import Bench, Workload

# Its size is as much as the original, whose time is quadratic there, can bear ten times over.
TOAST = Case("toast", 3000, "CALL load_toast({rows})", setup=("CALL prepare_toast({rows})",))

TABLES = Case(
    "tables",
    200_000,
    "CALL load_tables({tables})",
    setup=("CALL prepare_tables({tables})",),
    tables=10_000,
    rows_step=20,  # as many as each table gets
)


def growth(bench: Bench, _: list[Case]) -> None:
    table = Table(
        "Growth with rows: CPU time through SQL; in a walsender, what the plugin holds at the end,"
        " and peak resident memory above that of a plugin that sends a byte a row. The toast"
        " workload is one transaction, which format 1 holds whole.",
        *("Workload", "Rows", "Plugin", "CPU ms", "ns a row", "Held", "Peak above the floor"),
    )
    for case, readers in [
        (NARROW, [ours(1), ours(2), ours(3)]),
        (WIDE, [ours(2)]),
        (TOAST, [ours(1), ours(2), original(1)]),
    ]:
        add_growth(table, bench, case, readers, bench.repeats)
        # A run ten times as long evens out its own noise.
        tenfold = replace(case, rows=10 * case.rows, rows_step=10 * case.rows_step)
        add_growth(table, bench, tenfold, readers, (bench.repeats + 1) // 2)
    table.print()


def add_growth(table: Table, bench: Bench, case: Case, readers: list[Reader], repeats: int) -> None:
    with Workload(bench, case) as workload:
        floor = measure_footprint(workload, FLOOR).peak_resident
        for result in time_sql(workload, readers, repeats).values():
            footprint = measure_footprint(workload, result.reader)
            table.add(
                case.name,
                f"{workload.rows:,}",
                result.reader.name,
                milliseconds(result.seconds),
                result.nanoseconds_for_each(workload.rows),
                size(footprint.held) if footprint.held else "",
                size(footprint.peak_resident - floor),
            )


def tables(bench: Bench, _: list[Case]) -> None:
    with Workload(bench, TABLES) as workload:
        print_filtered_rows(workload)
        print_memory_for_tables(workload)


def print_filtered_rows(workload: Workload) -> None:
    def listing(reader: Reader, entries: int) -> Reader:
        """Selects none of the workload's tables, so that every row is filtered out."""
        names = ",".join(f"public.tenant_{number}_v2" for number in range(1, entries + 1))
        return reader.variant(str(entries), f"{entries:,}", {"add-tables": names})

    table = Table(
        f"Rows of {workload.tables:,} tables, all left out by add-tables, through SQL.",
        *("Plugin, entries in add-tables", "CPU ms", "ns a row"),
    )
    many = max(2, workload.tables // 2)
    readers = [listing(ours(2), 1), listing(ours(2), many), listing(original(2), 1)]
    results = time_sql(workload, readers, workload.bench.repeats)
    results |= time_sql(workload, [listing(original(2), many)], 1)  # enough, for so long a run
    for result in results.values():
        for_each = result.nanoseconds_for_each(workload.rows)
        table.add(result.reader.name, milliseconds(result.seconds), for_each)
    table.print()


def print_memory_for_tables(workload: Workload) -> None:
    table = Table(
        f"The plugin's memory with {workload.tables:,} tables of 20 columns.",
        *("Plugin", "After rows of each", "For each table", "After all are dropped"),
    )
    # In chunks, so that no buffer for a whole transaction is counted.
    readers = [ours(1).with_options({"write-in-chunks": "1"}), ours(2), ours(3)]
    in_use = [measure_footprint(workload, reader).held for reader in readers]
    progress("tables: dropping")
    workload.write(f"CALL for_each_table({workload.tables}, 'DROP TABLE %I')")
    workload.write("INSERT INTO accounts VALUES (0, 0)")
    for reader, held in zip(readers, in_use, strict=True):
        afterwards = measure_footprint(workload, reader).held
        table.add(reader.name, size(held), size(held / workload.tables), size(afterwards))
    table.print()


def memory(bench: Bench, _: list[Case]) -> None:
    case = MANY_TABLES
    with Workload(bench, case) as workload:
        workload.check_bytes()
        footprints = {reader.name: measure_footprint(workload, reader) for reader in case.readers}
    table = Table(
        f"A walsender's resident memory after a row of each of {workload.rows:,} tables of 20"
        " columns. The peak includes the shared buffers that it has read.",
        *("Plugin", "Peak", "Times wal2json's", "Not shared", "Held by the plugin"),
    )
    for name, footprint in footprints.items():
        table.add(
            name,
            size(footprint.peak_resident),
            f"{footprint.peak_resident / footprints[original(2).name].peak_resident:.2f}",
            size(footprint.private),
            size(footprint.held) if footprint.held else "",
        )
    table.print()
