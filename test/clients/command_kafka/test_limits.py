"""Large records, small limits, and transactions of many tables."""

import re

import pytest

from broker import running_broker
from pipe import PERMANENT, Pipe
from proxy import CREATE_TOPICS

LIMIT = "max.message.bytes"


@pytest.mark.parametrize(
    ("format", "width", "limit"),
    [("3", 2_000_000, None), ("3", 40_000_000, None), ("debezium", 300_000, 256 * 1024)],
)
def test_a_record_passes_once_the_limit_is_raised_as_hinted(pipe, format, width, limit):
    pipe.always.append(f"--format={format}")
    pipe.create_topic(pipe.topic, 1, limit and {LIMIT: limit})
    pipe.run()
    pipe.insert(1, 6)
    pipe.insert(7, 7, width)
    pipe.insert(8, 9)
    messages = pipe.run(status=PERMANENT)
    assert re.search(r'with the key .*\{"id":7\}+ is too large', messages)
    pipe.follow_hint(messages)
    pipe.run("--no-loop")
    assert pipe.ids() == [*range(1, 10)]


@pytest.mark.parametrize("width", [2_000_000, 110_000_000])
def test_a_record_passes_once_its_large_value_is_left_out_as_hinted(pipe, width):
    pipe.run()
    pipe.insert(7, 7, width)
    messages = pipe.run(status=PERMANENT)
    assert 'of table "public"."t" with the key {"id":7} is too large' in messages
    assert "-o max-value-size" in messages
    assert ("socket.request.max.bytes" in messages) == (width > 100 << 20)
    pipe.run("-o", "max-value-size=100kB")
    assert set(pipe.ids()) == {7}


def test_a_record_of_over_100_mb_passes_once_both_limits_are_raised_as_hinted(db, tmp_path):
    with running_broker(tmp_path, megabytes=1024) as broker:
        pipe = Pipe(db, broker)
        pipe.run()
        pipe.insert(7, 7, 110_000_000)
        messages = pipe.run(status=PERMANENT)
        pipe.follow_hint(messages)
        name, size = re.search(r"brokers' (\S+) must be at least (\d+)", messages).groups()
        broker.restart_with(f"{name}={size}")
        pipe.run()
        [row] = pipe.rows()
        assert len(row.record["new"]["body"]) == 110_000_000


def test_a_logical_message_passes_once_the_limit_is_raised_as_hinted(db, pipe):
    pipe.run()
    db.run("SELECT pg_logical_emit_message(true, 'p', repeat('x', 2000000))")
    messages = pipe.run(status=PERMANENT)
    assert "max-value-size" not in messages
    pipe.follow_hint(messages)
    pipe.run()
    assert [message.topic for message in pipe.read()].count("messages") == 1


def test_a_record_that_fits_only_when_compressed(pipe):
    pipe.insert(1, 1, 2_000_000)
    pipe.run("-X", "compression.type=zstd")
    pipe.assert_equal()


@pytest.mark.parametrize(("format", "limit"), [("3", 256 * 1024), ("debezium-plain", 20_000)])
def test_batches_keep_within_their_topics_limit(pipe, format, limit):
    pipe.create_topic(pipe.topic, 1, {LIMIT: limit})
    pipe.insert(1, 3000, width=500)
    pipe.run(f"--format={format}", "--no-loop")
    assert pipe.ids() == [*range(1, 3001)]


def test_a_limit_is_lowered_while_the_command_runs(pipe):
    with pipe.start() as run:
        run.wait_until_streaming()
        pipe.insert(1, 1)
        run.wait_until("the row", pipe.committed_rows)
        pipe.set(pipe.topic, LIMIT, 20_000)
        pipe.insert(2, 1000, width=500)
        run.wait_until("the rows", lambda: pipe.committed_rows() >= 1000)
    assert pipe.ids() == [*range(1, 1001)]


def test_a_transaction_of_many_tables_outlasts_kafkas_timeout(db, pipe, proxy):
    """One batch for each of their partitions takes longer than the timeout."""
    names = [f"t{number}" for number in range(150)]
    pipe.always = ["--create", "-X", "transaction.timeout.ms=8000"]  # so the stream has every row
    pipe.run()
    proxy.delay = 0.02
    create = "CREATE TABLE {0} (id int PRIMARY KEY); INSERT INTO {0} VALUES (1)"
    db.run(";".join(create.format(name) for name in names))
    pipe.run()
    assert proxy.requests[CREATE_TOPICS] < len(names) / 10

    db.run(";".join(f"INSERT INTO {name} VALUES (2)" for name in names))
    pipe.run()
    rows = [(message.topic, message.record["new"]["id"]) for message in pipe.rows()]
    assert sorted(rows) == sorted((f"public.{name}", id) for name in names for id in (1, 2))
