"""Seeded histories of overlapping transactions: writers that stay open while the catalog changes.

    create_objects(db)
    slot = db.create_slot()
    history = play_random(db, seed=1, length=150)

Nothing here reads a slot. One thread drives every session, and a statement that would wait for a
lock fails instead, so a seed always gives the same history. DDL that works in several transactions,
such as DETACH CONCURRENTLY, is thereby left half done, as it is while it waits.
"""

import contextlib
import itertools
import random
from dataclasses import dataclass, field
from typing import NamedTuple

import psycopg2
import psycopg2.errorcodes
from psycopg2.extensions import TRANSACTION_STATUS_IDLE, TRANSACTION_STATUS_INERROR

from support.cluster import server_major
from support.history_statements import CHOICES, OBJECTS, ROLES, ddl_templates

WRITERS = (1, 2, 3)
AUTOCOMMIT = 0  # the session that never has a transaction open
ELSEWHERE = 4  # a session in another database, from which roles can be changed too
PADDING_PREFIX = "padding"


class Step(NamedTuple):
    session: int
    sql: str


@dataclass
class History:
    steps: list[Step] = field(default_factory=list)
    # The end of the WAL after each step that may have committed something.
    commit_positions: list[str] = field(default_factory=list)
    # The templates that succeeded while another session's transaction was open.
    overlapping_ddl: set[str] = field(default_factory=set)

    def __str__(self):
        return "\n".join(f"{session}: {sql}" for session, sql in self.steps)


def create_objects(database):
    """What every history starts from. Its publications are `listed`, `by_root` and `everything`."""
    # Roles belong to the cluster, where an earlier history may have left them.
    existing = database.column("SELECT rolname FROM pg_roles")
    for role in ROLES:
        if role in existing:
            database.run(f"DROP ROLE {role}")
        database.run(f"CREATE ROLE {role}")
    database.run(OBJECTS)


def play_random(database, seed, length):
    """Plays `length` random moves, and then ends every transaction."""
    with contextlib.closing(_Stage(database)) as stage:
        _Author(stage, seed).write(length)
        return stage.history


def replay(database, steps):
    """Plays a history's steps again, or only some of them, so as to find those that matter."""
    with contextlib.closing(_Stage(database)) as stage:
        for step in steps:
            stage.run(*step)
        return stage.history


class _Stage:
    """The sessions, and the record of what they ran."""

    def __init__(self, database):
        self.database = database
        self.history = History()
        self.sessions = {number: database.connect() for number in (AUTOCOMMIT, *WRITERS)}
        self.sessions[ELSEWHERE] = database.cluster.connect()
        for session in self.sessions.values():
            session.run("SET lock_timeout = 1; SET search_path = pg_catalog")

    def close(self):
        for session in self.sessions.values():
            session.close()

    def status(self, session):
        return self.sessions[session].connection.get_transaction_status()

    def is_open(self, session):
        return self.status(session) != TRANSACTION_STATUS_IDLE

    def run(self, session, sql):
        """Returns whether the server accepted the statement."""
        self.history.steps.append(Step(session, sql))
        try:
            self.sessions[session].run(sql)
        except psycopg2.Error as error:
            if error.pgcode in (None, psycopg2.errorcodes.SYNTAX_ERROR):
                raise
            return False
        else:
            return True
        finally:
            if not self.is_open(session):
                position = self.database.value("SELECT pg_current_wal_insert_lsn()")
                self.history.commit_positions.append(position)


class _NothingToChooseError(Exception):
    pass


class _Blanks(dict):
    """Fills a template from the catalog as one session sees it. A repeated blank is the same."""

    def __init__(self, session, generator, number):
        super().__init__(n=number)
        self._session = session
        self._random = generator

    def __missing__(self, blank):
        query = CHOICES[blank.removeprefix("other_")].format_map(self)
        choices = set(self._session.column(query)) - {self.get(blank.removeprefix("other_"))}
        if not choices:
            raise _NothingToChooseError
        self[blank] = self._random.choice(sorted(choices))
        return self[blank]


class _Author:
    """Chooses each next step."""

    def __init__(self, stage, seed):
        self._stage = stage
        self._random = random.Random(seed)
        self._numbers = itertools.count(1)
        self._templates = ddl_templates(server_major())
        self._savepoints = dict.fromkeys(WRITERS, 0)
        self._prepared = {}  # the gid of each writer that waits for its outcome
        self._has_ddl = set()  # the writers whose open transaction changed the catalog

    def write(self, length):
        moves = {
            self._row: 30,
            self._lone_row: 22,
            self._lone_ddl: 28,
            self._own_ddl: 5,
            self._savepoint: 5,
            self._padding: 4,
            self._end: 6,
        }
        for move in self._random.choices(list(moves), list(moves.values()), k=length):
            with contextlib.suppress(_NothingToChooseError):
                move()
        for writer in self._random.sample(WRITERS, len(WRITERS)):
            if writer in self._prepared or self._stage.is_open(writer):
                self._finish(writer, "COMMIT")

    def _row(self):
        self._write_row(self._open_writer())

    def _lone_row(self):
        self._write_row(AUTOCOMMIT)

    def _lone_ddl(self):
        self._change_catalog(AUTOCOMMIT)

    def _own_ddl(self):
        writer = self._open_writer()
        if self._random.random() < 0.7:  # or else a refusal ends the transaction
            self._set_savepoint(writer)
        self._change_catalog(writer)

    def _savepoint(self):
        writer = self._open_writer()
        if not self._savepoints[writer] or self._random.random() < 0.4:
            self._set_savepoint(writer)
        elif self._random.random() < 0.5:
            self._run(writer, "ROLLBACK TO s")
        else:
            self._run(writer, "RELEASE s")
            self._savepoints[writer] -= 1

    def _padding(self):
        """Outgrows the least logical_decoding_work_mem, so that the server streams or spills."""
        message = f"pg_logical_emit_message(true, '{PADDING_PREFIX}', repeat('x', 70000))"
        self._run(self._open_writer(), f"SELECT {message}")

    def _end(self):
        writer = self._random.choice(WRITERS)
        if self._stage.is_open(writer) and self._random.random() < 0.3:
            gid = f"{self._stage.database.name}_{next(self._numbers)}"
            if self._run(writer, f"PREPARE TRANSACTION '{gid}'"):
                self._prepared[writer] = gid
        elif writer in self._prepared or self._stage.is_open(writer):
            self._finish(writer, "COMMIT" if self._random.random() < 0.9 else "ROLLBACK")

    def _finish(self, writer, outcome):
        gid = self._prepared.pop(writer, None)
        self._run(writer, f"{outcome} PREPARED '{gid}'" if gid else outcome)

    def _open_writer(self):
        writer = self._random.choice(WRITERS)
        if writer in self._prepared:
            self._finish(writer, "COMMIT")
        if not self._stage.is_open(writer):
            self._savepoints[writer] = 0
            self._has_ddl.discard(writer)
            self._run(writer, "BEGIN")
        return writer

    def _set_savepoint(self, writer):
        self._run(writer, "SAVEPOINT s")
        self._savepoints[writer] += 1

    def _run(self, session, sql):
        accepted = self._stage.run(session, sql)
        if self._stage.status(session) == TRANSACTION_STATUS_INERROR:
            self._stage.run(session, "ROLLBACK TO s" if self._savepoints[session] else "ROLLBACK")
        return accepted

    def _blanks(self, session):
        return _Blanks(self._stage.sessions[session], self._random, next(self._numbers))

    def _change_catalog(self, session):
        template = self._random.choice(self._templates)
        others = {w for w in WRITERS if w in self._prepared or self._stage.is_open(w)} - {session}
        # The server lets one session drop a type or a schema that another's uncommitted DDL has
        # begun to use. That corrupts the catalog, for queries too.
        if template.startswith("DROP") and (session != AUTOCOMMIT or others & self._has_ddl):
            return
        if session != AUTOCOMMIT:
            if "CONCURRENTLY" in template or "TEMP" in template:
                return
            self._has_ddl.add(session)
        elif template.startswith("ALTER ROLE"):
            session = self._random.choice([AUTOCOMMIT, ELSEWHERE])
        if self._run(session, template.format_map(self._blanks(session))) and others:
            self._stage.history.overlapping_ddl.add(template)

    def _write_row(self, session):
        blanks = self._blanks(session)
        table, zone = blanks["target"], blanks["zone"]
        # An id ends in its session's number, so that no two sessions want the same row.
        own_row = f"zone = {zone} AND id = (SELECT max(id) FROM {table} WHERE id % 10 = {session})"
        kind = self._random.choices(["insert", "update", "delete"], [7, 2, 1])[0]
        if kind == "update":
            self._run(session, f"UPDATE {table} SET id = id WHERE {own_row}")
        elif kind == "delete":
            self._run(session, f"DELETE FROM {table} WHERE {own_row}")
        else:
            row = {"id": str(blanks["n"] * 10 + session), "zone": str(zone)}
            for name, type_oid in self._fields(session, f"'{table}'::regclass"):
                row.setdefault(name, f"$${self._literal(session, type_oid, blanks)}$$")
            names, values = ", ".join(row), ", ".join(row.values())
            self._run(session, f"INSERT INTO {table} ({names}) VALUES ({values})")

    def _fields(self, session, relation):
        return self._stage.sessions[session].run(f"""
            SELECT attname, atttypid FROM pg_attribute
            WHERE attrelid = {relation} AND attnum > 0 AND NOT attisdropped ORDER BY attnum""")

    def _literal(self, session, type_oid, blanks):
        """The text of some value of that type."""
        ((name, base, element, relation, labels),) = self._stage.sessions[session].run(f"""
            SELECT typname, typbasetype, typelem, typrelid,
                ARRAY(SELECT enumlabel::text FROM pg_enum WHERE enumtypid = t.oid ORDER BY 1)
            FROM pg_type t WHERE oid = {type_oid}""")
        if base:
            return self._literal(session, base, blanks)
        if element:
            return "{" + _quoted(self._literal(session, element, blanks)) + "}"
        if relation:
            fields = self._fields(session, relation)
            values = (_quoted(self._literal(session, oid, blanks)) for _, oid in fields)
            return "(" + ",".join(values) + ")"
        if labels:
            return self._random.choice(labels)
        by_name = {"regrole": "{role}", "regnamespace": "{schema}", "regtype": "{enum}"}
        return by_name.get(name, "{n}").format_map(blanks)


def _quoted(literal):
    """As a field of a composite or an element of an array."""
    if literal.isalnum():
        return literal
    return '"' + literal.replace("\\", "\\\\").replace('"', '\\"') + '"'
