"""The rows that are dropped before the server queues them are those that would be dropped later."""

import io
import itertools

import pytest

from support.chance import EFFORT
from support.comparison import REPLICATION, SQL, Request, assert_same, read
from support.database import Database, option_pairs
from support.stream import Stream, flush_wal, walsender
from support.wait import wait_until
from support.workload.options import released_request
from support.workload.publications import PublicationWorkload
from support.workload.transactions import Workload

TABLES = """
    CREATE TABLE wanted (id int PRIMARY KEY);
    CREATE TABLE other (id int PRIMARY KEY, body text);
    ALTER TABLE other ALTER body SET STORAGE EXTERNAL;
    CREATE PUBLICATION listed FOR TABLE wanted"""
FILTERS = [
    {"add_tables": "public.wanted*"},
    {"filter_tables": "*.other", "guard_filtered_tables": False},
    {"publication_names": "listed"},
]
each_filter = pytest.mark.parametrize("chosen", FILTERS, ids=lambda chosen: next(iter(chosen)))
LARGE = "repeat('x', 5000)"


def assert_unaffected(slot, request):
    """Returns the messages."""
    late = request._replace(options=[*request.options, ("early-filter", "off")])
    with_it, without = read(slot, request), read(slot, late)
    assert_same(with_it.messages, without.messages, request)
    assert_same(with_it.xids, without.xids, request)
    assert bool(with_it.error) == bool(without.error), (request, with_it.error)
    return with_it.messages


def tables_of_rows(slot, **options):
    """The table of each row that is sent, which every format and interface must agree on."""
    for version, interface in itertools.product((1, 2, 3), (SQL, REPLICATION)):
        assert assert_unaffected(
            slot, Request(option_pairs(format_version=version, **options), interface)
        )
    records = slot.peek(format_version=2, **options)
    return [record["table"] for record in records if record["action"] in "IUD"]


def spill_files(slot):
    files = "SELECT FROM pg_ls_dir('pg_replslot/' || %s) file WHERE file LIKE '%%.spill'"
    return len(slot.database.run(files, slot.name))


def spills(slot, **options):
    """Whether the transactions that are open now take disk space in a walsender."""
    connection = walsender(slot.database, logical_decoding_work_mem="1MB")
    with Stream(slot, connection=connection, **options) as stream:
        stream.messages()
        return spill_files(slot) > 0


@each_filter
def test_unwanted_rows_are_not_spilled(db, chosen):
    db.run(TABLES)
    slot, writer = db.create_slot(), db.connect()
    writer.run("BEGIN; INSERT INTO other SELECT generate_series(1, 10000); SAVEPOINT s")
    db.run("CREATE TEMPORARY TABLE churn ()")
    writer.run("UPDATE other SET body = 'changed'; DELETE FROM other")
    assert not spills(slot, **chosen)
    assert spills(slot, **chosen, early_filter=False)


def test_nor_are_those_that_a_new_run_reads_again(db):
    db.run(TABLES)
    slot = db.create_slot()
    db.connect().run("BEGIN; INSERT INTO other SELECT generate_series(1, 30000)")
    flush_wal(db)
    slot.get()
    assert not spills(slot, **FILTERS[0])


@pytest.mark.parametrize(
    "change", ["ALTER TABLE other RENAME body TO text", "ALTER SCHEMA public RENAME TO moved"]
)
def test_rows_that_a_new_run_reads_again_may_have_lost_their_catalog(db, change):
    """A transaction that has only locked a row keeps the slot's WAL, but not its catalog."""
    db.run(f"{TABLES}; INSERT INTO wanted VALUES (0)")
    slot, locker = db.create_slot(), db.connect()
    db.run("INSERT INTO other SELECT generate_series(1, 7000)")
    db.run(change)
    db.run("SET search_path = public, moved")
    locker.run("BEGIN; SET search_path = public, moved; SELECT FROM wanted FOR UPDATE")
    db.run("CHECKPOINT")
    slot.get()
    db.run("VACUUM pg_attribute, pg_namespace")
    locker.run("INSERT INTO wanted VALUES (1); COMMIT")
    assert tables_of_rows(slot, **FILTERS[1]) == ["wanted"]


@pytest.mark.parametrize(
    "script",
    [
        "{row}; {ddl}; {new_row}",
        "{row}; SAVEPOINT s; {ddl}; RELEASE s; {new_row}",
        "{row}; {ddl}; SAVEPOINT s; {new_row}",
        "{row}; SAVEPOINT s; {ddl}; RELEASE s; SAVEPOINT t; {new_row}",
        "{row}; COMMIT; BEGIN; {ddl}; COMMIT; BEGIN; {new_row}",
    ],
)
def test_a_table_that_becomes_wanted(db, script):
    db.run(TABLES)
    slot = db.create_slot()
    statements = script.format(
        row="INSERT INTO other VALUES (1)",
        ddl="ALTER PUBLICATION listed ADD TABLE other; ALTER TABLE other RENAME TO wanted_too",
        new_row="INSERT INTO wanted_too VALUES (2)",
    )
    db.run(f"BEGIN; {statements}; COMMIT")
    for chosen in FILTERS:
        assert tables_of_rows(slot, **chosen) == ["wanted_too"]


@pytest.mark.parametrize("acknowledge", [False, True], ids=["one_run", "two_runs"])
def test_a_publication_that_changes_under_an_open_writer(db, acknowledge):
    db.run(TABLES)
    slot, writer = db.create_slot(), db.connect()
    writer.run("BEGIN; INSERT INTO other SELECT generate_series(1, 7000)")
    db.run("ALTER PUBLICATION listed SET TABLE other")
    writer.run("INSERT INTO other VALUES (0); INSERT INTO wanted VALUES (0)")
    db.run("ALTER PUBLICATION listed SET (publish = 'delete')")
    writer.run("INSERT INTO other VALUES (-1); DELETE FROM other WHERE id = 1")
    if acknowledge:
        slot.get()
    writer.run("COMMIT")
    assert tables_of_rows(slot, publication_names="listed") == ["other", "other"]


def copy_rows(db):
    """The large value is in the first page of a batch, and the last page has none."""
    lines = ["1\t" + "x" * 5000, *(f"{number}\tsmall" for number in range(2, 900))]
    db.session.connection.cursor().copy_from(io.StringIO("\n".join(lines)), "other")


UPSERT = f"INSERT INTO other VALUES (1, {LARGE}) ON CONFLICT (id) DO"


@pytest.mark.parametrize(
    "write",
    [
        f"INSERT INTO other VALUES (1, {LARGE})",
        f"INSERT INTO other VALUES (1); UPDATE other SET body = {LARGE}",
        f"INSERT INTO other VALUES (1, {LARGE}); UPDATE other SET id = 2; DELETE FROM other",
        f"{UPSERT} NOTHING; {UPSERT} UPDATE SET body = excluded.body",
        copy_rows,
    ],
    ids=["insert", "update", "unchanged", "on_conflict", "copy"],
)
def test_no_chunk_is_left_without_its_row(db, write):
    """The server would try to fit it into the next row, whose table has no TOAST table."""
    db.run(TABLES)
    slot = db.create_slot()
    db.run("BEGIN")
    write(db) if callable(write) else db.run(write)
    db.run("INSERT INTO wanted VALUES (1); COMMIT")
    assert tables_of_rows(slot, **FILTERS[0]) == ["wanted"]


@pytest.mark.since(14)
def test_a_prepared_transaction(db):
    db.run(TABLES)
    slot = db.create_slot(two_phase=True)
    publish = "ALTER PUBLICATION listed ADD TABLE other"
    for gid, statement in [("empty", "INSERT INTO other VALUES (1)"), ("ddl", publish)]:
        db.run(f"BEGIN; {statement}; PREPARE TRANSACTION '{db.name}_{gid}'")
    db.run("INSERT INTO other VALUES (2)")
    for gid in ("empty", "ddl"):
        db.run(f"COMMIT PREPARED '{db.name}_{gid}'")
    db.run("INSERT INTO other VALUES (3)")

    options = option_pairs(format_version=3, two_phase=True, publication_names="listed")
    texts = [message.data for message in assert_unaffected(slot, Request(options, REPLICATION))]
    assert [text.rpartition(":")[2] for text in texts if '"I"' in text] == ["null}}"]
    assert any('"id":3' in text for text in texts)


@pytest.mark.since(16)
def test_on_a_standby(new_cluster):
    primary = new_cluster()
    db = Database(primary)
    db.run(TABLES)
    standby = db.on(new_cluster("hot_standby_feedback = on", standby_of=primary))
    creation = standby.connect().start("SELECT pg_create_logical_replication_slot('s', 'wal2json')")
    wait_until("the slot", lambda: db.run("SELECT pg_log_standby_snapshot()") and creation.done())
    db.run("INSERT INTO other VALUES (1); INSERT INTO wanted VALUES (1)")
    db.run("ALTER PUBLICATION listed SET TABLE other")
    db.run("INSERT INTO other VALUES (2); INSERT INTO wanted VALUES (2)")
    end = flush_wal(db)
    wait_until("the replay", lambda: standby.value("SELECT pg_last_wal_replay_lsn() >= %s", end))

    sent = """SELECT data::json->>'table', data::json->'new'->>'id'
              FROM pg_logical_slot_peek_changes('s', NULL, NULL, 'format-version', '3',
                  'publication-names', 'listed') WHERE data::json->>'action' = 'I'"""
    assert standby.run(sent) == [("wanted", "1"), ("other", "2")]


@pytest.mark.parametrize("round_", range(2 * EFFORT))
@pytest.mark.parametrize("make_workload", [Workload, PublicationWorkload])
def test_random_workloads_under_random_filters(db, chance, make_workload, round_):
    slot = db.create_slot()
    workload = make_workload(db, chance)
    workload.run(20)
    filters = {"add-tables", "filter-tables", "publication-names"}
    requests = (
        released_request(chance, workload.vocabulary(), chance.randint(1, 3))
        for _ in itertools.count()
    )
    filtering = (request for request in requests if filters & dict(request.options).keys())
    assert sum(len(assert_unaffected(slot, each)) for each in itertools.islice(filtering, 8)) > 0
