"""What the tests of include-schema-changes and schema-messages share."""

import json

PREFIX = "wal2json.schema"

TABLE = """CREATE TABLE t (id int PRIMARY KEY, v varchar(9));
           INSERT INTO t VALUES (1, 'a'), (2, 'b')"""
TREE = """CREATE TABLE p (id int PRIMARY KEY, v int) PARTITION BY LIST (id);
          CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1);
          CREATE TABLE p2 PARTITION OF p FOR VALUES IN (2);
          CREATE TABLE p3 PARTITION OF p FOR VALUES IN (3);
          INSERT INTO p VALUES (1, 1), (2, 2)"""


def summary(records):
    """Such as "R t, stale attached t/leaf". B and C are left out."""

    def words(record):
        tables = "+".join(each.get("table", "") for each in record.get("tables", [record]))
        partition = f"/{record['partition']['table']}" if "partition" in record else ""
        return " ".join(filter(None, [record["action"], record.get("reason"), tables + partition]))

    return ", ".join(words(record) for record in records if record["action"] not in ("B", "C"))


def changes_in(records):
    """Those of either format, each with format 2's `action`. B and C are left out."""
    changes = []
    for record in records:
        if "change" in record:
            changes += [{"action": each["kind"][0].upper()} | each for each in record["change"]]
        elif record["action"] not in ("B", "C"):
            changes.append(record)
    return changes


def notice_in(change):
    """The record that a schema message holds, or None for any other change."""
    if change.get("prefix") != PREFIX:
        return None
    assert change["transactional"]
    return json.loads(change["content"])
