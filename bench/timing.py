"""Timed runs. Readers take turns, so that a slow spell of the machine falls on all of them."""

import ctypes
import mmap
import os
import random
import statistics
import subprocess
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from bench.readers import Reader
from bench.report import progress
from bench.workload import Workload
from support.cluster import server_program
from support.database import Slot

MORE_THAN_A_USUAL_RESULT = 400 << 20


@dataclass
class Result:
    reader: Reader
    seconds: list[float] = field(default_factory=list)
    output_bytes: int = 0  # through SQL only

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)

    def nanoseconds_for_each(self, rows: int) -> str:
        return f"{self.median * 1e9 / rows:,.0f}"

    def times_faster(self, than: "Result") -> str:
        return f"{than.median / self.median:.2f}"


Results = dict[str, Result]  # by the reader's key


def time_sql(workload: Workload, readers: Iterable[Reader], repeats: int) -> Results:
    """The backend's CPU time for a peek at the whole workload."""
    return take_turns(workload, readers, repeats, peek_once)


def time_pg_recvlogical(workload: Workload, readers: Iterable[Reader], repeats: int) -> Results:
    """The wall time that pg_recvlogical takes to write the whole workload to /dev/null."""
    return take_turns(workload, readers, repeats, receive_once)


def take_turns(
    workload: Workload,
    readers: Iterable[Reader],
    repeats: int,
    measure: Callable[[Workload, Result], None],
) -> Results:
    results = [Result(reader) for reader in readers]
    for number in range(1, repeats + 1):
        progress(f"{workload.case.name}: round {number} of {repeats}")
        for result in random.sample(results, len(results)):  # so that none always follows another
            measure(workload, result)
    return {result.reader.key: result for result in results}


def peek_once(workload: Workload, result: Result) -> None:
    total = "SELECT coalesce(sum(length(data)), 0) FROM "
    with workload.database.connect() as backend:
        process = backend.connection.get_backend_pid()
        backend.run(total + workload.peek(result.reader, limit="1"))  # loads the library
        warm_free_memory()
        start = cpu_seconds(process)
        result.output_bytes = backend.value(total + workload.peek(result.reader))
        result.seconds.append(cpu_seconds(process) - start)


def receive_once(workload: Workload, result: Result, file: str = os.devnull) -> None:
    with workload.copy_of_slot(result.reader) as slot:
        command = [*pg_recvlogical(workload, result.reader, slot, file), f"--endpos={workload.end}"]
        start = time.perf_counter()
        subprocess.run(command, check=True)
        result.seconds.append(time.perf_counter() - start)


def pg_recvlogical(
    workload: Workload, reader: Reader, slot: Slot, file: str = os.devnull
) -> list[str]:
    return [
        str(server_program("pg_recvlogical")),
        f"--dbname={workload.database.dsn}",
        f"--slot={slot.name}",
        *("--start", "--no-loop", f"--file={file}"),
        *(f"--option={name}={value}" for name, value in workload.options(reader).items()),
    ]


def cpu_seconds(process: int) -> float:
    """Exact while the process is asleep, as a backend is between statements."""
    clock = ctypes.c_int()
    if error := ctypes.CDLL(None).clock_getcpuclockid(process, ctypes.byref(clock)):
        raise OSError(error, f"no CPU clock for the backend: {os.strerror(error)}")
    return time.clock_gettime(clock.value)


def warm_free_memory() -> None:
    """A virtual machine gives idle memory back to its host, and the first to use it again pays
    several times the usual cost of a page: that would be whichever plugin writes the most."""
    mmap.mmap(-1, MORE_THAN_A_USUAL_RESULT, flags=mmap.MAP_PRIVATE | mmap.MAP_POPULATE).close()
