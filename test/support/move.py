"""The wal2json command from one database into a second, and a comparison of its own."""

import json
import re
from urllib.parse import quote

from support.command import Running, wal2json

SAME_TEXT = """SET LOCAL DateStyle = ISO; SET LOCAL extra_float_digits = 1;
    SET LOCAL TimeZone = UTC; SET LOCAL lc_monetary = 'C'; SET LOCAL search_path = '';
    SET LOCAL IntervalStyle = postgres"""

# A materialized view that is not cannot be read.
IS_POPULATED = "SELECT relispopulated FROM pg_class WHERE oid = %s::regclass"

# Columns are in the order of their names, as the target's may be in any.
TABLES = """
    SELECT oid::regclass::text, relkind, pg_get_partkeydef(oid), pg_get_expr(relpartbound, oid),
      ARRAY(SELECT concat_ws(' ', attname, format_type(atttypid, atttypmod), attnotnull,
                             attgenerated, attidentity, pg_get_expr(adbin, adrelid))
            FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
            WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attname),
      (SELECT pg_get_constraintdef(oid) FROM pg_constraint
       WHERE conrelid = c.oid AND contype = 'p'),
      (SELECT string_agg(quote_ident(attname), ',' ORDER BY attname) FROM pg_attribute
       WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped)
    FROM pg_class c WHERE relkind IN ('r', 'p') AND relpersistence = 'p' AND oid >= 16384
      AND relnamespace::regnamespace::text NOT IN ('wal2json', 'replicate')"""


def contents(database):
    """Each table's shape and rows, as exact text. A parent has those of its partitions."""
    found = {}
    for table, kind, *shape, columns in database.run(f"{SAME_TEXT}; {TABLES}"):
        only = "ONLY" * (kind == "r")
        query = f'SELECT ROW({columns or ""})::text COLLATE "C" FROM {only} {table} ORDER BY 1'
        found[table] = shape, database.column(f"{SAME_TEXT}; {query}")
    return found


def uri_of(database, user="postgres"):
    cluster = database.cluster
    host = quote(str(cluster.folder), safe="")
    return f"postgresql://{user}@{host}:{cluster.port}/{database.name}"


class Move:
    """The slot is named after the source, as tests share a cluster."""

    def __init__(self, source, target):
        self.source, self.target, self.slot = source, target, source.name
        self.to = uri_of(target)
        source.run("CREATE EXTENSION IF NOT EXISTS wal2json")

    def flags(self):
        return "-d", self.source.dsn, "--slot", self.slot, "--to", self.to

    def arguments(self, *more):
        return "stream", *self.flags(), "--create", "--snapshot", *more

    def run(self, *more, **how):
        """Gives its messages. The keywords are those of wal2json()."""
        return wal2json(*self.arguments("--until=now", *more), **how).stderr

    def copies(self, *more):
        return sorted(re.findall(r"^wal2json: copied (.+): \d+ row", self.run(*more), re.M))

    def start(self, *more):
        return Running(*self.arguments(*more))

    def in_both(self, sql):
        self.source.run(sql)
        self.target.run(sql)

    def wait_until(self, run, condition):
        """Takes SQL for the target."""
        run.wait_until(condition, lambda: self.target.run(f"SELECT WHERE {condition}"))

    def verify(self, *more, **how):
        """What `verify --json` says."""
        return json.loads(wal2json("verify", *self.flags(), "--json", *more, **how).stdout)

    def recopy(self, *tables):
        wal2json("recopy", *self.flags(), *tables)

    def status(self):
        """Each table's object in `status --json`, by its name."""
        found = wal2json("status", *self.flags(), "--json").stdout
        return {table["table"]: table for table in json.loads(found)[0]["tables"]}

    def assert_equal(self):
        """Both by this file's comparison and by `verify`. The target may have more tables."""
        ours, theirs = contents(self.source), contents(self.target)
        for table, content in ours.items():
            assert theirs.get(table) == content, table
        verdict = self.verify(status=None)
        assert verdict["equal"], verdict
        return sorted(theirs.keys() - ours.keys())
