"""wal2json_snapshot by itself. test_after_snapshot.py joins it to the stream."""

import io
import json

import pytest

from support.lsn import parse_lsn
from support.memory import process_status
from support.session import error_of
from support.snapshots import snapshot_messages, take_snapshot, with_extension
from support.wait import PATIENCE, wait_until

TREE = """
CREATE TABLE root (id int PRIMARY KEY, note text) PARTITION BY RANGE (id);
CREATE TABLE branch PARTITION OF root FOR VALUES FROM (0) TO (20) PARTITION BY RANGE (id);
CREATE TABLE low PARTITION OF branch FOR VALUES FROM (0) TO (10);
CREATE TABLE mid PARTITION OF branch FOR VALUES FROM (10) TO (20);
CREATE TABLE high (note text, id int NOT NULL);
ALTER TABLE root ATTACH PARTITION high DEFAULT;
INSERT INTO root VALUES (1), (11), (21);
"""
CALL = "SELECT wal2json_snapshot('t', 'format-version', '3')"
MANY = "INSERT INTO t SELECT generate_series(2, 5000)"


@pytest.fixture
def db(db):
    db.run("CREATE TABLE t (id int PRIMARY KEY, note text); INSERT INTO t VALUES (1, 'one')")
    return with_extension(db)


@pytest.fixture
def visitor(db):
    """A session of a role that has no privileges, and is named as the database is."""
    db.run(f"CREATE ROLE {db.name}")
    session = db.connect()
    session.run(f"SET ROLE {db.name}")
    yield session
    db.run(f"DROP OWNED BY {db.name}; DROP ROLE {db.name}")


def oid_of(db, table):
    return db.value("SELECT %s::regclass::oid", table)


def named_ids(snapshot):
    return sorted((each["table"], each["new"]["id"]) for each in snapshot.body if "new" in each)


def ids_in(rows):
    records = [json.loads(text) for (text,) in rows.result(PATIENCE)]
    return [record["new"]["id"] for record in records if "new" in record]


def locks_of(db, session):
    held = "SELECT mode FROM pg_locks WHERE pid = %s AND relation = 't'::regclass"
    return db.column(held, session.pid)


# Records


def test_format_3_has_markers_around_a_description_and_inserts(db):
    start, description, row, stop = snapshot_messages(db, "t", format_version=3)
    name = f'"schema":"public","table":"t","oid":{oid_of(db, "t")}'
    token, lsn, until = (json.loads(start)[field] for field in ("token", "lsn", "until"))
    assert start == (
        f'{{"action":"snapshot_start",{name},"token":"{token}","lsn":"{lsn}","until":"{until}"}}'
    )
    assert json.loads(description)["action"] == "R"
    assert row == '{"action":"I","schema":"public","table":"t","new":{"id":1,"note":"one"}}'
    assert stop == f'{{"action":"snapshot_stop",{name},"rows":1}}'
    assert token.isalnum()
    flushed = db.value("SELECT pg_current_wal_flush_lsn()")
    assert parse_lsn(lsn) <= parse_lsn(until) <= parse_lsn(flushed)


@pytest.mark.parametrize("definition", ["(id int)", "(id int) PARTITION BY LIST (id)", "()"])
def test_an_empty_table_is_described(db, definition):
    db.run(f"CREATE TABLE empty {definition}")
    assert [record["action"] for record in take_snapshot(db, "empty").body] == ["R"]


@pytest.mark.parametrize("version", [1, 2])
def test_older_formats_start_with_the_token_in_a_message(db, version):
    slot = db.create_slot()
    db.run("INSERT INTO t VALUES (2)")
    records = [json.loads(text) for text in snapshot_messages(db, "t", format_version=version)]
    if version == 1:
        records = [change for document in records for change in document["change"]]
    message, *rows = records
    assert (message["prefix"], message["transactional"]) == ("wal2json.snapshot", False)
    assert [row.get("kind") or row["action"] for row in rows] == [("insert", "I")[version - 1]] * 2
    options = {"format_version": 2, "include_transaction": False}
    assert slot.peek(after_snapshot=message["content"], **options) == []


def test_fields_that_need_a_transaction_are_null(db, version):
    options = {f"include_{name}": True for name in ("xids", "timestamp", "lsn", "origin")}
    records = map(json.loads, snapshot_messages(db, "t", format_version=version, **options))
    row = [record for record in records if record.get("action", "I") == "I"][-1]
    fields = {name: row[name] for name in row.keys() & {"xid", "timestamp", "origin", "lsn"}}
    assert fields == dict.fromkeys(fields) and "xid" in fields
    assert row.get("nextlsn") is None


@pytest.mark.parametrize("options", [{}, {"pretty_print": True}, {"split_size": "2kB"}], ids=str)
def test_format_1_comes_in_documents_of_bounded_size(db, options):
    db.run(MANY)
    _, *documents = snapshot_messages(db, "t", **options)
    assert max(map(len, documents)) <= (2048 if "split_size" in options else 33 * 1024)
    changes = [change for text in documents for change in json.loads(text)["change"]]
    assert sorted(change["columnvalues"][0] for change in changes) == list(range(1, 5001))


@pytest.mark.parametrize("size", [1, 300, 4096])
def test_batches_join_the_same_records_and_leave_the_markers_alone(db, size):
    db.run("INSERT INTO t SELECT n, repeat('x', n) FROM generate_series(2, 400) n")
    _, *records, stop = snapshot_messages(db, "t", format_version=3)
    start, *batches, last = snapshot_messages(db, "t", format_version=3, batch_size=size)
    assert "\n" not in start and last == stop
    assert "\n".join(batches).split("\n") == records
    assert all(len(batch) <= size or "\n" not in batch for batch in batches)
    assert (len(batches) < len(records)) == (size > 1)


def test_the_setting_gives_defaults_and_actions_has_no_bearing(db):
    db.run("SET wal2json.options = 'format-version=3 actions=delete filter-columns=*.t.note'")
    assert json.loads(db.column("SELECT wal2json_snapshot('t')")[2])["new"] == {"id": 1}
    assert take_snapshot(db, "t", actions="").rows == [{"id": 1}]


def test_values_out_of_line_and_values_of_added_columns_are_there(db):
    db.run("ALTER TABLE t ALTER note SET STORAGE EXTERNAL; UPDATE t SET note = repeat('x', 9000)")
    db.run("ALTER TABLE t ADD added int DEFAULT 7")
    assert take_snapshot(db, "t").rows == [{"id": 1, "note": "x" * 9000, "added": 7}]


@pytest.mark.since(15)
@pytest.mark.parametrize("publish", ["insert", "delete"])
def test_a_publications_row_filter_and_column_list_apply(db, publish):
    db.run(f"""
        ALTER TABLE t ALTER note SET STORAGE EXTERNAL;
        INSERT INTO t VALUES (2, repeat('x', 9000)), (3, repeat('y', 9000));
        CREATE PUBLICATION p FOR TABLE t (id) WHERE (note > 'y') WITH (publish = '{publish}')""")
    assert take_snapshot(db, "t", publication_names="p").rows == [{"id": 3}]


def test_a_parent_by_inheritance_gives_only_its_own_rows(db):
    db.run("CREATE TABLE child () INHERITS (t); INSERT INTO child VALUES (2)")
    assert named_ids(take_snapshot(db, "t")) == [("t", 1)]


# Partitions


def test_a_partitioned_table_gives_its_leaves_under_the_streams_names(db):
    db.run(TREE)
    snapshot = take_snapshot(db, "root", partition_root=False)
    assert named_ids(snapshot) == [("high", 21), ("low", 1), ("mid", 11)]
    assert [table["table"] for table in snapshot.start["tables"]] == ["low", "mid", "high"]

    snapshot = take_snapshot(db, "root", partition_root=True)
    assert named_ids(snapshot) == [("root", 1), ("root", 11), ("root", 21)]
    assert not snapshot.start.keys() & {"tables", "partition"}

    snapshot = take_snapshot(db, "root", partition_root=False, filter_tables="*.mid")
    assert named_ids(snapshot) == [("high", 21), ("low", 1)]


@pytest.mark.parametrize(
    ("partition", "bound", "ids"),
    [
        ("mid", "FOR VALUES FROM (10) TO (20)", [11]),
        ("branch", "FOR VALUES FROM (0) TO (20)", [1, 11]),
        ("high", "DEFAULT", [21]),
    ],
)
def test_a_partition_under_its_roots_name_speaks_of_its_range(db, partition, bound, ids):
    db.run(TREE)
    snapshot = take_snapshot(db, partition, partition_root=True)
    assert named_ids(snapshot) == [("root", each) for each in ids]
    for marker in snapshot.start, snapshot.stop:
        assert (marker["table"], marker["oid"]) == ("root", oid_of(db, "root"))
        assert (marker["partition"]["table"], marker["bound"]) == (partition, bound)
        assert db.column(f"SELECT id FROM root WHERE {marker['condition']} ORDER BY 1") == ids


def test_a_bound_does_not_give_away_a_withheld_column(db):
    db.run(TREE)
    start = take_snapshot(db, "mid", partition_root=True, filter_columns="*.root.id").start
    assert (start["bound"], start["condition"]) == (None, None)


def test_an_unlogged_partition_is_left_out_with_a_warning(db):
    db.run(f"{TREE} ALTER TABLE mid SET UNLOGGED")
    assert named_ids(take_snapshot(db, "root", partition_root=True)) == [("root", 1), ("root", 21)]
    assert "leaving partition public.mid out" in db.session.connection.notices[-1]


# Refusals


@pytest.mark.parametrize(
    ("table", "options", "reason"),
    [
        ("t", {"add_tables": "public.T"}, 'It matches no entry of "add-tables"'),
        ("t", {"filter_tables": "*.t"}, 'It matches "filter-tables"'),
        ("t", {"publication_names": "p"}, "No publication"),
        ("low", {"add_tables": "*.low", "partition_root": 1}, "go under the name public.root"),
        ("root", {"add_tables": "*.root", "partition_root": 0}, "None of its partitions"),
        ("v", {}, "It is a view"),
        ("unlogged", {}, "It is an unlogged table"),
        ("scratch", {}, "It is a temporary table"),
        ("t_pkey", {}, "It is not a table"),
        ("pg_authid", {}, "It is a system table"),
    ],
)
def test_a_table_that_is_not_selected_is_an_error_that_says_why(db, table, options, reason):
    db.run(f"""{TREE} CREATE PUBLICATION p; CREATE VIEW v AS SELECT 1;
        CREATE UNLOGGED TABLE unlogged (); CREATE TEMP TABLE scratch ()""")
    error = error_of(take_snapshot, db, table, **options)
    assert error.message_primary.startswith("the stream would not send")
    assert reason in error.message_detail and error.message_hint


def test_bad_arguments_are_errors(db):
    for arguments, message in {
        "NULL": "table must not be null",
        "0": "relation with OID 0 does not exist",
        "4000000000::oid": "relation with OID 4000000000 does not exist",
        "'t', 'include-xids'": "options must come in pairs of a name and a value",
        "'t', 'include-xids', NULL": "options must not be null",
        "'t', VARIADIC NULL": "options must not be null",
        "'t', 'colour', 'red'": 'option "colour" = "red" is unknown',
        "'t', 'publication-names', 'p'": 'publication "p" does not exist',
    }.items():
        error = error_of(db.run, f"SELECT wal2json_snapshot({arguments})")
        assert error.message_primary == message


def test_a_transaction_that_changed_the_table_is_refused(db):
    error = error_of(db.run, f"DELETE FROM t; {CALL}")
    assert "in a transaction that has changed it" in error.message_primary


def test_it_needs_select_on_all_that_it_reads(db, visitor):
    assert error_of(take_snapshot, visitor, "t").sqlstate == "42501"
    assert error_of(take_snapshot, visitor, "t", filter_columns="*.t.*").sqlstate == "42501"
    db.run(f"GRANT SELECT (id) ON t TO {db.name}")
    assert error_of(take_snapshot, visitor, "t").sqlstate == "42501"
    assert take_snapshot(visitor, "t", filter_columns="*.t.note").rows == [{"id": 1}]

    db.run(f"{TREE} GRANT SELECT ON branch TO {db.name}")
    assert error_of(take_snapshot, visitor, "root").sqlstate == "42501"
    assert len(take_snapshot(visitor, "branch").rows) == 2


@pytest.mark.since(15)
def test_a_row_filter_does_not_reveal_a_column_that_may_not_be_read(db, visitor):
    db.run("CREATE PUBLICATION p FOR TABLE t (id) WHERE (note = 'one')")
    db.run(f"GRANT SELECT (id) ON t TO {db.name}")
    assert error_of(take_snapshot, visitor, "t", publication_names="p").sqlstate == "42501"


@pytest.mark.parametrize(("guarded", "asked"), [("t", "t"), ("root", "root"), ("root", "low")])
def test_row_level_security_is_an_error(db, visitor, guarded, asked):
    db.run(f"""{TREE} GRANT SELECT ON t, root TO {db.name};
        ALTER TABLE {guarded} ENABLE ROW LEVEL SECURITY""")
    assert "row-level security" in error_of(take_snapshot, visitor, asked).message_primary
    db.run(f"ALTER ROLE {db.name} BYPASSRLS")
    assert take_snapshot(visitor, asked).rows


# As it runs


def test_a_cursor_leaves_the_callers_settings_alone_between_rows(db):
    db.run("CREATE TABLE spans AS SELECT interval '1 day' AS span FROM generate_series(1, 2000)")
    db.run("SET TimeZone = 'Asia/Tokyo'; SET DateStyle = German; BEGIN")
    probe = "SELECT interval '1 day'::text, to_timestamp(0)::text, 't'::regclass::text"
    db.run("DECLARE c CURSOR FOR SELECT wal2json_snapshot('spans', 'format-version', '3')")
    for _ in range(2):
        assert json.loads(db.column("FETCH 1000 c")[-1])["new"] == {"span": "P1D"}
        assert db.run(probe) == [("1 day", "01.01.1970 09:00:00 JST", "t")]


def test_an_open_cursor_is_not_moved_by_what_happens_meanwhile(db):
    db.run(f"{MANY}; CREATE TYPE mood AS ENUM ('ok'); ALTER TABLE t ADD mood mood DEFAULT 'ok'")
    reader = db.connect()
    reader.run(f"BEGIN; DECLARE c CURSOR FOR {CALL}; SAVEPOINT s; FETCH 2 c; ROLLBACK TO s")
    assert locks_of(db, reader) == ["AccessShareLock"]
    db.run("DELETE FROM t WHERE id > 2500; INSERT INTO t VALUES (0); ALTER TYPE mood RENAME TO m")
    db.run("VACUUM (TRUNCATE false) t")
    reader.run("DELETE FROM t")
    assert ids_in(reader.start("FETCH ALL c")) == list(range(1, 5001))


@pytest.mark.parametrize("limit", ["ALL", "3"])
def test_its_locks_go_when_it_ends(db, limit):
    db.run(MANY)
    reader = db.connect()
    reader.run(f"BEGIN; {CALL} LIMIT {limit}")
    assert locks_of(db, reader) == []
    reader.run("COMMIT")
    assert not reader.connection.notices  # which would tell of a leak


def test_it_can_be_cancelled(db):
    db.run(MANY)
    reader = db.connect()
    cancelling = f"""SELECT count(pg_cancel_backend(pg_backend_pid()))
        FROM ({CALL}) AS s(record) WHERE record LIKE '%"id":9,%'"""
    assert error_of(reader.run, cancelling).sqlstate == "57014"
    assert locks_of(db, reader) == []
    assert len(reader.run(CALL)) == 5003


@pytest.mark.not_under("sanitizers", "they keep freed memory")
@pytest.mark.not_under("assertions", "it takes too long")
def test_memory_is_flat_in_rows(db, version):
    reader = db.connect()

    def peak_after(rows):
        db.run("INSERT INTO t SELECT n, 'x' FROM generate_series(%s, %s) n", *rows)
        call = f"SELECT wal2json_snapshot('t', 'format-version', '{version}')"
        reader.connection.cursor().copy_expert(f"COPY ({call}) TO STDOUT", io.BytesIO())
        # Shared buffers count as resident once they are touched.
        return process_status(reader.pid, "VmHWM") - process_status(reader.pid, "RssShmem")

    small = peak_after((2, 5000))
    assert peak_after((5001, 50_000)) - small < 1 << 20


# READ COMMITTED


@pytest.mark.parametrize("written", ["root", "high"])
def test_it_waits_for_the_writers_of_every_leaf_and_says_who(db, written):
    db.run(TREE)
    writer, reader = db.connect(), db.connect()
    writer.run(f"BEGIN; SAVEPOINT s; INSERT INTO {written} (id) VALUES (22); RELEASE s")
    rows = reader.start(CALL.replace("'t'", "'root'"))
    db.wait_until_blocked(reader)
    writer.run("COMMIT")
    assert sorted(ids_in(rows)) == [1, 11, 21, 22]
    assert f"of process {writer.pid}, which has written to" in reader.connection.notices[0]


def test_it_waits_for_a_prepared_transaction_and_obeys_lock_timeout(db):
    db.run("BEGIN; INSERT INTO t VALUES (2); PREPARE TRANSACTION %s", db.name)
    error = error_of(db.run, f"SET lock_timeout = 1; {CALL}")
    assert error.sqlstate == "55P03"
    assert "waiting for prepared transaction" in error.context


def test_it_waits_for_no_reader_and_no_writer_of_another_table(db):
    db.connect().run("BEGIN; SELECT FROM t FOR UPDATE; CREATE TABLE other AS SELECT 1")
    assert len(db.run(f"SET lock_timeout = '1min'; {CALL}")) == 4


def test_a_writer_that_is_waited_for_can_go_on_to_truncate(db):
    writer, reader = db.connect(), db.connect()
    writer.run("BEGIN; INSERT INTO t VALUES (2)")
    rows = reader.start(CALL)
    db.wait_until_blocked(reader)
    writer.run("TRUNCATE t; INSERT INTO t VALUES (3); COMMIT")
    assert ids_in(rows) == [3]


def test_a_partition_that_is_attached_during_the_wait_is_copied(db):
    db.run(f"{TREE} CREATE TABLE late (LIKE root); INSERT INTO late VALUES (31)")
    writer, reader = db.connect(), db.connect()
    writer.run("BEGIN; ALTER TABLE root ATTACH PARTITION late FOR VALUES FROM (30) TO (40)")
    rows = reader.start(CALL.replace("'t'", "'root'"))
    db.wait_until_blocked(reader)
    writer.run("DROP TABLE low; COMMIT")
    assert sorted(ids_in(rows)) == [11, 21, 31]


def test_a_table_that_is_dropped_during_the_wait_is_an_error(db):
    writer, reader = db.connect(), db.connect()
    writer.run("BEGIN; INSERT INTO t VALUES (2)")
    rows = reader.start(CALL)
    db.wait_until_blocked(reader)
    writer.run("DROP TABLE t; COMMIT")
    wait_until("the snapshot to end", rows.done)
    assert error_of(rows.result).sqlstate == "42P01"


# REPEATABLE READ


def test_several_tables_show_the_transactions_moment(db):
    db.run(TREE)
    reader, writer = db.connect(), db.connect()
    reader.run("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SELECT")
    db.run("DELETE FROM root; UPDATE t SET id = 2; GRANT SELECT ON t TO PUBLIC; ANALYZE")
    writer.run("BEGIN; INSERT INTO t VALUES (3)")
    snapshot = take_snapshot(reader, "t")
    assert (named_ids(snapshot), snapshot.start["lsn"]) == ([("t", 1)], None)
    assert len(take_snapshot(reader, "root").rows) == 3


@pytest.mark.parametrize(
    ("table", "change"),
    [
        ("t", "TRUNCATE t"),
        ("t", "VACUUM FULL t"),
        ("t", "ALTER TABLE t ALTER id TYPE bigint"),
        ("t", "ALTER TABLE t DROP note"),
        ("t", "ALTER TABLE t ADD more int DEFAULT 1"),
        ("u", "ALTER TABLE t RENAME TO u"),
        ("u", "CREATE TABLE u AS SELECT 1"),
        ("root", "TRUNCATE low"),
        ("root", "DROP TABLE branch"),
        ("root", "ALTER TABLE root DETACH PARTITION high"),
        ("root", "ALTER TABLE root ATTACH PARTITION t FOR VALUES FROM (-9) TO (0)"),
        ("low", "ALTER TABLE root DETACH PARTITION branch"),
    ],
)
def test_a_table_that_changed_since_is_a_serialization_failure(db, table, change):
    db.run(f"{TREE} UPDATE t SET id = -1")
    reader = db.connect()
    reader.run("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT")
    db.run(change)
    assert error_of(take_snapshot, reader, table).sqlstate == "40001"
