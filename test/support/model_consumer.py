"""A consumer of format 3's schema changes that keeps its copy in memory, by the documented rules.

It reads only the stream, and unless asked takes a snapshot only of a table that it was told is
stale. A change that does not fit its copy fails by the end of its transaction.
"""

import collections
import itertools

import psycopg2.errors

from support.format3_schema import parse_records
from support.lsn import parse_lsn
from support.snapshots import snapshot_messages, words

# It follows a table that is renamed out of a filter.
BY_DEFAULT = {"format_version": 3, "guard_filtered_tables": False}
OPTIONS = BY_DEFAULT | {"include_schema_changes": True}

# A table that is no longer there, or no longer selected, will have its `gone`. One that is in use
# is tried again later.
CANNOT_COPY = (
    psycopg2.errors.UndefinedTable,
    psycopg2.errors.WrongObjectType,
    psycopg2.errors.ObjectNotInPrerequisiteState,
    psycopg2.errors.LockNotAvailable,
)


def name_in(record):
    return record["schema"], record["table"]


def definition_in(description):
    """An R record without what can change unannounced: its stamps, and the values of older rows."""
    columns = [
        {field: value for field, value in column.items() if not field.startswith("missing")}
        for column in description["columns"]
    ]
    fields = "schema", "table", "oid", "identity", "key", "pk", "partial"
    return {field: description.get(field) for field in fields} | {"columns": columns}


def with_new_fields(value, of_type):
    """A value as it is once its composites have all the fields that their types have now."""
    match of_type.get("typeinfo"), value:
        case {"base": base}, _:
            return with_new_fields(value, base)
        case {"element": element}, list():
            return [with_new_fields(x, of_type if isinstance(x, list) else element) for x in value]
        case {"fields": fields}, dict():
            return {each["name"]: with_new_fields(value.get(each["name"]), each) for each in fields}
    return value


class Copy:
    """One table. A row is a dict from a column's position to its value."""

    def __init__(self, description):
        self.description = None
        self.is_stale = False
        self.stale_partitions = {}  # by OID: the record
        self.missed = None  # a change of a row that it does not have
        self.is_pieced_together = False  # so such a change may come before its `stale`
        self.set_rows([])
        self.describe(description)

    def set_rows(self, rows):
        self.rows = {id(row): row for row in rows}
        self._indexes = {}  # by the positions that rows have been looked up by

    def describe(self, description):
        before, self.description = self.description, description
        columns = description["columns"]
        self.positions = {column["name"]: column["position"] for column in columns}
        if before and before["columns"] != columns:
            self.set_rows([self._fitted(row) for row in self.rows.values()])

    def _fitted(self, row):
        return {
            column["position"]: with_new_fields(
                row.get(column["position"], column.get("missing_text", column.get("missing"))),
                column,
            )
            for column in self.description["columns"]
        }

    def values_in(self, record, field):
        values = record.get(field, {}) | record.get(f"{field}_text", {})
        return {self.positions[name]: value for name, value in values.items()}

    def apply(self, record):
        row = {}
        if record["action"] in "UD":
            assert "key" in record or "old" in record, "no identity, and no stale before it"
            row = self._take(self.values_in(record, "key") or self.values_in(record, "old"))
            if row is None:
                self.missed = record
                return
        if record["action"] in "IU":
            self._add(row | self.values_in(record, "new"))

    def _add(self, row):
        assert len(row) == len(self.positions), "the row lacks a column"
        self.rows[id(row)] = row
        for positions, index in self._indexes.items():
            index[self._key(row, positions)].append(row)

    def _take(self, values):
        positions = tuple(values)
        if positions not in self._indexes:
            index = self._indexes[positions] = collections.defaultdict(list)
            for row in self.rows.values():
                index[self._key(row, positions)].append(row)
        found = self._indexes[positions][self._key(values, positions)]
        if not found:
            return None
        row = self.rows.pop(id(found[-1]))
        for positions, index in self._indexes.items():
            alike = index[self._key(row, positions)]
            alike[:] = [other for other in alike if other is not row]
        return row

    @staticmethod
    def _key(row, positions):
        return repr([row[position] for position in positions])  # so that 1.0 is not 1.00

    def contents(self):
        positions = self.positions.values()
        return collections.Counter(self._key(row, positions) for row in self.rows.values())


class ModelConsumer:
    """`session` takes the snapshots. Options are as for option_pairs.

    With `range_of`, it copies again only the partition that a `stale` names. That function takes a
    bound, and gives a column's name and its values there, or None if it cannot tell.
    """

    def __init__(self, session, range_of=lambda bound: None, base=OPTIONS, **options):
        self.session = session
        self.options = base | options
        self.range_of = range_of
        self.tables = {}  # by OID
        self.position = 0
        self.counts = collections.Counter()
        self._oids = {}  # by name
        self._changed = set()  # the OIDs that have had rows in this transaction
        self._snapshots = []  # the starts of those that the stream has yet to pass

    def read(self, slot, **limits):
        """One run. Gives its records."""
        tokens = [("after-snapshot", start["token"]) for start in self._snapshots]
        rows = slot.rows(tokens, consume=True, session=self.session, **self.options, **limits)
        records = parse_records(row.data for row in rows)
        self.apply(records)
        return records

    def apply(self, records):
        for record in records:
            try:
                self._apply(record)
            except (AssertionError, KeyError) as error:
                raise AssertionError(f"cannot apply {record}: {error!r}") from error

    def _apply(self, record):
        action = record["action"]
        self.counts[f"{action} {record.get('reason', '')}".strip()] += 1
        match action:
            case "R":
                self._oids[name_in(record)] = record["oid"]
                self.tables.setdefault(record["oid"], Copy(record)).describe(record)
            case "I" | "U" | "D":
                self._changed.add(oid := self._oids[name_in(record)])
                self._change(self.tables[oid], record)
            case "T":
                for table in record["tables"]:
                    if "root" not in table:  # a leaf's has its `stale`
                        self.tables[self._oids[name_in(table)]].set_rows([])
            case "gone":
                self.tables.pop(record["oid"], None)
            case "stale":
                self._note_stale(self.tables[record["oid"]], record)
            case "C":
                # A writer that outlasted its table's `gone` has an R, its changes, and another.
                while self._changed:
                    copy = self.tables.get(self._changed.pop())
                    if copy and not copy.is_pieced_together:
                        assert not copy.missed, f"the copy has no row for {copy.missed}"
                self.position = parse_lsn(record["nextlsn"])
                self._snapshots = [
                    start for start in self._snapshots if parse_lsn(start["until"]) >= self.position
                ]

    def _change(self, copy, record):
        if copy.is_stale:
            return
        ranges = [self.range_of(stale["bound"]) for stale in copy.stale_partitions.values()]
        row = record.get("new") or record.get("key") or record.get("old")
        if ranges and not (row and all(column in row for column, _ in ranges)):
            copy.is_stale = True
        elif not any(row[column] in values for column, values in ranges):
            copy.apply(record)

    def _note_stale(self, copy, record):
        partition = record.get("partition")
        if not (partition and record["bound"] and self.range_of(record["bound"])):
            copy.is_stale = True
        elif record["reason"] != "detached":
            copy.stale_partitions[partition["oid"]] = record
        elif any(start["oid"] == record["oid"] for start in self._snapshots):
            copy.is_stale = True  # the range may already hold the rows of a later partition
        else:
            copy.stale_partitions.pop(partition["oid"], None)
            self._clear_range(copy, record["bound"])

    def _clear_range(self, copy, bound):
        column, values = self.range_of(bound)
        position = copy.positions[column]
        copy.set_rows([row for row in copy.rows.values() if row[position] not in values])

    def copy_stale_tables(self):
        """Says whether none is left."""
        for oid, copy in self.tables.items():
            for partition in list(copy.stale_partitions):
                copy.is_stale = copy.is_stale or not self._copy_partition(copy, partition)
            if copy.is_stale and (found := self._snapshot_of(oid)):
                start, self.tables[oid] = found
                self._snapshots.append(start)
                self.counts["tables copied"] += 1
        return not any(copy.is_stale for copy in self.tables.values())

    def _copy_partition(self, copy, partition):
        stale = copy.stale_partitions.pop(partition)
        start, fresh = self._snapshot_of(stale["oid"], partition) or ({}, None)
        if not fresh or start.get("bound") != stale["bound"]:
            return False
        if definition_in(fresh.description) != definition_in(copy.description):
            return False
        self._clear_range(copy, stale["bound"])
        self._add_partition(copy, start, fresh)
        return True

    def copy_partition_again(self, root, partition):
        """As a first copy that goes by partition does. It takes OIDs, and may decline."""
        copy = self.tables.get(root)
        start, fresh = self._snapshot_of(root, partition) or ({}, None)
        if not (copy and start.get("condition")):
            return
        if definition_in(fresh.description) == definition_in(copy.description):
            self._discard_partition(copy, start["condition"])
            self._add_partition(copy, start, fresh)

    def _discard_partition(self, copy, condition):
        """Every partitioned table of the tests is divided by `part` or `id`."""
        rows = list(copy.rows.values())
        keys = [[row[copy.positions[name]] for row in rows] for name in ("id", "part")]
        select = f"SELECT {condition} FROM unnest(%s::int[], %s::int[]) AS row(id, part)"
        try:
            inside = self.session.column(select, *keys)
        except psycopg2.Error:
            copy.is_stale = True  # the condition names a table that has been dropped since
        else:
            copy.set_rows([row for row, is_in in zip(rows, inside, strict=True) if not is_in])

    def _add_partition(self, copy, start, fresh):
        copy.set_rows([*copy.rows.values(), *fresh.rows.values()])
        copy.is_pieced_together = True
        self._snapshots.append(start)
        self.counts["partitions copied"] += 1

    def _snapshot_of(self, oid, partition=None):
        """Its start and its Copy, or None if the table's rows are not to be had under its name."""
        try:
            messages = snapshot_messages(self.session, str(partition or oid), **self.options)
        except CANNOT_COPY:
            return None
        start, description, *body, _ = parse_records(messages)
        if start["oid"] != oid or description["oid"] != oid or start.get("parts"):
            return None
        copy = Copy(description)
        for record in body:
            if record["action"] == "I":
                copy.apply(record)
        return start, copy

    def catch_up(self, slot):
        """Reads all that there is, which takes a source with no open transaction."""
        self.read(slot)
        assert self.copy_stale_tables(), "a stale table can neither be copied nor is gone"

    def differences(self):
        """How the copy differs from a source that is at rest."""
        sent = self.session.column(
            """SELECT DISTINCT format('%%I.%%I', schema, name)::regclass::oid
               FROM wal2json_tables(VARIADIC %s::text[])""",
            words(**self.options),
        )
        return list(itertools.chain(*map(self._differences_in, {*sent, *self.tables})))

    def _differences_in(self, oid):
        copy = self.tables.get(oid)
        _, source = self._snapshot_of(oid) or (None, None)
        if not source:
            # A parent whose rows go under other names cannot be copied, and has no rows.
            if not copy or copy.rows or self._parent_named(oid) != [name_in(copy.description)]:
                yield f"{oid} should be gone: {copy and copy.description}"
        elif not copy:
            if source.rows or "include_schema_changes" in self.options:
                yield f"the copy lacks {source.description}"
        elif copy.missed:
            yield f"no stale came, though the copy had no row for {copy.missed}"
        elif definition_in(copy.description) != definition_in(source.description):
            yield f"{copy.description} should be {source.description}"
        elif (ours := copy.contents()) != (theirs := source.contents()):
            extra, lacking = list(ours - theirs)[:3], list(theirs - ours)[:3]
            yield f"{oid} {name_in(copy.description)} has {extra} and lacks {lacking}"

    def _parent_named(self, oid):
        return self.session.run(
            """SELECT nspname, relname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
               WHERE c.oid = %s AND relkind = 'p'""",
            oid,
        )
