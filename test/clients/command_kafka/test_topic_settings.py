"""A topic whose settings would lose something is refused, with a remedy that works."""

import pytest
from confluent_kafka.admin import (
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    NewPartitions,
    ResourceType,
)

from broker import PARTITIONS
from pipe import COMPACTED, PERMANENT, results
from support.wait import wait_until


def test_a_state_topic_that_someone_made_without_compaction(pipe):
    pipe.create_topic(pipe.state_topic)
    pipe.insert(1, 9)
    messages = pipe.run(status=PERMANENT)
    assert "the state would expire" in messages
    pipe.follow_hint(messages)
    pipe.run()
    pipe.assert_equal()


def test_a_state_topic_that_is_given_an_expiry(pipe):
    pipe.run()
    pipe.set(pipe.state_topic, "cleanup.policy", "compact,delete")
    assert "the state would expire" in pipe.run(status=PERMANENT)
    pipe.set(pipe.state_topic, "cleanup.policy", "compact")
    with pipe.start() as run:
        run.wait_until_streaming()
        pipe.set(pipe.state_topic, "cleanup.policy", "delete")
        assert run.wait() == PERMANENT
    assert "the state would expire" in run.messages


def test_a_compacted_topic_gets_no_records_of_format_3(pipe):
    pipe.create_topic(pipe.topic, settings=COMPACTED)
    pipe.insert(1, 9)
    messages = pipe.run(status=PERMANENT)
    assert f'"{pipe.topic}" is compacted' in messages
    assert pipe.read() == []
    pipe.follow_hint(messages)
    pipe.run()
    pipe.assert_equal()


def test_a_topic_that_is_compacted_later_is_refused_even_if_it_is_quiet(pipe):
    with pipe.start() as run:
        run.wait_until_streaming()
        pipe.set(pipe.topic, "cleanup.policy", "compact,delete")
        assert run.wait() == PERMANENT
    assert "is compacted" in run.messages
    assert "is compacted" in pipe.run(status=PERMANENT)


def test_debeziums_topics_may_be_compacted_while_each_event_has_a_key(db, pipe):
    pipe.always += ["--format=debezium-plain", "--truncates"]
    pipe.create_topic(pipe.topic, partitions=1, settings=COMPACTED)
    pipe.insert(1, 9)
    pipe.run()
    db.run("TRUNCATE t")
    pipe.follow_hint(pipe.run(status=PERMANENT))
    pipe.run()
    assert [message.record["op"] for message in pipe.read()].count("t") == 1


@pytest.fixture
def broker_that_compacts(broker):
    def set_default(operation, value):
        change = ConfigEntry("log.cleanup.policy", value, incremental_operation=operation)
        resource = ConfigResource(ResourceType.BROKER, "1", incremental_configs=[change])
        results(broker.admin().incremental_alter_configs([resource]))

    set_default(AlterConfigOpType.SET, "compact")
    yield
    set_default(AlterConfigOpType.DELETE, None)


@pytest.mark.parametrize(("format", "policy"), [("3", "delete"), ("debezium", "compact")])
def test_new_topics_suit_the_format(pipe, broker_that_compacts, format, policy):
    pipe.insert(1, 1)
    pipe.run(f"--format={format}")
    assert pipe.setting_of(pipe.topic, "cleanup.policy") == policy


def test_the_reason_why_a_topic_cannot_be_created_is_told(pipe):
    rival = f"{pipe.prefix}.public_t"
    pipe.create_topic(rival)
    messages = pipe.run(status=PERMANENT)
    assert f'could not create topic "{pipe.topic}"' in messages
    assert f"collides with existing topic: {rival}" in messages


def test_a_changed_number_of_partitions_is_an_error(pipe, broker):
    pipe.insert(1, 9)
    pipe.run()
    results(broker.admin().create_partitions([NewPartitions(pipe.topic, PARTITIONS + 1)]))
    wait_until("the partition", lambda: len(broker.partitions_of([pipe.topic])) > PARTITIONS)
    pipe.insert(10, 10)
    messages = pipe.run(status=PERMANENT)
    assert f"has {PARTITIONS + 1} partitions" in messages
    assert "Delete that topic" in messages
    pipe.delete_topics(pipe.topic)
    pipe.run()
    pipe.assert_equal()
