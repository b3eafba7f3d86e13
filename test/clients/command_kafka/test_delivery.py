"""Each change reaches its partition once, whatever the broker and other commands do."""

import pytest

from broker import PARTITIONS
from pipe import FORMATS, PERMANENT, TRANSIENT, USAGE
from proxy import NOT_ENOUGH_REPLICAS, NOT_LEADER_OR_FOLLOWER
from soak.command import STORIES, Story
from support.chance import EFFORT, Chance
from topics import DebeziumTopics, Topics

ONE_BY_ONE = "-X", "batch.num.messages=1"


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


def test_a_mistake_in_the_options_creates_no_topic(pipe, broker):
    assert "nothing was started" in pipe.run("-o", "add-tables=public.typo", status=PERMANENT)
    assert pipe.state_topic not in broker.topics()


def refuse_first_batches(pipe, proxy, error=NOT_LEADER_OR_FOLLOWER):
    """The next batches are on their way by then, if the command sends several at a time."""
    proxy.delay = 0.05
    proxy.refuse = lambda topic, earlier: topic == pipe.topic and earlier == 0 and error


@pytest.mark.parametrize("error", [NOT_LEADER_OR_FOLLOWER, NOT_ENOUGH_REPLICAS])
def test_a_batch_that_a_partition_refuses_is_sent_again(pipe, proxy, error):
    pipe.insert(1, 15)
    refuse_first_batches(pipe, proxy, error)
    pipe.run("--format=debezium-plain", "--no-loop", *ONE_BY_ONE)
    assert proxy.refusals == PARTITIONS
    assert pipe.ids() == [*range(1, 16)]


def test_nothing_is_committed_unless_each_record_has_an_offset(pipe, proxy):
    pipe.always += ["--format=debezium-plain", "--no-loop", *ONE_BY_ONE]
    pipe.insert(1, 15)
    refuse_first_batches(pipe, proxy)
    assert "no offset" in pipe.run("-X", "max.in.flight=5", status=TRANSIENT)
    assert pipe.ids() == []
    pipe.run()
    assert pipe.ids() == [*range(1, 16)]


def test_batches_that_are_refused_at_random_arrive_in_order(db, pipe, proxy):
    chance = Chance("refusals")
    proxy.refuse = lambda *_: chance.one_in(5) and NOT_LEADER_OR_FOLLOWER
    pipe.insert(1, 30)
    pipe.run("-X", "batch.num.messages=2")
    for round in range(3):
        db.run("UPDATE t SET body = %s", str(round))
    pipe.run("-X", "batch.num.messages=2")
    assert proxy.refusals > 0
    assert pipe.ids() == sorted([*range(1, 31)] * 4)
    pipe.assert_equal()


def test_a_transaction_that_was_stored_in_part_is_resumed(pipe, proxy):
    count = pipe.store_part_of_a_transaction(proxy)
    pipe.run()
    assert pipe.ids() == [*range(1, count + 1)]


def test_a_resumed_transaction_still_tells_of_a_table_that_it_hides(db, pipe, proxy):
    """The command reads ahead, so it stores the pin in an earlier part than the news."""
    db.run("CREATE TABLE u (id int PRIMARY KEY); INSERT INTO u VALUES (1)")
    pipe.always += ["-ofilter-tables=public.hidden"]
    hide = "ALTER TABLE u RENAME TO hidden; INSERT INTO hidden VALUES (2)"
    pipe.store_part_of_a_transaction(proxy, last=hide)
    assert any(name.startswith("pin ") for name in pipe.state())
    pipe.run()
    assert {each.record["table"] for each in pipe.read() if each.record["action"] == "gone"} == {
        "u"
    }


def test_settings_come_from_a_file(pipe, tmp_path):
    file = tmp_path / "kafka.properties"
    file.write_text("# ours\r\n compression.type = zstd \r\n\r\n")
    pipe.run("--kafka-config", file)
    file.write_text("sasl.password=secret\nsecurity.protocl=ssl\n")
    messages = pipe.run("--kafka-config", file, status=USAGE)
    assert "security.protocl" in messages
    assert "secret" not in messages


@pytest.mark.parametrize("plugin", ["wal2json", "pgoutput"])
def test_each_change_is_there_once_after_kills(db, broker, plugin):
    chance = Chance("kafka")
    topics, slow_faults = Topics(broker, db.name), [Story.reader_killed_in_a_copy]
    if plugin == "pgoutput":
        topics.faults = []  # killing the broker takes long, and is the same with either
    counts = Story(db, chance, STORIES["changing_options"], topics, slow_faults, plugin).run(EFFORT)
    assert counts["snapshot_stop"] > 0
    assert counts["I"] > 0


@pytest.mark.parametrize(
    ("format", "story"), [("debezium", "roots"), ("debezium-plain", "changing_options")]
)
def test_consumers_of_debeziums_events_end_equal_after_kills(db, broker, format, story):
    topics = DebeziumTopics(broker, db.name, format)
    topics.faults = []  # the test above kills the broker, which takes long
    slow_faults = [Story.reader_killed_in_a_copy]
    counts = Story(db, Chance(format), STORIES[story], topics, slow_faults).run(EFFORT, *"rcd")
    assert all(counts[operation] > 0 for operation in "rcd")


@pytest.mark.parametrize("format", FORMATS)
def test_a_killed_copy_carries_on(db, pipe, format):
    count = 3000
    pipe.always.append(f"--format={format}")
    pipe.insert(1, count, width=100)
    with pipe.start("-j2", "--piece-size=5kB", "--copy-rate=20kB") as run:
        run.wait_until("some pieces", pipe.committed_rows)
    assert pipe.committed_rows() < count
    pipe.insert(0, 0)
    pipe.insert(count + 1, count + 1)
    pipe.run("-j2", "--piece-size=20kB")
    assert pipe.ids() == [*range(count + 2)]


@pytest.mark.parametrize("plugin", ["wal2json", "pgoutput"])
def test_a_renamed_parent_of_partitions_needs_no_copy(db, pipe, plugin):
    db.run("""CREATE TABLE tree (id int PRIMARY KEY) PARTITION BY RANGE (id);
        CREATE TABLE leaf PARTITION OF tree DEFAULT; INSERT INTO tree VALUES (1)""")
    pipe.run(f"--plugin={plugin}")
    for old, new in ("tree", "bush"), ("bush", "shrub"):
        db.run(f"ALTER TABLE {old} RENAME TO {new}")
        assert "is stale" not in pipe.run()
    pipe.assert_equal()
