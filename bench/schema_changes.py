"""The section on what include-schema-changes costs."""

from bench.cases import Case
from bench.footprint import measure_footprint
from bench.report import Table, milliseconds, size
from bench.timing import time_sql
from bench.workload import Bench, Workload


def schema_changes(bench: Bench, cases: list[Case]) -> None:
    table = Table(
        "With and without include-schema-changes: CPU time through SQL, and what the plugin holds"
        " in a walsender at the end. Without it a rewrite's rows are not sent.",
        *("Workload", "Tables", "Rows", "Plugin", "CPU ms", "ns a row", "Held", "Peak resident"),
    )
    for case in cases:
        with Workload(bench, case) as workload:
            for result in time_sql(workload, case.readers, bench.repeats).values():
                footprint = measure_footprint(workload, result.reader)
                table.add(
                    case.name,
                    f"{workload.tables:,}" if workload.tables else "",
                    f"{workload.rows:,}",
                    result.reader.name,
                    milliseconds(result.seconds),
                    result.nanoseconds_for_each(workload.rows),
                    size(footprint.held),
                    size(footprint.peak_resident),
                )
    table.print()
