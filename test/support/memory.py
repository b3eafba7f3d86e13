"""A server process's memory, in bytes."""

import itertools
import re
from pathlib import Path

from support.wait import wait_until

# Past its hundredth child, a context has one line for the rest, at its own level.
CONTEXT = re.compile(r"level: (\d+); (.*?):? (\d+) total in.*?; (\d+) used")


def process_status(pid, field):
    """As the kernel counts it: VmHWM is the most that was ever resident, for example."""
    status = Path(f"/proc/{pid}/status").read_text()
    return 1024 * int(re.search(rf"^{field}:\s*(\d+) kB", status, re.MULTILINE)[1])


def report(stream):
    """The server's list of a walsender's memory contexts. Needs PostgreSQL 14."""
    cluster = stream.slot.database.cluster
    start = cluster.log_size()
    stream.slot.database.run("SELECT pg_log_backend_memory_contexts(%s)", stream.pid)
    wait_until("the list of memory contexts", lambda: "Grand total" in cluster.log(start))
    return cluster.log(start)


def plugin_memory(stream, in_use=False):
    """The plugin's own contexts. With `in_use`, less the room that they keep for later."""
    contexts = [
        (int(level) + ("more child contexts" in name), name, int(used if in_use else size))
        for level, name, size, used in CONTEXT.findall(report(stream))
    ]
    (root, _, own), *rest = itertools.dropwhile(lambda each: each[1] != "wal2json", contexts)
    return own + sum(each[2] for each in itertools.takewhile(lambda each: each[0] > root, rest))


def decoding_memory(stream):
    """The server's context that holds the outgoing buffer."""
    return int(re.search(r"Logical decoding context: (\d+) total", report(stream))[1])


def process_memory(stream):
    """Every context."""
    return int(re.search(r"Grand total: (\d+) bytes", report(stream))[1])
