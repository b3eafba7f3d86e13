"""The sections that hold our speed beside that of the other plugins."""

from dataclasses import replace

from bench.cases import CHURN, DOCUMENTS, WIDE, WRITERS, Case
from bench.footprint import measure_footprint
from bench.readers import FLOOR, TEST_DECODING, batched, original, ours, pgoutput
from bench.report import Table, milliseconds, size
from bench.timing import Result, Results, time_pg_recvlogical, time_sql
from bench.workload import Bench, Workload
from support.libraries import ORACLE, OURS


def gain(result: Result, results: Results) -> str:
    """Format 1 is held against the original's format 1, and all else against its format 2."""
    is_format_1 = result.reader.options.get("format-version") == "1"
    return result.times_faster(results[original(1 if is_format_1 else 2).key])


def gain_on_pgoutput(result: Result, results: Results) -> str:
    return result.times_faster(results["pgoutput"]) if "pgoutput" in results else ""


def check_and_time_sql(workload: Workload) -> Results:
    workload.check_bytes()
    return time_sql(workload, map(workload.sized, workload.case.readers), workload.bench.repeats)


def sql(bench: Bench, cases: list[Case]) -> None:
    summary = Table(
        "SQL interface: times faster than wal2json, by the backend's CPU time. Format 1 is held"
        " against its format 1, and all else against its format 2.",
        *("Workload", "Format 1", "Format 2", "Format 3"),
        *("pgoutput", "pgoutput, binary", "test_decoding", "Floor"),
    )
    details = Table(
        "SQL interface, in full.",
        *("Workload", "Plugin", "CPU ms", "ns a row", "Times faster", "Output bytes a row"),
    )
    for case in cases:
        with Workload(bench, case) as workload:
            results = check_and_time_sql(workload)
        shown = [result for result in results.values() if result.reader.plugin != ORACLE]
        summary.add(case.name, *(gain(result, results) for result in shown))
        for result in results.values():
            details.add(
                case.name,
                result.reader.name,
                milliseconds(result.seconds),
                result.nanoseconds_for_each(workload.rows),
                gain(result, results),
                f"{result.output_bytes / workload.rows:,.0f}",
            )
    summary.print()
    details.print()


def streaming(bench: Bench, cases: list[Case]) -> None:
    table = Table(
        "Streaming: wall time of pg_recvlogical, which writes to /dev/null, and the walsender's"
        " peak resident memory.",
        *("Workload", "Plugin", "ms", "Times faster than wal2json", "Than pgoutput", "Peak memory"),
    )
    readers = ours(2), batched(2), batched(3), pgoutput(), TEST_DECODING, FLOOR, original(2)
    for case in cases:
        with Workload(bench.scaled(0.5), case) as workload:
            results = time_pg_recvlogical(workload, map(workload.sized, readers), bench.repeats)
            for result in results.values():
                table.add(
                    case.name,
                    result.reader.name,
                    milliseconds(result.seconds),
                    gain(result, results),
                    gain_on_pgoutput(result, results),
                    size(measure_footprint(workload, result.reader).peak_resident),
                )
    table.print()


def publications(bench: Bench, _: list[Case]) -> None:
    table = Table(
        "Publications on the wide workload: the backend's CPU time through SQL.",
        *("Publication", "Plugin", "CPU ms", "Times faster than pgoutput"),
    )
    clauses = {
        "row_filter": "WHERE (id % 10 = 0)",
        "column_list": "(id, status, total, email, updated_at)",
    }
    setup = tuple(f"CREATE PUBLICATION {name} FOR TABLE orders {clauses[name]}" for name in clauses)
    with Workload(bench.scaled(2), replace(WIDE, setup=setup)) as workload:
        for name in clauses:
            mine = [ours(version).with_options({"publication-names": name}) for version in (2, 3)]
            workload.check_rows(mine[0], pgoutput(name))
            results = time_sql(workload, [*mine, pgoutput(name)], bench.repeats)
            for result in results.values():
                timing = milliseconds(result.seconds)
                table.add(name, result.reader.name, timing, gain_on_pgoutput(result, results))
    table.print()


def churn(bench: Bench, _: list[Case]) -> None:
    table = Table(
        "Updates of the wide table, with a new temporary table for every 50, through SQL.",
        *("Plugin", "CPU ms", "Times faster"),
    )
    with Workload(bench, CHURN) as workload:
        results = check_and_time_sql(workload)
    for result in results.values():
        table.add(result.reader.name, milliseconds(result.seconds), gain(result, results))
    table.print()


def documents(bench: Bench, _: list[Case]) -> None:
    table = Table(
        "Small updates of rows with a document of 64 kB, through SQL.",
        *("Plugin", "CPU ms", "Times faster", "Output"),
    )
    with Workload(bench, DOCUMENTS) as workload:
        results = time_sql(workload, DOCUMENTS.readers, bench.repeats)
    for result in results.values():
        timing, faster = milliseconds(result.seconds), result.times_faster(results["format3"])
        table.add(result.reader.name, timing, faster, size(result.output_bytes))
    table.print()


def overlap(bench: Bench, cases: list[Case]) -> None:
    table = Table(
        f"{WRITERS} writers whose transactions overlap, each with a temporary table, through SQL."
        " A long one updates 50 wide rows, and a short one updates one.",
        *("Workload", "Plugin", "CPU ms", "Times faster than wal2json", "Time beside our release"),
    )
    for case in cases:
        with Workload(bench, case) as workload:
            results = check_and_time_sql(workload)
        for result in results.values():
            reader, cost = result.reader, ""
            if reader.plugin == OURS:
                released = results[f"release{reader.options['format-version']}"]
                cost = f"{result.median / released.median - 1:+.0%}"
            table.add(
                case.name, reader.name, milliseconds(result.seconds), gain(result, results), cost
            )
    table.print()


def ignored(bench: Bench, cases: list[Case]) -> None:
    table = Table(
        "99 rows in 100 are left out by add-tables or a publication, in one large transaction or in"
        " small ones of 1,000 rows: CPU time through SQL, wall time of pg_recvlogical, and what its"
        " walsender spills to disk.",
        *("Workload", "Plugin", "SQL, ms", "Times faster than pgoutput"),
        *("Streaming, ms", "Times faster than pgoutput", "Spilled"),
    )
    for case in cases:
        with Workload(bench, case) as workload:
            for reader in case.readers:
                if reader.plugin == OURS:
                    workload.check_rows(reader, case.reader("pgoutput"))
            peeked = check_and_time_sql(workload)
            streamed = time_pg_recvlogical(workload, case.readers, bench.repeats)
            for reader in case.readers:
                table.add(
                    case.name,
                    reader.name,
                    milliseconds(peeked[reader.key].seconds),
                    gain_on_pgoutput(peeked[reader.key], peeked),
                    milliseconds(streamed[reader.key].seconds),
                    gain_on_pgoutput(streamed[reader.key], streamed),
                    size(measure_footprint(workload, reader).spilled),
                )
    table.print()


def catalog(bench: Bench, cases: list[Case]) -> None:
    table = Table(
        "Transactions of one row, where the work is in the catalog: CPU time through SQL.",
        *("Workload", "Plugin", "CPU ms", "Times faster than wal2json", "Than pgoutput"),
    )
    for case in cases:
        with Workload(bench, case) as workload:
            results = check_and_time_sql(workload)
        for result in results.values():
            table.add(
                case.name,
                result.reader.name,
                milliseconds(result.seconds),
                gain(result, results),
                gain_on_pgoutput(result, results),
            )
    table.print()
