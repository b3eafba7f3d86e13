"""The wal2json command from one slot into a directory."""

import collections
import json
import re

from support.command import Running, finished_files, lines_in, records_in, wal2json
from support.database import Slot
from support.mirror import Mirror

PERMANENT, USAGE, TRANSIENT = 1, 2, 3

TREE = """
    CREATE TABLE tree (id int, part int, PRIMARY KEY (id, part)) PARTITION BY LIST (part);
    CREATE TABLE tree_1 PARTITION OF tree FOR VALUES IN (1);
    CREATE TABLE tree_2 PARTITION OF tree FOR VALUES IN (2);
    INSERT INTO tree VALUES (1, 1), (2, 2)"""


class Pipe:
    """The slot s, from a database with one row in the table t, to a directory."""

    def __init__(self, db, path):
        self.db, self.path, self.slot = db, path, Slot(db, "s")
        self.state = path / ".wal2json/state.json"
        db.run("CREATE EXTENSION wal2json; CREATE TABLE t (id int PRIMARY KEY, body text)")
        db.run("INSERT INTO t VALUES (1)")

    def arguments(self, *more):
        return "stream", "-d", self.db.dsn, "-S", "s", "--create", "--to", self.path, *more

    def run(self, *more, **how):
        """Gives its messages. The keywords are those of wal2json()."""
        return wal2json(*self.arguments("--until=now", *more), **how).stderr

    def start(self, *more, **how):
        return Running(*self.arguments(*more), **how)

    def copies(self, *more):
        """What a run with --snapshot copies, sorted."""
        return sorted(
            re.findall(r"^wal2json: copied ([^ :]+)", self.run("--snapshot", *more), re.M)
        )

    def recopy(self, table):
        wal2json("recopy", "-d", self.db.dsn, "--to", self.path, table)

    def ids(self):
        return [each["new"]["id"] for each in records_in(self.path) if each["action"] == "I"]

    def assert_equal(self, **options):
        mirror = Mirror(self.db.session, **options)
        mirror.read_directory(self.path)
        assert mirror.differences() == []
        return mirror

    def wait_until_blocked(self, run):
        blocked = "SELECT FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND query ~ 'COPY'"
        run.wait_until("a copy to wait", lambda: self.db.run(blocked))

    def text(self):
        return "".join(file.read_text() for file in finished_files(self.path))

    def changes(self):
        """In format 1 or 2: the action, the table and the values or content of each change."""
        lines = [line for file in finished_files(self.path) for line in lines_in(file)]
        return [change for line in lines for change in changes_in(json.loads(line))]

    def tables(self):
        """In format 1 or 2: the ids in each table, as a consumer that goes by names has them."""
        tables, names = collections.defaultdict(list), {}
        for action, table, content in self.changes():
            if action == "I":
                tables[table].append(content[0])
            elif action == "T":
                tables.pop(table, None)
            elif action == "M" and content.startswith("{"):
                record = json.loads(content)
                rows = tables.pop(names.get(record["oid"]), [])
                names[record["oid"]] = record["table"]
                tables[record["table"]] += rows
                if record["action"] == "gone":
                    del tables[names.pop(record["oid"])]
        return {table: sorted(ids) for table, ids in tables.items() if ids}

    def status(self, *more):
        """Each table's object in `status --json`, by its name."""
        found = wal2json("status", "-d", self.db.dsn, "--to", self.path, "--json", *more).stdout
        return {table["table"]: table for table in json.loads(found)[0]["tables"]}


def changes_in(record):
    if "change" not in record:
        values = [column["value"] for column in record.get("columns", [])]
        return [(record["action"], record.get("table"), record.get("content", values))]
    return [
        (each["kind"][0].upper(), each.get("table"), each.get("content", each.get("columnvalues")))
        for each in record["change"]
    ]
