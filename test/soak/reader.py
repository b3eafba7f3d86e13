"""A consumer on the replication protocol, which keeps a copy of the tables."""

import collections
import os
import select
import socket
import time

import psycopg2
from psycopg2.extras import LogicalReplicationConnection

from soak import formats
from soak.changes import require
from soak.faults import is_from_a_kill
from support.database import plugin_options


class RunEndedError(Exception):
    pass


class Reader:
    """Its attributes stand for what a consumer has on disk. All else is lost when a run ends."""

    def __init__(self, database, name, options, random):
        self.database = database
        self.name = name
        self.options = options
        self.random = random
        self.slot = database.create_slot(two_phase=options.get("two_phase", False))
        self.acknowledged = 0
        self.applied = 0
        self.digests = {}  # of every transaction applied, by its end position
        self.prepared = {}
        self.transactions = []  # those not yet checked
        self.lone_messages = set()
        self.tables = collections.defaultdict(dict)
        self.counts = collections.Counter()
        self.messages_to_live = None

    def kill(self):
        """Has it die some messages from now, so most often in the middle of a transaction."""
        self.messages_to_live = self.random.randint(1, 30)

    def work(self, stop):
        while not stop.is_set():
            try:
                self.run(stop)
            except RunEndedError:
                pass
            except psycopg2.Error as error:
                if not is_from_a_kill(error):
                    raise
            stop.wait(self.random.choice([0.1, 0.1, 0.5]))

    def run(self, stop):
        connection = psycopg2.connect(
            self.database.dsn, connection_factory=LogicalReplicationConnection
        )
        try:
            cursor = connection.cursor()
            # From 0 the server chooses, and after a crash it has forgotten acknowledgements.
            start = self.random.choice([0, self.acknowledged])
            if self.options.get("two_phase"):  # or it could repeat a prepare and skip its outcome
                start = self.acknowledged
            options = plugin_options(self.options)
            cursor.start_replication(self.slot.name, start_lsn=start, options=options)
            self.counts["runs"] += 1
            for transaction in self.parse(self.messages(cursor, stop)):
                self.apply(transaction)
        finally:
            connection.close()

    def parse(self, messages):
        if self.options.get("write_in_chunks"):
            messages = formats.join_chunks(messages)
        match self.options["format_version"]:
            case 1:
                return formats.read_format_1(messages)
            case 2:
                return formats.read_format_2(messages)
            case 3:
                return formats.read_format_3(messages, self.prepared, self.counts)

    def messages(self, cursor, stop):
        """Acknowledges the positions of any messages, as simple clients do, not just of commits."""
        position = 0
        while not stop.is_set():
            if message := cursor.read_message():
                yield message.payload.decode()
                position = message.data_start
                dying = self.count_down()
                if self.random.random() < (0.5 if dying else 0.02):
                    self.acknowledge(cursor, position)
                if dying:
                    self.die(cursor)
            else:
                # A fast shutdown waits until all is acknowledged, so this must come in the end.
                if self.random.random() < 0.2:
                    self.acknowledge(cursor, position)
                select.select([cursor], [], [], 0.2)
                time.sleep(0.01)  # cheaper than waking for each message
        raise RunEndedError

    def acknowledge(self, cursor, position):
        self.acknowledged = max(self.acknowledged, position)
        cursor.send_feedback(flush_lsn=position, force=True)

    def count_down(self):
        if self.messages_to_live is not None:
            self.messages_to_live -= 1
        return self.messages_to_live == 0

    def die(self, cursor):
        """Drops the socket with no goodbye, which is all that the server sees of a kill -9."""
        self.messages_to_live = None
        self.counts["deaths"] += 1
        with socket.socket(fileno=os.dup(cursor.fileno())) as connection:
            connection.shutdown(socket.SHUT_RDWR)
        raise RunEndedError

    def apply(self, transaction):
        if transaction.end is None:
            self.lone_messages.update(transaction.changes)
        elif transaction.changes and not self.is_repeat(transaction):
            for change in transaction.changes:
                self.apply_change(change)
            self.transactions.append(transaction)

    def is_repeat(self, transaction):
        digest = hash(repr(transaction.changes))
        if transaction.end > self.applied:
            self.applied = transaction.end
            self.digests[transaction.end] = digest
            return False
        earlier = self.digests.get(transaction.end)
        require(earlier is not None, f"out of order: {transaction.changes[0]}")
        require(earlier == digest, f"different the second time: {transaction.changes[0]}")
        self.counts["repeats"] += 1
        return True

    def apply_change(self, change):
        rows = self.tables[change.table]
        old = rows.pop(change.old_id, {})
        if change.action == "T":
            rows.clear()
        elif change.action in "IU":
            rows[change.new["id"]] = old | change.new
