"""A case that has been written to a database, with a slot for each plugin from before it."""

import contextlib
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from bench.cases import Case
from bench.readers import FLOOR, Options, Reader
from bench.report import progress
from support.cluster import Cluster
from support.database import Database, Slot
from support.libraries import ORACLE, OURS
from support.quoting import literal
from support.stream import flush_wal
from support.wait import wait_until

FOLDER = Path(__file__).parent
SQL_FILES = "workloads.sql", "scenarios.sql", "catalog.sql"
USUAL_PLUGINS = OURS, ORACLE, "pgoutput", "test_decoding", FLOOR.plugin

# No result spills to disk, and no checkpoint starts in the middle of a measurement.
SETTINGS = (
    "work_mem = '16GB'",
    "shared_buffers = '512MB'",
    "max_wal_size = '64GB'",
    "checkpoint_timeout = '1d'",
    "synchronous_commit = off",
)

# A message's kind: our formats 2 and 3 have its letter at the same place in every record.
OUR_ACTION = "chr(get_byte(data, 11))"
PGOUTPUT_ACTION = "chr(get_byte(data, 0))"

_copies = itertools.count(1)


class Mismatch(Exception):
    """Two readers do not send the same, so their times cannot be compared."""


@dataclass(frozen=True)
class Bench:
    """What every section is given."""

    cluster: Cluster
    scale: float
    repeats: int
    our_options: Options  # added to those of each reader of our plugin
    counted: list[str]  # the keys of the readers whose instructions to count, if not the usual

    def scaled(self, factor: float) -> "Bench":
        return replace(self, scale=self.scale * factor)

    def size(self, usual: int, step: int = 1) -> int:
        return math.ceil(round(usual * self.scale / step, 9)) * step


class Workload:
    """Use it in a `with` block, at whose end its database is dropped."""

    def __init__(self, bench: Bench, case: Case) -> None:
        self.bench = bench
        self.case = case
        self.rows = bench.size(case.rows, case.rows_step)
        self.tables = bench.size(case.tables)
        progress(f"{case.name}: loading {self.rows:,}")
        self.database = Database(bench.cluster)
        for name in SQL_FILES:
            self.database.run((FOLDER / name).read_text())
        self.database.run("CREATE PUBLICATION everything FOR ALL TABLES")
        for statement in case.setup:
            self.database.run(self._with_sizes(statement))
        self.database.run("CHECKPOINT")  # or each reading might start with the setup's WAL
        plugins = dict.fromkeys([*USUAL_PLUGINS, *(reader.plugin for reader in case.readers)])
        self._slots = {plugin: self._create_slot(plugin) for plugin in plugins}
        if callable(case.load):
            case.load(self.database, self.rows)
        else:
            self.database.run(self._with_sizes(case.load))
        self.end: str = flush_wal(self.database)

    def __enter__(self) -> "Workload":
        return self

    def __exit__(self, error: object, *_: object) -> None:
        if error is None:  # otherwise the server may be down, and the whole cluster is about to go
            self.database.drop()

    def write(self, sql: str) -> None:
        """Runs a statement, and moves `end` past it."""
        self.database.run(sql)
        self.end = flush_wal(self.database)

    def options(self, reader: Reader) -> Options:
        return reader.options | (self.bench.our_options if reader.plugin == OURS else {})

    def peek(self, reader: Reader, limit: str = "NULL") -> str:
        """The call that gives all messages, or at least so many, and consumes none."""
        options = map(literal, itertools.chain(*self.options(reader).items()))
        arguments = ", ".join([literal(self._slots[reader.plugin]), "NULL", limit, *options])
        return f"pg_logical_slot_peek_binary_changes({arguments})"

    @contextlib.contextmanager
    def copy_of_slot(self, reader: Reader, with_backlog: bool = True) -> Iterator[Slot]:
        """A slot to stream from, which leaves the workload's own where it is."""
        name = f"copy_{next(_copies)}"
        with self.database.connect() as session:
            copy = "SELECT pg_copy_logical_replication_slot(%s, %s)"
            if with_backlog:
                session.run(copy, self._slots[reader.plugin], name)
            else:
                session.run(
                    "SELECT pg_create_logical_replication_slot(%s, %s)", name, reader.plugin
                )
        yield Slot(self.database, name)
        drop = """SELECT pg_drop_replication_slot(slot_name) FROM pg_replication_slots
            WHERE slot_name = %s AND NOT active"""
        wait_until("the walsender to end", lambda: self.database.run(drop, name))

    def sized(self, reader: Reader) -> Reader:
        """Sets the floor to send as many bytes as our format 2 does. Others stay as they are."""
        if reader != FLOOR:
            return reader
        [(change, boundary)] = self.database.run(
            f"""SELECT round(avg(length(data)) FILTER (WHERE NOT boundary))::text,
                       coalesce(round(avg(length(data)) FILTER (WHERE boundary)), 0)::text
                FROM {self.peek(self.case.reader("format2"))},
                     LATERAL (SELECT {OUR_ACTION} IN ('B', 'C')) AS kind(boundary)"""
        )
        return FLOOR.with_options({"change-size": change, "boundary-size": boundary})

    def check_bytes(self) -> None:
        """In each format that the original reads here, our messages must be its own."""
        for theirs in self.case.readers:
            if theirs.plugin == ORACLE:
                mine = self.case.reader(f"format{theirs.options['format-version']}")
                progress(f"{self.case.name}: comparing the bytes of {mine.name} and {theirs.name}")
                if self._digest(mine) != self._digest(theirs):
                    raise Mismatch(
                        f"{self.case.name}: the output of {mine.name} differs from {theirs.name}"
                    )

    def check_rows(self, mine: Reader, pgoutput: Reader) -> None:
        """Our format 2 or 3 must send as many rows as pgoutput does."""
        count = "SELECT count(*) FROM {} WHERE {} IN ('I', 'U', 'D')"
        sent = self.database.value(count.format(self.peek(mine), OUR_ACTION))
        expected = self.database.value(count.format(self.peek(pgoutput), PGOUTPUT_ACTION))
        if sent != expected:
            raise Mismatch(f"{self.case.name}: {mine.name} sends {sent} rows, pgoutput {expected}")

    def _digest(self, reader: Reader) -> object:
        digest = "SELECT md5(string_agg(md5(data), '' ORDER BY ordinality))"
        return self.database.value(f"{digest} FROM {self.peek(reader)} WITH ORDINALITY")

    def _create_slot(self, plugin: str) -> str:
        with self.database.connect() as session:  # a session can load only one build of ours
            return str(self.database.create_slot(plugin, session=session).name)

    def _with_sizes(self, sql: str) -> str:
        return sql.format(rows=self.rows, tables=self.tables)
