"""One table as a strict consumer has it, from any of the command's formats.

Its rows have a unique `id`. A repeated insert, or a change to a row that it lacks, is a fault.
"""

import collections
import json

from support.command import finished_files, lines_in

FORMATS = "3", "2", "1", "debezium-plain"
UNAVAILABLE = "__debezium_unavailable_value"


def of_columns(columns):
    return {column["name"]: column["value"] for column in columns or []}


def of_message(message):
    notice = json.loads(message["content"]) if message["prefix"] == "wal2json.schema" else {}
    if message["prefix"] == "wal2json.snapshot":
        return "start", None, None, None
    return notice.get("action"), notice.get("table"), None, None


def of_element(element):
    """Of format 1."""
    if element["kind"] == "message":
        return of_message(element)
    old = element.get("oldkeys", {})
    old = dict(zip(old.get("keynames", []), old.get("keyvalues", []), strict=True))
    new = dict(zip(element.get("columnnames", []), element.get("columnvalues", []), strict=True))
    return element["kind"][0].upper(), element["table"], old, new


def events_in(record, format):
    """Each is an action, a table, an old row and a new row."""
    if format == "1":
        return [of_element(element) for element in record["change"]]
    if format == "debezium-plain":
        new = {
            name: value for name, value in (record["after"] or {}).items() if value != UNAVAILABLE
        }
        action = {"c": "I", "r": "I"}.get(record["op"], record["op"].upper())
        return [(action, record["source"]["table"], record["before"] or new, new)]
    action, table = record["action"], record.get("table")
    if format == "2":
        rows = of_columns(record.get("identity")), of_columns(record.get("columns"))
        return [of_message(record) if action == "M" else (action, table, *rows)]
    if action == "T":
        return [("T", each["table"], None, None) for each in record["tables"]]
    if action == "snapshot_start":
        return [("start", table, None, None), ("T", table, None, None)]
    return [(action, table, record.get("key") or record.get("old"), record.get("new"))]


class StrictTable:
    def __init__(self, name, format):
        self.name, self.format = name, format
        self.rows = {}  # by id
        self.counts = collections.Counter()
        self.is_stale = False

    def read_directory(self, directory):
        """Takes the finished files away."""
        for file in finished_files(directory):
            for line in lines_in(file):
                for action, table, old, new in events_in(json.loads(line), self.format):
                    if table in (self.name, None):
                        self._apply(action, old, new)
            file.unlink()
        return self

    def _apply(self, action, old, new):
        self.counts[action] += 1
        self.is_stale = (self.is_stale or action == "stale") and action != "start"
        if action == "T":
            self.rows.clear()
        if self.is_stale or action not in ("I", "U", "D"):
            return
        assert action == "I" or old["id"] in self.rows, f"{action} of the missing row {old['id']}"
        row = self.rows.pop(old["id"]) if action != "I" else {}
        if action != "D":
            assert new["id"] not in self.rows, f"row {new['id']} has come twice"
            self.rows[new["id"]] = row | new

    def assert_equal(self, db, columns=("id", "n", "body")):
        source = db.run(f"SELECT {', '.join(columns)} FROM {self.name}")
        ours = {tuple(row.get(name) for name in columns) for row in self.rows.values()}
        differing = [str(row)[:60] for row in ours ^ set(source)]
        assert not self.is_stale
        assert not differing, sorted(differing)[:10]
