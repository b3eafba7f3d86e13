"""The wal2json command, against a real broker."""

import pytest
from confluent_kafka.admin import NewPartitions

from broker import PARTITIONS
from soak.command import Story
from soak.schema_changes import SETTINGS
from support.chance import EFFORT, Chance
from support.command import Running, wal2json
from support.wait import wait_until
from topics import Topics

LASTING = 1


class Pipe(Topics):
    """From a database with the table t."""

    def __init__(self, db, broker):
        super().__init__(broker, db.name)
        self.db = db
        db.run("CREATE EXTENSION wal2json; CREATE TABLE t (id int PRIMARY KEY, body text)")
        self.arguments = "stream", "-d", db.dsn, "-S", "s", "--create", "--snapshot", *self.flags()

    def run(self, *more, status=0):
        return wal2json(*self.arguments, "--until=now", *more, status=status).stderr

    def rows(self):
        return [message for message in self.read() if message.record["action"] in "IUD"]

    def assert_equal(self, **options):
        assert self.rebuild(self.db.session, options=options).differences() == []


@pytest.fixture
def pipe(db, broker):
    return Pipe(db, broker)


def test_rows_go_by_their_keys(db, pipe):
    db.run("""CREATE TABLE "Log é" (line text); INSERT INTO t SELECT generate_series(1, 30)""")
    pipe.run()
    db.run("""UPDATE t SET id = 31 WHERE id = 1; INSERT INTO "Log é" VALUES ('a'), ('b')""")
    pipe.run()
    pipe.assert_equal()
    by_key = {}
    for message in pipe.rows():
        by_key.setdefault(message.key, []).append(message)
    assert [message.record["action"] for message in by_key['{"id":1}']] == ["I", "D"]
    assert by_key['{"id":31}'][0].headers == {"wal2json.old_key": b'{"id":1}'}
    assert {message[:2] for message in by_key[None]} == {("public.Log-20-c3-a9", 0)}
    assert len({messages[0].partition for messages in by_key.values()}) == PARTITIONS

    db.run("TRUNCATE t")
    pipe.run()
    truncated = [message.partition for message in pipe.read() if message.record["action"] == "T"]
    assert sorted(truncated) == list(range(PARTITIONS))


@pytest.mark.parametrize(
    "change",
    [
        "ALTER TABLE t RENAME TO u",
        "ALTER TABLE t RENAME id TO number",
        "ALTER TABLE t DROP CONSTRAINT t_pkey, ADD part int DEFAULT 1, ADD PRIMARY KEY (id, part)",
        "UPDATE t SET id = -id",
    ],
)
def test_a_table_whose_rows_would_be_out_of_place_is_copied_again(db, pipe, change):
    db.run("ALTER TABLE t ALTER body SET STORAGE EXTERNAL")
    db.run("INSERT INTO t SELECT n, repeat('x', 3000) FROM generate_series(1, 9) n")
    pipe.run()
    db.run(change)
    assert "will be copied again" in pipe.run()
    pipe.assert_equal()


def test_names_that_kafka_confuses_get_topics_of_their_own(db, pipe):
    db.run("CREATE SCHEMA a; CREATE SCHEMA a_b; CREATE TABLE a.b_c AS SELECT 1 AS id")
    db.run("CREATE TABLE a_b.c AS SELECT 2 AS id")
    pipe.run()
    db.run("INSERT INTO a_b.c VALUES (3); INSERT INTO a.b_c VALUES (4)")
    pipe.run()
    topics = {message.record["new"]["id"]: message.topic for message in pipe.rows()}
    assert topics == {1: "a.b_c", 2: "a-5fb.c", 3: "a-5fb.c", 4: "a.b_c"}


def test_a_second_writer_fences_the_first(db, pipe):
    with Running(*pipe.arguments) as first:
        first.wait_for_message("streaming slot")
        pipe.run("-o", "add-tables=public.typo", status=LASTING)
        db.run("INSERT INTO t VALUES (1)")
        first.wait_until("the row", pipe.rows)
        assert "fenced" not in first.messages
        with Running(*pipe.arguments) as second:
            assert first.wait() == LASTING
            assert "fenced" in first.messages
            db.run("INSERT INTO t VALUES (2)")
            second.wait_until("the row", lambda: len(pipe.rows()) > 1)
    pipe.assert_equal()


def test_a_mistake_in_the_options_creates_no_topic(pipe, broker):
    assert "nothing was started" in pipe.run("-o", "add-tables=public.typo", status=LASTING)
    assert f"{pipe.prefix}-wal2json-state" not in broker.admin().list_topics().topics


def test_a_changed_number_of_partitions_is_an_error(db, pipe, broker):
    pipe.run()
    admin, name = broker.admin(), f"{pipe.prefix}.public.t"
    admin.create_partitions([NewPartitions(name, PARTITIONS + 1)])[name].result()
    wait_until("the partition", lambda: PARTITIONS in admin.list_topics().topics[name].partitions)
    db.run("INSERT INTO t VALUES (1)")
    assert f"has {PARTITIONS + 1} partitions" in pipe.run(status=LASTING)


@pytest.mark.parametrize("flags", [[], ["-X", "message.max.bytes=9000000"]])
def test_a_record_that_is_too_large_names_its_row(db, pipe, flags):
    pipe.run()
    db.run("INSERT INTO t VALUES (1, 'small'), (7, repeat('x', 2000000))")
    messages = pipe.run(*flags, status=LASTING)
    assert 'of table "public"."t" with the key {"id":7} is too large' in messages
    assert "max.message.bytes" in messages
    pipe.run("-o", "filter-columns=public.t.body")
    pipe.assert_equal(filter_columns="public.t.body")


def test_a_transaction_that_was_stored_in_part_is_resumed(db, pipe):
    count, topic = 40_000, f"{pipe.prefix}.public.t"

    def is_row(message):
        return message.key() != b"{}"

    pipe.run()
    db.run("INSERT INTO t SELECT n, repeat('x', 300) FROM generate_series(1, %s) n", count)
    # A short queue makes it slow, so that it commits on the way.
    with Running(*pipe.arguments, "-X", "queue.buffering.max.messages=20") as run:
        run.wait_until("a part", lambda: any(map(is_row, pipe.broker.messages(topic))))
    assert sum(map(is_row, pipe.broker.messages(topic))) < count
    pipe.run()
    assert sorted(message.record["new"]["id"] for message in pipe.rows()) == [*range(1, count + 1)]


def test_settings_come_from_a_file(pipe, tmp_path):
    file = tmp_path / "kafka.properties"
    file.write_text("# ours\r\n compression.type = zstd \r\n\r\n")
    pipe.run("--kafka-config", file)
    file.write_text("sasl.password=secret\nsecurity.protocl=ssl\n")
    messages = pipe.run("--kafka-config", file, status=2)
    assert "security.protocl" in messages
    assert "secret" not in messages


def test_each_change_is_there_once_after_kills(db, broker):
    chance = Chance("kafka")
    counts = Story(db, chance, SETTINGS["lists_of_roots"], Topics(broker, db.name)).run(EFFORT)
    assert counts["snapshot_stop"] > 0
    assert counts["I"] > 0
