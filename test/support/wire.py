"""The server's wire protocol, for what psycopg2 keeps to itself.

That driver hides keepalives, acknowledges some of them unasked, cannot end a stream in order, and
flattens a warning into one string. This connection does only what it is told, and shows all that
comes. It needs no more than a throwaway cluster does: a Unix socket, and no password.
"""

import select
import socket
import struct
import time
from typing import NamedTuple

import psycopg2.errors

from support.wait import PATIENCE

PROTOCOL_3 = 3 << 16
HEADER = struct.Struct("!cI")  # a packet's kind, and its length without the kind


class Diagnostic(NamedTuple):
    """An error or a warning, under psycopg2's names. A field that was not sent is empty."""

    severity: str
    sqlstate: str
    message_primary: str
    message_detail: str = ""
    message_hint: str = ""
    context: str = ""

    @classmethod
    def parse(cls, body):
        fields = {field[:1]: field[1:] for field in body.decode(errors="replace").split("\0")}
        return cls(*(fields.get(code, "") for code in "VCMDHW"))

    def as_error(self):
        """The exception that psycopg2 would raise, so that a test catches both alike."""
        kind = psycopg2.errors.lookup(self.sqlstate)
        # Its own attributes are read-only, so a subclass overrides them.
        kind = type(kind.__name__, (kind,), {"diag": self, "pgcode": self.sqlstate})
        return kind("\n".join(filter(None, self[2:])))


class Connection:
    """Keywords are settings for the session. Warnings and notices collect in `notices`."""

    def __init__(self, cluster, database="postgres", **settings):
        self.notices = []
        self._received = bytearray()
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.connect(f"{cluster.folder}/.s.PGSQL.{cluster.port}")
        pairs = {"user": "postgres", "database": database, **settings}.items()
        body = "".join(f"{name}\0{value}\0" for name, value in pairs).encode() + b"\0"
        self._socket.sendall(struct.pack("!II", 8 + len(body), PROTOCOL_3) + body)
        self.finish()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        """Hangs up with no goodbye."""
        self._socket.close()

    def run(self, sql):
        """Runs statements, and returns their rows. Each value is bytes, or None."""
        self.send(b"Q", sql.encode() + b"\0")
        return self.finish()

    def finish(self):
        """The rows that come until the server is ready for a command or has begun to stream."""
        rows = []
        while True:
            match self.receive():
                case b"D", body:
                    rows.append(parse_row(body))
                case b"K", body:
                    self.pid = int.from_bytes(body[:4])
                case b"Z" | b"W", _:
                    return rows
                case None:
                    raise TimeoutError("gave up waiting for the server")

    def send(self, kind, body=b""):
        self._socket.sendall(HEADER.pack(kind, 4 + len(body)) + body)

    def receive(self, timeout=PATIENCE):
        """The next packet's kind and body, or None if none comes in time. An error is raised."""
        while packet := self._next_packet(time.monotonic() + timeout):
            kind, body = packet
            if kind == b"E":
                self._raise(Diagnostic.parse(body))
            if kind != b"N":
                return packet
            self.notices.append(Diagnostic.parse(body))
        return None

    def _raise(self, diagnostic):
        if diagnostic.severity == "ERROR":  # anything worse ends the connection
            self.finish()
        raise diagnostic.as_error()

    def _next_packet(self, deadline):
        if not self._fill(HEADER.size, deadline):
            return None
        kind, length = HEADER.unpack_from(self._received)
        if not self._fill(1 + length, deadline):
            return None
        body = bytes(memoryview(self._received)[HEADER.size : 1 + length])
        del self._received[: 1 + length]
        return kind, body

    def _fill(self, size, deadline):
        while len(self._received) < size:
            if not select.select([self._socket], [], [], max(0, deadline - time.monotonic()))[0]:
                return False
            try:
                more = self._socket.recv(1 << 18)
            except ConnectionResetError:
                more = b""
            if not more:
                raise psycopg2.OperationalError("the server closed the connection unexpectedly")
            self._received += more
        return True


def parse_row(body):
    values, position = [], 2  # after the number of columns
    while position < len(body):
        (length,) = struct.unpack_from("!i", body, position)
        position += 4
        values.append(None if length < 0 else body[position : position + length])
        position += max(length, 0)
    return tuple(values)
