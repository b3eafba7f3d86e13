"""The option after-snapshot: a snapshot and the stream together have each change once."""

import json
import os
import subprocess

import pytest

from support.change_lines import json_lines
from support.cluster import server_program
from support.database import Database, Slot
from support.session import error_of
from support.snapshots import take_snapshot, with_extension
from support.stream import Stream, flush_wal, walsender
from support.wait import PATIENCE, wait_until

TABLES = """
CREATE TABLE t (id int PRIMARY KEY);
CREATE TABLE other (id int);
CREATE TABLE root (id int PRIMARY KEY) PARTITION BY RANGE (id);
CREATE TABLE branch PARTITION OF root FOR VALUES FROM (0) TO (20) PARTITION BY RANGE (id);
CREATE TABLE low PARTITION OF branch FOR VALUES FROM (0) TO (10);
CREATE TABLE mid PARTITION OF branch FOR VALUES FROM (10) TO (20);
CREATE TABLE high PARTITION OF root DEFAULT;
"""
REPEATABLE = "BEGIN ISOLATION LEVEL REPEATABLE READ"


def with_tables(database):
    with_extension(database).run(TABLES)
    return database


@pytest.fixture
def db(db):
    return with_tables(db)


@pytest.fixture
def slot(db):
    return db.create_slot()


@pytest.fixture
def primary(new_cluster):
    return with_tables(Database(new_cluster()))


def token_of(session, table, **options):
    return take_snapshot(session, table, **options).token


def brief(records):
    """Such as "I t 1", and "T root low" for one partition of a root."""
    lines = []
    for record in records:
        if record["action"] == "T":
            for table in record["tables"]:
                root = table.get("root", {}).get("table")
                lines.append(" ".join(filter(None, ["T", root, table["table"]])))
        elif record["action"] in "IUD":
            row = record.get("new") or record["key"]
            lines.append(f"{record['action']} {record['table']} {row['id']}")
    return lines


def changes(slot, *tokens, **options):
    return brief(slot.peek(format_version=3, after_snapshot=",".join(tokens), **options))


def refusal(slot, token):
    error = error_of(changes, slot, token)
    assert error.sqlstate in {"22023", "42602"}
    return f"{error.message_primary} {error.message_detail}"


def wait_for_replay(primary, standby):
    is_replayed, end = "SELECT pg_last_wal_replay_lsn() >= %s", flush_wal(primary)
    wait_until("the standby to replay", lambda: standby.value(is_replayed, end))


def test_just_what_the_snapshot_saw_of_its_table_is_left_out(db, slot, version):
    db.run("INSERT INTO t VALUES (1); TRUNCATE t, other; INSERT INTO other VALUES (2)")
    db.run("INSERT INTO t VALUES (3), (4); UPDATE t SET id = 5 WHERE id = 4")
    token = token_of(db, "t")
    db.run("DELETE FROM t WHERE id = 3")
    options = {"format_version": version, "after_snapshot": token}
    if version == 1:
        options["include_truncate"] = True
    texts = slot.messages(**options)
    assert json_lines(texts, version) == [
        "T public.other new() old()",
        "I public.other new(id=2) old()",
        "D public.t new() old(id=3)",
    ]
    with Stream(slot, **options) as stream:
        assert stream.texts() == texts


def test_a_transaction_that_was_open_is_sent_though_later_ones_were_seen(db, slot):
    early, prepared = db.connect(), db.connect()
    early.run("BEGIN; INSERT INTO other VALUES (0)")
    prepared.run("BEGIN; INSERT INTO other VALUES (1)")
    db.run("BEGIN; SAVEPOINT s; INSERT INTO t VALUES (2); COMMIT")
    token = token_of(db, "t")
    early.run("SAVEPOINT s; INSERT INTO t VALUES (3); COMMIT")
    prepared.run("INSERT INTO t VALUES (4); PREPARE TRANSACTION %s", db.name)
    db.run("COMMIT PREPARED %s", db.name)
    assert changes(slot, token, add_tables="*.t") == ["I t 3", "I t 4"]


def test_what_commits_between_an_older_snapshot_and_the_call_is_sent(db, slot):
    reader, writer = db.connect(), db.connect()
    writer.run("BEGIN;" + "SAVEPOINT s; INSERT INTO other VALUES (0);" * 70)  # too many to list
    writer.run("INSERT INTO t VALUES (1)")
    db.run("INSERT INTO t VALUES (2)")
    reader.run(f"{REPEATABLE}; SELECT")
    writer.run("COMMIT")
    db.run("INSERT INTO t VALUES (3)")
    snapshot = take_snapshot(reader, "t")
    assert snapshot.rows == [{"id": 2}]
    assert changes(slot, snapshot.token, add_tables="*.t") == ["I t 1", "I t 3"]


def test_the_callers_own_later_changes_are_sent(db, slot):
    caller = db.connect()
    caller.run("BEGIN; INSERT INTO other VALUES (1)")
    db.run("INSERT INTO t VALUES (2)")
    token = token_of(caller, "t")
    caller.run("INSERT INTO t VALUES (3); COMMIT")
    assert changes(slot, token) == ["I other 1", "I t 3"]


def test_the_snapshot_that_a_slot_exports_joins_exactly(db):
    db.run("INSERT INTO t VALUES (1)")
    with walsender(db) as maker:
        (made,) = maker.run(f"CREATE_REPLICATION_SLOT {db.name} LOGICAL wal2json EXPORT_SNAPSHOT")
        db.run("INSERT INTO t VALUES (2)")
        reader = db.connect()
        reader.run(f"{REPEATABLE}; SET TRANSACTION SNAPSHOT %s", made[2].decode())
    snapshot = take_snapshot(reader, "t")
    assert snapshot.rows == [{"id": 1}]
    assert changes(Slot(db, db.name), snapshot.token) == ["I t 2"]


def test_a_commit_that_is_in_the_stream_but_not_yet_visible_is_waited_for(new_cluster):
    db = with_tables(
        Database(new_cluster("synchronous_standby_names = absent", "synchronous_commit = local"))
    )
    slot, writer, reader = db.create_slot(), db.connect(), db.connect()

    def commit_is_held_up():
        """The setting takes effect only once the checkpointer has started."""
        commit = writer.start("SET synchronous_commit = on; INSERT INTO other VALUES (1)")
        waits = "SELECT wait_event = 'SyncRep' FROM pg_stat_activity WHERE pid = %s"
        wait_until("the commit", lambda: commit.done() or db.value(waits, writer.pid))
        return not commit.done()

    wait_until("a commit to wait for the standby", commit_is_held_up)
    sent = changes(slot, consume=True)
    assert len(sent) == db.value("SELECT count(*) FROM other") + 1
    records = reader.start("SELECT wal2json_snapshot('other', 'format-version', '3')")
    db.wait_until_blocked(reader)
    db.run("SELECT pg_cancel_backend(%s)", writer.pid)
    assert brief(json.loads(text) for (text,) in records.result(PATIENCE)) == sent


def test_tokens_add_up_in_any_order_and_survive_renames(db, slot):
    db.run("INSERT INTO t VALUES (1); INSERT INTO other VALUES (1)")
    first = token_of(db, "t")
    db.run("INSERT INTO t VALUES (2); ALTER TABLE t RENAME TO u")
    second, of_other = token_of(db, "u"), token_of(db, "other")
    db.run("ALTER TABLE other RENAME TO t; INSERT INTO u VALUES (3); INSERT INTO t VALUES (4)")
    assert changes(slot, first) == ["I other 1", "I t 2", "I u 3", "I t 4"]
    for text in f'{second}, {of_other} ,"{first}"', ",".join([first, second, of_other] * 3400):
        assert changes(slot, text) == ["I u 3", "I t 4"]
    rows = slot.rows([("after-snapshot", each) for each in (second, of_other)], format_version=3)
    assert brief(json.loads(row.data) for row in rows) == ["I u 3", "I t 4"]


def test_messages_are_still_sent(db, slot):
    db.run("INSERT INTO t VALUES (1); SELECT pg_logical_emit_message(true, 'p', 'hello')")
    records = slot.peek(format_version=3, after_snapshot=token_of(db, "t"))
    assert [record["action"] for record in records] == ["B", "M", "C"]


# Partitions


@pytest.mark.parametrize("copied", ["root", "branch"])
def test_a_token_covers_all_under_its_name_a_dropped_leaf_included(db, slot, copied):
    db.run("INSERT INTO root VALUES (1), (11); TRUNCATE low")
    db.run("DROP TABLE low")
    token = token_of(db, copied, partition_root=True)
    db.run("INSERT INTO root VALUES (12)")
    assert changes(slot, token, partition_root=True) == ["I root 12"]


def test_a_leafs_token_covers_no_other_leaf(db, slot):
    db.run("INSERT INTO root VALUES (1), (11); UPDATE root SET id = 21 WHERE id = 1")
    token = token_of(db, "low", partition_root=True)
    assert changes(slot, token, partition_root=True) == ["I root 11", "I root 21"]


def test_a_token_does_not_cover_a_leaf_that_its_options_left_out(db, slot):
    db.run("INSERT INTO root VALUES (1), (11)")
    token = token_of(db, "root", partition_root=False, filter_tables="*.mid")
    assert changes(slot, token, partition_root=False) == ["I mid 11"]


@pytest.mark.parametrize("options", [{"partition_root": True}, {"publication_names": "p"}], ids=str)
def test_a_truncate_that_only_some_leaves_saw_is_sent_for_the_others(db, options):
    db.run("CREATE PUBLICATION p FOR TABLE root WITH (publish_via_partition_root)")
    slot = db.create_slot()
    before = token_of(db, "low", **options)
    db.run("TRUNCATE root")
    after = [token_of(db, leaf, **options) for leaf in ("mid", "high", "low")]
    assert changes(slot, before, **options) == ["T root"]
    assert changes(slot, before, after[0], **options) == ["T root high", "T root low"]
    assert changes(slot, before, *after, **options) == []


# Tokens that are refused


def test_a_damaged_token_or_one_of_another_database_is_an_error(db, new_db, slot):
    token = token_of(db, "t")
    for damaged in token[:-2], token[2:], token.replace("0", "1", 1), token + "00", "t":
        assert "is damaged, or is not a token" in refusal(slot, damaged)
    assert "is from another database" in refusal(slot, token_of(with_tables(new_db()), "t"))


def test_a_token_of_another_cluster_is_an_error(slot):
    stored = "018180e8e2aaeab3a7658080010290efac0be8070203070290800105019a80010199f49d980f"
    assert "is from another cluster" in refusal(slot, stored)


@pytest.mark.since(14)
@pytest.mark.parametrize("option", ["stream-changes", "two-phase"])
def test_transactions_in_progress_are_refused_at_the_start(db, option):
    slot = db.create_slot(two_phase=option == "two-phase")
    error = error_of(changes, slot, token_of(db, "t"), **{option: True})
    assert error.message_primary == f'option "after-snapshot" cannot be used with "{option}"'


# Crashes, standbys and wraparound


def test_an_asynchronous_commit_that_was_copied_survives_a_crash(new_cluster):
    db = with_tables(Database(new_cluster("wal_writer_delay = 10s")))
    slot = db.create_slot()
    db.run("SET synchronous_commit = off; INSERT INTO t VALUES (1)")
    token = token_of(db, "t")
    db.cluster.crash()
    db.cluster.start()
    db.reconnect()
    db.run("INSERT INTO t VALUES (2)")
    assert db.column("SELECT id FROM t") == [1, 2]
    assert changes(slot, token) == ["I t 2"]


def test_a_token_holds_across_xid_wraparound(primary):
    cluster = primary.cluster
    with cluster.connect() as admin:
        admin.run("ALTER DATABASE template0 ALLOW_CONNECTIONS true")
    for xid in 2**31 - 2**24, 2**32 - 2**25, 2**32 - 3:
        for name in "template0", "template1", "postgres", primary.name:
            with cluster.connect(name) as session:
                session.run("VACUUM FREEZE")
        cluster.stop()
        jump_to_xid(cluster.folder / "data", xid)
        cluster.start()
    primary.reconnect()
    slot, early = primary.create_slot(), primary.connect()
    early.run("BEGIN; INSERT INTO other VALUES (0)")
    for id_ in range(4):
        primary.run("INSERT INTO t VALUES (%s)", id_)
    reader = primary.connect()
    reader.run(f"{REPEATABLE}; SELECT")
    assert early.value("SELECT txid_current()") < 2**32 < primary.value("SELECT txid_current()")
    early.run("INSERT INTO t VALUES (8); COMMIT")
    primary.run("INSERT INTO t VALUES (9)")
    assert changes(slot, token_of(reader, "t")) == ["I other 0", "I t 8", "I t 9"]


def jump_to_xid(data, xid):
    owner = data.stat()
    segment = data / "pg_xact" / f"{xid >> 20:04X}"
    segment.write_bytes(bytes(256 << 10))
    os.chown(segment, owner.st_uid, owner.st_gid)
    command = [server_program("pg_resetwal"), "-x", str(xid), "-u", str(xid - 1000), data]
    subprocess.run(command, user=owner.st_uid, cwd=data, check=True, stdout=subprocess.DEVNULL)


def test_tokens_survive_failover_unless_the_standby_had_not_come_that_far(new_cluster, primary):
    standby = primary.on(new_cluster(standby_of=primary.cluster))
    primary_slot, early = primary.create_slot(), primary.connect()
    early.run("BEGIN; INSERT INTO t VALUES (1)")
    primary.run("INSERT INTO t VALUES (2)")
    wait_for_replay(primary, standby)
    from_standby = take_snapshot(standby, "t")
    early.run("COMMIT")
    assert from_standby.rows == [{"id": 2}]
    assert changes(primary_slot, from_standby.token) == ["I t 1"]

    replayed = token_of(primary, "t")
    wait_for_replay(primary, standby)
    assert standby.value("SELECT pg_promote()")
    primary.run("INSERT INTO t VALUES (3)")
    new_slot = standby.create_slot()
    standby.run("INSERT INTO t VALUES (4)")
    assert changes(new_slot, replayed, from_standby.token) == ["I t 4"]
    assert "is from a timeline" in refusal(new_slot, token_of(primary, "t"))
    assert "is from a timeline" in refusal(primary_slot, token_of(standby, "t"))


@pytest.mark.since(16)
def test_a_standby_decodes_after_a_snapshot(new_cluster, primary):
    standby = primary.on(new_cluster("hot_standby_feedback = on", standby_of=primary.cluster))
    creation = standby.session.start("SELECT pg_create_logical_replication_slot('s', 'wal2json')")
    log_them = "SELECT pg_log_standby_snapshot()"
    wait_until("the slot on the standby", lambda: primary.run(log_them) and creation.done())
    primary.run("INSERT INTO t VALUES (1); INSERT INTO other VALUES (1)")
    wait_for_replay(primary, standby)
    tokens = token_of(standby, "t"), token_of(primary, "other")
    primary.run("INSERT INTO t VALUES (2)")
    wait_for_replay(primary, standby)
    assert changes(Slot(standby, "s"), *tokens) == ["I t 2"]
