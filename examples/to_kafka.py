#!/usr/bin/env python3
"""Copies the changes in a wal2json slot to Kafka, with a topic for each table.

A message's value is the format 3 record, and its key is the row's. A key that ceases to exist gets
a tombstone. PostgreSQL hears of progress only after Kafka has committed it, so a restart may repeat
changes, but neither loses nor reorders them.

Needs: pip install confluent-kafka psycopg2-binary
"""

import argparse
import json
import re
import select
import sys
from typing import Any

import psycopg2
from confluent_kafka import KafkaError, KafkaException, Producer
from psycopg2.extensions import cursor as Cursor
from psycopg2.extras import LogicalReplicationConnection, ReplicationCursor, ReplicationMessage

Record = dict[str, Any]

BATCH = 1000  # so many of Kafka's largest messages fit in the producer's queue
NO_KEY = "{}"
OPTIONS = {  # with the defaults that this relies on, since wal2json.options may set others
    "format-version": "3",
    "stream-changes": "off",
    "two-phase": "off",
    "batch-size": "off",
    "include-relations": "on",
}


class Topics:
    """Names each table's topic.

    Kafka refuses a topic whose name differs from another's only by "." and "_", as those of the
    tables a_b.c and a.b_c do. The second to come has its "_" escaped too. The broker's topics are
    the record of which was second, so a table keeps its topic from run to run.
    """

    def __init__(self, producer: Producer, prefix: str) -> None:
        self.prefix = prefix
        self.names = set(producer.list_topics().topics)
        self.taken = {name.replace(".", "_") for name in self.names}
        self.chosen: dict[tuple[str, str], str] = {}

    def of(self, table: Record) -> str:
        key = table["schema"], table["table"]
        if key not in self.chosen:
            self.chosen[key] = self.choose(".".join(map(escape, key)))
            self.taken.add(self.chosen[key].replace(".", "_"))
        return self.chosen[key]

    def choose(self, table: str) -> str:
        usual, spare = f"{self.prefix}.{table}", f"{self.prefix}.{table.replace('_', '-5f')}"
        collides = usual not in self.names and usual.replace(".", "_") in self.taken
        return spare if collides or spare in self.names else usual


class Publisher:
    """Turns records into messages."""

    def __init__(self, producer: Producer, catalog: Cursor, prefix: str) -> None:
        self.producer = producer
        self.catalog = catalog
        self.topics = Topics(producer, prefix)
        self.key_columns: dict[str, list[str]] = {}

    def publish(self, record: Record, text: str) -> None:
        match record["action"]:
            case "R":
                use_pk = record["identity"] == "full" and not self.is_deferrable(record["oid"])
                columns = record["pk" if use_pk else "key"]
                self.key_columns[self.topics.of(record)] = columns
            case "I" | "U" | "D":
                self.publish_row(record, text)
            case "T":
                for table in record["tables"]:
                    self.broadcast(self.topics.of(table), text)

    def is_deferrable(self, table_oid: int) -> bool:
        """Two rows can share such a key for a moment, so one's tombstone would delete the other."""
        self.catalog.execute(
            "SELECT FROM pg_index WHERE indrelid = %s AND indisprimary AND NOT indimmediate",
            [table_oid],
        )
        return self.catalog.rowcount > 0

    def publish_row(self, record: Record, text: str) -> None:
        topic = self.topics.of(record)
        old = self.key(topic, record.get("key") or record.get("old"))
        new = self.key(topic, record.get("new"))
        if old and old != new:
            self.producer.produce(topic, key=old, value=None)
        if new or not old:
            self.producer.produce(topic, key=new or NO_KEY, value=text)

    def broadcast(self, topic: str, text: str) -> None:
        self.producer.flush()  # after which the topic exists, if it has any rows
        found = self.producer.list_topics(topic).topics[topic]
        if found.error is not None and found.error.code() != KafkaError.UNKNOWN_TOPIC_OR_PART:
            raise KafkaException(found.error)
        for partition in found.partitions:
            self.producer.produce(topic, key=NO_KEY, value=text, partition=partition)

    def key(self, topic: str, row: Record | None) -> str | None:
        columns = self.key_columns[topic]
        if not row or not columns:
            return None
        return json.dumps({name: row[name] for name in columns}, separators=(",", ":"))


def escape(name: str) -> str:
    """Kafka allows few characters in a topic's name: "a b" becomes "a-20b"."""
    return re.sub(r"[^A-Za-z0-9_]", lambda found: "-" + found[0].encode().hex("-"), name)


def read_batch(cursor: ReplicationCursor, acknowledged: int) -> list[ReplicationMessage]:
    """Waits for a record, and returns it with those that have arrived behind it."""
    batch: list[ReplicationMessage] = []
    highest = 0
    while len(batch) < BATCH:
        if message := cursor.read_message():
            batch.append(message)
            highest = max(highest, message.data_start)
            # A transaction that began long ago makes psycopg2 believe that all is dealt with. If
            # it then read a keepalive, it would acknowledge this batch by itself.
            if message.data_start <= acknowledged < highest:
                break
        elif batch:
            break
        else:
            select.select([cursor], [], [], 1)
    return batch


def relay(cursor: ReplicationCursor, publisher: Publisher) -> None:
    producer = publisher.producer
    producer.init_transactions()  # fences off what an earlier run may still have in flight
    position = 0
    while True:
        batch = read_batch(cursor, position)
        producer.begin_transaction()
        for message in batch:
            record = json.loads(message.payload, parse_float=str)  # a float would round a key
            publisher.publish(record, message.payload)
            if record["action"] == "C" or record.get("transactional") is False:
                position = message.data_start
        producer.commit_transaction()  # raises unless the broker has every message
        cursor.send_feedback(flush_lsn=position, force=True)


def setting(text: str) -> tuple[str, str]:
    name, value = text.split("=", 1)
    return name, value


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("database", help="a libpq connection string or URI")
    parser.add_argument("slot", help="an existing slot of the wal2json plugin")
    parser.add_argument("brokers", help="HOST:PORT[,...]")
    parser.add_argument("--prefix", default="postgres", help="topics are PREFIX.SCHEMA.TABLE")
    parser.add_argument(
        "-X", type=setting, action="append", metavar="NAME=VALUE", help="a librdkafka setting"
    )
    arguments = parser.parse_args()
    sys.set_int_max_str_digits(0)  # a numeric can have more digits than Python expects

    connection = psycopg2.connect(
        arguments.database, connection_factory=LogicalReplicationConnection, client_encoding="UTF8"
    )
    cursor = ReplicationCursor(connection)
    cursor.start_replication(arguments.slot, decode=True, options=OPTIONS)
    catalog = psycopg2.connect(arguments.database)
    catalog.autocommit = True
    settings = {
        "bootstrap.servers": arguments.brokers,
        "transactional.id": f"{arguments.prefix}.{arguments.slot}",
        "partitioner": "murmur2_random",  # as Java's clients have it
        **dict(arguments.X or []),
    }
    relay(cursor, Publisher(Producer(settings), catalog.cursor(), arguments.prefix))


if __name__ == "__main__":
    main()
