"""examples/to_kafka.py, against a real broker."""

import contextlib
import itertools
import json
import sys

import psycopg2
import pytest
from confluent_kafka.admin import (
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewTopic,
    ResourceType,
)
from psycopg2.extras import LogicalReplicationConnection

import story
import to_kafka
from broker import PARTITIONS
from programs import uri
from support.cluster import ROOT
from support.wait import PATIENCE, wait_until


class Relay:
    """A new slot, and the example's runs on it."""

    def __init__(self, db, broker, start):
        self.db, self.broker, self._start = db, broker, start
        self.slot = db.create_slot()
        self.program = None

    def slot_has(self, condition, *parameters):
        return self.db.value(f"SELECT {condition} FROM pg_replication_slots", *parameters)

    def start(self, *options):
        wait_until("the slot to be free", lambda: self.slot_has("NOT active"))
        arguments = uri(self.db), self.slot.name, self.broker.address, "--prefix", self.db.name
        script = ROOT / "examples/to_kafka.py"
        self.program = self._start(sys.executable, script, *arguments, *options)

    def wait_for(self, position):
        self.program.wait_until(
            f"{position} to be acknowledged",
            lambda: self.slot_has("confirmed_flush_lsn >= %s", position),
        )

    def catch_up(self):
        self.wait_for(self.db.value("SELECT pg_current_wal_lsn()"))

    def topic(self, table):
        return f"{self.db.name}.public.{table}"

    def histories(self, table):
        """For each key, its messages' (action, new row) in order, with None for a tombstone."""
        found = {}
        for partition in self.broker.read(self.topic(table)):
            assert not {key for key, _ in partition} & (found.keys() - {"{}"}), "a key has moved"
            for key, record in partition:
                found.setdefault(key, []).append(record and (record["action"], record.get("new")))
        return found

    def wait_for_histories(self, table, expected, view=lambda history: history):
        """A commit becomes visible to readers a moment after the broker acknowledges it."""

        def read():
            return {key: view(history) for key, history in self.histories(table).items()}

        with contextlib.suppress(TimeoutError):
            wait_until("the messages", lambda: read() == expected)
        assert read() == expected


@pytest.fixture
def relay(db, broker, start):
    return Relay(db, broker, start)


def without_repeats(history):
    """A restart may go back in a key's history, but must then go through it in order again."""
    distinct = [entry for n, entry in enumerate(history) if entry not in history[:n]]
    ranks = [distinct.index(entry) for entry in history]
    assert all(after <= before + 1 for before, after in itertools.pairwise(ranks))
    assert history[-1] == distinct[-1]
    return distinct


def test_to_kafka(db, relay):
    db.run(story.TABLE)
    relay.start()
    story.BEFORE_RESTART.write(db)
    relay.catch_up()
    relay.program.kill()

    story.restart(db)
    story.WHILE_AWAY.write(db)
    relay.start()
    relay.catch_up()
    story.SCHEMA_CHANGE.write(db)
    relay.catch_up()

    expected = {}
    for action, row in story.BEFORE_RESTART.changes + story.AFTER_RESTART:
        message = None if action == "D" else (action, row)
        expected.setdefault(f'{{"id":{row["id"]}}}', []).append(message)
    relay.wait_for_histories("items", expected, without_repeats)


def test_to_kafka_keys_and_topics(db, relay):
    db.run("""
        CREATE TABLE "Line é" (n numeric, code text, note text, PRIMARY KEY (code, n));
        ALTER TABLE "Line é" REPLICA IDENTITY FULL;
        INSERT INTO "Line é" VALUES (0.10000000000000000001, 'a', 'first');
        UPDATE "Line é" SET n = 2;
        CREATE TABLE keyless (n integer);
        INSERT INTO keyless VALUES (1);
        DELETE FROM keyless;
    """)
    relay.start()
    relay.catch_up()
    first = ("I", {"n": 0.1, "code": "a", "note": "first"})
    moved = ("U", {"n": 2, "code": "a", "note": "first"})
    relay.wait_for_histories(
        "Line-20-c3-a9",
        {'{"code":"a","n":"0.10000000000000000001"}': [first, None], '{"code":"a","n":2}': [moved]},
    )
    relay.wait_for_histories("keyless", {"{}": [("I", {"n": 1}), ("D", None)]})


def test_to_kafka_gives_colliding_tables_topics_that_they_keep(db, relay):
    tables = ["a_b.c_d", "a.b_c_d", "a_b_c.d", "a.alone_here"]
    topics = [f"{db.name}.{name}" for name in ("a_b.c_d", "a.b-5fc-5fd", "a-5fb-5fc.d", tables[3])]
    db.run("CREATE SCHEMA a; CREATE SCHEMA a_b; CREATE SCHEMA a_b_c")
    for table in tables:
        db.run(f"CREATE TABLE {table} (id integer PRIMARY KEY)")

    # The third table meets its rival only on the broker, and the second run has another order.
    for key, written in enumerate([tables[:2], tables[::-1]]):
        for table in written:
            db.run(f"INSERT INTO {table} VALUES (%s)", key)
        relay.start()
        relay.catch_up()
        relay.program.kill()

    def rows(topic):
        records = [record for part in relay.broker.read(topic) for _, record in part]
        return {(f"{each['schema']}.{each['table']}", each["new"]["id"]) for each in records}

    for table, topic, keys in zip(tables, topics, [(0, 1), (0, 1), (1,), (1,)], strict=True):
        expected = {(table, key) for key in keys}
        wait_until(topic, lambda topic=topic, expected=expected: rows(topic) == expected)


def test_to_kafka_does_not_use_a_deferrable_key(db, relay):
    db.run("CREATE TABLE t (id integer PRIMARY KEY DEFERRABLE)")
    db.run("ALTER TABLE t REPLICA IDENTITY FULL")
    db.run("INSERT INTO t VALUES (1), (2); UPDATE t SET id = id + 1")
    relay.start()
    relay.catch_up()
    changes = [("I", {"id": 1}), ("I", {"id": 2}), ("U", {"id": 2}), ("U", {"id": 3})]
    relay.wait_for_histories("t", {"{}": changes})


def test_to_kafka_overrides_the_servers_options(db, relay):
    options = "stream-changes=on batch-size=1MB include-relations=off"
    db.run(f"ALTER DATABASE {db.name} SET wal2json.options = %s", options)
    db.run(f"ALTER DATABASE {db.name} SET logical_decoding_work_mem = '64kB'")
    db.run("CREATE TABLE t (id integer PRIMARY KEY)")
    relay.start()
    writer = db.connect()
    writer.run("BEGIN; INSERT INTO t SELECT generate_series(2, 5000)")
    db.run("INSERT INTO t VALUES (1)")
    relay.wait_for(db.value("SELECT pg_current_wal_flush_lsn()"))
    writer.run("ROLLBACK")
    relay.wait_for_histories("t", {'{"id":1}': [("I", {"id": 1})]})


def test_to_kafka_does_not_acknowledge_a_truncate_that_it_cannot_send(db, relay, capfd):
    name = '"' + "?" * 63 + '"'  # twice that, escaped, is too long for a topic
    db.run(f"CREATE SCHEMA {name}; CREATE TABLE {name}.{name} ()")
    db.run(f"TRUNCATE {name}.{name}")
    relay.start()
    assert relay.program.wait() != 0
    assert "Invalid topic" in capfd.readouterr().err
    wait_until("the slot to be free", lambda: relay.slot_has("NOT active"))
    assert "T" in [record["action"] for record in relay.slot.peek(format_version=3)]


def test_to_kafka_sends_a_large_record_once_its_limit_is_raised(db, relay):
    admin, topic = relay.broker.admin(), relay.topic("notes")
    roomy = NewTopic(topic, PARTITIONS, config={"max.message.bytes": "2000000"})
    admin.create_topics([roomy])[topic].result()
    row = {"id": 1, "body": "x" * 1_500_000}
    db.run("CREATE TABLE notes (id integer PRIMARY KEY, body text)")
    db.run("INSERT INTO notes VALUES (1, %s)", row["body"])
    relay.start()
    assert relay.program.wait() != 0
    relay.start("-X", "message.max.bytes=2000000")
    relay.catch_up()
    relay.wait_for_histories("notes", {'{"id":1}': [("I", row)]})


def test_to_kafka_tells_every_partition_of_a_truncate(db, relay):
    db.run("CREATE TABLE t (id integer PRIMARY KEY); CREATE TABLE never_filled ()")
    db.run("INSERT INTO t VALUES (1); TRUNCATE t, never_filled")
    relay.start()
    relay.catch_up()
    expected = {'{"id":1}': [("I", {"id": 1})], "{}": [("T", None)] * PARTITIONS}
    relay.wait_for_histories("t", expected)
    assert [partition[-1][0] for partition in relay.broker.read(relay.topic("t"))] == ["{}"] * 3


def test_to_kafka_killed_midway_loses_nothing_and_keeps_order(db, relay):
    keys, versions, kills = 700, 60, 3
    db.run("CREATE TABLE counters (id integer PRIMARY KEY, version integer)")
    db.run("INSERT INTO counters SELECT id, 0 FROM generate_series(1, %s) id", keys)
    writer = db.connect()
    for version in range(1, versions):
        writer.run("UPDATE counters SET version = %s", version)
    writer.run("DELETE FROM counters WHERE id > 600")
    end = db.value("SELECT pg_current_wal_lsn()")

    kills_midway = 0
    for _ in range(kills):
        next_position = relay.slot_has("confirmed_flush_lsn + 200000")
        relay.start()
        relay.wait_for(db.value("SELECT least(%s::pg_lsn, %s::pg_lsn)", next_position, end))
        relay.program.kill()
        kills_midway += relay.slot_has("confirmed_flush_lsn < %s", end)
    assert kills_midway > 0
    relay.start()
    relay.catch_up()

    def history(key):
        rows = [("U" if n else "I", {"id": key, "version": n}) for n in range(versions)]
        return [*rows, None] if key > 600 else rows

    expected = {f'{{"id":{key}}}': history(key) for key in range(1, keys + 1)}
    relay.wait_for_histories("counters", expected, without_repeats)


def test_to_kafka_does_not_acknowledge_what_the_broker_refuses(db, relay):
    admin, topic, limit = relay.broker.admin(), relay.topic("notes"), "max.message.bytes"
    admin.create_topics([NewTopic(topic, PARTITIONS, config={limit: "1000"})])[topic].result()
    db.run("CREATE TABLE notes (id integer PRIMARY KEY, body text)")
    db.run("INSERT INTO notes VALUES (1, repeat('x', 2000))")
    relay.start()
    assert relay.program.wait() != 0
    wait_until("the slot to be free", lambda: relay.slot_has("NOT active"))
    assert [record["action"] for record in relay.slot.peek(format_version=3)] == list("BRIC")

    no_limit = ConfigEntry(limit, None, incremental_operation=AlterConfigOpType.DELETE)
    resource = ConfigResource(ResourceType.TOPIC, topic, incremental_configs=[no_limit])
    admin.incremental_alter_configs([resource])[resource].result(PATIENCE)
    wait_until(
        "the limit to go",
        lambda: admin.describe_configs([resource])[resource].result()[limit].value != "1000",
    )
    relay.start()
    relay.catch_up()
    relay.wait_for_histories("notes", {'{"id":1}': [("I", {"id": 1, "body": "x" * 2000})]})


@pytest.mark.parametrize("after_a_message", [False, True])
def test_to_kafka_lets_the_slot_advance_while_idle(db, relay, after_a_message):
    relay.start()
    if after_a_message:
        db.run("SELECT pg_logical_emit_message(false, 'app', 'outside any transaction')")
    with db.cluster.connect() as elsewhere:
        elsewhere.run("CREATE TABLE in_another_database ()")
    relay.catch_up()
    assert relay.slot_has("active")


def test_to_kafka_ends_a_batch_where_psycopg2_could_acknowledge_it(db):
    db.run("CREATE TABLE t (id integer)")
    slot, old_transaction = db.create_slot(), db.connect()
    old_transaction.run("BEGIN; INSERT INTO t VALUES (1)")
    acknowledged = int(db.value("SELECT pg_current_wal_insert_lsn() - '0/0'"))
    db.run("INSERT INTO t VALUES (2)")
    old_transaction.run("COMMIT")
    end = db.value("SELECT pg_current_wal_lsn()")

    connection = psycopg2.connect(uri(db), connection_factory=LogicalReplicationConnection)
    with contextlib.closing(connection):
        cursor = connection.cursor()
        options = {"format-version": "3", "include-relations": "off"}
        cursor.start_replication(slot.name, decode=True, options=options)
        sent = "SELECT sent_lsn >= %s FROM pg_stat_replication"
        wait_until("both transactions to be sent", lambda: db.value(sent, end))
        batch = to_kafka.read_batch(cursor, acknowledged)
    assert [json.loads(message.payload)["action"] for message in batch] == list("BICB")
