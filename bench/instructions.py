"""Instruction counts, which show steps too small for a clock on a noisy machine."""

import os
import subprocess
from pathlib import Path

from bench.cases import ROWS, Case
from bench.readers import Reader
from bench.report import Table, progress
from bench.workload import FOLDER, Bench, Workload

CAPTION = "Instructions for each row through SQL, counted by callgrind."
USUAL_ON_ROWS = ["format1", "format2", "format3", "pgoutput", "floor"]


def instructions(bench: Bench, cases: list[Case]) -> None:
    side_by_side = Table(
        CAPTION, "Workload", "Format 1", "Format 2", "Format 3", "pgoutput", "Floor"
    )
    one_by_one = Table(CAPTION, "Workload", "Plugin", "--plugin", "Instructions")
    for case in cases:
        if case in ROWS and not bench.counted:
            side_by_side.add(case.name, *count(bench, case, [*map(case.reader, USUAL_ON_ROWS)]))
        elif readers := [
            reader for reader in case.readers if reader.key in bench.counted or not bench.counted
        ]:
            for reader, figure in zip(readers, count(bench, case, readers), strict=True):
                one_by_one.add(case.name, reader.name, reader.key, figure)
    side_by_side.print()
    one_by_one.print()


def count(bench: Bench, case: Case, readers: list[Reader]) -> list[str]:
    with Workload(bench.scaled(case.counted_share), case) as workload:
        readers = [workload.sized(reader) for reader in readers]
        bench.cluster.stop()
        totals = [profile(workload, reader) for reader in readers]
        bench.cluster.start()
    return [f"{total / workload.rows:,.0f}" for total in totals]


def profile(workload: Workload, reader: Reader) -> int:
    """Writes the profile of a peek at the whole workload, and returns its total."""
    file = Path(os.environ["WAL2JSON_LIBRARY_DIR"], f"callgrind.{workload.case.name}.{reader.key}")
    progress(f"writing {file}")
    place = workload.bench.cluster.folder, workload.database.name
    peek = f"SELECT count(*) FROM {workload.peek(reader)}"
    subprocess.run([FOLDER / "callgrind", *place, peek, file], check=True)
    return int(file.read_text().rpartition("\ntotals:")[2])
