"""The ways in which consumers apply Debezium's events. Each must end with the same rows."""

import base64
import collections
import json
import re
from decimal import Decimal

from support.command import option_flags, wal2json
from support.snapshots import words

UNAVAILABLE = "__debezium_unavailable_value"


def payload_of(document):
    return document["payload"] if document and "schema" in document else document


def table_of(event):
    return f"{event['source']['schema']}.{event['source']['table']}"


def text_of(row):
    """A field that is null counts for no more than one that is missing."""
    return json.dumps({k: v for k, v in row.items() if v is not None}, sort_keys=True, default=str)


def value_of_key(key):
    """As a database compares it, whatever the type that it was sent in."""
    fields = {field["field"]: field for field in key.get("schema", {}).get("fields", [])}
    values = []
    for name, value in payload_of(key).items():
        if scale := fields.get(name, {}).get("parameters", {}).get("scale"):
            unscaled = int.from_bytes(base64.b64decode(value), signed=True)
            value = Decimal(unscaled).scaleb(-int(scale))
        is_number = str(value).replace(".", "", 1).isdigit()
        values.append((name, Decimal(value) if is_number else json.dumps(value, default=str)))
    return tuple(sorted(values))


def source_rows(db, format, **options):
    """Each table's rows, from a new copy. The command takes no pins, so the plugin's list says
    which tables and columns the options leave in."""
    listed = "SELECT schema || '.' || name, columns FROM wal2json_tables(VARIADIC %s::text[])"
    columns = dict(db.run(listed, words(format_version=3, **options)))
    wider = {name: options[name] for name in options if not re.match("filter|withheld", name)}
    where = "stream", "-d", db.dsn, "--slot=expected", f"--format={format}"
    flags = "--create", "--snapshot", "--until=now", *option_flags(**wider)
    output = wal2json(*where, *flags).stdout
    wal2json("drop", *where[1:])
    rows = collections.defaultdict(collections.Counter)
    for line in output.splitlines():
        event = payload_of(json.loads(line, parse_float=Decimal))
        if (table := table_of(event)) in columns:
            rows[table][text_of({name: event["after"][name] for name in columns[table]})] += 1
    return dict(rows)


def rows_by_key(messages, identity):
    """Keeps each key's latest row. `identity` makes the key from a message that has one."""
    rows = {}
    for message in messages:
        event = payload_of(message.record)
        if event and event["op"] == "t":
            rows = {key: row for key, row in rows.items() if key[0] != message.topic}
        if message.key is None or message.topic == "message":
            continue
        key = message.topic, identity(message.key)
        _, old = rows.pop(key, (None, {}))
        if event and (new := event["after"]):
            kept = {name: old[name] for name in old if UNAVAILABLE in str(new.get(name))}
            rows[key] = table_of(event), new | kept
    tables = collections.defaultdict(collections.Counter)
    for table, row in rows.values():
        tables[table][text_of(row)] += 1
    return dict(tables)


def rows_by_count(events):
    """As Flink does. Each `before` must be a row that it has."""
    tables = collections.defaultdict(collections.Counter)
    for event in filter(None, map(payload_of, events)):
        if event["op"] == "t":
            tables.pop(table_of(event), None)
        for row, change in (event.get("before"), -1), (event.get("after"), 1):
            if row is not None:
                tables[table_of(event)][text_of(row)] += change
                assert tables[table_of(event)][text_of(row)] >= 0, f"{row} was never added"
    counted = {name: {row: n for row, n in rows.items() if n} for name, rows in tables.items()}
    return {name: collections.Counter(rows) for name, rows in counted.items() if rows}


def keyed_consumers(messages):
    """The rows of one that goes by a key's bytes, and of those that go by its value. The partitions
    have no order, so these take each in turn as the last."""
    yield rows_by_key(messages, str)
    for last in {message.partition for message in messages}:
        ordered = sorted(messages, key=lambda message, last=last: message.partition == last)
        yield rows_by_key(ordered, lambda key: value_of_key(json.loads(key)))
