"""What the wal2json command writes to Kafka under one prefix. It is a destination for the soak."""

import base64
import collections
import contextlib
import json
import re
from decimal import Decimal
from typing import NamedTuple

from confluent_kafka import IsolationLevel, KafkaException, TopicPartition
from confluent_kafka.admin import OffsetSpec

from soak.command import Destination
from support.command import wal2json
from support.event_consumers import keyed_consumers, payload_of, source_rows
from support.mirror import Mirror, merged
from support.wait import wait_until

TABLES_WITH_NO_KEY = """SELECT relnamespace::regnamespace || '.' || relname FROM pg_class c
    WHERE NOT EXISTS (SELECT FROM pg_index WHERE indrelid = c.oid AND indisunique AND indisvalid)"""


class Message(NamedTuple):
    topic: str  # without the prefix
    partition: int
    key: str | None
    record: dict | None  # a tombstone has none
    headers: dict


class Topics(Destination):
    commits_in_parts = True

    def __init__(self, broker, prefix):
        self.broker = broker
        self.prefix = prefix
        self.address = broker.address
        self.faults = [self.broker_killed]

    def flags(self):
        return ["--to", f"kafka://{self.address}/{self.prefix}"]

    def broker_killed(self, _):
        self.broker.kill_and_start()

    def is_settled(self, names):
        """Whether no transaction is open in those topics. A commit takes a moment to show."""
        admin = self.broker.admin()
        places = [TopicPartition(*place) for place in self.broker.partitions_of(names)]

        def ends(level):
            latest = {place: OffsetSpec.latest() for place in places}
            answers = admin.list_offsets(latest, isolation_level=level)
            return [answers[place].result().offset for place in places]

        with contextlib.suppress(KafkaException):
            return ends(IsolationLevel.READ_COMMITTED) == ends(IsolationLevel.READ_UNCOMMITTED)
        return False

    def read(self):
        """Every committed message. Those of a partition are in order."""
        names = [name for name in self.broker.topics() if name.startswith(f"{self.prefix}.")]
        wait_until("the transactions to end", lambda: not names or self.is_settled(names))
        return [self._parsed(message) for message in self.broker.messages(*names)]

    def _parsed(self, message):
        return Message(
            message.topic().removeprefix(f"{self.prefix}."),
            message.partition(),
            message.key() and message.key().decode(),
            message.value() and json.loads(message.value(), parse_float=Decimal),
            dict(message.headers() or []),
        )

    def state(self):
        messages = self.broker.messages(f"{self.prefix}-wal2json-state")
        entries = {message.key().decode(): message.value() for message in messages}
        return {name: value for name, value in entries.items() if value}

    def rebuild(self, session, options=None):
        """Applies each partition by itself, as consumers that share out the work would."""
        options = options or {}
        mirrors = collections.defaultdict(lambda: Mirror(session, self.news_comes_late, **options))
        for message in self.read():
            mirrors[message.topic, message.partition].apply([message.record])
        return merged(mirrors.values(), session, **options)


class DebeziumTopics(Topics):
    """The same in one of Debezium's formats. A table with no key may be set aside."""

    def __init__(self, broker, prefix, format):
        super().__init__(broker, prefix)
        self.format = format

    def flags(self):
        return [*super().flags(), f"--format={self.format}"]

    def run_to_end(self, arguments):
        finished = wal2json(*arguments, status=None)
        causes = re.findall(r"is set aside: (.*)", finished.stderr)
        assert all("it has no key" in cause for cause in causes), finished.stderr
        assert finished.returncode == ("all is stored but" in finished.stderr), finished.stderr
        return finished.stderr

    def check(self, database, options):
        messages = self.read()
        keyless = database.column(TABLES_WITH_NO_KEY)
        expected = source_rows(database, self.format, **options)
        for consumer in keyed_consumers(messages):
            for table in {*consumer, *expected}.difference(keyless):
                has, wanted = (
                    rows.get(table, collections.Counter()) for rows in (consumer, expected)
                )
                assert has == wanted, f"{table} has {has - wanted} and lacks {wanted - has}"
        events = [payload_of(message.record) for message in messages if message.record]
        texts = [
            base64.b64decode(e["message"]["content"]).decode() for e in events if e["op"] == "m"
        ]
        return texts, collections.Counter(event["op"] for event in events)
