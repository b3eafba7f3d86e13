"""A slot read over the replication protocol, a step at a time."""

import contextlib
import json
import struct
import time
from typing import NamedTuple

from support.database import format_of, option_pairs
from support.format3_schema import parse_records
from support.lsn import lsn_text, parse_lsn
from support.quoting import identifier, plain_literal
from support.session import error_of
from support.wait import PATIENCE
from support.wire import Connection

# From "Streaming Replication Protocol" in the server's manual.
WAL_DATA = struct.Struct("!cQQQ")  # 'w', position, end of WAL, clock; the message follows
KEEPALIVE = struct.Struct("!cQQ?")  # 'k', end of WAL, clock, whether a reply is due
STATUS = struct.Struct("!cQQQQ?")  # 'r', written, flushed, applied, clock, whether a reply is due

PING_INTERVAL = 0.02  # seconds


class Message(NamedTuple):
    lsn: int
    data: str


class Keepalive(NamedTuple):
    wal_end: int  # how far the server has decoded
    reply_requested: bool


def flush_wal(database):
    """Makes all that was written so far decodable, open transactions too, and gives its end."""
    # A commit flushes only if its transaction has an id and wrote WAL. Decoding ignores this WAL.
    return database.value(
        "SELECT pg_create_restore_point('flush'), txid_current(),"
        " set_config('synchronous_commit', 'local', true)"
    )


def walsender(database, **settings):
    """A connection for a Stream, for a test that has something to do on it first or afterwards."""
    return Connection(database.cluster, database.name, replication="database", **settings)


class Stream:
    """One run, which acknowledges only what it is told to. Options are as for option_pairs.

    It begins at the position `start`, if that is past the slot's. Without `decode`, messages are
    bytes.
    """

    def __init__(self, slot, pairs=(), /, *, connection=None, start=0, decode=True, **options):
        pairs = option_pairs(pairs, **options)
        self.slot = slot
        self.connection = connection or walsender(slot.database)
        self.pid = self.connection.pid
        self._is_format_3 = format_of(pairs) == "3"
        self._decode = decode
        self._acknowledged = 0
        items = [
            identifier(name) + ("" if value is None else f" {plain_literal(value)}")
            for name, value in pairs
        ]
        self.connection.run(
            f"START_REPLICATION SLOT {identifier(slot.name)} LOGICAL {lsn_text(start)}"
            + (f" ({', '.join(items)})" if items else "")
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.connection.close()
        self.slot.wait_until("NOT active")

    def __iter__(self):
        """All that is sent until the server has decoded what was written before this call."""
        return self.until(parse_lsn(flush_wal(self.slot.database)))

    def until(self, end):
        """All that is sent until the server has decoded up to that position."""
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            match self.next_event(PING_INTERVAL):
                case Message() as message:
                    yield message
                    deadline = time.monotonic() + PATIENCE
                case Keepalive(wal_end) if wal_end >= end:
                    return
                case None:
                    self._send_status(wants_reply=True)  # which says how far the server has come
        raise TimeoutError("gave up waiting for the walsender")

    def messages(self, end=None):
        """Those messages as a list, or those up to a position. Format 3's must fit their schema."""
        messages = list(self.until(end) if end else self)
        if self._is_format_3 and self._decode:
            parse_records(message.data for message in messages)
        return messages

    def texts(self, end=None):
        return [message.data for message in self.messages(end)]

    def records(self):
        """Each line of those messages, parsed."""
        texts = [message.data for message in self]
        if self._is_format_3:
            return parse_records(texts)
        return [json.loads(line) for text in texts for line in text.split("\n")]

    def next_message(self):
        """Waits for one message, and sends nothing that the server did not ask for."""
        return next(self.until_error())

    def until_error(self):
        """Every message, for as long as the stream lasts."""
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            if isinstance(event := self.next_event(), Message):
                yield event
                deadline = time.monotonic() + PATIENCE
        raise TimeoutError("gave up waiting for a message")

    def next_event(self, timeout=PATIENCE):
        """A Message or a Keepalive, or None if neither comes in time. Pings are answered."""
        while packet := self.connection.receive(timeout):
            kind, body = packet
            if kind == b"d" and body.startswith(b"w"):
                data = body[WAL_DATA.size :]
                return Message(
                    WAL_DATA.unpack_from(body)[1], data.decode() if self._decode else data
                )
            if kind == b"d":
                _, wal_end, _, reply_requested = KEEPALIVE.unpack(body)
                if reply_requested:
                    self._send_status()
                return Keepalive(wal_end, reply_requested)
            if kind != b"S":  # which reports a setting's new value
                raise ConnectionError(f"the stream ended with the packet {packet}")
        return None

    def acknowledge(self, lsn, wait=True):
        self._acknowledged = lsn
        self._send_status()
        if wait:
            self.slot.wait_until(f"confirmed_flush_lsn - '0/0' >= {lsn:d}")

    def stop(self):
        """Ends the stream in order. The slot is then free, and the connection takes commands."""
        self.connection.send(b"c")
        self.connection.finish()

    def _send_status(self, wants_reply=False):
        # If the server has gone, the next read says why.
        with contextlib.suppress(ConnectionError):
            self.connection.send(b"d", STATUS.pack(b"r", *[self._acknowledged] * 3, 0, wants_reply))


def error_in_stream(slot, **options):
    """The fields of the error that must end a run, as it starts or later."""

    def read_all():
        with walsender(slot.database) as connection:
            Stream(slot, connection=connection, **options).messages()

    return error_of(read_all)  # the server has let go of the slot by then
