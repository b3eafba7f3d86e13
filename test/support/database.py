"""A database for one test, and slots read through SQL."""

import itertools
import json

from support.format3_schema import parse_records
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
    """A new database. `run`, `column` and `value` are those of a Session of its own.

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
        session = self.connect()
        self.run, self.column, self.value = session.run, session.column, session.value

    def create_slot(self, plugin="wal2json", two_phase=False, session=None):
        """The session that makes a slot loads its plugin, and can load only one build of ours."""
        name = f"slot_{next(_numbers)}"
        more = ", false, true" if two_phase else ""  # 13 has no such parameter
        create = f"SELECT pg_create_logical_replication_slot(%s, %s{more})"
        (session or self).run(create, name, plugin)
        return Slot(self, name)

    def drop(self):
        self.reconnect()
        # Left behind, a prepared transaction would block every later slot's creation.
        for gid in self.column("SELECT gid FROM pg_prepared_xacts WHERE database = %s", self.name):
            self.run("ROLLBACK PREPARED %s", gid)
        for session in self._sessions:
            session.close()
        with self.cluster.connect() as admin:
            end_all = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s"
            wait_until("the connections to end", lambda: not admin.run(end_all, self.name))
            admin.run(f"DROP DATABASE {self.name}")
            admin.run(
                "SELECT pg_replication_origin_drop(roname) FROM pg_replication_origin"
                " WHERE starts_with(roname, %s)",
                f"{self.name}_",
            )


class Slot:
    """Options are keywords, as for plugin_options."""

    def __init__(self, database, name):
        self.database = database
        self.name = name

    def messages(self, consume=False, **options):
        """The text of each message."""
        function = f"pg_logical_slot_{'get' if consume else 'peek'}_changes"
        messages = self.database.column(
            f"SELECT data FROM {function}(%s, NULL, NULL, VARIADIC %s::text[])",
            self.name,
            list(itertools.chain(*plugin_options(options).items())),
        )
        if str(options.get("format_version")) == "3":
            parse_records(messages)
        return messages

    def peek(self, **options):
        """Each line of each message, parsed."""
        messages = self.messages(**options)
        return [json.loads(line) for message in messages for line in message.split("\n") if line]

    def get(self, **options):
        return self.peek(consume=True, **options)
