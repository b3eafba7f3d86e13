"""A copy that is built from snapshots and the stream while writers run, by a consumer that dies.

The consumer applies plain inserts, updates and deletes. Every update adds one to `n`, so a change
that comes twice, or never, is noticed at that row.
"""

import itertools
import json
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from psycopg2.extensions import TransactionRollbackError

from support.chance import Chance
from support.cluster import Cluster
from support.database import Database
from support.lsn import parse_lsn
from support.snapshots import take_snapshot, with_extension
from support.stream import Stream

COLUMNS = "id int, part int, n int, body text"
SCHEMA = f"""
CREATE SEQUENCE ids;
CREATE TABLE keyed ({COLUMNS}, PRIMARY KEY (id, part));
CREATE TABLE keyless ({COLUMNS});
CREATE TABLE root ({COLUMNS}, PRIMARY KEY (id, part)) PARTITION BY LIST (part);
CREATE TABLE branch PARTITION OF root FOR VALUES IN (0, 1) PARTITION BY LIST (part);
CREATE TABLE leaf0 PARTITION OF branch FOR VALUES IN (0);
CREATE TABLE leaf1 PARTITION OF branch FOR VALUES IN (1);
CREATE TABLE leaf2 PARTITION OF root FOR VALUES IN (2);
ALTER TABLE keyless REPLICA IDENTITY FULL, ALTER body SET STORAGE EXTERNAL;
ALTER TABLE keyed ALTER body SET STORAGE EXTERNAL;
ALTER TABLE root ALTER body SET STORAGE EXTERNAL;
"""
TABLES = ["keyed", "keyless", "root"]
LEAVES = ["leaf0", "leaf1", "leaf2"]
PARTS = {"branch": {0, 1}} | {leaf: {part} for part, leaf in enumerate(LEAVES)}
OPTIONS = {"format_version": 3, "partition_root": True}
WRITERS, TRANSACTIONS = 3, 120  # in a round


def statement(chance):
    table = chance.choice(TABLES)
    some = f"id % 7 = {chance.randrange(7)}"
    body = f"repeat('{chance.choice('abc')}', {chance.pick(1, 1, 1, 2500)})"
    weights = {
        f"INSERT INTO {table} VALUES (nextval('ids'), {chance.randrange(3)}, 0, {body})": 30,
        f"UPDATE {table} SET n = n + 1 WHERE {some}": 10,
        f"UPDATE {table} SET n = n + 1, body = {body} WHERE {some}": 3,
        f"UPDATE {table} SET n = n + 1, part = (part + 1) % 3 WHERE {some}": 3,
        f"DELETE FROM {table} WHERE {some}": 3,
        f"TRUNCATE {chance.pick(table, table, *PARTS)}": 1,
        "SAVEPOINT s": 3,
        "ROLLBACK TO s": 2,
        "SELECT pg_sleep(0.005)": 8,  # so that transactions overlap snapshots
    }
    return chance.choices(list(weights), list(weights.values()))[0]


def write(db, chance, name):
    """Writers deadlock among themselves. A snapshot that did so would fail the consumer."""
    with db.cluster.connect(db.name) as session:
        for _ in range(TRANSACTIONS):
            steps = [statement(chance) for _ in range(chance.randint(1, 5))]
            verb, is_prepared = chance.pick(*["COMMIT"] * 9, "ROLLBACK"), chance.one_in(5)
            try:
                for step in ["BEGIN; SAVEPOINT s", *steps]:
                    session.run(step)
                if is_prepared:
                    session.run("PREPARE TRANSACTION %s", name)
                session.run(f"{verb} PREPARED '{name}'" if is_prepared else verb)
            except TransactionRollbackError:
                session.run("ROLLBACK")


class Killed(Exception):
    """All that the consumer had not stored is lost, and its connection is cut."""


class Consumer:
    """Its fields are what it has stored: they change only with a whole transaction or snapshot."""

    def __init__(self, db, chance, counts):
        self.db, self.chance, self.counts = db, chance, counts
        self.slot = db.create_slot()
        self.tables = {}  # the rows of each, by id and part
        self.to_copy = []
        self.tokens = {}  # the `until` of each
        self.position = 0

    def ask_for(self, table):
        self.tables.setdefault(table, {})
        self.to_copy += LEAVES if table == "root" and self.chance.one_in(2) else [table]

    def ask_for_any(self):
        if "root" in self.tables and self.chance.one_in(3):
            self.to_copy.append(self.chance.choice(list(PARTS)))
        else:
            self.ask_for(self.chance.choice(TABLES))

    def live(self, is_mortal):
        """Copies what is wanted, and then reads the stream until it has caught up."""
        self.is_mortal = is_mortal
        while self.to_copy:
            self._copy(self.to_copy[0])
        selected = ",".join(f"public.{table}" for table in self.tables)
        options = {"add_tables": selected, "after_snapshot": ",".join(self.tokens), **OPTIONS}
        with Stream(self.slot, start=self.position, **options) as stream:
            records = []
            for message in stream:
                self._may_die(300)
                records.append(json.loads(message.data))
                if records[-1]["action"] == "C":
                    self._store(records, message.lsn)
                    records = []
                    if self.chance.one_in(3):
                        stream.acknowledge(self.position, wait=False)

    def _may_die(self, odds):
        if self.is_mortal and self.chance.one_in(odds):
            raise Killed

    def _copy(self, name):
        snapshot = take_snapshot(self.db, name, **OPTIONS)
        self._may_die(5)
        assert self.position <= parse_lsn(snapshot.start["lsn"])
        self._discard(snapshot.start["table"], name)
        for record in snapshot.body:
            self._apply(record)
        self.tokens[snapshot.token] = parse_lsn(snapshot.start["until"])
        del self.to_copy[0]
        self.counts["snapshots"] += 1

    def _store(self, records, position):
        for record in records:
            self._apply(record)
            self.counts[f"{record['action']} records"] += 1
        self.position = position
        self.tokens = {token: until for token, until in self.tokens.items() if position <= until}

    def _discard(self, table, name):
        rows, parts = self.tables[table], PARTS.get(name, {0, 1, 2})
        self.tables[table] = {key: row for key, row in rows.items() if key[1] not in parts}

    def _apply(self, record):
        if record["action"] == "T":
            for table in record["tables"]:
                self._discard(table.get("root", table)["table"], table["table"])
        elif record["action"] in "IUD":
            rows, row = self.tables[record["table"]], {}
            if old := record.get("old") or record.get("key"):
                row = rows.pop((old["id"], old["part"]), None)
                assert row and old.items() <= row.items(), f"no such row: {record}"
            if new := record.get("new"):
                assert not row or new["n"] == row["n"] + 1, f"{record} does not follow {row}"
                assert (new["id"], new["part"]) not in rows, f"a duplicate: {record}"
                rows[new["id"], new["part"]] = row | new


def one_round(db, seed, counts):
    chance = Chance("consumer", seed)
    consumer = Consumer(db, chance, counts)
    with ThreadPoolExecutor(WRITERS) as pool:
        names = [f"writer{number}" for number in range(WRITERS)]
        writers = [pool.submit(write, db, Chance(name, seed), name) for name in names]
        while not all(writer.done() for writer in writers):
            consumer.ask_for_any()
            try:
                consumer.live(is_mortal=True)
            except Killed:
                counts["kills"] += 1
    for writer in writers:
        writer.result()
    for table in sorted(TABLES - consumer.tables.keys()):
        consumer.ask_for(table)
    consumer.live(is_mortal=False)
    for table, rows in consumer.tables.items():
        source = db.column(f"SELECT to_json(t) FROM {table} t")
        assert rows == {(row["id"], row["part"]): row for row in source}, f"{table} differs"
    db.run("SELECT pg_drop_replication_slot(%s)", consumer.slot.name)


def soak(seed, seconds, report=print):
    """Each round has a new consumer, and the rows that the last one left."""
    counts, end = Counter(), time.monotonic() + seconds
    with Cluster("deadlock_timeout = 20ms", "autovacuum = on") as cluster:
        db = with_extension(Database(cluster))
        db.run(SCHEMA)
        for number in itertools.count(1):
            one_round(db, f"{seed} {number}", counts)
            report(f"Round {number}: the copy is equal, after {counts['snapshots']:,} snapshots")
            if time.monotonic() >= end:
                break
    return counts
