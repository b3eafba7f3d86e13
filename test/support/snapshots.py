"""The SQL functions of the extension. Options are as for option_pairs."""

import itertools
import json
from typing import NamedTuple

from support.database import format_of, option_pairs
from support.format3_schema import parse_records


def words(pairs=(), /, **options):
    """Options as the array that the functions take."""
    return list(itertools.chain(*option_pairs(pairs, **options)))


def snapshot_messages(session, table, pairs=(), /, **options):
    """The text of each message. Format 3's records are checked against their schema."""
    pairs = option_pairs(pairs, **options)
    messages = session.column(
        "SELECT wal2json_snapshot(%s, VARIADIC %s::text[])", table, words(pairs)
    )
    if format_of(pairs) == "3":
        parse_records(messages)
    return messages


class Snapshot(NamedTuple):
    """A snapshot in format 3."""

    start: dict
    body: list
    stop: dict

    @property
    def token(self):
        return self.start["token"]

    @property
    def rows(self):
        return [record["new"] for record in self.body if record["action"] == "I"]


def take_snapshot(session, table, pairs=(), /, **options):
    messages = snapshot_messages(session, table, pairs, **{"format_version": 3, **options})
    start, *body, stop = (json.loads(line) for text in messages for line in text.split("\n"))
    snapshot = Snapshot(start, body, stop)
    assert (start["action"], stop["action"]) == ("snapshot_start", "snapshot_stop")
    assert stop["rows"] == len(snapshot.rows)
    return snapshot


def with_extension(database):
    database.run("CREATE EXTENSION wal2json")
    return database
