"""A second database as the destination of the command's random story."""

import collections
import json

from soak.command import CurrentRows
from support.command import wal2json
from support.database import option_pairs
from support.migrations import COMPUTES
from support.move import IS_POPULATED, SAME_TEXT, uri_of

SELECTED = """SELECT DISTINCT format('%%I.%%I', schema, name) FROM wal2json_tables(VARIADIC %s)"""

# In the source, a table's rows are those of its leaves that are sent under its name.
LEAVES = """SELECT relation::text, (SELECT string_agg(quote_ident(c), ',' ORDER BY c)
                                    FROM unnest(columns) c), coalesce(row_filter, 'true')
    FROM wal2json_tables(VARIADIC %s) WHERE format('%%I.%%I', schema, name) = %s"""


class SecondDatabase(CurrentRows):
    traits = frozenset({COMPUTES})

    def __init__(self, target):
        self.target = target
        self.faults = [self.target_killed]
        self.where = []

    def flags(self):
        return ["--to", uri_of(self.target)]

    def target_killed(self, _story):
        self.target.cluster.kill()
        self.target.cluster.start()
        self.target.reconnect()

    def run_to_end(self, arguments):
        """A table that has just been copied waits for the next start if it is set aside."""
        self.where = arguments[1:7]
        first = wal2json(*arguments, status=None)
        if first.returncode == 0:
            return first.stderr
        assert "A new copy is tried by itself" in first.stderr, first.stderr
        return first.stderr + super().run_to_end(arguments)

    def state(self):
        return dict(self.target.run("SELECT name, value FROM wal2json.state"))

    def check(self, database, options):
        """Compares the rows by itself, and has `verify` agree."""
        words = [word for pair in option_pairs(**options) for word in pair]
        words += ["format-version", "3"]
        counts = collections.Counter()
        for table in database.column(SELECTED, words):
            expected = []
            for leaf, columns, condition in database.run(LEAVES, words, table):
                row = f"{SAME_TEXT}; SELECT ROW({columns or ''})::text FROM"
                leaf_name = database.value(
                    "SELECT (pg_identify_object(1259, %s::regclass, 0)).identity", leaf
                )
                if database.value(IS_POPULATED, leaf_name):
                    expected += database.column(f"{row} ONLY {leaf_name} WHERE {condition}")
            is_parent = self.target.value(
                "SELECT relkind = 'p' FROM pg_class WHERE oid = %s::regclass", table
            )
            found = self.target.column(f"{row} {'' if is_parent else 'ONLY'} {table}")
            assert sorted(found) == sorted(expected), f"{table}: {set(found) ^ set(expected)}"
            counts["rows"] += len(found)
        verdict = wal2json("verify", *self.where, "--json", status=None)
        assert verdict.returncode == 0, verdict.stdout + verdict.stderr
        counts["tables"] += len(json.loads(verdict.stdout)["tables"])
        return [], counts
