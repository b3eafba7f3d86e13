"""Streamed and prepared transactions, once reassembled, equal the plain ones under any option."""

import pytest

from reassemble import reassemble
from support.chance import EFFORT
from support.cluster import server_major
from support.comparison import Request, assert_same, read
from support.database import Database
from support.format3_schema import parse_records
from support.workload.options import released_request
from support.workload.transactions import Workload

pytestmark = pytest.mark.since(14)

SCHEMA = """
CREATE TABLE items (id int PRIMARY KEY, secret text DEFAULT 'hidden', body text);
ALTER TABLE items ALTER body SET STORAGE EXTERNAL;
CREATE TABLE notes (id int, note text);
ALTER TABLE notes REPLICA IDENTITY FULL;
CREATE TABLE root (id int PRIMARY KEY) PARTITION BY RANGE (id);
CREATE TABLE leaf PARTITION OF root DEFAULT;
CREATE PUBLICATION some_tables FOR TABLE notes, root WITH (publish_via_partition_root);
"""
ROW_FILTER = "CREATE PUBLICATION some_rows FOR TABLE items (id, body) WHERE (id % 2 = 0)"


def many_items(first):
    """Enough for more than one block."""
    return (
        "INSERT INTO items (id, body)"
        f" SELECT {first} + n, repeat('x', 1500) FROM generate_series(0, 59) n"
    )


def message(prefix, transactional=True):
    return f"SELECT pg_logical_emit_message({transactional}, '{prefix}', 'hello')"


# Each step is a session's name and what it does.
STORY = [
    ("a", f"BEGIN; {many_items(100)}; {message('app')}"),
    ("b", f"BEGIN; {many_items(200)}; INSERT INTO root VALUES (1)"),
    ("c", "INSERT INTO items VALUES (1, 'small', repeat('toast', 30000))"),
    ("a", f"SAVEPOINT s; {many_items(300)}; {message('undone')}; SAVEPOINT t; {many_items(400)}"),
    ("c", message("app", transactional=False)),
    ("a", "ROLLBACK TO s; UPDATE items SET id = id + 1001 WHERE id IN (1, 100, 101)"),
    ("b", "INSERT INTO notes VALUES (1, 'before'); ALTER TABLE notes ADD extra int DEFAULT 7"),
    ("b", f"UPDATE notes SET note = 'after'; {many_items(500)}; {message('other')}"),
    ("a", f"SAVEPOINT u; {many_items(600)}; RELEASE u; DELETE FROM items WHERE id = 102"),
    ("b", "TRUNCATE root; INSERT INTO notes VALUES (2); PREPARE TRANSACTION 'large'"),
    ("c", "BEGIN; INSERT INTO items VALUES (2); PREPARE TRANSACTION 'small'"),
    ("a", "CREATE TABLE late (id int PRIMARY KEY); INSERT INTO late VALUES (1); COMMIT"),
    ("c", "COMMIT PREPARED 'small'"),
    ("c", "COMMIT PREPARED 'large'"),
    ("a", f"BEGIN; ALTER TABLE items DROP secret; {many_items(700)}; ROLLBACK"),
    ("a", f"BEGIN; {many_items(800)}; PREPARE TRANSACTION 'large'"),
    ("c", "ROLLBACK PREPARED 'large'"),
    ("a", f"BEGIN; {many_items(900)}; ALTER PUBLICATION some_tables ADD TABLE late"),
    ("a", "INSERT INTO late VALUES (2); TRUNCATE notes, late; COMMIT"),
    ("b", "SELECT pg_replication_origin_session_setup('reassembly')"),
    ("b", many_items(2000)),
    (
        "c",
        "INSERT INTO items VALUES (3); INSERT INTO notes VALUES (3); INSERT INTO root VALUES (3)",
    ),
]

OPTIONS = [
    {},
    {"include_empty_transaction": True, "add_tables": "public.late", "add_msg_prefixes": "none"},
    {"include_xids": True, "include_lsn": True, "include_origin": True},
    {"include_relations": False},
    {"batch_size": "4kB"},
    {"actions": "update, truncate"},
    {"add_tables": "public.notes"},
    {"filter_tables": "*.items"},
    {"filter_columns": "public.items.secret"},
    {"add_msg_prefixes": "other"},
    {"filter_msg_prefixes": "other"},
    {"only_local": True},
    {"filter_origins": 1},
    {"partition_root": True},
    {"publication_names": "some_tables"},
    pytest.param({"publication_names": "some_rows"}, marks=pytest.mark.since(15)),
]


@pytest.fixture(scope="module")
def slots(cluster):
    """An ordinary slot and a two-phase one, each with the story in it."""
    db = Database(cluster)
    db.run(SCHEMA)
    if server_major() >= 15:
        db.run(ROW_FILTER)
    assert db.value("SELECT pg_replication_origin_create('reassembly')") == 1
    made = {False: db.create_slot(), True: db.create_slot(two_phase=True)}
    sessions = {name: db.connect() for name in "abc"}
    for name, statements in STORY:
        sessions[name].run(statements)
    sessions["b"].run("SELECT pg_replication_origin_session_reset()")
    db.run("SELECT pg_replication_origin_drop('reassembly')")
    db.run("SET logical_decoding_work_mem = '64kB'")
    yield made
    db.drop()


def with_descriptions(records):
    """Moves each R into the rows that it describes. None holds across a block or a prepare."""
    described = {}
    for record in records:
        if len(record["action"]) > 1:
            described = {}
        if record["action"] == "R":
            described[record["table"]] = record["columns"]
        elif "table" in record:
            yield record | {"columns": described.get(record["table"])}
        else:
            yield record


def transactions(records, options):
    result = []
    for transaction in reassemble(with_descriptions(records), {}):
        for change in transaction[1:-1]:
            change.pop("subxid", None)
            if not options.get("include_xids"):
                change.pop("xid", None)
        if len(transaction) != 2 or options.get("include_empty_transaction"):
            result.append(transaction)
    return result


@pytest.mark.parametrize("options", OPTIONS, ids=lambda options: "-".join(options) or "defaults")
def test_every_way_gives_the_same_transactions(slots, options):
    rows_alone = {"format_version": 3, "include_schema_changes": False}
    plain = slots[False].peek(**rows_alone, **options)
    assert plain
    assert all(len(record["action"]) == 1 for record in plain)
    if options.keys() - {"batch_size"}:
        assert plain != slots[False].peek(**rows_alone), "the options have nothing to do"

    for streamed, two_phase, telltale in [
        (True, False, "stream_commit"),
        (False, True, "prepare"),
        (True, True, "stream_prepare"),
    ]:
        records = slots[two_phase].peek(
            format_version=3, stream_changes=streamed, two_phase=two_phase, **options
        )
        assert telltale in {record["action"] for record in records}
        assert transactions(records, options) == transactions(plain, options)


def random_options(chance, vocabulary):
    """Less those that can tell the ways apart, as their page says, or that can stop a run."""
    telling = {"include-timestamp", "include-origin", "missing-identity"}
    telling |= {"include-xids", "include-empty-transaction"}  # which `transactions` must be told of
    options = [*released_request(chance, vocabulary, 3).options, ("guard-filtered-tables", "off")]
    return [pair for pair in options if pair[0] not in telling and pair[1] is not None]


def reassembled(slot, options):
    outcome = read(slot, Request(options, settings="SET logical_decoding_work_mem = '64kB'"))
    assert outcome.error is None
    return transactions(parse_records(message.data for message in outcome.messages), {})


@pytest.mark.parametrize("round_", range(2 * EFFORT))
def test_every_way_gives_the_same_random_transactions(db, chance, round_):
    ordinary, two_phase = db.create_slot(), db.create_slot(two_phase=True)
    workload = Workload(db, chance)
    workload.run(40)
    plain = [("format-version", "3")]
    assert reassembled(ordinary, plain)
    for options in [plain, *(random_options(chance, workload.vocabulary()) for _ in range(3))]:
        expected = reassembled(ordinary, [*options, ("include-schema-changes", "off")])
        for slot, more in [
            (ordinary, [("stream-changes", "on")]),
            (two_phase, [("two-phase", "on")]),
            (two_phase, [("stream-changes", "on"), ("two-phase", "on")]),
        ]:
            assert_same(reassembled(slot, options + more), expected, options + more)


@pytest.mark.parametrize("before", ["", "SAVEPOINT kept;", "SAVEPOINT a; SAVEPOINT kept;"])
@pytest.mark.parametrize("first_row", ["", "INSERT INTO t VALUES (1);"], ids=["alone", "after_row"])
def test_a_message_just_before_a_rollback_to_a_savepoint_is_kept(db, before, first_row):
    """The message and the first row that is rolled back have the same position in the WAL."""
    db.run("CREATE TABLE t (id int); CREATE TABLE u (id int)")
    slot = db.create_slot()
    db.run(f"""
        BEGIN; {first_row} {before} {message("app")};
        SAVEPOINT undone; INSERT INTO u SELECT generate_series(1, 600); ROLLBACK TO undone;
        COMMIT""")
    plain = [("format-version", "3"), ("include-lsn", "on")]
    (transaction,) = reassembled(slot, [*plain, ("stream-changes", "on")])
    assert [record["action"] for record in transaction][-2:] == ["M", "C"]
    assert [transaction] == reassembled(slot, plain)

    db.run("SET logical_decoding_work_mem = '64kB'")
    rows = slot.rows(plain, stream_changes=True)
    assert "stream_start" in rows[0].data
    assert all(row.lsn % 8 == 0 for row in rows), "a position is inside a record"
