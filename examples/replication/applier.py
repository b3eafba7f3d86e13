"""Applies the stream to the target, one source transaction in one transaction."""

from dataclasses import dataclass, field

import psycopg2
from psycopg2 import errors
from psycopg2.sql import SQL, Literal

from replication.catalog import alone
from replication.rows import change_row, delete_rows
from replication.session import Name, Record, Session, commas, name_of
from replication.state import State
from replication.tables import Tables

# What the target says to a value that does not fit, as opposed to a statement that cannot work.
MISFITS = psycopg2.DataError, psycopg2.IntegrityError, errors.lookup("55P04")  # a new enum label

# The file of each table, and the name that its rows go under.
FILES = """SELECT nspname, r.relname, c.relfilenode FROM pg_class c
        JOIN pg_class r ON r.oid = coalesce(pg_partition_root(c.oid), c.oid)
        JOIN pg_namespace n ON n.oid = r.relnamespace
    WHERE c.relkind = 'r'"""


class Misfit(Exception):
    """A record cannot be applied to its table, which a new copy may mend."""

    def __init__(self, table: Record, reason: str) -> None:
        self.table, self.reason = table, reason


@dataclass
class Applier:
    """Serves one run of the stream."""

    source: Session
    target: Session
    state: State
    oids: dict[Name, str] = field(default_factory=dict)  # from the latest R under each name
    in_transaction: bool = False
    changing: Tables | None = None  # if this transaction has more than rows

    def apply(self, record: Record, line: str) -> None:
        match record["action"]:
            case "B":
                self.target.run("BEGIN")
                self.in_transaction = True
            case "R":
                self.oids[name_of(record)] = record["oid"]
                self.apply_to_table(record, line)
            case "I" | "U" | "D":
                self.apply_to_table(record, line)
            case "T":
                self.truncate(record)
            case "gone":
                self.tables().drop(record["oid"])
            case "stale" if record["oid"] in self.state.tables:
                self.tables().state.mark_stale(record, record["reason"])
            case "C":
                self.commit(record["nextlsn"])

    def tables(self) -> Tables:
        self.changing = self.changing or Tables(self.target, self.state)
        return self.changing

    def commit(self, position: str) -> None:
        self.state.lsn = position
        if self.changing:
            self.changing.commit()
        else:
            self.target.run("UPDATE replicate.state SET lsn = {}; COMMIT", Literal(position))
        self.changing, self.in_transaction = None, False

    def apply_to_table(self, record: Record, line: str) -> None:
        oid = self.oids[name_of(record)]
        table, is_stale = self.state.tables.get(oid), oid in self.state.stale
        try:
            if record["action"] == "R":
                if table or not self.is_materialized_view(record):
                    self.tables().follow(record, "" if is_stale else line)
            elif table and not is_stale and not change_row(self.target, table, record, line):
                raise Misfit({**record, "oid": oid}, "the target lacks a row that has changed")
        except MISFITS as error:
            if is_stale:
                raise
            raise Misfit({**record, "oid": oid}, str(error.diag.message_primary)) from error

    def is_materialized_view(self, record: Record) -> bool:
        """R does not say. The target is asked about one that the source has dropped since."""
        kind, oid = "SELECT relkind FROM pg_class WHERE oid = {}", Literal(record["oid"])
        # A commit can be streamed before others see it. Then this waits for the table's lock.
        found = self.source.value(kind, oid) or self.source.value(
            f"SELECT pg_relation_size({{}}::oid); {kind}", oid, oid
        )
        in_target = SQL("to_regclass({})").format(self.target.text(name_of(record)))
        return bool((found or self.target.value(kind, in_target)) == "m")

    def truncate(self, record: Record) -> None:
        """The target's partitions may differ, so for one of those it goes by the stale record."""
        oids = [self.oids[name_of(each)] for each in record["tables"] if "root" not in each]
        tables = [self.state.tables[oid] for oid in oids if oid in self.state.tables]
        if self.changing:
            self.changing.emptied.difference_update(oids)
        if tables and not self.try_to_truncate(tables, record):
            for table in tables:
                delete_rows(self.target, table)

    def try_to_truncate(self, tables: list[Record], record: Record) -> bool:
        """A foreign key in the target can forbid it, or spread it to a table that stays full."""
        restart = SQL("RESTART IDENTITY" if record["restart_identity"] else "")
        truncate = SQL("TRUNCATE {} {}").format(commas(map(alone, tables)), restart)
        if not record["cascade"]:
            return not self.target.attempt("{}", truncate)
        before = set(self.target.run(FILES))
        self.target.run("SAVEPOINT spread; {} CASCADE", truncate)  # which always makes new files
        reached = {(schema, name) for schema, name, _ in before - set(self.target.run(FILES))}
        spread = any(map(self.state.table_named, reached - set(map(name_of, tables))))
        self.target.run("ROLLBACK TO spread; RELEASE spread" if spread else "RELEASE spread")
        return not spread
