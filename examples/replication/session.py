"""Connections, and the pieces that statements are made of."""

import json
import uuid
from collections.abc import Iterable
from typing import Any

import psycopg2
from psycopg2.extras import LogicalReplicationConnection
from psycopg2.sql import SQL, Composable, Identifier, Literal

Record = dict[str, Any]
Name = tuple[str, str]  # a schema, and a name in it

# With these, a value's text means the same on both sides. Under this lc_monetary the plugin too
# writes money as the C locale does, so the stored value is copied whatever the currency.
SETTINGS = """SET DateStyle = ISO; SET IntervalStyle = iso_8601; SET extra_float_digits = 1;
    SET lc_monetary = 'C'; SET client_encoding = UTF8; SET row_security = off"""


class CannotFollow(Exception):
    """It takes a person to go on."""


class Session:
    """A connection in autocommit mode. Each {} of a template stands for one of the parts."""

    def __init__(self, dsn: str, settings: str, replication: bool = False) -> None:
        self.dsn = dsn
        factory = LogicalReplicationConnection if replication else None
        self.connection: Any = psycopg2.connect(dsn, factory, client_encoding="UTF8")
        if not replication:  # which has no other mode
            self.connection.autocommit = True
        self.cursor = self.connection.cursor()
        self.cursor.execute(f"{SETTINGS}; {settings}")

    def close(self) -> None:
        self.connection.close()

    def run(self, template: str, *parts: Composable) -> list[tuple[Any, ...]]:
        self.cursor.execute(SQL(template).format(*parts))
        return [] if self.cursor.description is None else self.cursor.fetchall()

    def value(self, template: str, *parts: Composable) -> Any:
        """The first value of the first row, or None."""
        rows = self.run(template, *parts)
        return rows[0][0] if rows else None

    def attempt(self, template: str, *parts: Composable) -> psycopg2.Error | None:
        """Returns any error, and leaves the transaction as it was before it."""
        try:
            self.run(f"SAVEPOINT attempt; {template}; RELEASE attempt", *parts)
        except psycopg2.Error as error:
            if self.connection.closed:
                raise
            self.run("ROLLBACK TO attempt; RELEASE attempt")
            return error
        return None

    def text(self, name: Name) -> Composable:
        """A name as to_regclass and to_regtype take it."""
        return Literal(Identifier(*name).as_string(self.cursor))

    def rename(self, kind: str, old: Name, new: Name) -> None:
        """Renames a TABLE or a TYPE, also into a schema that is not there yet."""
        if old[0] != new[0]:
            spare = spare_name(old)  # the other schema may have its name in use
            self.rename(kind, old, spare)
            self.run("CREATE SCHEMA IF NOT EXISTS {}", Identifier(new[0]))
            self.run("ALTER {} {} SET SCHEMA {}", SQL(kind), Identifier(*spare), Identifier(new[0]))
            old = new[0], spare[1]
        self.run("ALTER {} {} RENAME TO {}", SQL(kind), Identifier(*old), Identifier(new[1]))


def connect_to_source(dsn: str, replication: bool = False) -> Session:
    # Defaults that were set for another consumer could leave changes out.
    return Session(dsn, "SET search_path = ''; SET wal2json.options = ''", replication)


def connect_to_target(dsn: str) -> Session:
    # As a replica, the target runs no triggers and checks no foreign keys: the source has.
    return Session(dsn, "SET session_replication_role = replica; SET synchronous_commit = on")


def parse(text: str) -> Any:
    """Only the server parses numbers, so that none is rounded."""
    return json.loads(text, parse_int=str, parse_float=str)


def parse_lsn(text: str) -> int:
    high, low = text.split("/")
    return int(high, 16) << 32 | int(low, 16)


def name_of(table: Record) -> Name:
    return table["schema"], table["table"]


def unique_word() -> str:
    return f"replicate_{uuid.uuid4().hex}"


def spare_name(name: Name) -> Name:
    return name[0], unique_word()


def commas(parts: Iterable[Composable]) -> Composable:
    return SQL(", ").join(parts)


def in_parentheses(columns: list[str]) -> Composable:
    """A table can have no columns, and SQL has no empty list."""
    return SQL("({})" if columns else "").format(commas(map(Identifier, columns)))
