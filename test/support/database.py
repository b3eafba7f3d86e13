"""A database for one test, and slots read through SQL."""

import copy
import itertools
import json
from typing import NamedTuple

from support.format3_schema import parse_records
from support.lsn import lsn_text, parse_lsn
from support.wait import wait_until

_numbers = itertools.count(1)


def plugin_options(options):
    """Turns format_version=3, include_lsn=True into {"format-version": "3", "include-lsn": "1"}."""
    return dict(option_pairs(**options))


def option_pairs(pairs=(), /, **options):
    """Names and values as the plugin gets them: first the pairs, and then the keywords.

    Pairs can repeat a name. A value of None is left out, as only the replication protocol allows.
    """
    keywords = [(name.replace("_", "-"), value) for name, value in options.items()]
    return [
        (name, None if value is None else str(int(value) if isinstance(value, bool) else value))
        for name, value in [*pairs, *keywords]
    ]


def format_of(pairs):
    return dict(pairs).get("format-version", "1")


class Database:
    """A new database. `run`, `column` and `value` are those of its own `session`.

    Replication origins whose names start with its own and an underscore are dropped with it.
    """

    def __init__(self, cluster, clauses=""):
        self.cluster = cluster
        self.name = f"test_{next(_numbers)}"
        self.dsn = cluster.dsn(self.name)
        with cluster.connect() as admin:
            admin.run(f"CREATE DATABASE {self.name} TEMPLATE template0 {clauses}")
        self._sessions = []
        self.reconnect()

    def connect(self):
        """Another session, which is closed with the database."""
        self._sessions.append(self.cluster.connect(self.name))
        return self._sessions[-1]

    def reconnect(self):
        """Replaces the database's own session, as is needed after a restart."""
        self.session = session = self.connect()
        self.run, self.column, self.value = session.run, session.column, session.value

    def on(self, standby):
        """The same database in a standby's cluster."""
        twin = copy.copy(self)
        twin.cluster, twin.dsn, twin._sessions = standby, standby.dsn(self.name), []
        twin.reconnect()
        return twin

    def wait_until_blocked(self, session):
        """Waits until a statement that was started in the background is stuck behind a lock."""
        blockers = "SELECT pg_blocking_pids(%s)"
        wait_until("the statement to block", lambda: self.value(blockers, session.pid))

    def create_slot(self, plugin="wal2json", two_phase=False, session=None):
        """The session that makes a slot loads its plugin, and can load only one build of ours."""
        name = f"slot_{next(_numbers)}"
        more = ", false, true" if two_phase else ""  # 13 has no such parameter
        create = f"SELECT pg_create_logical_replication_slot(%s, %s{more})"
        (session or self).run(create, name, plugin)
        return Slot(self, name)

    def drop(self):
        if not self._sessions:
            return  # it was dropped already
        self.reconnect()
        # Left behind, a prepared transaction would block every later slot's creation.
        for gid in self.column("SELECT gid FROM pg_prepared_xacts WHERE database = %s", self.name):
            self.run("ROLLBACK PREPARED %s", gid)
        while self._sessions:
            self._sessions.pop().close()
        with self.cluster.connect() as admin:
            end_all = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s"
            wait_until("the connections to end", lambda: not admin.run(end_all, self.name))
            admin.run(f"DROP DATABASE {self.name}")
            admin.run(
                "SELECT pg_replication_origin_drop(roname) FROM pg_replication_origin"
                " WHERE starts_with(roname, %s)",
                f"{self.name}_",
            )


class Row(NamedTuple):
    """A message, as the SQL functions give it."""

    lsn: int
    xid: int
    data: str | bytes


class Slot:
    """Options are as for option_pairs. Format 3's records are checked against their schema."""

    def __init__(self, database, name):
        self.database = database
        self.name = name

    def rows(
        self,
        pairs=(),
        /,
        *,
        consume=False,
        binary=False,
        upto_lsn=None,
        upto_changes=None,
        session=None,
        **options,
    ):
        pairs = option_pairs(pairs, **options)
        function = f"pg_logical_slot_{'get' if consume else 'peek'}{'_binary' * binary}_changes"
        rows = (session or self.database).run(
            f"SELECT lsn, xid, data FROM {function}(%s, %s, %s, VARIADIC %s::text[])",
            self.name,
            upto_lsn and lsn_text(upto_lsn),
            upto_changes,
            list(itertools.chain(*pairs)),
        )
        if format_of(pairs) == "3" and not binary:
            parse_records(data for _, _, data in rows)
        return [
            Row(parse_lsn(lsn), int(xid), bytes(data) if binary else data)
            for lsn, xid, data in rows
        ]

    def messages(self, consume=False, **options):
        """The text of each message."""
        return [row.data for row in self.rows(consume=consume, **options)]

    def peek(self, **options):
        """Each line of each message, parsed."""
        messages = self.messages(**options)
        return [json.loads(line) for message in messages for line in message.split("\n") if line]

    def get(self, **options):
        return self.peek(consume=True, **options)

    def confirmed_lsn(self):
        return parse_lsn(self._state("confirmed_flush_lsn"))

    def advance(self, position):
        """Takes a position as a number or as text."""
        text = position if isinstance(position, str) else lsn_text(position)
        self.database.run("SELECT pg_replication_slot_advance(%s, %s)", self.name, text)

    def wait_until(self, condition):
        """Takes SQL about the slot's row in pg_replication_slots."""
        wait_until(condition, lambda: self._state(condition))

    def _state(self, expression):
        query = f"SELECT {expression} FROM pg_replication_slots WHERE slot_name = %s"
        return self.database.value(query, self.name)
