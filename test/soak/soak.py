"""Runs writers, readers and faults in rounds, and checks every reader at the end of each."""

import collections
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from soak import checks
from soak.changes import Change, SoakError, require
from soak.faults import Faults, check_log
from soak.reader import Reader
from soak.writer import FILTERED_OUT, Writer, create_tables
from support.chance import Chance
from support.cluster import Cluster
from support.database import Database
from support.wait import wait_until

WRITERS = 4
SETTINGS = ["logical_decoding_work_mem = 64kB", "autovacuum = on", "autovacuum_naptime = 10s"]
UNSTREAMED = "format 3"


def reader_options(in_progress, batch_size):
    batch = {"batch_size": batch_size} if batch_size else {}
    one = {"format_version": 1, "include_xids": True, "include_lsn": True, "include_truncate": True}
    three = {"format_version": 3, "include_schema_changes": False, **batch}  # as the others
    if in_progress:
        both = {**three, "stream_changes": True, "two_phase": True}
        return {
            UNSTREAMED: three,
            "streamed": {**three, "stream_changes": True},
            "two-phase": {**three, "two_phase": True},
            "streamed, two-phase": both,
            "streamed, two-phase, empty too": {**both, "include_empty_transaction": True},
        }
    return {
        "format 1": one,
        "format 1, split": {**one, "split_size": "8kB"},
        "format 1, chunks": {**one, "write_in_chunks": True},
        "format 2": {"format_version": 2, "include_lsn": True, **batch},
        UNSTREAMED: three,
    }


def soak(*, seed, seconds, rate, pace, in_progress=False, batch_size=None, report=print):
    """Runs one round, and more until the time is up. Returns counts of what happened.

    `rate` is in changes a second, and `pace` in transactions between two faults, on average.
    """
    deadline = time.monotonic() + seconds
    with Cluster(*SETTINGS) as cluster:
        run = Soak(cluster, seed, rate, pace, reader_options(in_progress, batch_size))
        try:
            run.rounds_until(deadline, report)
        except BaseException:
            report(f"Failed with seed {seed}. The server's log ends:\n{cluster.log()[-1000:]}")
            raise
        return run.totals()


class Soak:
    def __init__(self, cluster, seed, rate, pace, options_by_reader):
        self.cluster = cluster
        self.pace = pace
        self.random = Chance(seed=seed)
        self.database = Database(cluster)
        self.tables = create_tables(self.database, WRITERS)
        self.writers = [
            Writer(self.database, number, Chance(number, seed), rate / WRITERS)
            for number in range(WRITERS)
        ]
        filters = {"filter_tables": FILTERED_OUT, "guard_filtered_tables": False}
        self.readers = [
            Reader(self.database, name, options | filters, Chance(name, seed))
            for name, options in options_by_reader.items()
        ]
        self.faults = Faults(cluster, self.writers, self.readers, self.random)
        self.counts = collections.Counter()
        self.pool = ThreadPoolExecutor(len(self.writers) + len(self.readers))
        self.jobs = {}
        self.log_checked = 0

    def totals(self):
        return self.counts + sum((reader.counts for reader in self.readers), collections.Counter())

    def rounds_until(self, deadline, report):
        stop = threading.Event()
        for reader in self.readers:
            self.jobs[reader.name] = self.pool.submit(reader.work, stop)
        try:
            while not self.counts["rounds"] or time.monotonic() < deadline:
                self.counts["rounds"] += 1
                self.write_among_faults()
                self.check()
                report(f"Round {self.counts['rounds']}: {self.counts['commits']} commits agree")
        finally:
            stop.set()

    def write_among_faults(self):
        stop = threading.Event()
        jobs = {writer.table: self.pool.submit(writer.work, stop) for writer in self.writers}
        self.jobs |= jobs
        try:
            for fault in self.faults.for_one_round():
                self.await_attempts(self.random.randint(self.pace // 2, self.pace * 3 // 2))
                fault()
                self.counts[fault.__name__] += 1
            self.await_attempts(self.pace)
        finally:
            stop.set()
        self.wait_until("the writers to finish", lambda: all(job.done() for job in jobs.values()))

    def await_attempts(self, count):
        def begun():
            return sum(len(writer.attempts) for writer in self.writers)

        goal = begun() + count
        self.wait_until("more transactions", lambda: begun() >= goal)

    def wait_until(self, what, condition):
        def is_met():
            met = condition()
            for name, job in self.jobs.items():
                if job.done() and job.exception():
                    raise SoakError(f"{name}: {job.exception()}") from job.exception()
            return met

        wait_until(what, is_met)

    def check(self):
        with self.cluster.connect(self.database.name) as session:
            committed, lone_messages = self.take_commits(session)
            committed |= self.let_readers_catch_up(session)
            query = "SELECT id, writer, n, body FROM {}"
            rows = {table: session.run(query.format(table)) for table in self.tables}
            session.run("CHECKPOINT")  # keeps the next recovery short

        log = self.cluster.log()
        check_log(log[self.log_checked :])
        self.log_checked = len(log)
        (unstreamed,) = (
            reader.transactions for reader in self.readers if reader.name == UNSTREAMED
        )
        for reader in self.readers:
            try:
                self.check_reader(reader, committed, lone_messages, rows, unstreamed)
            except SoakError as error:
                raise SoakError(f"{reader.name}: {error}") from None

    @staticmethod
    def check_reader(reader, committed, lone_messages, rows, unstreamed):
        transactions, reader.transactions = reader.transactions, []
        checks.check_transactions(transactions, committed)
        checks.check_order(transactions)
        require(not (lost := lone_messages - reader.lone_messages), f"missing messages: {lost}")
        for table, expected in rows.items():
            checks.check_table(table, expected, reader.tables[table])
        if reader.options["format_version"] == 3:
            checks.check_same_records(unstreamed, transactions)
        require(not reader.prepared, f"prepared, but never finished: {list(reader.prepared)}")

    def take_commits(self, session):
        """Returns the round's committed transactions, and the lone messages that they flushed."""
        committed, lone_messages = {}, set()
        for writer in self.writers:
            attempts, writer.attempts = writer.attempts, {}
            for entry in session.column("SELECT id FROM ledger WHERE id = ANY(%s)", list(attempts)):
                committed[entry] = attempts[entry]
                lone_messages.update(writer.lone_messages[entry])
            writer.lone_messages = {}
            self.counts["transactions"] += len(attempts)
        self.counts["commits"] += len(committed)
        self.counts["committed_changes"] += sum(map(len, committed.values()))
        return committed, lone_messages

    def let_readers_catch_up(self, session):
        """Commits one more transaction, waits for all to have it, and returns it."""
        entry = self.counts["rounds"]
        session.run("INSERT INTO ledger VALUES (%s)", entry)
        changes = [Change("I", "ledger", new={"id": entry})]

        def has_it(reader):
            return reader.transactions and reader.transactions[-1].changes == changes

        self.wait_until("the readers to catch up", lambda: all(map(has_it, self.readers)))
        return {entry: changes}
