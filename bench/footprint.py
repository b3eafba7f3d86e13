"""The memory and the disk that a walsender uses."""

import itertools
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from bench.readers import Reader
from bench.timing import pg_recvlogical
from bench.workload import Workload
from support.database import Database, Slot
from support.libraries import OURS
from support.wait import wait_until

LONGEST_RUN = 3600  # seconds


@dataclass(frozen=True)
class Footprint:
    """In bytes."""

    peak_resident: int  # with the pages of shared memory that the process has touched
    private: int  # resident at the end, and not shared
    held: int  # by our plugin at the end; 0 for the others
    spilled: int


def measure_footprint(workload: Workload, reader: Reader) -> Footprint:
    """Streams the whole workload, and looks at the walsender once it has sent it all."""
    database = workload.database
    caught_up = """SELECT pid FROM pg_replication_slots JOIN pg_stat_replication ON pid = active_pid
        WHERE slot_name = %s AND sent_lsn >= %s"""
    with workload.copy_of_slot(reader) as slot:
        client = subprocess.Popen(pg_recvlogical(workload, reader, slot))

        def find_walsender() -> object:
            if client.poll() is not None:
                raise subprocess.CalledProcessError(client.returncode, client.args)
            return database.column(caught_up, slot.name, workload.end)

        try:
            [walsender] = wait_until("the walsender to catch up", find_walsender, LONGEST_RUN)
            return Footprint(
                peak_resident=process_status(walsender, "VmHWM"),
                private=process_status(walsender, "RssAnon"),
                held=plugin_memory(database, walsender) if reader.plugin == OURS else 0,
                spilled=spilled_bytes(slot),
            )
        finally:
            client.kill()
            client.wait()


def process_status(process: int, field: str) -> int:
    status = Path(f"/proc/{process}/status").read_text()
    [kilobytes] = re.findall(rf"^{field}:\s*(\d+) kB", status, re.MULTILINE)
    return int(kilobytes) * 1024


def spilled_bytes(slot: Slot) -> int:
    """The server reports a slot's statistics a moment after the work."""
    query = """SELECT spill_bytes FROM pg_stat_replication_slots
        WHERE slot_name = %s AND total_txns > 0"""
    [spilled] = wait_until("the slot's statistics", lambda: slot.database.column(query, slot.name))
    return int(spilled)


def plugin_memory(database: Database, walsender: int) -> int:
    """The plugin's own contexts, and the decoding context, which holds the outgoing buffer."""
    log = database.cluster.log
    start = len(log())
    database.run("SELECT pg_log_backend_memory_contexts(%s)", walsender)
    wait_until("the list of memory contexts", lambda: "Grand total" in log()[start:])
    # Past its hundredth child, a context has one line for the rest, at its own level.
    contexts = [
        (int(level) + ("more child contexts" in name), name, int(total))
        for level, name, total in re.findall(r"level: (\d+); (.*?):? (\d+) total in", log()[start:])
    ]
    [decoding] = [total for _, name, total in contexts if name == "Logical decoding context"]
    (root, _, own), *rest = itertools.dropwhile(lambda each: each[1] != "wal2json", contexts)
    children = itertools.takewhile(lambda each: each[0] > root, rest)
    return decoding + own + sum(total for _, _, total in children)
