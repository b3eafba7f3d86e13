"""A slot read over the replication protocol, a step at a time."""

import json
import select
import time
from typing import NamedTuple

import psycopg2
from psycopg2.extras import LogicalReplicationConnection

from support.database import plugin_options
from support.format3_schema import parse_records
from support.wait import PATIENCE, wait_until


class Message(NamedTuple):
    lsn: int
    data: str


def parse_lsn(text):
    high, low = text.split("/")
    return int(high, 16) << 32 | int(low, 16)


def flush_wal(database):
    """Makes all that was written so far decodable, open transactions too, and gives its end."""
    # A commit flushes only if its transaction has an id and wrote WAL. Decoding ignores this WAL.
    return database.value("SELECT pg_create_restore_point('flush'), txid_current()")


class Stream:
    """One run. Options are keywords, as for plugin_options."""

    def __init__(self, slot, **options):
        self.slot = slot
        self._is_format_3 = options.get("format_version") == 3
        self._connection = psycopg2.connect(
            slot.database.dsn, connection_factory=LogicalReplicationConnection
        )
        self.pid = self._connection.get_backend_pid()
        self._cursor = self._connection.cursor()
        self._cursor.start_replication(slot.name, options=plugin_options(options))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._connection.close()
        self._wait_for_slot("NOT active")

    def __iter__(self):
        """All that is sent until the server has decoded what was written before this call."""
        end = parse_lsn(flush_wal(self.slot.database))
        deadline = time.monotonic() + PATIENCE
        while True:
            if message := self._cursor.read_message():
                yield Message(message.data_start, message.payload.decode())
            elif self._cursor.wal_end >= end:
                return
            elif time.monotonic() > deadline:
                raise TimeoutError("gave up waiting for the walsender")
            elif not select.select([self._cursor], [], [], 0.1)[0]:
                self._cursor.send_feedback(reply=True)

    def messages(self):
        return list(self)

    def records(self):
        """Each line of those messages, parsed."""
        texts = [message.data for message in self.messages()]
        if self._is_format_3:
            return parse_records(texts)
        return [json.loads(line) for text in texts for line in text.split("\n")]

    def acknowledge(self, lsn):
        self._cursor.send_feedback(flush_lsn=lsn, force=True)
        self._wait_for_slot(f"confirmed_flush_lsn - '0/0' >= {lsn:d}")

    def _wait_for_slot(self, condition):
        query = f"SELECT {condition} FROM pg_replication_slots WHERE slot_name = %s"
        wait_until(condition, lambda: self.slot.database.value(query, self.slot.name))
