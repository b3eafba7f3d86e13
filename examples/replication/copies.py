"""Copies tables: all of them at first, and later those that are stale."""

import contextlib
import functools
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import IO

import psycopg2
from psycopg2 import errors
from psycopg2.sql import SQL, Composable, Identifier, Literal

from replication.catalog import alone, source_tables, source_types
from replication.rows import delete_rows, insert_into, select_part, writable_columns
from replication.session import (
    CannotFollow,
    Record,
    Session,
    commas,
    connect_to_source,
    in_parentheses,
    name_of,
    parse,
    parse_lsn,
    unique_word,
)
from replication.state import State
from replication.tables import Tables

# What snapshots and the stream have in common.
OPTIONS = {"format-version": "3", "partition-root": "on", "include-schema-changes": "on"}

# What the source says if DDL got in the way, so that another try can succeed.
RACES = errors.TransactionRollbackError, errors.UndefinedTable, errors.InvalidSchemaName

# The names that the text of an enum or a composite depends on. No lock keeps them still.
SPELLINGS = """SELECT oid, 0, enumlabel FROM pg_enum UNION SELECT attrelid, attnum, attname
    FROM pg_attribute JOIN pg_class c ON c.oid = attrelid WHERE relkind = 'c' ORDER BY 1, 2"""


class Overtaken(Exception):
    """A table changed after the snapshot was taken, and before it was locked."""


@dataclass
class Export:
    """Tables as they were at a position of the stream: each one's description, columns and rows."""

    position: int
    tables: list[tuple[Record, list[str], IO[bytes]]]


def extension_schema(source: Session) -> str | None:
    query = """SELECT nspname FROM pg_extension JOIN pg_namespace n ON n.oid = extnamespace
        WHERE extname = 'wal2json'"""
    return source.value(query)  # type: ignore[no-any-return]


def drop_slot(source: Session, slot: str) -> None:
    with (
        contextlib.closing(connect_to_source(source.dsn, replication=True)) as sender,
        contextlib.suppress(errors.UndefinedObject),
    ):
        sender.run("DROP_REPLICATION_SLOT {} WAIT", Identifier(slot))


@contextlib.contextmanager
def at_new_slot(
    source: Session, slot: Composable, oids: set[str] | None = None
) -> Iterator[tuple[str, list[Record]]]:
    """Makes a slot, and shows the source as of its position. Gives that, and the tables."""
    with contextlib.closing(connect_to_source(source.dsn, replication=True)) as sender:
        create = "CREATE_REPLICATION_SLOT {} LOGICAL wal2json EXPORT_SNAPSHOT"
        [(_, position, snapshot, _)] = sender.run(create, slot)
        source.run("BEGIN ISOLATION LEVEL REPEATABLE READ")
        try:
            source.run("SET TRANSACTION SNAPSHOT {}", Literal(snapshot))
            tables = source_tables(source, oids)
            # A snapshot is no protection from TRUNCATE or ALTER TABLE. Locks are, from now on.
            for table in tables:
                source.run("LOCK {} IN ACCESS SHARE MODE", alone(table))
            if tables != source_tables(sender, {table["oid"] for table in tables}):
                raise Overtaken
            yield position, tables
        except RACES as error:
            raise Overtaken from error
        finally:
            if not source.connection.closed:
                source.run("ROLLBACK")


@dataclass
class Copier:
    source: Session
    target: Session
    state: State

    def copy_all(self) -> None:
        """Makes the slot, and copies the rows from before it in one transaction."""
        drop_slot(self.source, self.state.slot)
        try:
            with at_new_slot(self.source, Identifier(self.state.slot)) as (position, described):
                self.state.lsn, self.state.types = position, source_types(self.source)
                schema = extension_schema(self.source)
                tables = self.begin()
                for each in described:
                    if schema:
                        self.load_snapshot(tables, self.fetch_snapshot(schema, each["oid"])[1])
                    else:
                        table = tables.follow(each)
                        with self.export(each, writable_columns(table)) as rows:
                            self.load_file(table, rows)
                tables.commit()
        except (CannotFollow, psycopg2.Error):
            drop_slot(self.source, self.state.slot)  # nothing will read it, and it would keep WAL
            raise

    def begin(self) -> Tables:
        self.target.run("BEGIN")
        return Tables(self.target, self.state)

    # With the extension, a copy is applied at once. Its token keeps from the stream what it shows.

    def copy_with_token(self, schema: str, oid: str) -> bool:
        """Says whether the table is still there. If not, its gone record will come."""
        try:
            start, description = self.fetch_snapshot(schema, oid)
        except (errors.UndefinedTable, errors.WrongObjectType):
            return False
        if start["oid"] != oid:
            return False  # it has become a partition
        tables = self.begin()
        tables.follow_types(description)
        tables.commit()  # a new enum label cannot be used before that
        tables = self.begin()
        table = self.load_snapshot(tables, description)
        table["snapshot"] = {"token": start["token"], "until": start["until"]}
        tables.commit()
        return True

    def fetch_snapshot(self, schema: str, oid: str) -> list[Record]:
        """Puts the records in a temporary table of the target. Returns snapshot_start and R."""
        call = SQL("COPY (SELECT {}({}::oid, VARIADIC {})) TO STDOUT").format(
            Identifier(schema, "wal2json_snapshot"),
            Literal(oid),
            Literal([word for option in OPTIONS.items() for word in option]),
        )
        with tempfile.TemporaryFile() as lines:
            self.source.cursor.copy_expert(call, lines)
            lines.seek(0)
            self.target.run(
                "CREATE TEMP TABLE IF NOT EXISTS replicate_lines (n bigserial, line json)"
            )
            self.target.cursor.copy_expert(
                "TRUNCATE replicate_lines; COPY replicate_lines (line) FROM STDIN", lines
            )
        first = self.target.run("SELECT line::text FROM replicate_lines ORDER BY n LIMIT 2")
        return [parse(line) for (line,) in first]

    def load_snapshot(self, tables: Tables, description: Record) -> Record:
        table = self.make_ready(tables, description)
        rows = SQL(
            """(SELECT line, ARRAY(SELECT json_object_keys(line -> 'new_text')) AS as_text
            FROM replicate_lines WHERE line ->> 'action' = 'I') l"""
        )
        for (as_text,) in self.target.run("SELECT DISTINCT as_text FROM {}", rows):
            values = select_part(table, SQL("l.line"), "new", writable_columns(table), as_text)
            # OFFSET keeps the other rows from being parsed in this way.
            insert = SQL(
                "{} FROM (SELECT line FROM {} WHERE as_text = {} OFFSET 0) l, LATERAL ({}) n"
            ).format(insert_into(table), rows, Literal(as_text), values)
            self.making_room(functools.partial(self.target.run, "{}", insert))
        self.target.run("TRUNCATE replicate_lines")
        return table

    # Without it, a copy shows the position of a temporary slot, and waits for the stream to get
    # there.

    def export_stale(self, oids: set[str]) -> Export:
        spellings = self.source.run(SPELLINGS)
        slot = Identifier(unique_word()) + SQL(" TEMPORARY")
        with at_new_slot(self.source, slot, oids) as (position, described):
            export = Export(parse_lsn(position), [])
            for each in described:
                computed = self.state.tables.get(each["oid"], {}).get("computed", [])
                columns = writable_columns({**each, "computed": computed})
                export.tables.append((each, columns, self.export(each, columns)))
        if spellings != self.source.run(SPELLINGS):
            raise Overtaken
        return export

    def load_export(self, export: Export) -> None:
        tables = self.begin()
        for description, columns, rows in export.tables:
            with rows:
                table = tables.follow(description)
                if columns == writable_columns(table):  # or else it stays stale, for the next try
                    self.load_file(self.make_ready(tables, description), rows)
        tables.commit()

    def export(self, description: Record, columns: list[str]) -> IO[bytes]:
        rows = tempfile.TemporaryFile()  # noqa: SIM115 (the caller closes it)
        select = SQL("COPY (SELECT {} FROM {}) TO STDOUT")
        self.source.cursor.copy_expert(
            select.format(commas(map(Identifier, columns)), alone(description)), rows
        )
        return rows

    def load_file(self, table: Record, rows: IO[bytes]) -> None:
        name, columns = Identifier(*name_of(table)), in_parentheses(writable_columns(table))

        def load() -> None:
            rows.seek(0)
            self.target.cursor.copy_expert(SQL("COPY {} {} FROM STDIN").format(name, columns), rows)

        self.making_room(load)

    # Both ways.

    def make_ready(self, tables: Tables, description: Record) -> Record:
        """Gives the table its shape and no rows. It counts as right, since they follow at once."""
        table = tables.follow(description)
        delete_rows(self.target, table)
        tables.emptied.discard(table["oid"])
        tables.reshaped[table["oid"]] = description
        self.state.stale.discard(table["oid"])
        return table

    def making_room(self, load: Callable[[], object]) -> None:
        """The stream does not describe partitions. Rows that fit none get a default partition."""
        self.target.run("SAVEPOINT loading")
        while True:
            try:
                load()
                break
            except errors.CheckViolation as error:
                if error.diag.constraint_name or not error.diag.table_name:
                    raise
                parent = Identifier(str(error.diag.schema_name), error.diag.table_name)
                create = "CREATE TABLE replicate.{} PARTITION OF {} DEFAULT"
                self.target.run("ROLLBACK TO loading")
                if self.target.attempt(create, Identifier(unique_word()), parent):
                    raise
                self.target.run("RELEASE loading; SAVEPOINT loading")
        self.target.run("RELEASE loading")
