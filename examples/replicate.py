#!/usr/bin/env python3
"""Keeps the tables of a second database equal to those of the first, with wal2json's format 3.

    pg_dump --schema-only "$SOURCE" | psql "$TARGET"
    examples/replicate.py "$SOURCE" "$TARGET"

The first run copies the rows that exist. It may be killed at any moment: the next run carries on.
It follows added, dropped and renamed columns, also where the target was changed first, and stops at
a new table, name or column type.

Other DDL is not in the stream. Make changes to types, constraints and partitions in the target too,
and start afresh after one that rewrites values, as ALTER ... USING does. Sequences and materialized
views are not copied.

It connects to both as a superuser. The target's schema "replicate" holds the position, and the name
of the source's slot. Drop that slot when you stop for good: it keeps WAL from being removed.
"""

import argparse
import contextlib
import json
import sys
import tempfile
import time
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import psycopg2
from psycopg2 import errors
from psycopg2.extensions import cursor as Cursor
from psycopg2.extras import Json, LogicalReplicationConnection, ReplicationMessage
from psycopg2.sql import SQL, Composable, Identifier, Literal

Record = dict[str, Any]

# With these, a value's text means the same on both sides.
SETTINGS = """SET DateStyle = ISO; SET IntervalStyle = iso_8601; SET extra_float_digits = 1;
    SET lc_monetary = 'C'; SET client_encoding = UTF8; SET row_security = off"""

# Each table, or the one with an OID, as an R record would describe it, and the files of its rows.
DESCRIBE = """
    SELECT json_build_object(
        'schema', nspname, 'table', relname, 'oid', c.oid::text, 'partitioned', relkind = 'p',
        'files', ARRAY(SELECT relfilenode FROM pg_class WHERE oid = c.oid OR oid IN (
            SELECT relid FROM pg_partition_tree(c.oid)) ORDER BY oid),
        'columns', ARRAY(
            SELECT json_build_object(
                'name', attname, 'type', format_type(atttypid, atttypmod), 'position', attnum::text,
                'generated', CASE attgenerated WHEN 's' THEN 'stored' END)
            FROM pg_attribute
            WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped AND attgenerated <> 'v'
            ORDER BY attnum))
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p') AND relpersistence = 'p' AND NOT relispartition
        AND nspname NOT IN ('pg_catalog', 'information_schema') AND c.oid = coalesce({}, c.oid)
    ORDER BY c.oid"""


class CannotFollow(Exception):
    """The source did something that the stream says too little about."""


def run(cursor: Cursor, template: str, *parts: Composable) -> list[tuple[Any, ...]]:
    cursor.execute(SQL(template).format(*parts))
    return cursor.fetchall() if cursor.description else []


def describe(cursor: Cursor, oid: str | None = None) -> list[Record]:
    return [table for (table,) in run(cursor, DESCRIBE, Literal(oid))]


def parse(text: str) -> Any:
    return json.loads(text, parse_int=str, parse_float=str)


def same_fields(sent: Any, read: Any) -> bool:
    if isinstance(sent, dict):
        return list(sent) == list(read) and all(map(same_fields, sent.values(), read.values()))
    return not isinstance(sent, list) or all(map(same_fields, sent, read))


def commas(parts: Iterable[Composable]) -> Composable:
    return SQL(", ").join(parts)


def name_of(table: Record) -> Composable:
    """ONLY keeps a statement from the tables that inherit from this one."""
    only = SQL("" if table["partitioned"] else "ONLY ")
    return only + Identifier(table["schema"], table["table"])


def is_computed(column: Record) -> bool:
    return bool(column["generated"] == "stored")


def writable_columns(table: Record) -> list[str]:
    return [column["name"] for column in table["columns"] if not is_computed(column)]


def select_values(row: Composable, types: dict[str, str], texts: dict[str, str]) -> Composable:
    """A query for a JSON object's fields. Only the server parses values, so that none is rounded.

    A type's name is SQL as it stands: the source has quoted it.
    """
    values = commas(
        SQL("{}::{} AS {}").format(Literal(texts[name]), SQL(types[name]), Identifier(name))
        if name in texts
        else Identifier(name)
        for name in types
    )
    fields = commas(
        SQL("{} {}").format(Identifier(name), SQL("json" if name in texts else types[name]))
        for name in types
    )
    query = SQL("SELECT {} FROM json_populate_record(NULL::record, {}) AS ({})")
    return query.format(values, row, fields)


@dataclass
class Applier:
    """Applies records to the target, one source transaction in one transaction."""

    source: Cursor
    target: Cursor
    tables: list[Record]
    skipped: dict[tuple[str, str], bool] = field(default_factory=dict)

    def __call__(self, message: ReplicationMessage) -> None:
        for line in message.payload.split("\n"):
            record = parse(line)
            match record["action"]:
                case "B":
                    run(self.target, "BEGIN")
                case "R":
                    skip = self.is_materialized_view(record)
                    self.skipped[record["schema"], record["table"]] = skip
                    if not skip:
                        self.follow_columns(record, line)
                case "I" | "U" | "D" if not self.skipped[record["schema"], record["table"]]:
                    self.change_row(record, line)
                case "T":
                    self.truncate(record)
                case "C":
                    position = Literal(record["nextlsn"])
                    run(self.target, "UPDATE replicate.state SET lsn = {}; COMMIT", position)
                    message.cursor.send_feedback(flush_lsn=message.data_start)  # is nextlsn

    def is_materialized_view(self, record: Record) -> bool:
        """The target is asked about one that the source has dropped since."""
        kind = "SELECT relkind FROM pg_class WHERE oid = {}"
        found = run(self.source, kind, Literal(record["oid"]))
        return (found or run(self.target, kind, self.oid_in_target(record))) == [("m",)]

    def oid_in_target(self, table: Record) -> Composable:
        name = Identifier(table["schema"], table["table"]).as_string(self.target)
        return SQL("to_regclass({})").format(Literal(name))

    def table_of(self, record: Record) -> Record:
        for table in self.tables:
            same_name = (table["schema"], table["table"]) == (record["schema"], record["table"])
            if same_name and record.get("oid", table["oid"]) == table["oid"]:
                return table
        raise CannotFollow(f"table {record['schema']}.{record['table']} is new or was renamed")

    def change_row(self, record: Record, line: str) -> None:
        table = self.table_of(record)
        types = {column["name"]: column["type"] for column in table["columns"]}

        def values(part: str) -> Composable:
            row = SQL("{}::json -> {}").format(Literal(line), Literal(part))
            sent = {name: types[name] for name in record[part]}
            query = select_values(row, sent, record.get(f"{part}_text", {}))
            for name, value in record[part].items():
                self.check_fields(query, name, types[name], value)
            return query

        def delete() -> Composable:
            part = "key" if "key" in record else "old"
            if part not in record:
                raise CannotFollow(f"table {table['table']} has no key and no REPLICA IDENTITY")
            ours, theirs = (commas(Identifier(t, name) for name in record[part]) for t in "to")
            # Whole rows are compared as text: not every type has =, and 1.0 is not 1.00.
            match = "({0}) = ({1})" if part == "key" else "ROW({0})::text = ROW({1})::text"
            return SQL(
                "DELETE FROM {0} WHERE (tableoid, ctid) ="
                " (SELECT t.tableoid, t.ctid FROM {0} t, ({1}) o WHERE {2} LIMIT 1) RETURNING *"
            ).format(name_of(table), values(part), SQL(match).format(ours, theirs))

        def insert() -> Composable:
            columns = writable_columns(table)
            return SQL("INSERT INTO {} ({}) OVERRIDING SYSTEM VALUE SELECT {} FROM ({}) n").format(
                Identifier(table["schema"], table["table"]),
                commas(map(Identifier, columns)),
                commas(Identifier("n" if name in record["new"] else "o", name) for name in columns),
                values("new"),
            )

        if record["action"] == "I":
            run(self.target, "{}", insert())
        elif record["action"] == "D":
            run(self.target, "{}", delete())
        else:  # UPDATE could not set an identity column. Unchanged values come from the old row.
            run(self.target, "WITH o AS ({}) {}, o", delete(), insert())
        if self.target.rowcount != 1:
            raise CannotFollow(f"the target lacks the row that this changes: {line[:200]}")

    def check_fields(self, query: Composable, name: str, type_name: str, sent: Any) -> None:
        """R does not describe types, and json_populate_record ignores a field it does not know."""
        if type_name in ("json", "jsonb") or isinstance(sent, str) or "{" not in json.dumps(sent):
            return
        [(read,)] = run(
            self.target, "SELECT to_json(v.{})::text FROM ({}) v", Identifier(name), query
        )
        if not same_fields(sent, parse(read)):
            raise CannotFollow(f"a composite in type {type_name} has other fields in the target")

    def truncate(self, record: Record) -> None:
        names = commas(
            Identifier(each["schema"], each["table"])
            if "root" in each
            else name_of(self.table_of(each))
            for each in record["tables"]
        )
        restart = SQL("RESTART IDENTITY" if record["restart_identity"] else "")
        tables = [self.table_of(each.get("root", each)) for each in record["tables"]]
        if record["cascade"]:
            with self.sparing([table for table in self.tables if table not in tables]):
                run(self.target, "TRUNCATE {} {} CASCADE", names, restart)
        else:
            run(self.target, "TRUNCATE {} {}", names, restart)
        for table in tables:
            self.save(table)

    @contextlib.contextmanager
    def sparing(self, tables: list[Record]) -> Iterator[None]:
        """Stops if one of these is truncated, by a foreign key that only the target still has."""

        def files() -> dict[tuple[str, str], list[str]]:
            return {
                (each["schema"], each["table"]): each["files"] for each in describe(self.target)
            }

        before = files()
        run(self.target, "SAVEPOINT sparing")  # after which a truncation always makes new files
        yield
        run(self.target, "RELEASE sparing")
        after = files()
        for table in tables:
            name = table["schema"], table["table"]
            if before.get(name) != after.get(name):
                raise CannotFollow(
                    f"TRUNCATE CASCADE would empty table {table['table']} in the target alone:"
                    " drop the foreign key that the source lacks"
                )

    def save(self, table: Record) -> None:
        """Also notes the table's files, unless the source has columns that are yet to come."""
        known = {column["position"] for column in table["columns"]}
        for now in self.describe_now(table):
            if all(column["position"] in known for column in now["columns"]):
                table["files"] = now["files"]
        run(self.target, "UPDATE replicate.state SET tables = {}", Literal(Json(self.tables)))

    def follow_columns(self, record: Record, line: str) -> None:
        """Makes each change to the table's columns, unless it was made in the target first."""
        table = self.table_of(record)
        before = {column["position"]: column for column in table["columns"]}
        after = {column["position"]: column for column in record["columns"]}

        for position in before.keys() - after.keys():
            self.alter(
                table, "DROP COLUMN IF EXISTS {} CASCADE", Identifier(before[position]["name"])
            )

        kept = [(before[position], after[position]) for position in before.keys() & after.keys()]
        self.rename_columns(table, {old["name"]: new["name"] for old, new in kept})
        for old, new in kept:
            if old["type"] != new["type"]:
                raise CannotFollow(f"column {new['name']} of {table['table']} changed its type")
            if is_computed(old) and not is_computed(new):
                self.alter(table, "ALTER {} DROP EXPRESSION IF EXISTS", Identifier(new["name"]))

        for index, column in enumerate(record["columns"]):
            if column["position"] not in before:
                self.add_column(table, column, line, index)

        table["columns"] = record["columns"]
        self.save(table)

    def alter(self, table: Record, action: str, *parts: Composable) -> None:
        family = "SELECT 1 FROM pg_inherits WHERE {} IN (inhrelid, inhparent)"
        if not table["partitioned"] and run(self.target, family, self.oid_in_target(table)):
            raise CannotFollow(f"table {table['table']} uses INHERITS, and its columns changed")
        run(self.target, "ALTER TABLE {} {}", name_of(table), SQL(action).format(*parts))

    def column_in_target(self, table: Record, name: str) -> Record | None:
        """Its type is named as the source names it, with no search path."""
        run(self.target, "SET LOCAL search_path = ''")
        [(described,)] = run(
            self.target, DESCRIBE, SQL("{}::oid").format(self.oid_in_target(table))
        )
        run(self.target, "SET LOCAL search_path TO DEFAULT")
        return next((column for column in described["columns"] if column["name"] == name), None)

    def rename_columns(self, table: Record, new_names: dict[str, str]) -> None:
        """By way of spare names, since two columns may have swapped theirs."""
        spares = {
            old: uuid.uuid4().hex
            for old, new in new_names.items()
            if old != new and self.column_in_target(table, old)
        }
        for old, spare in spares.items():
            self.alter(table, "RENAME {} TO {}", Identifier(old), Identifier(spare))
        for old, spare in spares.items():
            self.alter(table, "RENAME {} TO {}", Identifier(spare), Identifier(new_names[old]))

    def add_column(self, table: Record, column: Record, line: str, index: int) -> None:
        there = self.column_in_target(table, column["name"])
        if there and (there["type"], is_computed(there)) != (column["type"], is_computed(column)):
            raise CannotFollow(
                f"the new column {column['name']} of {table['table']} is in the target already,"
                " with another type or generated in only one of the two"
            )
        if there and is_computed(there):
            return
        name, type_name = Identifier(column["name"]), SQL(column["type"])
        value = self.value_in_older_rows(table, column, line, index)
        if there:  # its rows have the target's default, which need not be the source's
            fill = "UPDATE {0} SET {1} = {2} WHERE {1}::text IS DISTINCT FROM {2}::{3}::text"
            run(self.target, fill, name_of(table), name, value, type_name)
        else:
            self.alter(table, "ADD {} {} DEFAULT {}", name, type_name, value)

    def value_in_older_rows(
        self, table: Record, column: Record, line: str, index: int
    ) -> Composable:
        if "missing_text" in column:
            return Literal(column["missing_text"])
        if "missing" in column:
            row = SQL("{}::json -> 'columns' -> {}").format(Literal(line), Literal(index))
            query = select_values(row, {"missing": column["type"]}, {})
            self.check_fields(query, "missing", column["type"], column["missing"])
            return Literal(run(self.target, "SELECT concat(missing) FROM ({}) m", query)[0][0])
        of_type = "SELECT typdefault FROM pg_type WHERE oid = {}::regtype"
        [(type_default,)] = run(self.target, of_type, Literal(column["type"]))
        filled = column["default"] or type_default or column["generated"] or not column["optional"]
        if filled or self.was_rewritten(table):
            raise CannotFollow(
                f"the new column {column['name']} may hold values that were never sent"
            )
        return Literal(None)

    def was_rewritten(self, table: Record) -> bool:
        """If so, its rows may hold a default that has been dropped, of which R shows no trace."""
        if not run(self.target, "SELECT 1 FROM {} LIMIT 1", name_of(table)):
            return False
        return [now["files"] for now in self.describe_now(table)] != [table["files"]]

    def describe_now(self, table: Record) -> list[Record]:
        """A commit can be streamed before others see it, so this first waits for its lock."""
        run(self.source, "SELECT pg_relation_size({}::oid)", Literal(table["oid"]))
        return describe(self.source, table["oid"])


def connect(dsn: str, settings: str, **arguments: Any) -> Any:
    connection = psycopg2.connect(dsn, client_encoding="UTF8", **arguments)
    if not isinstance(connection, LogicalReplicationConnection):  # which has no other mode
        connection.autocommit = True
    cursor = connection.cursor()
    cursor.execute(f"{SETTINGS}; {settings}")
    return cursor


def drop_slot(stream: Cursor, slot: str) -> None:
    with contextlib.suppress(errors.UndefinedObject):
        run(stream, "DROP_REPLICATION_SLOT {} WAIT", Identifier(slot))


def copy_tables(source: Cursor, stream: Cursor, target: Cursor, slot: str) -> None:
    """Makes the slot and copies the rows from before it. Does nothing if a table changes midway."""
    drop_slot(stream, slot)
    create = "CREATE_REPLICATION_SLOT {} LOGICAL wal2json EXPORT_SNAPSHOT"
    [(_, position, snapshot, _)] = run(stream, create, Identifier(slot))
    run(source, "BEGIN ISOLATION LEVEL REPEATABLE READ")
    run(source, "SET TRANSACTION SNAPSHOT {}", Literal(snapshot))
    tables = describe(source)
    # A snapshot is no protection from TRUNCATE or ALTER TABLE. Locks are, from now on.
    for table in tables:
        run(source, "LOCK {} IN ACCESS SHARE MODE", name_of(table))
    if tables == describe(stream):
        run(target, "BEGIN")
        try:
            for table in tables:
                copy_rows(source, target, table)
        except (CannotFollow, psycopg2.Error):
            drop_slot(stream, slot)  # nothing will read it, and it would hold on to WAL
            raise
        save = "UPDATE replicate.state SET lsn = {}, tables = {}; COMMIT"
        run(target, save, Literal(position), Literal(Json(tables)))
    run(source, "COMMIT")


def copy_rows(source: Cursor, target: Cursor, table: Record) -> None:
    if run(target, "SELECT 1 FROM {} LIMIT 1", name_of(table)):
        raise CannotFollow(f"table {table['table']} of the target is not empty")
    name = Identifier(table["schema"], table["table"])
    columns = commas(map(Identifier, writable_columns(table)))
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as rows:
        select = SQL("COPY (SELECT {} FROM {}) TO STDOUT").format(columns, name_of(table))
        source.copy_expert(select, rows)
        rows.seek(0)
        target.copy_expert(SQL("COPY {} ({}) FROM STDIN").format(name, columns), rows)


def replicate(source_dsn: str, target_dsn: str) -> None:
    source = connect(source_dsn, "SET search_path = ''")
    # Defaults that were set for another consumer could leave changes out.
    settings = "SET search_path = ''; SET wal2json.options = ''"
    stream = connect(source_dsn, settings, connection_factory=LogicalReplicationConnection)
    # As a replica, the target runs no triggers and checks no foreign keys: the source has.
    target = connect(
        target_dsn, "SET session_replication_role = replica; SET synchronous_commit = on"
    )
    # A run that was killed may still be committing.
    run(target, "SELECT pg_advisory_lock(hashtext('replicate'))")
    run(
        target,
        """CREATE SCHEMA IF NOT EXISTS replicate;
        CREATE TABLE IF NOT EXISTS replicate.state (slot, lsn, tables)
            AS VALUES ({}, NULL::pg_lsn, NULL::json)""",
        Literal(f"replicate_{uuid.uuid4().hex}"),
    )
    while True:
        [(slot, position, tables)] = run(target, "SELECT slot, lsn, tables FROM replicate.state")
        if position:
            break
        copy_tables(source, stream, target, slot)

    busy = "SELECT 1 FROM pg_replication_slots WHERE slot_name = {} AND active"
    while run(source, busy, Literal(slot)):
        time.sleep(0.1)  # until the server notices that the last run has gone
    options = {"format-version": "3", "partition-root": "on", "batch-size": "64kB"}
    stream.start_replication(slot, start_lsn=position, options=options, decode=True)
    stream.consume_stream(Applier(source, target, tables))


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("source", help="connection string of the database to follow")
    parser.add_argument("target", help="connection string of one with the same tables, empty")
    arguments = parser.parse_args()
    try:
        replicate(arguments.source, arguments.target)
    except CannotFollow as error:
        sys.exit(f"cannot follow the source: {error}")
    except psycopg2.Error as error:
        sys.exit(f"stopped: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
