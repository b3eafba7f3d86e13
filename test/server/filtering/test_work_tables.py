"""The tables through which pg_repack and pg_squeeze rebuild another are left out."""

import subprocess

import pytest

from support.comparison import SQL, Comparison, Request
from support.model_consumer import ModelConsumer
from support.session import error_of
from support.snapshots import take_snapshot, words
from support.wait import PATIENCE, wait_until

USERS = """
    CREATE EXTENSION wal2json;
    CREATE TABLE users (id int PRIMARY KEY, gone int, note text, pw text);
    ALTER TABLE users DROP gone, ALTER note SET STORAGE EXTERNAL;
    INSERT INTO users SELECT n, repeat('long', 1000), 'hush' FROM generate_series(1, 3) n"""

CHANGES = """
    INSERT INTO users SELECT max(id) + 1, 'visible', 'hush' FROM users;
    UPDATE users SET pw = 'hush again' WHERE id = 3;
    DELETE FROM users WHERE id = (SELECT min(id) FROM users)"""

WITHHOLDING = [
    {"filter_columns": "public.users.pw"},
    {"add_columns": "public.users.id, public.users.note"},
    {"filter_tables": "public.users"},
    {"add_tables": "repack.*"},
    {"publication_names": "everything"},
    {"actions": "insert"},
    {"only_local": True},
    {"withheld_names": ""},
]


def repack_users(db, program):
    """With writes while it runs, which go through its log table."""
    db.run("CREATE EXTENSION pg_repack")
    file = "SELECT pg_relation_filenode('users')"
    before, older = db.value(file), db.connect()
    older.run("BEGIN; SELECT txid_current()")  # pg_repack waits for this before it swaps the files
    server = f"--host={db.cluster.folder}", f"--port={db.cluster.port}", "--username=postgres"
    with subprocess.Popen([program, "--table=users", *server, db.name]) as process:
        try:
            copy = "SELECT to_regclass('repack.table_' || 'users'::regclass::oid)"
            wait_until("pg_repack's copy", lambda: db.value(copy) or process.poll())
            assert process.poll() is None
            db.run(CHANGES)
            assert db.column("SELECT name FROM wal2json_tables('format-version', '3')") == ["users"]
        finally:
            older.run("COMMIT")
        assert process.wait(PATIENCE) == 0
    assert db.value(file) != before


def test_pg_repack_gives_nothing_away(db, repack):
    # The server would refuse pg_repack's updates and deletes if those were published.
    db.run(f"{USERS}; CREATE PUBLICATION everything FOR ALL TABLES WITH (publish = 'insert')")
    slot = db.create_slot()
    repack_users(db, repack)
    assert '"repack"' not in "".join(slot.messages(format_version=3))
    for version in (1, 2):
        plain = "".join(slot.messages(format_version=version))
        assert '"table":"table_' in plain
        assert '"table":"log_' in plain
        for options in WITHHOLDING:
            sent = "".join(slot.messages(format_version=version, **options))
            assert '"repack"' not in sent, options
            assert ("visible" in sent) == all("tables" not in name for name in options)


def test_with_no_filter_formats_1_and_2_send_what_the_original_does(db, repack, oracle):
    db.run(USERS)
    comparison = Comparison(db, oracle)
    repack_users(db, repack)
    for version in "12":
        ours, theirs = comparison.read(Request([("format-version", version)], SQL))
        assert ours.messages == theirs.messages


@pytest.mark.parametrize("more", [{}, {"withheld_names": ""}], ids=["alone", "with_pins"])
def test_the_copy_of_a_repacked_table_stays_right(db, repack, more):
    slot = db.create_slot()
    db.run(USERS)
    consumer = ModelConsumer(db.connect(), filter_columns="public.users.pw", **more)
    consumer.catch_up(slot)
    repack_users(db, repack)
    db.run(CHANGES)
    records = consumer.read(slot)
    assert {record["action"] for record in records} == set("BRIUDC")
    assert [word for word in ("hush", "repack") if word in str(records)] == []
    assert consumer.differences() == []


def pretend_extension(db, name):
    db.run("UPDATE pg_extension SET extname = %s WHERE extname = 'plpgsql'", name)


def sent_tables(slot):
    return {record["table"] for record in slot.peek(format_version=3) if "new" in record}


@pytest.mark.parametrize(
    ("extension", "name", "is_left_out"),
    [
        ("pg_squeeze", "public.tmp_{}", True),
        ("pg_squeeze", "repack.tmp_{}", False),
        ("pg_squeeze", "public.tmp_{}_old", False),
        ("pg_squeeze", "public.tmp_1{}", False),
        ("pg_squeeze", "repack.table_{}", False),
        ("pg_repack", "repack.table_{}", True),
        ("pg_repack", "repack.log_{}", True),
        ("pg_repack", "public.table_{}", False),
        ("pg_repack", "repack.table_", False),
        ("pg_repack", "public.tmp_{}", False),
    ],
)
def test_a_table_is_left_out_only_for_its_name_and_its_extension_together(
    db, extension, name, is_left_out
):
    """No package has pg_squeeze for these servers, so this makes the table as that does."""
    db.run(f"{USERS}; CREATE SCHEMA repack")
    pretend_extension(db, extension)
    slot, name = db.create_slot(), name.format(db.value("SELECT 'users'::regclass::oid"))
    db.run(f"CREATE TABLE {name} AS TABLE users")
    assert bool(sent_tables(slot)) != is_left_out
    listed = db.run("SELECT FROM wal2json_tables(VARIADIC %s)", words(format_version=3))
    assert len(listed) == (1 if is_left_out else 2)
    if is_left_out:
        assert "work table" in error_of(take_snapshot, db, name).message_detail
