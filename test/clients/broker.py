"""A single-node Apache Kafka on loopback."""

import collections
import contextlib
import json
import socket
import subprocess
import uuid
from typing import NamedTuple

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, TopicPartition
from confluent_kafka.admin import AdminClient

from programs import Program, java
from support.cluster import free_port
from support.wait import PATIENCE

PARTITIONS = 3

SETTINGS = """
node.id=1
process.roles=broker,controller
listeners={listeners},CONTROLLER://{controller}
advertised.listeners={advertised}
listener.security.protocol.map={protocols},CONTROLLER:PLAINTEXT
controller.listener.names=CONTROLLER
controller.quorum.voters=1@{controller}
log.dirs=data
num.partitions={partitions}
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
log.cleaner.dedupe.buffer.size=4194304
log.cleaner.backoff.ms=500
broker.session.timeout.ms=15000
"""


class Listener(NamedTuple):
    name: str
    protocol: str
    address: str
    advertised: str


def free_address():
    return f"127.0.0.1:{free_port()}"


def settings_for(listeners):
    return SETTINGS.format(
        listeners=",".join(f"{each.name}://{each.address}" for each in listeners),
        advertised=",".join(f"{each.name}://{each.advertised}" for each in listeners),
        protocols=",".join(f"{each.name}:{each.protocol}" for each in listeners),
        controller=free_address(),
        partitions=PARTITIONS,
    )


class Broker:
    """It has a plain listener at `address`, besides any others."""

    def __init__(self, folder, other_listeners=(), other_settings="", megabytes=256):
        self.folder = folder
        self._port = free_port()
        self.address = f"127.0.0.1:{self._port}"
        plain = Listener("PLAINTEXT", "PLAINTEXT", self.address, self.address)
        settings = folder / "server.properties"
        settings.write_text(settings_for([plain, *other_listeners]) + other_settings)
        storage_tool = java("kafka", "kafka.tools.StorageTool", 128)
        subprocess.run(
            [*storage_tool, "format", "--config", settings, "--cluster-id", uuid.uuid4().hex[:22]],
            cwd=folder,
            stdout=subprocess.DEVNULL,
            check=True,
        )
        command = [*java("kafka", "kafka.Kafka", megabytes), settings]
        self._start = lambda: Program(command, folder / "output")
        self.program = self._start()
        self._admin = None

    def restart_with(self, setting):
        """Takes a line of server.properties."""
        with (self.folder / "server.properties").open("a") as settings:
            settings.write(f"\n{setting}\n")
        self.kill_and_start()

    def kill_and_start(self):
        """The new broker can register only once the old one's session has timed out."""
        self.program.kill()
        self.program = self._start()
        self._admin = None
        self.wait_until_ready()

    def wait_until_ready(self):
        self.program.wait_until("the broker to listen", self._is_listening)

    def admin(self):
        if self._admin is None:
            self._admin = AdminClient({"bootstrap.servers": self.address})
        return self._admin

    def read(self, topic):
        """Every committed (key, value) of each partition, parsed. A tombstone's value is None."""
        partitions = collections.defaultdict(list)
        for message in self.messages(topic):
            value = message.value() and json.loads(message.value())
            partitions[message.partition()].append((message.key().decode(), value))
        return list(partitions.values())

    def topics(self):
        return sorted(self.admin().list_topics(timeout=PATIENCE).topics)

    def partitions_of(self, names):
        """Each as a pair of a topic and a number."""
        topics = self.admin().list_topics(timeout=PATIENCE).topics
        return [(name, number) for name in names for number in topics[name].partitions]

    def messages(self, *topics):
        """Every committed message, in each partition's order."""
        settings = {
            "bootstrap.servers": self.address,
            "group.id": "test",
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "isolation.level": "read_committed",
            "fetch.wait.max.ms": 10,
            "receive.message.max.bytes": 1 << 30,
        }
        unfinished = set(self.partitions_of(topics))
        with contextlib.closing(Consumer(settings)) as consumer:
            consumer.assign([TopicPartition(*place, OFFSET_BEGINNING) for place in unfinished])
            while unfinished:
                message = consumer.poll(PATIENCE)
                assert message is not None, f"gave up reading {unfinished}"
                if message.error():
                    assert message.error().code() == KafkaError._PARTITION_EOF, message.error()
                    unfinished.discard((message.topic(), message.partition()))
                else:
                    yield message

    def _is_listening(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._port)) == 0


@contextlib.contextmanager
def running_broker(*arguments, **keywords):
    broker = Broker(*arguments, **keywords)
    try:
        broker.wait_until_ready()
        yield broker
    finally:
        broker.program.kill()
