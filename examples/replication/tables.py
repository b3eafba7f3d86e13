"""Gives the target's tables the names and columns that R records describe.

A change that was made in the target first is left as it is.
"""

import logging
from dataclasses import dataclass, field

from psycopg2.sql import SQL, Composable, Identifier, Literal

from replication.catalog import alone, is_computed, target_table
from replication.rows import delete_rows, missing_value
from replication.session import (
    CannotFollow,
    Name,
    Record,
    Session,
    in_parentheses,
    name_of,
    spare_name,
    unique_word,
)
from replication.state import State
from replication.types import Types

COLUMN_FIELDS = "name", "type", "typeoid", "position", "optional", "default", "generated"


@dataclass
class Tables:
    """Serves one transaction of the target, which `commit` ends."""

    target: Session
    state: State
    reshaped: dict[str, Record] = field(default_factory=dict)  # their R records
    emptied: set[str] = field(default_factory=set)  # to make way for a rewrite
    heirs: list[tuple[int, int]] = field(default_factory=list)  # the target's children and parents

    def follow_types(self, record: Record) -> None:
        for column in record["columns"]:
            Types(self.target, self.state).follow(column)

    def follow(self, record: Record, line: str = "") -> Record:
        """Takes an R record, and its text unless the table is to be copied. Returns the table."""
        self.follow_types(record)
        table = self.state.tables.get(record["oid"]) or self.add(record)
        self.give_name(table, name_of(record))
        columns = [{key: each[key] for key in COLUMN_FIELDS} for each in record["columns"]]
        if (table["columns"], table.get("pk")) != (columns, record["pk"]):
            self.reshape(table, record, line)
            table.update(columns=columns, pk=record["pk"])
            self.reshaped[table["oid"]] = record
        return table

    def drop(self, oid: str) -> None:
        if table := self.state.tables.pop(oid, None):
            self.leave_family(table)
            self.target.run("DROP TABLE IF EXISTS {} CASCADE", Identifier(*name_of(table)))
        self.state.stale.discard(oid)
        self.emptied.discard(oid)
        self.reshaped.pop(oid, None)

    def commit(self) -> None:
        for oid in self.emptied:
            self.state.mark_stale(self.state.tables[oid], "its rows did not fit its new columns")
        for oid, record in self.reshaped.items():
            if oid not in self.state.stale:
                self.constrain(self.state.tables[oid], record)
        for table in self.state.tables.values():
            if "wants" in table and not self.state.table_named(wanted := tuple(table["wants"])):
                self.give_name(table, wanted)
        self.rejoin_families()
        self.state.save(self.target)
        self.target.run("COMMIT")

    def add(self, record: Record) -> Record:
        """Takes over an empty table of that name, or else creates one."""
        name = name_of(record)
        there = None if self.state.table_named(name) else target_table(self.target, name)
        if not there:
            self.clear_name(name)
            self.target.run("CREATE SCHEMA IF NOT EXISTS {}", Identifier(name[0]))
            self.target.run("CREATE TABLE {} ()", Identifier(*name))
        elif self.target.run("SELECT FROM {} LIMIT 1", alone(there)):
            raise CannotFollow(f"table {name[1]} of the target is not empty")
        table = self.state.tables[record["oid"]] = {
            **{key: record[key] for key in ("oid", "schema", "table", "pk")},
            "partitioned": bool(there and there["partitioned"]),
            "columns": [],
            "computed": [],
        }
        return table

    def give_name(self, table: Record, name: Name) -> None:
        old = name_of(table)
        if old != name and self.exists(old):
            self.clear_name(name)
            self.target.rename("TABLE", old, name)
        table["schema"], table["table"] = name
        table.pop("wants", None)

    def exists(self, name: Name) -> bool:
        return bool(self.target.value("SELECT to_regclass({})", self.target.text(name)))

    def clear_name(self, name: Name) -> None:
        """Tables can swap names, a copy can be ahead of the stream, a partition can be detached."""
        if holder := self.state.table_named(name):
            self.give_name(holder, spare_name(name))
            holder["wants"] = name
        elif self.exists(name):
            spare = spare_name(name)
            logging.info("renaming %s.%s, which is in the way, to %s", *name, spare[1])
            self.target.rename("TABLE", name, spare)

    def look_at(self, table: Record) -> Record:
        if there := target_table(self.target, name_of(table)):
            return there
        raise CannotFollow(f"the target has lost table {table['table']}")

    def columns_in_target(self, table: Record) -> dict[str, Record]:
        return {column["name"]: column for column in self.look_at(table)["columns"]}

    def reshape(self, table: Record, record: Record, line: str) -> None:
        before = {column["position"]: column for column in table["columns"]}
        after = {column["position"]: column for column in record["columns"]}
        for position in before.keys() - after.keys():
            self.alter(table, "DROP IF EXISTS {} CASCADE", Identifier(before[position]["name"]))
        kept = before.keys() & after.keys()
        self.rename_columns(table, {before[each]["name"]: after[each]["name"] for each in kept})

        there = self.look_at(table)
        if there["pk"] and record["pk"] not in (there["pk"], table.get("pk")):
            self.alter(table, "DROP CONSTRAINT {} CASCADE", Identifier(there["pk_name"]))
        ours = self.columns_in_target(table)
        for index, column in enumerate(record["columns"]):
            old = before.get(column["position"])
            if column["name"] in ours:
                self.change_column(table, ours[column["name"]], old, column)
            if not old or column["name"] not in ours:
                value = missing_value(self.target, column, line, index) if line else None
                self.fill_column(table, ours.get(column["name"]), column, Literal(value))
        ours = self.columns_in_target(table)
        table["computed"] = [key for key, each in after.items() if is_computed(ours[each["name"]])]

    def rename_columns(self, table: Record, new_names: dict[str, str]) -> None:
        """By way of spare names, since two columns may have swapped theirs."""
        ours = self.columns_in_target(table)
        spares = {old: unique_word() for old in new_names if old != new_names[old] and old in ours}
        for old, spare in spares.items():
            self.alter(table, "RENAME {} TO {}", Identifier(old), Identifier(spare))
        for old, spare in spares.items():
            self.alter(table, "RENAME {} TO {}", Identifier(spare), Identifier(new_names[old]))

    def change_column(self, table: Record, ours: Record, old: Record | None, new: Record) -> None:
        """Removes what would refuse or alter the source's values. `old` is from the last R."""
        name, type_ = Identifier(new["name"]), SQL(new["type"])
        has_new_type = ours["type"] != new["type"]
        has_new_expression = old and old.get("default", new["default"]) != new["default"]
        if not is_computed(ours):
            if ours["generated"] and not new["generated"]:
                self.alter(table, "ALTER {} DROP IDENTITY", name)
        elif has_new_type or has_new_expression or not is_computed(new):
            self.alter(table, "ALTER {} DROP EXPRESSION", name)
        became_optional = new["optional"] and not ours["optional"]
        if became_optional and new["name"] not in self.look_at(table)["pk"]:
            self.alter(table, "ALTER {} DROP NOT NULL", name)
        if has_new_type:
            if not ours["generated"]:
                self.alter(table, "ALTER {} DROP DEFAULT", name)
            # Either a cast gives the source's values, or a T or a stale record is coming.
            retype = SQL("ALTER {} TYPE {} USING ").format(name, type_)
            cast, null = SQL("{}::{}").format(name, type_), SQL("NULL")
            self.alter_or_empty(table, retype + cast, retype + null)

    def fill_column(
        self, table: Record, ours: Record | None, new: Record, value: Composable
    ) -> None:
        """Gives a new column its value in the older rows. `ours` is one that was added first."""
        name, type_ = Identifier(new["name"]), SQL(new["type"])
        if not ours:
            add = SQL("ADD {} {} DEFAULT {}").format(name, type_, value)
            self.alter_or_empty(table, add, add)
        elif not (is_computed(ours) and is_computed(new)):
            fill = "UPDATE {0} SET {1} = {2} WHERE {1}::text IS DISTINCT FROM {2}::{3}::text"
            if self.target.attempt(fill, alone(table), name, value, type_):
                self.empty(table)

    def alter(self, table: Record, action: str, *parts: Composable) -> None:
        self.leave_family(table)
        self.target.run(f"ALTER TABLE {{}} {action}", alone(table), *parts)

    def alter_or_empty(self, table: Record, with_rows: Composable, without: Composable) -> None:
        self.leave_family(table)
        if self.target.attempt("ALTER TABLE {} {}", alone(table), with_rows):
            self.empty(table)
            self.alter(table, "{}", without)

    def empty(self, table: Record) -> None:
        delete_rows(self.target, table)
        if self.target.cursor.rowcount:
            self.emptied.add(table["oid"])

    def constrain(self, table: Record, record: Record) -> None:
        """Adds NOT NULL and the primary key, once the rows are right."""
        there = self.look_at(table)
        optional = {column["name"] for column in there["columns"] if column["optional"]}
        for column in record["columns"]:
            if not column["optional"] and column["name"] in optional:
                self.try_to_alter(alone(table), "ALTER {} SET NOT NULL", Identifier(column["name"]))
        if record["pk"] and not there["pk"]:
            # A key that is not the identity may be deferrable, and hold duplicates for a while.
            timing = SQL("" if record.get("key", record["pk"]) == record["pk"] else "DEFERRABLE")
            key = Identifier(unique_word()), in_parentheses(record["pk"]), timing
            self.try_to_alter(alone(table), "ADD CONSTRAINT {} PRIMARY KEY {} {}", *key)

    def try_to_alter(self, table: Composable, action: str, *parts: Composable) -> None:
        """For what the rows can do without."""
        statement = SQL(f"ALTER TABLE {{}} {action}").format(table, *parts)
        if error := self.target.attempt("{}", statement):
            text = statement.as_string(self.target.cursor)
            logging.warning("could not %s: %s", text, error.diag.message_primary)

    def leave_family(self, table: Record) -> None:
        """Each table has its own records, so INHERITS must not spread a change, nor forbid it."""
        links = """SELECT inhrelid, inhparent, inhrelid::regclass, inhparent::regclass
            FROM pg_inherits WHERE to_regclass({}) IN (inhrelid, inhparent) ORDER BY inhseqno"""
        if table["partitioned"]:
            return
        for child, parent, *names in self.target.run(links, self.target.text(name_of(table))):
            self.target.run("ALTER TABLE {} NO INHERIT {}", *map(SQL, names))
            self.heirs.append((child, parent))

    def rejoin_families(self) -> None:
        names = """SELECT c.oid::regclass, p.oid::regclass FROM pg_class c, pg_class p
            WHERE (c.oid, p.oid) = ({}, {})"""
        for link in self.heirs:
            for child, parent in self.target.run(names, *map(Literal, link)):
                self.try_to_alter(SQL(child), "INHERIT {}", SQL(parent))
