"""Random types and tables, and random changes to them."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from support.cluster import server_major
from support.quoting import identifier, literal
from support.workload import values
from support.workload.types import Type, array_of, builtin_types, common_types, composite_of, key

SCHEMAS = ["public", "public", "shop", 'My "odd", schema.*']
MOST_TABLES = 6
MOST_COLUMNS = 14

DEFAULTS = {
    "integer": "-1",
    "numeric": "1.50 * 2",
    "boolean": "true",
    "text": "'it''s é'",
    "varchar(20)": "upper('x') || 'y'",
    "date": "'2024-02-29'",
    "timestamptz": "'2024-07-01 12:00+02'",
    "interval": "'1 day 2 hours'",
    "double precision": "'0.1234567890123456789'",
    "jsonb": "'[1, {}]'",
}


class TableName(NamedTuple):
    schema: str
    table: str

    def __str__(self):
        return f"{identifier(self.schema)}.{identifier(self.table)}"


class Column(NamedTuple):
    name: str
    type: Type
    default: str = ""
    not_null: bool = False
    is_key: bool = False  # it may be part of a key, and so is never dropped or retyped
    is_generated: bool = False  # from `default`, and so is never written

    def __str__(self):
        return identifier(self.name)

    def definition(self):
        sql = f"{self} {self.type.sql}" + (" NOT NULL" if self.not_null else "")
        if self.is_generated:
            return f"{sql} GENERATED ALWAYS AS ({self.default}) STORED"
        return f"{sql} DEFAULT {self.default}" if self.default else sql


# Every table has this key column. Writers keep it unique, which is all that constraints need.
ID = Column("id", Type("bigint"), not_null=True, is_key=True)


def definitions(columns):
    return "(" + ", ".join(column.definition() for column in columns) + ")"


@dataclass
class Table:
    name: TableName
    columns: list[Column]
    partitions: list[TableName] = field(default_factory=list)
    has_primary_key: bool = False

    def leaves(self):
        """The tables that hold its rows."""
        return self.partitions or [self.name]

    def copy(self):
        return replace(self, columns=self.columns.copy(), partitions=self.partitions.copy())


class Schema:
    """Creates types and tables in an empty database, alters them, and tracks what there is.

    Types and default expressions have names that wal2json 2.5 can write as valid JSON; schemas,
    tables, columns and enum labels have any. With primary_key_is_identity, a table that has a
    primary key keeps the default replica identity.
    """

    def __init__(self, session, chance, primary_key_is_identity=False):
        self.session = session
        self.chance = chance
        self.primary_key_is_identity = primary_key_is_identity
        self.tables = []
        self.names_used = []  # every name that a table or partition has had
        self._builtin_types = builtin_types(server_major())
        self._common_types = common_types(server_major())
        self._user_types = []
        self._enum_labels = {}  # by position in _user_types
        self._sequence = "counter"
        self._names_made = 0
        for schema in SCHEMAS:
            session.run(f"CREATE SCHEMA IF NOT EXISTS {identifier(schema)}")
        session.run(f"CREATE SEQUENCE {self._sequence}")
        for _ in range(2):
            self._create_enum()
            self._create_domain()
            self._create_domain()
            self._create_composite()
        for _ in range(4):
            self._create_table()

    def alter_table(self):
        """One change to the tables. After rolling it back, restore a copy of `tables`."""
        weights = {
            self._replace_table: 1,
            self._rename_table: 1,
            self._set_replica_identity: 1,
            self._add_primary_key: 1,
            self._add_column: 2,
            self._alter_column: 3,
        }
        (alter,) = self.chance.choices(list(weights), list(weights.values()))
        alter(self.chance.choice(self.tables))

    def alter_dependency(self):
        """One change to a type or a sequence. It must not be rolled back."""
        self.chance.pick(
            self._rename_label,
            self._rename_type,
            self._move_type,
            self._create_domain,
            self._rename_sequence,
        )()

    # Names

    def _numbered(self, stem):
        self._names_made += 1
        return f"{stem}{self._names_made}"

    def _new_name(self):
        chance = self.chance
        stem = values.text(chance, 8) if chance.one_in(3) else chance.pick("n", "Name")
        return self._numbered(f"{stem}_")

    def _new_type_name(self, schema=None):
        name = self._numbered(self.chance.pick("kind", "kind", "Mood", "a b", "тип"))
        return f"{schema or self.chance.pick('public', 'shop')}.{identifier(name)}"

    def _new_table_name(self):
        self.names_used.append(TableName(self.chance.choice(SCHEMAS), self._new_name()))
        return self.names_used[-1]

    # Types

    def _some_type(self):
        chance = self.chance
        choices = self._common_types if chance.one_in(2) else self._builtin_types
        chosen = chance.choice((chance.one_in(4) and self._user_types) or choices)
        return array_of(chosen) if chance.one_in(6) else chosen

    def _create_enum(self):
        name, labels = self._new_type_name(), [self._new_name() for _ in range(3)]
        self.session.run(f"CREATE TYPE {name} AS ENUM ({', '.join(map(literal, labels))})")
        self._enum_labels[len(self._user_types)] = labels
        self._user_types.append(key(name, lambda chance: chance.choice(labels)))

    def _create_domain(self):
        name, base = self._new_type_name(), self._some_type()
        self.session.run(f"CREATE DOMAIN {name} AS {base.sql}")
        if not base.sql.startswith("box"):  # its arrays would need box's delimiter
            self._user_types.append(base._replace(sql=name))

    def _create_composite(self):
        name = self._new_type_name()
        types = [self._some_type() for _ in range(self.chance.randint(1, 3))]
        fields = [Column(self._new_name(), each) for each in types]
        self.session.run(f"CREATE TYPE {name} AS {definitions(fields)}")
        self._user_types.append(composite_of(name, types))

    def _rename_label(self):
        position, labels = self.chance.choice(list(self._enum_labels.items()))
        old = labels.pop(self.chance.randrange(len(labels)))
        labels.append(self._new_name())
        enum = self._user_types[position].sql
        self.session.run(f"ALTER TYPE {enum} RENAME VALUE {literal(old)} TO {literal(labels[-1])}")

    def _rename_type(self):
        position = self.chance.randrange(len(self._user_types))
        new = self._new_type_name(self._user_types[position].sql.partition(".")[0])
        self._alter_type(position, f"RENAME TO {new.partition('.')[2]}", new)

    def _move_type(self):
        position = self.chance.randrange(len(self._user_types))
        schema, _, name = self._user_types[position].sql.partition(".")
        other = "public" if schema == "shop" else "shop"
        self._alter_type(position, f"SET SCHEMA {other}", f"{other}.{name}")

    def _alter_type(self, position, action, new_sql):
        self.session.run(f"ALTER TYPE {self._user_types[position].sql} {action}")
        self._user_types[position] = self._user_types[position]._replace(sql=new_sql)

    def _rename_sequence(self):
        old, self._sequence = self._sequence, self._numbered("counter")
        self.session.run(f"ALTER SEQUENCE {old} RENAME TO {self._sequence}")

    # Columns

    def _new_column(self):
        if not self.chance.one_in(5):
            return Column(self._new_name(), self._some_type())
        defaults = DEFAULTS | {"bigint": f"nextval('{self._sequence}')"}
        sql = self.chance.choice(list(defaults))
        kind = next(each for each in self._builtin_types if each.sql == sql)
        return Column(self._new_name(), kind, defaults[sql], not_null=self.chance.one_in(2))

    def _new_key_column(self):
        kind = next(each for each in iter(self._some_type, None) if each.can_be_key)
        return Column(self._new_name(), kind, not_null=True, is_key=True)

    def _add_column(self, table):
        if len(table.columns) < MOST_COLUMNS:
            table.columns.append(self._new_column())
            self.session.run(f"ALTER TABLE {table.name} ADD {table.columns[-1].definition()}")

    def _alter_column(self, table):
        position = self.chance.randrange(len(table.columns))
        column = table.columns[position]
        if column is ID or column.is_generated:
            return
        alter = f"ALTER TABLE {table.name}"
        loosen = f"{alter} ALTER {column} DROP DEFAULT, ALTER {column} DROP NOT NULL"
        actions = ["rename"] if column.is_key else ["rename", "loosen", "retype", "drop", "drop"]
        match self.chance.choice(actions):
            case "rename":
                new = table.columns[position] = column._replace(name=self._new_name())
                self.session.run(f"{alter} RENAME {column} TO {new}")
            case "loosen":
                table.columns[position] = Column(column.name, column.type)
                self.session.run(loosen)
            case "retype":  # which rewrites the table
                new = table.columns[position] = Column(column.name, self._some_type())
                self.session.run(loosen)
                self.session.run(f"{alter} ALTER {column} TYPE {new.type.sql} USING NULL")
            case "drop":
                del table.columns[position]
                self.session.run(f"{alter} DROP {column}")

    # Tables

    def _create_table(self):
        chance = self.chance
        columns = [self._new_column() for _ in range(chance.randrange(9))]
        for column in [ID, *(self._new_key_column() for _ in range(chance.randrange(3)))]:
            chance.insert_anywhere(columns, column)
        if chance.one_in(5):
            columns.append(Column(self._numbered("twice_"), ID.type, "id * 2", is_generated=True))
        table = Table(self._new_table_name(), columns)
        create = f"CREATE TABLE {table.name} {definitions(columns)}"
        if chance.one_in(4):
            self.session.run(f"{create} PARTITION BY HASH (id)")
            self._create_partitions(table)
        else:
            self.session.run(create)
        if not chance.one_in(4):
            self._add_primary_key(table)
        if chance.one_in(2):
            self._set_replica_identity(table)
        self.tables.append(table)

    def _create_partitions(self, table):
        """The second has its columns in the reverse order."""
        first, second = table.partitions = [self._new_table_name(), self._new_table_name()]
        bounds = "FOR VALUES WITH (MODULUS 2, REMAINDER {})".format
        self.session.run(f"CREATE TABLE {first} PARTITION OF {table.name} {bounds(0)}")
        self.session.run(f"CREATE TABLE {second} {definitions(reversed(table.columns))}")
        self.session.run(f"ALTER TABLE {table.name} ATTACH PARTITION {second} {bounds(1)}")

    def _replace_table(self, table):
        if len(self.tables) == MOST_TABLES:
            self.session.run(f"DROP TABLE {table.name}")
            self.tables.remove(table)
        self._create_table()

    def _some_key(self, table):
        """Some of the key columns in any order, and perhaps one more that is only included."""
        names, included = [], ""
        for column in table.columns:
            if column is ID or (column.is_key and self.chance.one_in(2)):
                self.chance.insert_anywhere(names, str(column))
            elif column.is_key and self.chance.one_in(3):
                included = f" INCLUDE ({column})"
        return f"({', '.join(names)}){included}"

    def _add_primary_key(self, table):
        if table.has_primary_key:
            return
        self.session.run(f"ALTER TABLE {table.name} ADD PRIMARY KEY {self._some_key(table)}")
        table.has_primary_key = True
        if self.primary_key_is_identity:
            self._set_replica_identity(table)

    def _set_replica_identity(self, table):
        for leaf in table.leaves():
            identity = self.chance.pick("DEFAULT", "FULL", "FULL", "NOTHING", "USING INDEX")
            if self.primary_key_is_identity and table.has_primary_key:
                identity = "DEFAULT"
            if identity == "USING INDEX":
                index = self._numbered("index")
                self.session.run(f"CREATE UNIQUE INDEX {index} ON {leaf} {self._some_key(table)}")
                identity += f" {index}"
            self.session.run(f"ALTER TABLE {leaf} REPLICA IDENTITY {identity}")

    def _rename_table(self, table):
        old, new = self.chance.choice(table.leaves()), self._new_table_name()
        self.session.run(f"ALTER TABLE {old} RENAME TO {identifier(new.table)}")
        renamed = old._replace(table=new.table)
        self.session.run(f"ALTER TABLE {renamed} SET SCHEMA {identifier(new.schema)}")
        if table.partitions:
            table.partitions[table.partitions.index(old)] = new
        else:
            table.name = new
