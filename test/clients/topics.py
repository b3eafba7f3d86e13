"""What the wal2json command writes to Kafka under one prefix. It is a destination for the soak."""

import collections
import contextlib
import json
from decimal import Decimal
from typing import NamedTuple

from confluent_kafka import IsolationLevel, KafkaException, TopicPartition
from confluent_kafka.admin import OffsetSpec

from support.mirror import Mirror, merged
from support.wait import wait_until


class Message(NamedTuple):
    topic: str  # without the prefix
    partition: int
    key: str | None
    record: dict | None  # a tombstone has none
    headers: dict


class Topics:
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
        mirrors = collections.defaultdict(lambda: Mirror(session, **options))
        for message in self.read():
            mirrors[message.topic, message.partition].apply([message.record])
        return merged(mirrors.values(), session, **options)
