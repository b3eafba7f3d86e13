"""The ways in which things are killed, and how to tell their effects from a fault of ours."""

import contextlib
import os
import re
import signal

import psycopg2
from psycopg2 import errorcodes

from soak.changes import require
from support.wait import wait_until


def is_from_a_kill(error):
    return error.pgcode in (
        None,  # the connection was lost or refused
        errorcodes.ADMIN_SHUTDOWN,
        errorcodes.CRASH_SHUTDOWN,
        errorcodes.OBJECT_IN_USE,  # the slot's last walsender has yet to notice
    )


TROUBLE = re.compile(r".*(?:\b(?:WARNING|ERROR|PANIC): |TRAP: |terminated by signal (?!9:)).*")
EXPECTED = re.compile(
    r"is active for PID|terminating connection because of|is busy|canceling autovacuum task"
)


def check_log(log):
    """A crash would otherwise pass for one more kill."""
    trouble = [line for line in log.splitlines() if TROUBLE.match(line)]
    unexpected = [line for line in trouble if not EXPECTED.search(line)]
    require(not unexpected, "the server logged:\n" + "\n".join(unexpected[:10]))


class Faults:
    def __init__(self, cluster, writers, readers, random):
        self.cluster = cluster
        self.writers = writers
        self.readers = readers
        self.random = random

    def for_one_round(self):
        """Every kind, in a random order."""
        faults = [
            *[self.consumers_killed, self.walsender_terminated, self.writer_terminated] * 2,
            self.walsender_killed,
            self.server_killed,
            self.server_restarted,
        ]
        self.random.shuffle(faults)
        return faults

    def consumers_killed(self):
        for reader in self.readers:
            reader.kill()

    def writer_terminated(self):
        with self.cluster.connect() as admin:
            terminate = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid = %s"
            admin.run(terminate, self.random.choice(self.writers).pid)

    def walsender_terminated(self):
        self.signal_walsender(signal.SIGTERM)

    def walsender_killed(self):
        """The server then ends all its processes, and recovers."""
        with self.cluster.connect() as witness:
            self.signal_walsender(signal.SIGKILL)
            wait_until("the server to notice", lambda: has_ended(witness))
        self.cluster.wait_until_ready()

    def server_killed(self):
        self.cluster.kill()
        self.cluster.start()

    def server_restarted(self):
        self.random.choice([self.cluster.stop, self.cluster.crash])()
        self.cluster.start()

    def signal_walsender(self, how):
        def signal_one():
            with self.cluster.connect() as admin:
                pids = admin.column("SELECT active_pid FROM pg_replication_slots WHERE active")
            with contextlib.suppress(ProcessLookupError, IndexError):
                os.kill(self.random.choice(pids), how)
                return True
            return False

        wait_until("a walsender", signal_one)


def has_ended(session):
    try:
        session.run("SELECT")
    except psycopg2.Error:
        return True
    return False
