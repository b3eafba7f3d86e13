"""A consumer of format 2 with schema-messages, which can stand in for a ModelConsumer.

It reads only the stream, and takes a snapshot only of a table that it was told is stale.
"""

import collections
import json

from support.model_consumer import CANNOT_COPY, name_in
from support.schema_records import notice_in
from support.snapshots import snapshot_messages, words

OPTIONS = {"format_version": 2, "schema_messages": True, "include_xids": True}


def values_in(record, field):
    return {column["name"]: column["value"] for column in record.get(field, [])}


def contents(rows):
    """A column that a row lacks is NULL."""
    filled = ({name: value for name, value in row.items() if value is not None} for row in rows)
    return collections.Counter(json.dumps(row, sort_keys=True) for row in filled)


class MessageConsumer:
    """`session` takes the snapshots. Options are as for option_pairs."""

    def __init__(self, session, **options):
        self.session = session
        self.options = OPTIONS | options
        self.counts = collections.Counter()
        self._rows = {}  # by OID; None while it is stale
        self._oids = {}  # by name
        self._names = {}  # by OID
        self._tokens = []

    def read(self, slot, **limits):
        """One run. Gives its records."""
        tokens = [("after-snapshot", token) for token in self._tokens]
        rows = slot.rows(tokens, consume=True, session=self.session, **self.options, **limits)
        records = [json.loads(row.data) for row in rows]
        for record in records:
            try:
                self._apply(notice_in(record) or record)
            except KeyError as error:
                raise AssertionError(f"cannot apply {record}: {error!r}") from error
        return records

    def _apply(self, record):
        self.counts[f"{record['action']} {record.get('reason', '')}".strip()] += 1
        match record["action"]:
            case "R":
                self._oids[name_in(record)] = record["oid"]
                self._names[record["oid"]] = name_in(record)
                self._rows.setdefault(record["oid"], [])
            case "gone":
                self._rows.pop(record["oid"], None)
                self._names.pop(record["oid"], None)
            case "stale":
                assert record["oid"] in self._rows, f"no R came before {record}"
                self._rows[record["oid"]] = None
            case "T" if not self._is_current(name_in(record)):
                pass  # it is a partition's, and has its `stale`
            case "I" | "U" | "D" | "T":
                if (rows := self._rows[self._oids[name_in(record)]]) is not None:
                    self._change(rows, record)

    def _is_current(self, name):
        return self._names.get(self._oids.get(name)) == name

    @staticmethod
    def _change(rows, record):
        """A change that finds no row shows in the end, unless its table is gone or stale."""
        row = {}
        if record["action"] == "T":
            rows.clear()
        if record["action"] in "UD":
            key = values_in(record, "identity").items()
            row = next((each for each in rows if all(each.get(k) == v for k, v in key)), None)
            if row is None:
                rows.append({"missed": record})
                return
            rows.remove(row)
        if record["action"] in "IU":
            rows.append(row | values_in(record, "columns"))

    def copy_stale_tables(self):
        """Says whether none is left."""
        for oid, rows in self._rows.items():
            if rows is None and (found := self._snapshot_of(oid)):
                token, self._rows[oid] = found
                self._tokens.append(token)
                self.counts["tables copied"] += 1
        return None not in self._rows.values()

    def copy_partition_again(self, root, partition):
        """It cannot: these formats do not say which rows are a partition's."""

    def _snapshot_of(self, oid):
        """Its token and rows, or None if the table's rows are not to be had under its name."""
        try:
            start, *inserts = map(
                json.loads, snapshot_messages(self.session, str(oid), **self.options)
            )
        except CANNOT_COPY:
            return None
        if self._sent_tables(within=oid).keys() - {oid}:
            return None
        return start["content"], [values_in(record, "columns") for record in inserts]

    def _sent_tables(self, within=None):
        """The name of each table that rows go under, by its OID."""
        rows = self.session.run(
            """SELECT format('%%I.%%I', schema, name)::regclass::oid, schema, name
               FROM wal2json_tables(VARIADIC %s::text[])
               WHERE coalesce(%s::oid IN (
                 SELECT relation UNION SELECT pg_partition_ancestors(relation)), true)""",
            words(**self.options),
            within,
        )
        return {oid: (schema, name) for oid, schema, name in rows}

    def catch_up(self, slot):
        """Reads all that there is, which takes a source with no open transaction."""
        self.read(slot)
        assert self.copy_stale_tables(), "a stale table can neither be copied nor is gone"

    def differences(self):
        """How the copy differs from a source that is at rest."""
        sent = self._sent_tables()
        found = [f"{oid} should be gone" for oid in self._rows.keys() - sent if self._rows[oid]]
        for oid, name in sent.items():
            if self._names.get(oid) != name:
                found.append(f"the copy lacks {oid} {name}")
                continue
            ours, theirs = contents(self._rows[oid]), contents(self._snapshot_of(oid)[1])
            if ours != theirs:
                extra, lacking = list(ours - theirs)[:3], list(theirs - ours)[:3]
                found.append(f"{oid} {name} has {extra} and lacks {lacking}")
        return found
