"""batch-size changes where messages end, and nothing else."""

import json
import subprocess

import pytest

from support.cluster import server_program
from support.database import plugin_options
from support.stream import Stream, flush_wal, parse_lsn
from support.wait import PATIENCE

pytestmark = pytest.mark.parametrize(
    "options",
    [
        {"format_version": 2},
        {"format_version": 2, "include_transaction": False},
        {"format_version": 3},
    ],
    ids=["format_2", "format_2_rows_only", "format_3"],
)

ROWS = "INSERT INTO t SELECT n, repeat(E'a\\n', n % 40) FROM generate_series(1, 200) n"
LONE_MESSAGE = "SELECT pg_logical_emit_message(false, 'app', 'alone')"


@pytest.fixture
def slot(db):
    db.run("CREATE TABLE t (id int, body text); ALTER TABLE t REPLICA IDENTITY FULL")
    return db.create_slot()


def write_a_bit_of_everything(db):
    for transaction in [
        f"{ROWS}; INSERT INTO t VALUES (0, repeat('long', 2000)); {ROWS}",
        "CREATE TABLE nothing_to_send ()",
        f"DELETE FROM t WHERE id = 1; {LONE_MESSAGE}; UPDATE t SET id = -id WHERE id < 9",
        "SELECT pg_logical_emit_message(true, 'app', 'inside'); TRUNCATE t",
        "INSERT INTO t VALUES (0, repeat('last', 2000))",
    ]:
        db.run(transaction)
        flush_wal(db)  # so that the next does not start at the very position where this ends


def lines_of(messages):
    return [line for message in messages for line in message.data.split("\n")]


def actions_of(message):
    return "".join(json.loads(line)["action"] for line in lines_of([message]))


def read(slot, options):
    """Through the replication protocol, which must agree with SQL."""
    with Stream(slot, **options) as stream:
        messages = stream.messages()
    assert [message.data for message in messages] == slot.messages(**options)
    return messages


def ends_of_transactions(slot):
    records = slot.peek(format_version=3)
    return [parse_lsn(record["nextlsn"]) for record in records if record["action"] == "C"]


def test_nothing_is_held_past_a_commit_or_a_lone_message(db, slot, options):
    with Stream(slot, **options, batch_size="1MB") as stream:
        for _ in range(2):
            db.run("INSERT INTO t VALUES (1), (2)")
            (batch,) = stream.messages()
            assert actions_of(batch).count("I") == 2
            assert actions_of(batch).endswith("C") == options.get("include_transaction", True)

            position = db.connect().value(f"BEGIN; INSERT INTO t VALUES (3); {LONE_MESSAGE}")
            (batch,) = stream.messages()
            assert (actions_of(batch), batch.lsn) == ("M", parse_lsn(position))


@pytest.mark.parametrize("size", [1, 1000, 2**20])
def test_batches_are_full_and_only_the_last_carries_the_end(db, slot, options, size):
    write_a_bit_of_everything(db)
    singles = read(slot, options)
    batches = read(slot, options | {"batch_size": size})
    assert lines_of(batches) == lines_of(singles)

    ends = ends_of_transactions(slot)
    assert len(ends) == 4
    for end in ends:
        assert [batch.lsn for batch in batches].count(end) == 1

    sent = 0
    for batch in batches:
        lines = lines_of([batch])
        sent += len(lines)
        counted = lines[:-1] if actions_of(batch).endswith("C") else lines
        assert len(counted) <= 1 or len("\n".join(counted)) <= size
        if batch.lsn not in ends:
            assert batch.lsn == singles[sent - 1].lsn
            is_last = actions_of(batch) in ("M", "BC")
            assert is_last or len(batch.data) + 1 + len(singles[sent].data) > size


@pytest.mark.parametrize(("acknowledged", "rows_sent_again"), [(-2, 200), (-1, 0)])
def test_only_the_last_batch_acknowledges_the_transaction(
    db, slot, options, acknowledged, rows_sent_again
):
    db.run(ROWS)
    with Stream(slot, **options, batch_size="1kB") as stream:
        stream.acknowledge(stream.messages()[acknowledged].lsn)
    assert [each["action"] for each in slot.peek(**options)].count("I") == rows_sent_again


def test_pg_recvlogical_writes_the_same_file(db, slot, options, tmp_path):
    slots = {"off": slot, "1kB": db.create_slot(), "1MB": db.create_slot()}
    write_a_bit_of_everything(db)
    expected = "".join(f"{message}\n" for message in slot.messages(**options))
    end = flush_wal(db)
    for size, each in slots.items():
        given = plugin_options(options | {"batch_size": size})
        command = [server_program("pg_recvlogical"), "--start", "--no-loop", f"--endpos={end}"]
        command += [f"--dbname={db.dsn}", f"--slot={each.name}", f"--file={tmp_path / size}"]
        command += [f"--option={name}={value}" for name, value in given.items()]
        subprocess.run(command, check=True, timeout=PATIENCE)
        assert (tmp_path / size).read_text() == expected
