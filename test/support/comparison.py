"""Two plugins that read the same changes, and all that each has to say about them."""

import itertools
import os
from typing import NamedTuple

import psycopg2

from support.libraries import OURS
from support.lsn import lsn_text, parse_lsn
from support.quoting import literal
from support.stream import Message, Stream, flush_wal, walsender
from support.wire import Connection, Diagnostic

SQL, REPLICATION = "SQL", "replication"


class Request(NamedTuple):
    """What a reader asks for."""

    options: list[tuple[str, str | None]]
    interface: str = SQL
    settings: str = "RESET ALL"  # SET statements


class Outcome(NamedTuple):
    messages: list[Message]  # in SQL there are none if there is an error
    warnings: list[Diagnostic]
    error: Diagnostic | None
    xids: list[int]  # of each message; only SQL gives them


def read(slot, request, end=None):
    """Peeks through a new connection, so that no plugin meets what another left in a cache.

    Bytes that are not UTF-8 come as surrogates, as with Python's "surrogateescape".
    """
    database = slot.database
    end = end or parse_lsn(flush_wal(database))
    is_sql = request.interface == SQL
    messages, xids, error = [], [], None
    with Connection(database.cluster, database.name) if is_sql else walsender(database) as reader:
        reader.run(request.settings)
        try:
            if is_sql:
                for lsn, xid, data in reader.run(peek_statement(slot, request.options)):
                    messages.append((parse_lsn(lsn.decode()), data))
                    xids.append(int(xid))
            else:
                with Stream(slot, request.options, connection=reader, decode=False) as stream:
                    for message in stream.until(end):
                        messages.append(message)
                    stream.stop()
        except psycopg2.Error as failure:
            if not failure.pgcode:
                raise  # the connection was lost
            error = failure.diag
    messages = [Message(lsn, data.decode(errors="surrogateescape")) for lsn, data in messages]
    return Outcome(messages, reader.notices, error, xids)


def peek_statement(slot, options):
    words = ", ".join(map(literal, itertools.chain(*options)))
    return (
        f"SELECT lsn, xid, data FROM pg_catalog.pg_logical_slot_peek_changes({literal(slot.name)},"
        f" NULL, NULL, VARIADIC ARRAY[{words}]::text[])"
    )


class Comparison:
    """A slot of ours and one of another plugin's, which see the same changes from now on."""

    def __init__(self, database, other_plugin, two_phase=False):
        self.database = database
        self.ours, self.theirs = (
            self._create_slot(plugin, two_phase) for plugin in (OURS, other_plugin)
        )

    def read(self, request):
        """Our Outcome and theirs."""
        end = parse_lsn(flush_wal(self.database))
        return read(self.ours, request, end), read(self.theirs, request, end)

    def _create_slot(self, plugin, two_phase):
        with self.database.cluster.connect(self.database.name) as session:
            return self.database.create_slot(plugin, two_phase, session)


def assert_same(ours, theirs, context):
    """Fails with the first place where two lists part, since their items can be very long."""
    for index, pair in enumerate(itertools.zip_longest(ours, theirs)):
        if pair[0] != pair[1]:
            texts = [describe(item) for item in pair]
            position = len(os.path.commonprefix(texts))
            our_text, their_text = (excerpt(text, position) for text in texts)
            raise AssertionError(
                f"{context}\nat item {index}\nours:   {our_text}\ntheirs: {their_text}"
            )


def describe(item):
    if isinstance(item, Message):
        return f"{lsn_text(item.lsn)} {item.data!r}"
    return "nothing more" if item is None else repr(item)


def excerpt(text, position, reach=200):
    """The text around a position, and its start, which says what it is about."""
    if position <= 2 * reach:
        return text[: position + reach]
    return f"{text[:reach]} [...] {text[position - reach : position + reach]}"
