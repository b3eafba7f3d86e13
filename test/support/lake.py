"""The wal2json command into Delta tables, and a comparison that does not rest on its own code."""

import collections
import datetime
import json
import os
import re
from pathlib import Path

from support.command import Running, wal2json
from support.database import option_pairs
from support.move import IS_POPULATED, SAME_TEXT
from support.quoting import identifier

LEAVES = """SELECT schema, name, (pg_identify_object(1259, relation, 0)).identity, columns,
    coalesce(row_filter, 'true') FROM wal2json_tables(VARIADIC %s)"""

COLUMNS = """SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute
    WHERE attrelid = format('%%I.%%I', %s::text, %s::text)::regclass AND attname = ANY (%s)
    ORDER BY attnum"""


def folder_of(schema, table):
    def safe(name):
        if name == "_delta_log":
            return ".5fdelta_log"
        return re.sub(r"[^\w\x80-\U0010ffff-]", lambda found: f".{ord(found[0]):02x}", name)

    return f"{safe(schema)}/{safe(table)}"


def as_input(value):
    """A text that PostgreSQL reads as that value of a reader's."""

    def quoted(item):
        return '"' + re.sub(r'(["\\])', r"\\\1", as_input(item)) + '"'

    match value:
        case None | str():
            return value
        case bytes():
            return "\\x" + value.hex()
        case list():
            return "{" + ",".join("NULL" if item is None else quoted(item) for item in value) + "}"
        case dict():
            return (
                "("
                + ",".join("" if item is None else quoted(item) for item in value.values())
                + ")"
            )
        case datetime.date():
            return value.isoformat()
    return str(value)


def read_back(database, rows, columns):
    """Has the server print a reader's rows. Their first columns must be those of the source."""
    if not columns or not rows:
        return ["()"] * len(rows)
    shown = list(rows[0])[: len(columns)]
    assert all(each.startswith(name) for each, (name, _) in zip(shown, columns, strict=True)), shown
    assert all(name.endswith("__text") for name in list(rows[0])[len(columns) :]), list(rows[0])
    inputs = [[row.get(f"{name}__text") or as_input(row[name]) for name in shown] for row in rows]
    casts = ", ".join(
        f"(r->>{n})::{type.replace('%', '%%')}" for n, (_, type) in enumerate(columns)
    )
    query = f"{SAME_TEXT}; SELECT ROW({casts})::text FROM json_array_elements(%s) r"
    return database.column(query, json.dumps(inputs))


def blurred(value):
    """ClickHouse has no NULL for an array or a struct, and no types for bytes or local times."""
    match value:
        case list() | dict():
            items = tuple(map(blurred, value.values() if isinstance(value, dict) else value))
            return items if any(item is not None for item in items) else None
        case datetime.datetime():
            return value.replace(tzinfo=None)
        case str():
            return value.encode()
        case float():
            return repr(value)
    return value


def assert_same(found, expected, what):
    has, wanted = collections.Counter(found), collections.Counter(expected)
    assert has == wanted, f"{what} has {has - wanted}"[:1000] + f" and lacks {wanted - has}"[:1000]


def source_tables(database, **options):
    """Each selected table's columns and rows, by its schema and name."""
    pairs = option_pairs(**{"partition_root": True, "format_version": 3} | options)
    tables = {}
    for *name, leaf, sent, condition in database.run(
        LEAVES, [word for pair in pairs for word in pair]
    ):
        columns = database.run(f"{SAME_TEXT}; {COLUMNS}", *name, sent)
        row = ", ".join(identifier(column) for column, _ in columns)
        _, rows = tables.setdefault(tuple(name), (columns, []))
        if database.value(IS_POPULATED, leaf):
            rows += database.column(
                f"{SAME_TEXT}; SELECT ROW({row})::text FROM ONLY {leaf} WHERE {condition}"
            )
    return tables


class Lake:
    """`place` is a folder or an address in S3. Each reader takes a table's, and gives its rows."""

    def __init__(self, database, place, readers=()):
        self.db, self.place, self.readers = database, str(place), readers
        self.always = []

    def flags(self):
        return "-d", self.db.dsn, "--slot", self.db.name, "--format=delta", "--to", self.place

    def arguments(self, *more):
        return "stream", *self.flags(), "--create", *self.always, *more

    def run(self, *more, **how):
        """Gives its messages. The keywords are those of wal2json()."""
        return wal2json(*self.arguments("--until=now", *more), **how).stderr

    def start(self, *more):
        return Running(*self.arguments("--file-age=50ms", *more))

    def follow(self, sql, *more):
        """Fails if an older table is copied again, or any has other rows than the source's."""
        self.db.run(sql)
        said = self.run(*more)
        assert said.count("copied") <= sql.count("CREATE TABLE") and "again" not in said, said
        self.assert_equal()
        return said

    def address(self, table, schema="public"):
        return f"{self.place}/{folder_of(schema, table)}"

    def path(self, table):
        return Path(self.address(table))

    def rows(self, table, schema="public"):
        return self.readers[0](self.address(table, schema))

    def commits(self, table):
        """The actions of each commit that the log has, by their kinds."""
        commits = []
        for file in sorted(self.path(table).glob("_delta_log/*.json")):
            commits.append(collections.defaultdict(list))
            for line in file.read_text().splitlines():
                ((kind, body),) = json.loads(line).items()
                commits[-1][kind].append(body)
        return commits

    def features(self, table):
        protocols = [each for commit in self.commits(table) for each in commit["protocol"]]
        return sorted(protocols[-1].get("readerFeatures", []))

    def verify(self, *more, **how):
        return json.loads(wal2json("verify", *self.flags(), "--json", *more, **how).stdout)

    def status(self):
        found = wal2json("status", *self.flags(), "--json").stdout
        return {table["table"]: table for table in json.loads(found)[0]["tables"]}

    def compare(self, **options):
        """Gives how many rows it has compared."""
        tables = source_tables(self.db, **options)
        for (schema, table), (columns, expected) in tables.items():
            rows, *others = (read(self.address(table, schema)) for read in self.readers)
            assert_same(read_back(self.db, rows, columns), expected, table)
            for found in others:
                assert_same(
                    map(blurred, found), map(blurred, rows), f"{table} by the second reader"
                )
        wanted = {folder_of(*name) for name in tables}
        for log in {file.parent for file in Path(self.place).glob("*/*/_delta_log/[0-9]*")}:
            folder = os.path.relpath(log.parent, self.place)
            assert folder in wanted or not self.readers[0](
                str(log.parent)
            ), f"{folder} is left over"
        return sum(len(rows) for _, rows in tables.values())

    def assert_equal(self, **options):
        """Both by the readers and by `verify`."""
        self.compare(**options)
        verdict = self.verify(status=None)
        assert verdict["equal"], verdict
