"""Random DDL of every kind that include-schema-changes follows, and rows to go between.

Every table has the columns `id` and `part`. Partitions are by list of `part`, with or without a
default, and below that by hash of `id`. The server refuses some of the statements, as it would a
person's.
"""

import collections
import itertools
import re
from typing import NamedTuple

from support.cluster import server_major

PARTS = 4
MOST_TABLES = 14
PUBLICATION = "migrated"

# What the setting must have for a statement to be a reason for `stale`.
ROOTS, LISTS, PUBLICATIONS = "roots", "lists", "publications"

# Its reader gets no materialized views, and before 18 no generated columns.
PGOUTPUT = "pgoutput"

# Its destination makes up for the generated columns.
COMPUTES = "computes"

# Each type with its value for the row `id`.
PLAIN_TYPES = {
    "integer": "id * {n}",
    "bigint": "id + {n}",
    "text": "id || 'x{n}'",
    "character varying(20)": "id || 'v{n}'",
    "numeric": "id / 4.0",
    "timestamp without time zone": "timestamp '2026-01-01' + id * interval '{n} s'",
    "integer[]": "ARRAY[id, {n}]",
}
LONG_TEXT = "(SELECT string_agg(md5(g::text), '') FROM generate_series({n}, {n} + 130) g)"


class Table(NamedTuple):
    name: str
    oid: int
    kind: str
    is_partition: bool
    is_logged: bool
    has_identity: bool  # it and all that inherits from it
    is_by_list: bool
    has_default: bool  # partition
    root: int


class Column(NamedTuple):
    name: str
    type: str
    type_kind: str
    is_generated: bool


TABLES = """
    SELECT c.oid::regclass::text, c.oid, relkind, relispartition, relpersistence = 'p',
           (WITH RECURSIVE tree(oid) AS (
              SELECT c.oid UNION SELECT inhrelid FROM pg_inherits, tree WHERE inhparent = tree.oid)
            SELECT bool_and(m.relreplident = 'f' AND NOT m.relispartition OR EXISTS (
              SELECT FROM pg_index WHERE indrelid = m.oid AND m.relreplident <> 'n'
              AND (indisreplident OR indisprimary AND m.relreplident <> 'i')))
            FROM tree JOIN pg_class m USING (oid)),
           EXISTS (SELECT FROM pg_partitioned_table WHERE partrelid = c.oid AND partstrat = 'l'),
           EXISTS (SELECT FROM pg_partitioned_table WHERE partrelid = c.oid AND partdefid <> 0),
           coalesce(pg_partition_root(c.oid)::oid, c.oid)
    FROM pg_class c WHERE c.oid >= 16384 AND relkind IN ('r', 'p', 'm') AND relpersistence <> 't'
    ORDER BY c.oid"""
COLUMNS = """
    SELECT attname, format_type(atttypid, atttypmod), typtype,
           attgenerated <> '' OR attidentity <> ''
    FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
    WHERE attrelid = %s AND attnum > 0 AND NOT attisdropped AND attname NOT IN ('id', 'part')
    ORDER BY attnum"""
TYPES = """
    SELECT t.oid::regtype::text FROM pg_type t LEFT JOIN pg_class c ON c.oid = typrelid
    WHERE t.oid >= 16384 AND typtype::text = ANY (%s) AND coalesce(relkind, 'c') = 'c'
    ORDER BY t.oid"""


def range_of(bound):
    """For ModelConsumer."""
    found = re.fullmatch(r"FOR VALUES IN \((\d+)\)", bound)
    return found and ("part", {int(found[1])})


class NothingToDo(Exception):
    """The database has nothing that the statement could be about."""


KINDS = {}  # the weight of each method of Migrations


def kind(weight):
    def register(method):
        KINDS[method] = weight
        return method

    return register


class Migrations:
    """`traits` are those of the reader's options: ROOTS, LISTS, PUBLICATIONS and so on.

    `kinds` has the weight of each method that is to be drawn.
    """

    def __init__(self, chance, traits, kinds):
        self.chance = chance
        self.traits = traits
        self._numbers = itertools.count(1)
        self.kinds = dict(kinds)
        self._weights = self.kinds.values()
        self._recent = collections.deque(maxlen=2)  # roots

    def shift_weights(self):
        """A few kinds become common, so that rare ones meet each other."""
        self._weights = [
            max(weight, 25) if self.chance.one_in(7) else weight for weight in self.kinds.values()
        ]

    def draw(self, session, only=None):
        """SQL that fits what the session sees, and the reasons for `stale` that it may give."""
        self.session = session
        self.tables = [Table(*row) for row in session.run(TABLES)]
        while True:
            self.reasons = set()
            (method,) = [only] if only else self.chance.choices(list(self.kinds), self._weights)
            try:
                return method(self), self.reasons
            except NothingToDo:
                only = None

    def may_cause(self, reasons, *traits):
        """With traits, only if the setting has one of them."""
        if not traits or self.traits.intersection(traits):
            self.reasons.update(reasons.split())

    def one_of(self, choices):
        if not (choices := list(choices)):
            raise NothingToDo
        return self.chance.choice(choices)

    def table(self, kinds="rp", **wanted):
        """Most faults take several statements about the same table."""
        fitting = [
            table
            for table in self.tables
            if table.kind in kinds and wanted.items() <= table._asdict().items()
        ]
        recent = [table for table in fitting if table.root in self._recent]
        table = self.one_of(recent if recent and not self.chance.one_in(4) else fitting)
        self._recent.append(table.root)
        return table

    def whole_table(self):
        return self.table(is_partition=False)

    def columns(self, table):
        return [Column(*row) for row in self.session.run(COLUMNS, table.oid)]

    def column(self, table, *types):
        return self.one_of(each for each in self.columns(table) if each.type in types or not types)

    def own_type(self, kinds):
        return self.one_of(self.session.column(TYPES, list(kinds)))

    def schemas(self):
        named = "SELECT nspname FROM pg_namespace WHERE nspname ~ '^(shown|other)' ORDER BY oid"
        return self.session.column(named)

    def name(self, *stems):
        return f"{self.chance.choice(stems)}_{next(self._numbers)}"

    def new_table(self):
        if len(self.tables) >= MOST_TABLES:
            raise NothingToDo
        return f"{self.one_of(self.schemas())}.{self.name('t', 't', 't', 'hidden')}"

    def any_type(self):
        if self.chance.one_in(3):
            return self.own_type("ecd") + self.chance.pick("", "", "[]")
        return self.chance.choice(list(PLAIN_TYPES))

    def value(self, column):
        number = self.chance.randint(1, 99)
        if column.type == "text" and self.chance.one_in(4):
            return LONG_TEXT.format(n=number)
        if column.type in PLAIN_TYPES:
            return PLAIN_TYPES[column.type].format(n=number)
        if column.type.endswith("[]"):
            kind_of = "SELECT typtype FROM pg_type WHERE oid = %s::regtype"
            element = column.type.removesuffix("[]")
            inner = Column("", element, self.session.value(kind_of, element), False)
            lower_bound = self.chance.pick(0, 1, 1)  # any but 1 makes a literal of the column
            items = f"array_fill(({self.value(inner)})::{element}, '{{1}}', '{{{lower_bound}}}')"
            return f"{items}::{column.type}"
        return {
            "e": f"enum_{self.chance.pick('first', 'last')}(NULL::{column.type})",
            "c": f"jsonb_populate_record(NULL::{column.type}, jsonb_build_object('a', id, 'b', 2))",
            "d": "id",
        }.get(column.type_kind, "NULL")

    def rows_for(self, name, table, part):
        columns = [column for column in self.columns(table) if not column.is_generated]
        first = next(self._numbers) * 10
        return (
            f"INSERT INTO {name} (id, part{''.join(f', {column.name}' for column in columns)})"
            f" SELECT id, {part}{''.join(f', {self.value(column)}' for column in columns)}"
            f" FROM generate_series({first}, {first + self.chance.randrange(3)}) id"
        )

    def parts_of(self, table):
        """The values of `part` that its partitions, or it and its parents, are for."""
        bounds = self.session.column(
            """SELECT relpartbound::text FROM pg_class WHERE relpartbound IS NOT NULL AND oid IN (
                 SELECT inhrelid FROM pg_inherits WHERE inhparent = %s
                 UNION SELECT pg_partition_ancestors(%s)) ORDER BY oid""",
            table.oid,
            table.oid,
        )
        # The server's own function would wait for a lock on the partition.
        return [int(part) for part in re.findall(r":constvalue 4 \[ (\d+)", " ".join(bounds))]

    def free_part(self, root):
        return self.one_of(sorted({*range(PARTS)} - {*self.parts_of(root)}))

    def some_rows(self, table):
        if not table.has_identity:
            self.may_cause("unknown")
        return f"id % 3 = {self.chance.randrange(3)}"

    # Rows

    @kind(45)
    def insert(self):
        table = self.table()
        parts = [] if table.has_default else self.parts_of(table)
        return self.rows_for(table.name, table, self.one_of(parts or range(PARTS)))

    @kind(12)
    def update(self):
        table = self.table()
        column = self.column(table)
        change = self.chance.pick(
            *[f"{column.name} = {self.value(column)}"] * 3,
            f"part = {self.chance.randrange(PARTS)}",
            f"id = id + {next(self._numbers)}00000",
        )
        if change.startswith(("part", "id")):
            self.may_cause("unknown", PUBLICATIONS)  # it enters a row filter without its TOAST
        return f"UPDATE {table.name} SET {change} WHERE {self.some_rows(table)}"

    @kind(5)
    def delete(self):
        table = self.table()
        return f"DELETE FROM {table.name} WHERE {self.some_rows(table)}"

    @kind(3)
    def truncate(self):
        table = self.table()
        if table.is_partition:
            self.may_cause("truncated", ROOTS)
        self.may_cause("truncated", PUBLICATIONS)  # which may have a leaf and not its root
        return f"TRUNCATE {table.name}"

    @kind(1)
    def message(self):
        return "SELECT pg_logical_emit_message(true, 'migration', 'done')"

    # Tables

    def published(self, name):
        if PUBLICATIONS not in self.traits or self.chance.one_in(3):
            return ""
        return f"; ALTER PUBLICATION {PUBLICATION} ADD TABLE {name}"

    @kind(6)
    def create_table(self):
        name = self.new_table()
        columns = f"id int, part int, {self.name('c')} {self.any_type()}"
        if self.chance.one_in(4):
            sql = f"CREATE TABLE {name} ({columns}); ALTER TABLE {name} REPLICA IDENTITY FULL"
        else:
            how = (
                ""
                if self.chance.one_in(3 if ROOTS in self.traits else 2)
                else "PARTITION BY LIST (part)"
            )
            sql = f"CREATE TABLE {name} ({columns}, PRIMARY KEY (id, part)) {how}"
        return sql + self.published(name)

    @kind(1)
    def create_table_as(self):
        name = self.new_table()
        return (
            f"CREATE TABLE {name} AS SELECT id, 0 AS part FROM generate_series(1, 3) id;"
            f" ALTER TABLE {name} ADD PRIMARY KEY (id, part)"
        )

    @kind(1)
    def create_heir(self):
        parent = self.table("r", is_partition=False)
        return f"CREATE TABLE {self.new_table()} (PRIMARY KEY (id, part)) INHERITS ({parent.name})"

    @kind(3)
    def drop_table(self):
        table = self.table("rpm")
        if len(self.tables) < MOST_TABLES / 2:
            raise NothingToDo
        if table.is_partition:
            self.may_cause("detached", ROOTS)
        return f"DROP {'MATERIALIZED VIEW' if table.kind == 'm' else 'TABLE'} {table.name} CASCADE"

    @kind(3)
    def rename_table(self):
        self.may_cause("selected", LISTS)
        return f"ALTER TABLE {self.table('rpm').name} RENAME TO {self.name('t', 't', 'hidden')}"

    @kind(1)
    def swap_names(self):
        self.may_cause("selected", LISTS)
        one, other = self.table().name, self.table().name
        (schema, first), (_, second) = one.split("."), other.split(".")
        return (
            f"ALTER TABLE {one} RENAME TO swapped; ALTER TABLE {other} RENAME TO {first};"
            f" ALTER TABLE {schema}.swapped RENAME TO {second}"
        )

    def may_move_tables(self):
        self.may_cause("selected", LISTS)
        self.may_cause("selected filter", PUBLICATIONS)

    @kind(2)
    def move_table(self):
        self.may_move_tables()
        return f"ALTER TABLE {self.table('rpm').name} SET SCHEMA {self.one_of(self.schemas())}"

    @kind(3)
    def set_persistence(self):
        table = self.table("r", is_logged=self.chance.one_in(3))
        if table.is_partition:
            self.may_cause("detached unknown", ROOTS)
        if not table.is_logged:
            self.may_cause("unknown")  # if it became unlogged in the same transaction
        return f"ALTER TABLE {table.name} SET {'UNLOGGED' if table.is_logged else 'LOGGED'}"

    @kind(2)
    def set_identity(self):
        table = self.table()
        index = self.name("i")
        alter = f"ALTER TABLE {table.name}"
        return self.chance.pick(
            f"{alter} REPLICA IDENTITY {self.chance.pick('FULL', 'DEFAULT', 'DEFAULT', 'NOTHING')}",
            f"{alter} ADD PRIMARY KEY (id, part)",
            f"CREATE UNIQUE INDEX {index} ON {table.name} (part, id);"
            f" {alter} REPLICA IDENTITY USING INDEX {index}",
        )

    # Columns

    @kind(5)
    def add_column(self):
        definition = self.chance.pick(self.any_type(), "int DEFAULT 7", "text DEFAULT 'old'")
        name = self.name("c", "c", "secret")
        return f"ALTER TABLE {self.whole_table().name} ADD {name} {definition}"

    @kind(4)
    def add_computed_column(self):
        definition = self.chance.pick(
            "bigint DEFAULT nextval('public.numbers')",
            "int GENERATED ALWAYS AS (id * 2) STORED",
            "int GENERATED BY DEFAULT AS IDENTITY",
        )
        is_unsent = "STORED" in definition and PGOUTPUT in self.traits and server_major() < 18
        if is_unsent and COMPUTES not in self.traits:
            raise NothingToDo
        return f"ALTER TABLE {self.whole_table().name} ADD {self.name('c')} {definition}"

    @kind(5)
    def drop_column(self):
        table = self.whole_table()
        self.may_cause("selected filter", PUBLICATIONS)  # by way of a list that has it
        return f"ALTER TABLE {table.name} DROP {self.column(table).name} CASCADE"

    @kind(3)
    def rename_column(self):
        table = self.whole_table()
        old = self.column(table).name
        # A rename that frees a withheld column would stop the reader.
        stems = ["secret"] if old.startswith("secret") else ["c", "c", "secret"]
        return f"ALTER TABLE {table.name} RENAME {old} TO {self.name(*stems)}"

    @kind(5)
    def retype_with_rewrite(self):
        table = self.whole_table()
        new_type = self.any_type()
        kind_of = "SELECT typtype FROM pg_type WHERE oid = %s::regtype"
        new = Column("", new_type, self.session.value(kind_of, new_type), False)
        value = PLAIN_TYPES["text"].format(n=0) if new_type == "text" else self.value(new)
        column = self.column(table).name
        return (
            f"ALTER TABLE {table.name} ALTER {column} DROP DEFAULT,"
            f" ALTER {column} TYPE {new_type} USING {value}"
        )

    @kind(2)
    def retype_in_place(self):
        table = self.whole_table()
        column = self.column(table, "character varying(20)", "timestamp without time zone")
        alter = f"ALTER TABLE {table.name} ALTER {column.name} TYPE"
        if column.type.startswith("character"):
            return f"{alter} text"
        self.may_cause("values")
        return f"SET LOCAL timezone = 'UTC'; {alter} timestamptz"

    @kind(2)
    def alter_column(self):
        table = self.table()
        change = self.chance.pick("SET DEFAULT '5'", "DROP DEFAULT", "DROP NOT NULL")
        return f"ALTER TABLE {table.name} ALTER {self.column(table).name} {change}"

    # Partitions

    @kind(12)
    def create_partition(self):
        root, name = self.table("p", is_by_list=True), self.new_table()
        return self.partition_of(root, name, f"FOR VALUES IN ({self.free_part(root)})")

    @kind(12)
    def add_or_split_default(self):
        root, moved = self.table("p", is_by_list=True), self.name("moved")
        part = self.free_part(root)
        if not root.has_default:
            default = self.partition_of(root, self.new_table(), "DEFAULT")
            rows = [self.rows_for(root.name, root, each) for each in range(PARTS)]
            return "; ".join([default, *rows])
        if not root.has_identity:
            self.may_cause("unknown")
        delete = f"DELETE FROM {root.name} WHERE part = {part}"
        if self.chance.one_in(3):
            return delete  # which lets a later transaction create the partition
        return (
            f"CREATE TEMPORARY TABLE {moved} ON COMMIT DROP AS SELECT id, part FROM {root.name}"
            f" WHERE part = {part}; {delete};"
            f" {self.partition_of(root, self.new_table(), f'FOR VALUES IN ({part})')};"
            f" INSERT INTO {root.name} (id, part) TABLE {moved}"
        )

    def partition_of(self, root, name, bound):
        sql = f"CREATE TABLE {name} PARTITION OF {root.name} {bound}"
        if not self.chance.one_in(4):
            return sql
        return f"{sql} PARTITION BY HASH (id)" + "".join(
            f"; CREATE TABLE {self.new_table()} PARTITION OF {name}"
            f" FOR VALUES WITH (MODULUS 2, REMAINDER {remainder})"
            for remainder in range(2)
        )

    def may_attach_rows(self):
        self.may_cause("attached", ROOTS)
        self.may_cause("selected filter", PUBLICATIONS)
        self.may_cause("filter", LISTS)

    @kind(5)
    def create_and_attach(self):
        root, name = self.table("p", is_by_list=True), self.new_table()
        part = self.free_part(root)
        steps = [
            f"CREATE TABLE {name} (gap int, LIKE {root.name} INCLUDING GENERATED)",
            f"ALTER TABLE {name} DROP gap",
            f"ALTER TABLE {root.name} ATTACH PARTITION {name} FOR VALUES IN ({part})",
        ]
        if self.chance.one_in(2):
            self.may_attach_rows()
            steps.insert(2, self.rows_for(name, root, part))
        return "; ".join(steps)

    @kind(4)
    def attach(self):
        root = self.table("p", is_by_list=True)
        shape = sorted(self.columns(root))
        table = self.one_of(
            table
            for table in self.tables
            if not (table.is_partition or table.is_by_list) and sorted(self.columns(table)) == shape
        )
        self.may_attach_rows()
        self.may_cause("unknown")
        part = self.free_part(root)
        return (
            f"DELETE FROM {table.name} WHERE part <> {part};"
            f" ALTER TABLE {root.name} ATTACH PARTITION {table.name} FOR VALUES IN ({part})"
        )

    @kind(3)
    def detach(self):
        table = self.table(is_partition=True)
        parent = "SELECT inhparent::regclass::text FROM pg_inherits WHERE inhrelid = %s"
        self.may_cause("detached selected", ROOTS)
        self.may_cause("filter", PUBLICATIONS)
        return f"ALTER TABLE {self.session.value(parent, table.oid)} DETACH PARTITION {table.name}"

    # Materialized views

    @kind(1)
    def create_view(self):
        if PGOUTPUT in self.traits:
            raise NothingToDo
        return (
            f"CREATE MATERIALIZED VIEW {self.new_table()} AS SELECT id, nextval('public.numbers')"
            " AS part FROM generate_series(1, 2) id"
        )

    @kind(2)
    def refresh_view(self):
        refresh = f"REFRESH MATERIALIZED VIEW {self.table('m').name}"
        if not self.chance.one_in(4):
            return refresh
        self.may_cause("unknown")
        return f"{refresh} WITH NO DATA"

    # Schemas

    @kind(1)
    def create_or_drop_schema(self):
        if len(schemas := self.schemas()) < 4:
            return f"CREATE SCHEMA {self.name('shown', 'shown', 'other')}"
        self.may_cause("detached", ROOTS)
        self.may_cause("values")  # a composite loses a field
        self.may_move_tables()
        return f"DROP SCHEMA {self.one_of(schemas)} CASCADE"

    @kind(3)
    def rename_schema(self):
        self.may_cause("selected", LISTS)
        name = self.name("shown", "shown", "other")
        return f"ALTER SCHEMA {self.one_of(self.schemas())} RENAME TO {name}"

    # Types

    @kind(2)
    def create_type(self):
        if len(self.session.column(TYPES, list("ecd"))) >= 5:
            self.may_cause("selected filter", PUBLICATIONS)
            return f"DROP TYPE {self.own_type('ecd')} CASCADE"
        name = f"{self.one_of(self.schemas())}.{self.name('y')}"
        return self.chance.pick(
            f"CREATE TYPE {name} AS ENUM ('{self.name('l')}', '{self.name('l')}')",
            f"CREATE TYPE {name} AS (a int, b int)",
            f"CREATE DOMAIN {name} AS int",
        )

    @kind(3)
    def extend_or_rename_type(self):
        which = self.chance.choice("ecd")
        change = {
            "e": f"ADD VALUE '{self.name('l')}'",
            "c": f"SET SCHEMA {self.one_of(self.schemas())}",
            "d": f"SET SCHEMA {self.one_of(self.schemas())}",
        }[which]
        change = self.chance.pick(change, change, f"RENAME TO {self.name('y')}")
        return f"ALTER TYPE {self.own_type(which)} {change}"

    @kind(2)
    def rename_label(self):
        enum = self.own_type("e")
        labels = "SELECT enumlabel FROM pg_enum WHERE enumtypid = %s::regtype ORDER BY oid"
        label = self.one_of(self.session.column(labels, enum))
        self.may_cause("values")
        return f"ALTER TYPE {enum} RENAME VALUE '{label}' TO '{self.name('l')}'"

    @kind(2)
    def add_field(self):
        field = f"{self.name('f')} {self.chance.pick('int', 'int', 'jsonb')}"
        self.may_cause("values")  # if it is sent as a literal
        return f"ALTER TYPE {self.own_type('c')} ADD ATTRIBUTE {field}"

    @kind(1)
    def change_field(self):
        change = self.chance.pick(f"RENAME ATTRIBUTE b TO {self.name('f')}", "DROP ATTRIBUTE b")
        self.may_cause("values")
        return f"ALTER TYPE {self.own_type('c')} {change}"

    # Publications

    @kind(10)
    def alter_publication(self):
        if PUBLICATIONS not in self.traits:
            raise NothingToDo
        table = self.table()
        changes = [f"ADD TABLE {table.name}", f"DROP TABLE {table.name}"]
        if server_major() >= 15:
            schema = self.one_of(self.schemas())
            columns = "".join(f", {each.name}" for each in self.columns(table)[:1])
            changes += [
                f"{self.chance.pick('ADD', 'DROP', 'DROP')} TABLES IN SCHEMA {schema}",
                f"ADD TABLE {table.name} WHERE (id % 2 = {self.chance.randrange(2)})",
                f"ADD TABLE {table.name} (id, part{columns})",
            ]
        if ROOTS in self.traits and self.chance.one_in(4):
            changes = [f"SET (publish_via_partition_root = {self.chance.pick('on', 'on', 'off')})"]
        self.may_cause("selected filter")
        return f"ALTER PUBLICATION {PUBLICATION} {self.chance.choice(changes)}"

    # What changes no copy

    @kind(8)
    def housekeeping(self):
        name, index = self.table().name, self.name("i")
        return self.chance.pick(
            f"ANALYZE {name}",
            f"REINDEX TABLE {name}",
            f"CREATE INDEX {index} ON {name} (id)",
            f"GRANT SELECT ON {name} TO PUBLIC",
            f"COMMENT ON TABLE {name} IS 'a comment'",
            f"CREATE TEMPORARY TABLE {index} ON COMMIT DROP AS SELECT 1",
        )

    @kind(2)
    def cluster(self):
        name, index = self.table("r").name, self.name("i")
        added_here = "SELECT FROM pg_attribute WHERE attrelid = %s::regclass AND atthasmissing"
        if self.session.run(f"{added_here} AND age(xmin) <= 0", name):
            self.may_cause("unknown")  # the server forgets the value before an R can give it
        return f"CREATE INDEX {index} ON {name} (id); CLUSTER {name} USING {index}"

    def vacuum(self):
        """It cannot be a part of a transaction."""
        table = self.table("rpm")
        if table.kind == "m":
            self.may_cause("unknown")
        return self.chance.pick(f"VACUUM FULL {table.name}", "VACUUM (TRUNCATE off) pg_class")
