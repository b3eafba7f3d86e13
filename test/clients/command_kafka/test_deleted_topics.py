"""A table whose topic was deleted is copied again, or else that is a gap."""

import signal
import time

import pytest
from confluent_kafka import Consumer, Producer, TopicPartition

from broker import PARTITIONS
from pipe import FORMATS, PERMANENT, results
from support.wait import PATIENCE, wait_until


def leave_missing(pipe):
    pass


def let_a_consumer_create(pipe):
    settings = {"bootstrap.servers": pipe.broker.address, "group.id": "test"}
    consumer = Consumer(settings | {"allow.auto.create.topics": True})
    wait_until("the topic", lambda: consumer.list_topics(pipe.topic).topics[pipe.topic].partitions)
    consumer.close()


def create_with_more_partitions(pipe):
    pipe.create_topic(pipe.topic, PARTITIONS + 2)


def write_aborted_records(pipe, timestamp=0):
    """As a command does that is killed before it notices. They go past the old topic's end."""
    pipe.create_topic(pipe.topic)
    producer = Producer({"bootstrap.servers": pipe.broker.address, "transactional.id": pipe.topic})
    producer.init_transactions(PATIENCE)
    producer.begin_transaction()
    for number in range(50 * PARTITIONS):
        producer.produce(pipe.topic, b"{}", partition=number % PARTITIONS, timestamp=timestamp)
    assert producer.flush(PATIENCE) == 0
    producer.abort_transaction(PATIENCE)


@pytest.mark.parametrize(
    ("format", "then"),
    [
        *[(format, leave_missing) for format in FORMATS],
        ("3", let_a_consumer_create),
        ("3", create_with_more_partitions),
        ("3", write_aborted_records),
        ("debezium", let_a_consumer_create),
    ],
)
def test_only_its_table_is_copied_again(db, pipe, format, then):
    pipe.always.append(f"--format={format}")
    db.run("CREATE TABLE other AS SELECT 1 AS id")
    pipe.insert(1, 9)
    pipe.run()
    pipe.delete_topics(pipe.topic)
    then(pipe)
    pipe.insert(10, 10)
    assert "was deleted" in pipe.run()
    assert "copied" not in pipe.run()
    assert pipe.ids() == [*range(1, 11)]
    assert pipe.ids("public.other") == [1]


def test_without_snapshots_it_is_a_gap_at_every_start(pipe):
    pipe.insert(1, 9)
    pipe.run()
    pipe.delete_topics(pipe.topic)
    pipe.insert(10, 10)
    pipe.always.remove("--snapshot")
    assert "its rows are lost" in pipe.run(status=PERMANENT)
    let_a_consumer_create(pipe)
    assert "Add --snapshot" in pipe.run(status=PERMANENT)
    pipe.run("--snapshot")
    assert pipe.ids() == [*range(1, 11)]


@pytest.mark.parametrize("then", [leave_missing, let_a_consumer_create])
@pytest.mark.parametrize("is_written_to", [False, True])
def test_a_topic_is_deleted_while_the_command_runs(pipe, then, is_written_to):
    pipe.insert(1, 9)
    with pipe.start() as run:
        run.wait_until_streaming()
        run.process.send_signal(signal.SIGSTOP)  # so that it sees only the outcome
        pipe.delete_topics(pipe.topic)
        then(pipe)
        pipe.insert(10, 60 * is_written_to)
        run.process.send_signal(signal.SIGCONT)
        run.wait_until_streaming(count=2)
        assert run.stop() == 0
    assert "will be copied again" in run.messages
    assert "timed out" not in run.messages
    pipe.assert_equal()


def test_a_running_command_without_snapshots_stops_at_the_gap(pipe):
    pipe.always.remove("--snapshot")
    with pipe.start() as run:
        run.wait_until_streaming()
        pipe.insert(1, 9)
        run.wait_until("the rows", pipe.committed_rows)
        pipe.delete_topics(pipe.topic)
        assert run.wait() == PERMANENT
    assert "its rows are lost" in run.messages


def test_a_running_command_stops_if_its_state_is_deleted(pipe):
    pipe.insert(1, 9)
    with pipe.start() as run:
        run.wait_until_streaming()
        pipe.delete_topics(pipe.state_topic)
        assert run.wait() == PERMANENT
    assert "and the state with it" in run.messages
    assert "timed out" not in run.messages
    pipe.delete_topics(*[name for name in pipe.broker.topics() if pipe.owns(name)])
    pipe.run()
    assert pipe.ids() == [*range(1, 10)]


def test_names_that_were_changed_to_suit_kafka_are_traced_and_kept(db, pipe):
    long_name = "é" * 31
    db.run(f'CREATE SCHEMA a; CREATE SCHEMA a_b; CREATE SCHEMA "{long_name}"')
    tables = "a.b_c", "a_b.c", f'"{long_name}"."{long_name}"'
    for table in tables:
        db.run(f"CREATE TABLE {table} AS SELECT 1 AS id")
    pipe.run()
    topics = {message.topic for message in pipe.rows()}
    pipe.delete_topics(*[f"{pipe.prefix}.{topic}" for topic in topics])
    db.run("DROP TABLE a.b_c")
    pipe.run()
    assert {message.topic for message in pipe.rows()} == topics - {"a.b_c"}
    pipe.assert_equal()


def test_records_that_have_expired_are_no_loss(pipe, broker):
    pipe.insert(1, 9)
    pipe.run()
    pipe.read()  # which waits for the commit to show
    everything = [TopicPartition(pipe.topic, number, -1) for number in range(PARTITIONS)]
    results(broker.admin().delete_records(everything))
    pipe.insert(10, 30)
    assert "deleted" not in pipe.run() + pipe.run()


def test_a_first_record_from_a_clock_that_is_ahead_is_no_loss(pipe):
    write_aborted_records(pipe, timestamp=int(time.time() + 600) * 1000)
    pipe.insert(1, 9)
    assert "deleted" not in pipe.run() + pipe.run()
    assert pipe.ids() == [*range(1, 10)]
