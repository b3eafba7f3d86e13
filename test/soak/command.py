"""The wal2json command follows random migrations while it and all around it are killed, and while
its options change between starts.

After each few rounds, the tables that are rebuilt from its destination must equal the source's.
Each transaction also sends a message, and those must all be there, once and in order.
"""

import collections
import contextlib
import itertools
import json
import signal
import tempfile
import time
from pathlib import Path

from soak.schema_changes import SETTINGS, TABLE_LISTS, History, Setting
from support.chance import Chance
from support.cluster import Cluster, server_major
from support.command import Running, option_flags, wal2json
from support.database import Database
from support.migrations import LISTS, PGOUTPUT, PUBLICATION, PUBLICATIONS
from support.mirror import Mirror
from support.model_consumer import OPTIONS
from support.receiver import receiving
from support.wait import wait_until

TRANSIENT = 3

# Under this setting, the command is also started again with any mix of these options.
CHANGING = Setting({LISTS, PUBLICATIONS}, {})
CHOICES = TABLE_LISTS | {"partition_root": True, "publication_names": PUBLICATION}
STORIES = SETTINGS | {"changing_options": CHANGING}

# With a row in each piece, and a rate that has copies last through the writers' work.
PIECES = [], ["--piece-size=1"], ["--piece-size=1", "--copy-rate=200kB"], ["--piece-size=300"]

WITHOUT_COLUMN_LISTS = f"""
    SELECT format('ALTER PUBLICATION {PUBLICATION} DROP TABLE ONLY %s', prrelid::regclass)
    FROM pg_publication_rel JOIN pg_class c ON c.oid = prrelid
      JOIN pg_publication p ON p.oid = prpubid
    WHERE pubname = '{PUBLICATION}' AND relispartition AND prattrs IS NOT NULL"""

# More than the command holds in memory.
LARGE_TRANSACTION = """SELECT pg_logical_emit_message(true, 'soak', n || repeat('.', 50000))
    FROM generate_series(1, 100) n"""

# A table that goes stale, and whose copy takes a moment. It replaces the one before.
LARGE_STALE_TABLE = """DROP SCHEMA IF EXISTS shown_large CASCADE; CREATE SCHEMA shown_large;
    SET LOCAL search_path = shown_large; CREATE TYPE mood AS ENUM ('good');
    CREATE TABLE {name} (id int, part int, mood mood, body text, PRIMARY KEY (id, part));
    INSERT INTO {name} SELECT n, 0, 'good', repeat('x', 1500) FROM generate_series(1, 2000) n"""


def journal_state(commits):
    """Takes the texts of a journal's commits, in order."""
    entries = {}
    for commit in map(json.loads, commits):
        entries = commit["entries"] if commit["whole"] else entries | commit["entries"]
    return {name: value for name, value in entries.items() if value is not None}


class Destination:
    """It has flags, faults of its own, a state, and a way to rebuild the tables."""

    commits_in_parts = False
    first_flags = ()
    keeps_messages = True
    news_comes_late = False
    traits = frozenset()

    def before_check(self, database, options):
        """Mends what has rightly had a table set aside."""

    def run_to_end(self, arguments):
        return wal2json(*arguments).stderr

    def check(self, database, options):
        """Fails unless it has the source's rows. Gives its logical messages, and counts."""
        mirror = self.rebuild(database.connect(), options)
        differences = mirror.differences()
        assert not differences, "\n".join(differences)
        return mirror.messages, mirror.counts


class CurrentRows(Destination):
    first_flags = ("--snapshot",)  # or a table that is stale at once is an error
    keeps_messages = False

    def before_check(self, database, options):
        """Under a root's name, all partitions must have the same columns."""
        if "publication_names" in options and server_major() >= 15:
            for statement in database.column(WITHOUT_COLUMN_LISTS):
                database.run(statement)


class Directory(Destination):
    def __init__(self, path, chance):
        self.path = path
        self.chance = chance
        self.faults = [self.disk_full]
        self.mirror = None

    def flags(self):
        size, compress = self.chance.pick("1kB", "20kB", "1MB"), self.chance.one_in(3)
        return ["--to", self.path, "--file-size", size, *["--compress"] * compress]

    def disk_full(self, story):
        with contextlib.suppress(ProcessLookupError):
            story.reader.limit_file_size(self.chance.pick(0, 300, 3000, 30000))
            story.work()
            story.reader.limit_file_size()

    def state(self):
        folder = self.path / ".wal2json"
        entries = json.loads((folder / "state.json").read_text())
        for line in (folder / "state.journal").read_text().splitlines():
            entries |= json.loads(line)["changes"]
        return {name: value for name, value in entries.items() if value is not None}

    def rebuild(self, session, options):
        self.mirror = self.mirror or Mirror(session, self.news_comes_late, **options)
        self.mirror.session, self.mirror.options = session, OPTIONS | options
        self.mirror.read_directory(self.path)
        return self.mirror


class Story(History):
    def __init__(self, database, chance, setting, destination, slow_faults=(), plugin="wal2json"):
        traits = (
            setting.traits | destination.traits | ({PGOUTPUT} if plugin == "pgoutput" else set())
        )
        super().__init__(database, chance, setting._replace(traits=traits))
        self.plugin = plugin
        self.destination = destination
        if plugin == "pgoutput":
            destination.news_comes_late = True
            destination.keeps_messages &= server_major() >= 14
        self.slow_faults = slow_faults
        self.changes_options = setting is CHANGING
        self.needs_checkpoint = False
        self.stored_counts = collections.Counter()
        self.reader = None
        self.said = collections.deque(maxlen=6)  # by the latest runs of the command

    def begin(self, writer):
        super().begin(writer)
        writer.session.run("SELECT pg_logical_emit_message(true, 'soak', txid_current()::text)")

    def run(self, rounds, *wanted):
        """By chance no selected table may have a row. `wanted` are counts to go on for."""
        try:
            self.set_up()
            for number in range(rounds + 5):
                if number < rounds or not all(self.stored_counts[each] for each in wanted):
                    self.round()
        except Exception:
            running = self.reader.messages if self.reader else ""
            print("The last statements:", *self.log, *self.said, running, sep="\n")
            raise
        finally:
            self.end_reader(signal.SIGKILL)
        return self.counts + self.stored_counts

    def set_up(self):
        """Some tables are older than the slot."""
        for _ in range(80):
            self.step(self.writers[0])
        self.end(self.writers[0], "COMMIT")
        for slot in self.slot, self.audited:
            self.database.run("SELECT pg_drop_replication_slot(%s)", slot.name)
        self.destination.before_check(self.database, self.options)
        self.audited = self.database.create_slot()
        if self.plugin == "pgoutput" or self.chance.one_in(2):
            first = "--create", f"--plugin={self.plugin}", "--until=now"
            wal2json(*self.arguments(), *first, *self.destination.first_flags)
        else:
            create = "SELECT pg_create_logical_replication_slot(%s, 'wal2json')"
            self.database.run(create, self.slot.name)

    def arguments(self):
        where = "--dbname", self.database.dsn, "--slot", self.slot.name
        return "stream", *where, *self.destination.flags(), *option_flags(**self.options)

    def round(self):
        self.migrations.shift_weights()
        faults = [
            *[Story.reader_killed] * 3,
            *[Story.reader_stopped, Story.backends_terminated, Story.server_killed],
            *[Story.large_transaction, *self.destination.faults, *self.slow_faults],
            *[Story.options_changed] * (3 * self.changes_options),
        ]
        for fault in self.chance.sample(faults, len(faults)):
            self.keep_reader_running()
            self.work()
            self.log.append(f"-- {fault.__name__}")
            self.counts[fault.__name__] += 1
            fault(self)
        self.check()

    def work(self):
        """The pauses only spread the faults over all that the command does."""
        for _ in range(self.chance.randint(1, 25)):
            self.step(self.chance.choice(self.writers))
            time.sleep(self.chance.random() / 100)

    def keep_reader_running(self):
        if self.reader and self.reader.process.poll() is not None:
            self.end_reader(signal.SIGKILL)
        if not self.reader:
            jobs, pieces = self.chance.randint(1, 3), self.chance.choice(PIECES)
            self.reader = Running(*self.arguments(), "--snapshot", f"--jobs={jobs}", *pieces)

    def end_reader(self, how):
        if reader := self.reader:
            self.reader = None
            status = reader.stop(how)
            self.said.append(reader.messages)
            assert status in (0, -how, TRANSIENT), f"status {status}:\n{reader.messages}"

    def reader_killed(self):
        self.end_reader(signal.SIGKILL)

    def reader_stopped(self):
        self.end_reader(signal.SIGTERM)

    def options_changed(self):
        """A transaction that is stored in part must be finished under its own options."""
        self.end_reader(self.chance.pick(signal.SIGKILL, signal.SIGTERM))
        if self.destination.commits_in_parts:
            self.check()
        self.work()
        self.options = {name: value for name, value in CHOICES.items() if self.chance.one_in(2)}
        self.log.append(f"-- {self.options}")

    def backends_terminated(self):
        self.database.run(
            """SELECT pg_terminate_backend(pid) FROM pg_stat_activity
               WHERE application_name = 'wal2json' AND state <> 'idle'"""
        )

    def attempt(self, writer, sql):
        self.needs_checkpoint |= "UNLOGGED" in sql
        return super().attempt(writer, sql)

    def server_killed(self):
        # PostgreSQL 15 has failed to recover, with "File exists", after DDL on unlogged tables.
        if self.needs_checkpoint:
            self.database.run("CHECKPOINT")
            self.needs_checkpoint = False
        self.database.cluster.kill()
        self.database.cluster.start()
        self.database.reconnect()
        self.connect()

    def large_transaction(self):
        self.database.run(LARGE_TRANSACTION)

    def reader_killed_in_a_copy(self):
        self.commit_all()
        name = f"large_{self.counts.total()}"
        self.database.run(LARGE_STALE_TABLE.format(name=name))
        if publication := self.options.get("publication_names"):
            self.database.run(f"ALTER PUBLICATION {publication} ADD TABLE shown_large.{name}")
        self.database.run("ALTER TYPE shown_large.mood RENAME VALUE 'good' TO 'fine'")
        wait_until("the news", lambda: self.keep_reader_running() or name in self.reader.messages)
        time.sleep(self.chance.random() / 10)
        self.reader_killed()

    def reader_far_behind(self):
        """It then finds the catalog many migrations ahead of the stream."""
        self.reader_killed()
        for _ in range(self.chance.randint(100, 400)):
            self.step(self.chance.choice(self.writers))

    def commit_all(self):
        for writer in self.writers:
            self.end(writer, "COMMIT")

    def check(self):
        self.commit_all()
        self.reader_killed()
        self.destination.before_check(self.database, self.options)
        self.said.append(
            self.destination.run_to_end([*self.arguments(), "--snapshot", "--until=now"])
        )
        # What was withheld under an earlier name stays so.
        pins = [name[4:] for name in self.destination.state() if name.startswith("pin ")]
        options = self.options | {"withheld_names": ",".join(pins)}
        messages, self.stored_counts = self.destination.check(self.database, options)
        if not self.destination.keeps_messages:
            return
        records = self.audited.peek(format_version=2, filter_tables="*.*")
        sent = [record["content"] for record in records if record.get("prefix") == "soak"]
        stored = [content for content in messages if content != "done"]
        assert [text[:9] for text in stored] == [text[:9] for text in sent]


@contextlib.contextmanager
def destinations(kind):
    """Gives a function that makes an empty destination."""
    with tempfile.TemporaryDirectory() as folder:
        if kind == "directory":
            yield lambda name, chance: Directory(Path(folder, name), chance)
            return
        if kind == "postgres":
            from soak.postgres import SecondDatabase

            with Cluster() as cluster:
                yield lambda *_: SecondDatabase(Database(cluster))
            return
        if kind == "url":
            from soak.calls import Webhook

            with contextlib.ExitStack() as stack:
                yield lambda name, chance: Webhook(
                    stack.enter_context(receiving()), Path(folder, name), chance
                )
            return
        if kind.startswith("delta"):
            from soak.lake import lakes

            with lakes(Path(folder), in_s3=kind == "delta-s3") as make_lake:
                yield make_lake
            return
        # Only this form needs Kafka's client.
        from broker import running_broker
        from topics import DebeziumTopics, Topics

        with running_broker(Path(folder)) as broker:
            yield (
                lambda name, _: Topics(broker, name)
                if kind == "kafka"
                else DebeziumTopics(broker, name, kind)
            )


def soak(kind, *, plugin, seed, seconds, report=print):
    """Runs a story in each setting in turn until the time is up, and gives counts."""
    deadline = time.monotonic() + seconds
    counts = collections.Counter()
    with Cluster() as cluster, destinations(kind) as make_destination:
        for number, (name, setting) in enumerate(itertools.cycle(STORIES.items()), 1):
            report(f"Story {number}: {name}")
            database, chance = Database(cluster), Chance(number, seed)
            destination = make_destination(database.name, chance)
            slow_faults = [Story.reader_killed_in_a_copy, Story.reader_far_behind]
            story = Story(database, chance, setting, destination, slow_faults, plugin)
            counts += story.run(rounds=3)
            database.drop()
            if time.monotonic() > deadline:
                break
    return dict(sorted(counts.items()))
