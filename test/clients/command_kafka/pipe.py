"""The command from a database to Kafka, and what an operator can do to its topics."""

import collections
import shlex
import subprocess

from confluent_kafka.admin import (
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewTopic,
    ResourceType,
)

from broker import PARTITIONS
from programs import java
from support.command import Running, wal2json
from support.event_consumers import keyed_consumers, rows_by_count, source_rows
from support.wait import PATIENCE, wait_until
from topics import Topics

PERMANENT, USAGE, TRANSIENT = 1, 2, 3
FORMATS = "3", "debezium", "debezium-plain"

# With a proxy that is slowed, these flags let only a few hundred kB a second through.
SLOWLY = "-X", "queue.buffering.max.kbytes=64"
COMPACTED = {"cleanup.policy": "compact"}


def results(futures):
    return [future.result(PATIENCE) for future in futures.values()]


def event_in(message):
    """Debezium's event, without its schema."""
    return message.record.get("payload", message.record)


def new_row_in(message):
    """In any format. It is None if the message has no new row."""
    if message.record is None:
        return None
    return message.record.get("new") or event_in(message).get("after")


class Pipe(Topics):
    """From a database with the table t. Each run has the flags `always`."""

    def __init__(self, db, broker):
        super().__init__(broker, db.name)
        self.db = db
        self.always = ["--create", "--snapshot"]
        db.run("CREATE EXTENSION wal2json; CREATE TABLE t (id int PRIMARY KEY, body text)")

    @property
    def topic(self):
        return f"{self.prefix}.public.t"

    @property
    def state_topic(self):
        return f"{self.prefix}-wal2json-state"

    def arguments(self, *more, slot="s"):
        return "stream", "-d", self.db.dsn, "-S", slot, *self.flags(), *self.always, *more

    def run(self, *more, slot="s", **how):
        """Gives what the command said."""
        return wal2json(*self.arguments("--until=now", *more, slot=slot), **how).stderr

    def start(self, *more, **how):
        return Running(*self.arguments(*more), **how)

    def insert(self, first, last, width=1):
        rows = "SELECT n, repeat('x', %s) FROM generate_series(%s, %s) n"
        self.db.run(f"INSERT INTO t {rows}", width, first, last)

    def store_part_of_a_transaction(self, proxy, last="", **how):
        """Gives the number of its rows. The first 4 MB of a transaction are written in one go."""
        count = 1600
        self.run(**how)
        self.db.run("BEGIN")
        self.insert(1, count, width=5000)
        self.db.run(f"{last}; COMMIT")
        with proxy.slowed(from_id=900), self.start(*SLOWLY, **how) as run:
            run.wait_until("a part", self.committed_rows)
        assert self.committed_rows() < count
        return count

    def rows(self):
        return [message for message in self.read() if message.record["action"] in "IUD"]

    def ids(self, topic="public.t"):
        """Of each new row that was sent, sorted."""
        rows = [new_row_in(message) for message in self.read() if message.topic == topic]
        return sorted(row["id"] for row in rows if row)

    def committed_rows(self):
        """How many t's topic has. Unlike read(), it does not wait for open transactions to end."""
        if self.topic not in self.broker.topics():
            return 0
        return sum(message.key() != b"{}" for message in self.broker.messages(self.topic))

    def assert_equal(self, **options):
        assert self.rebuild(self.db.session, options=options).differences() == []

    def assert_consumers_equal(self, format, counts=False):
        """In Debezium's formats. With `counts`, also a consumer that takes back each `before`."""
        messages, expected = self.read(), source_rows(self.db, format)
        for rows in keyed_consumers(messages):
            assert rows == expected
        assert not counts or rows_by_count(message.record for message in messages) == expected

    def operations(self, topic="public.t"):
        """How many of each of Debezium's there are."""
        events = [event_in(each) for each in self.read() if each.record and each.topic == topic]
        return collections.Counter(event["op"] for event in events)

    def owns(self, topic):
        return topic == self.state_topic or topic.startswith(f"{self.prefix}.")

    def create_topic(self, name, partitions=PARTITIONS, settings=None):
        topic = NewTopic(name, partitions, config=settings or {})
        results(self.broker.admin().create_topics([topic]))
        wait_until("the topic", lambda: name in self.broker.topics())

    def delete_topics(self, *names):
        if names:
            results(self.broker.admin().delete_topics(list(names)))
        wait_until("the topics to go", lambda: not set(names) & set(self.broker.topics()))

    def setting_of(self, topic, name):
        resource = ConfigResource(ResourceType.TOPIC, topic)
        return results(self.broker.admin().describe_configs([resource]))[0][name].value

    def set(self, topic, name, value):
        change = ConfigEntry(name, str(value), incremental_operation=AlterConfigOpType.SET)
        resource = ConfigResource(ResourceType.TOPIC, topic, incremental_configs=[change])
        results(self.broker.admin().incremental_alter_configs([resource]))
        wait_until("the setting", lambda: self.setting_of(topic, name) == str(value))

    def follow_hint(self, messages):
        """Runs the call of Kafka's own tool that the command has suggested."""
        arguments = shlex.split(messages.rpartition("kafka-configs.sh")[2].splitlines()[0])
        tool = java("kafka", "kafka.admin.ConfigCommand", 128)
        subprocess.run([*tool, *arguments], check=True, timeout=PATIENCE)
        topic, (name, value) = arguments[arguments.index("--topic") + 1], arguments[-1].split("=")
        wait_until("the setting", lambda: self.setting_of(topic, name) == value)
