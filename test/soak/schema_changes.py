"""Random migrations among concurrent writers, which a ModelConsumer must follow.

The sessions take turns, and a statement that would wait for another session fails instead. So a
seed always gives the same history.
"""

import collections
import itertools
import time
from typing import NamedTuple

import psycopg2

from support.chance import Chance
from support.cluster import Cluster
from support.database import Database
from support.format3_schema import parse_records
from support.message_consumer import MessageConsumer
from support.migrations import KINDS, LISTS, PUBLICATION, PUBLICATIONS, ROOTS, Migrations, range_of
from support.model_consumer import BY_DEFAULT, OPTIONS, ModelConsumer, definition_in
from support.stream import flush_wal

WRITERS = 3
NO_WAITING = "SET lock_timeout = '1ms'; SET client_min_messages = error"

PARTITIONS = """SELECT pg_partition_root(oid)::oid, oid, relname FROM pg_class
    WHERE relispartition AND relkind IN ('r', 'p') ORDER BY oid"""


class Setting(NamedTuple):
    traits: set
    options: dict
    kinds: dict = KINDS


TABLE_LISTS = {
    "add_tables": "shown*.*",
    "filter_tables": "*.hidden*",
    "filter_columns": "*.*.secret*",
}
# Among all the kinds, a tree is mostly copied again for another reason before a fault can show.
MOVING_BOUNDS = {
    Migrations.insert: 30,
    Migrations.update: 5,
    Migrations.create_table: 3,
    Migrations.add_or_split_default: 20,
    Migrations.create_partition: 1,
    Migrations.drop_table: 5,
}
SETTINGS = {
    "plain": Setting(set(), {}),
    "roots": Setting({ROOTS}, {"partition_root": True}),
    "bounds_of_roots": Setting({ROOTS}, {"partition_root": True}, MOVING_BOUNDS),
    "lists": Setting({LISTS}, TABLE_LISTS),
    "lists_of_roots": Setting({LISTS, ROOTS}, TABLE_LISTS | {"partition_root": True}),
    "publication": Setting({PUBLICATIONS}, {"publication_names": PUBLICATION}),
    "publication_of_roots": Setting({PUBLICATIONS, ROOTS}, {"publication_names": PUBLICATION}),
}


class Writer:
    """A session, and the reasons for `stale` that its open transaction may give."""

    def __init__(self, session):
        self.session = session
        session.run(NO_WAITING)
        self.xid = None
        self.reasons = set()
        self.is_plain = False  # it has only statements that are sent in full
        self.has_savepoints = False


class History:
    base_options = OPTIONS
    usual_reasons = frozenset()

    def __init__(self, database, chance, setting):
        self.database = database
        self.chance = chance
        self.options = setting.options
        self.migrations = Migrations(chance, setting.traits, setting.kinds)
        self.counts = collections.Counter()
        self.log = collections.deque(maxlen=120)
        self.reasons = collections.defaultdict(set)  # by xid
        self.definitions = {}  # by OID, as the audit's slot has given them
        database.run(
            """CREATE EXTENSION wal2json; CREATE SEQUENCE numbers;
                CREATE SCHEMA shown_a; CREATE SCHEMA shown_b; CREATE SCHEMA other_a"""
        )
        if PUBLICATIONS in setting.traits:
            via_root = f"publish_via_partition_root = {ROOTS in setting.traits}"
            database.run(f"CREATE PUBLICATION {PUBLICATION} WITH ({via_root})")
        self.slot, self.audited = database.create_slot(), database.create_slot()
        self.consumer = self.make_consumer()
        self.connect()

    def make_consumer(self):
        ranges = {"range_of": range_of} if self.chance.one_in(2) else {}
        return ModelConsumer(None, base=self.base_options, **ranges, **self.options)

    def connect(self):
        self.writers = [Writer(self.database.connect()) for _ in range(WRITERS)]
        self.consumer.session = self.database.connect()
        self.consumer.session.run(NO_WAITING)

    def run(self, rounds, crashes=False):
        try:
            for number in range(1, rounds + 1):
                self.round(crashes)
                if number % 3 == 0 or number == rounds:
                    self.audit()
        except Exception:
            print("The last statements:", *self.log, sep="\n")
            raise
        return self.counts + self.consumer.counts

    def round(self, crashes):
        self.migrations.shift_weights()
        writers = self.writers[: self.chance.randint(1, WRITERS)]
        for _ in range(self.chance.randint(5, 40)):
            self.step(self.chance.choice(writers))
            if self.chance.one_in(20):
                self.read_a_little()
            if self.chance.one_in(10):
                self.copy_a_partition()
        if crashes and self.chance.one_in(5):
            self.crash()
        for writer in self.writers:
            self.end(writer, "COMMIT")
        self.copy_a_partition()
        flush_wal(self.database)
        self.log.append("-- the consumer catches up")
        self.consumer.catch_up(self.slot)
        differences = self.consumer.differences()
        assert not differences, "\n".join(differences)

    def read_a_little(self):
        """So that snapshots are ahead of the stream."""
        flush_wal(self.database)
        records = self.consumer.read(self.slot, upto_changes=self.chance.randint(1, 30))
        self.consumer.copy_stale_tables()
        xids = [record["xid"] for record in records if record["action"] == "C"]
        self.log.append(f"-- the consumer has read {xids}, and copied what it could")

    def copy_a_partition(self):
        """So that the parts of a tree are copied at different moments, a new one often."""
        if partitions := self.database.run(PARTITIONS):
            root, partition, name = self.chance.pick(self.chance.choice(partitions), partitions[-1])
            self.consumer.copy_partition_again(root, partition)
            self.log.append(f"-- the consumer has tried to copy {name}")

    def crash(self):
        """A slot's position can go back in a crash, so its reader starts from its own."""
        flush_wal(self.database)
        positions = {slot: slot.confirmed_lsn() for slot in (self.slot, self.audited)}
        self.database.cluster.crash()
        self.database.cluster.start()
        self.database.reconnect()
        self.connect()
        for slot, position in positions.items():
            slot.advance(position)
        self.log.append("-- a crash")
        self.counts["crashes"] += 1

    def step(self, writer):
        if writer.xid is None and self.chance.one_in(25):
            self.vacuum(writer)
        elif writer.xid is None:
            self.begin(writer)
            self.statement(writer)
        elif self.chance.one_in(5):
            self.end(writer, "ROLLBACK" if self.chance.one_in(15) else "COMMIT")
        else:
            self.statement(writer)

    def vacuum(self, writer):
        sql, reasons = self.migrations.draw(writer.session, Migrations.vacuum)
        if sql.startswith("VACUUM"):
            next_xid = "SELECT txid_current()"
            first = writer.session.value(next_xid)
            self.attempt(writer, sql)
            for xid in range(first, writer.session.value(next_xid)):
                self.reasons[xid] = reasons

    def begin(self, writer):
        writer.xid = writer.session.value("BEGIN; SELECT txid_current()")
        writer.reasons = self.reasons[writer.xid]
        writer.is_plain = self.chance.one_in(2)
        writer.has_savepoints = not self.chance.one_in(3)

    def statement(self, writer):
        sql, reasons = self.migrations.draw(writer.session)
        while reasons and writer.is_plain:
            sql, reasons = self.migrations.draw(writer.session)
        if not writer.has_savepoints:
            is_kept = self.attempt(writer, sql)
            if not is_kept:
                self.end(writer, "ROLLBACK")
        else:
            is_kept = self.attempt(writer, f"SAVEPOINT s; {sql}") and not self.chance.one_in(12)
            self.attempt(writer, "RELEASE s" if is_kept else "ROLLBACK TO s")
        if is_kept:
            writer.reasons |= reasons
            self.counts["statements"] += 1

    def attempt(self, writer, sql):
        try:
            writer.session.run(sql)
        except psycopg2.Error as error:
            if not error.pgcode:
                raise
            self.counts["statements refused"] += 1
            self.log.append(f"{writer.xid}: -- refused: {sql[:70]}: {error.diag.message_primary}")
            return False
        if sql != "RELEASE s":
            self.log.append(f"{writer.xid}: {sql}")
        return True

    def end(self, writer, how):
        """The rows of a transaction that stays open across a change may be stale by it too."""
        if writer.xid is None:
            return
        steps = [how]
        if how == "COMMIT" and self.chance.one_in(10):
            steps = [f"PREPARE TRANSACTION '{writer.xid}'", f"COMMIT PREPARED '{writer.xid}'"]
        if all(self.attempt(writer, step) for step in steps) and how == "COMMIT":
            for other in self.writers:
                if other.xid is not None:
                    other.reasons |= writer.reasons
        writer.xid = None

    def records(self, **more):
        rows = self.audited.rows(**self.consumer.options, include_lsn=True, **more)
        return parse_records(row.data for row in rows)

    def audit(self):
        """Holds one run against one without the early filter, and one for each transaction."""
        whole = self.records()
        assert whole == self.records(early_filter=False), "the early filter makes a difference"
        for transaction in transactions_in(whole):
            xid = transaction[0]["xid"]
            for record in transaction:
                if record["action"] == "stale" and record["reason"] not in self.usual_reasons:
                    assert record["reason"] in self.reasons[xid], f"{xid} is no cause for {record}"
            alone = news_in(self.records(consume=True, upto_changes=1), dict(self.definitions))
            for ours, theirs in itertools.zip_longest(
                news_in(transaction, self.definitions), alone
            ):
                assert ours == theirs, f"{xid} has {ours}, but in a run of its own {theirs}"
        self.database.run("CHECKPOINT")  # which lets the slots start further on


class HistoryByDefault(History):
    base_options = BY_DEFAULT
    # For a composite's new field, and for the rewrite of a table or of a partition.
    usual_reasons = frozenset({"values", "rewrite", "unknown"})

    def audit(self):
        """A consumer that skips the schema changes gets the same rows as without them."""
        ours, plain = (
            [record for record in self.records(**more) if record["action"] in "IUDT"]
            for more in ({}, {"include_schema_changes": False})
        )
        assert ours == plain
        super().audit()


class HistoryInFormat2(History):
    def make_consumer(self):
        return MessageConsumer(None, **self.options)

    def audit(self):
        """Holds one run against one without the early filter, and one for each transaction."""
        options = self.consumer.options
        whole = self.audited.peek(**options)
        assert whole == self.audited.peek(**options, early_filter=False)
        for transaction in transactions_in(whole):
            assert transaction == self.audited.get(**options, upto_changes=1)
        self.database.run("CHECKPOINT")


def transactions_in(records):
    starts = [index for index, record in enumerate(records) if record["action"] == "B"]
    return [records[start:end] for start, end in itertools.pairwise([*starts, len(records)])]


def news_in(records, definitions):
    """The records but those R that tell a reader nothing new. It adds to `definitions`."""
    news = []
    for record in records:
        if record["action"] == "gone":
            definitions.pop(record["oid"], None)
        if record["action"] != "R":
            news.append(record)
        elif definitions.get(record["oid"]) != (definition := definition_in(record)):
            definitions[record["oid"]] = definition
            news.append(definition)
    return news


def soak(*, seed, seconds, report=print):
    """Runs a history in each setting in turn until the time is up, and gives counts."""
    deadline = time.monotonic() + seconds
    counts = collections.Counter()
    with Cluster() as cluster:
        cases = itertools.product([History, HistoryByDefault, HistoryInFormat2], SETTINGS)
        for number, (kind, name) in enumerate(itertools.cycle(cases), 1):
            report(f"{kind.__name__} {number}: {name}")
            database = Database(cluster)
            counts += kind(database, Chance(number, seed), SETTINGS[name]).run(40, crashes=True)
            database.drop()
            if time.monotonic() > deadline:
                break
    return dict(sorted(counts.items()))
