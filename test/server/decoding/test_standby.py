"""Decoding on a second server: a hot standby, and a standby that takes over from its primary."""

import pytest

from support.change_lines import json_lines
from support.database import Database, Slot
from support.lsn import parse_lsn
from support.stream import Stream, flush_wal
from support.wait import wait_until

FILTERS = {"publication_names": "p", "filter_columns": "public.t.secret"}


@pytest.fixture
def primary(new_cluster):
    db = Database(new_cluster())
    db.run("CREATE TABLE t (id int PRIMARY KEY, n int, secret text)")
    db.run("CREATE PUBLICATION p FOR TABLE t")
    db.run("SELECT pg_create_physical_replication_slot('standby', true)")
    return db


@pytest.fixture
def standby(new_cluster, primary):
    settings = ["hot_standby_feedback = on", "primary_slot_name = standby"]
    return primary.on(new_cluster(*settings, standby_of=primary.cluster))


def read(db, version=3):
    return Stream(Slot(db, "reader"), format_version=version, **FILTERS)


def wait_for_replay(primary, standby):
    is_replayed, end = "SELECT pg_last_wal_replay_lsn() >= %s", flush_wal(primary)
    wait_until("the standby to replay", lambda: standby.value(is_replayed, end))


def fail_over(primary, standby):
    wait_for_replay(primary, standby)
    primary.cluster.crash()
    assert standby.value("SELECT pg_promote()")


@pytest.mark.since(16)
def test_a_hot_standby_decodes_the_primarys_changes_and_carries_on_when_promoted(primary, standby):
    # This waits until the primary logs which transactions are running.
    creation = standby.session.start(
        "SELECT pg_create_logical_replication_slot('reader', 'wal2json')"
    )
    log_them = "SELECT pg_log_standby_snapshot()"
    wait_until("the slot on the standby", lambda: primary.run(log_them) and creation.done())
    creation.result()

    primary.run("INSERT INTO t VALUES (1, 1, 'hidden')")
    primary.run("ALTER TABLE t RENAME n TO m; UPDATE t SET m = 2")
    primary.run("VACUUM pg_attribute")
    end = parse_lsn(flush_wal(primary))
    for version in (1, 2, 3):
        with read(standby, version) as stream:
            assert json_lines(stream.texts(end), version) == [
                "I public.t new(id=1 n=1) old()",
                "U public.t new(id=1 m=2) old(id=1)",
            ]

    with read(standby) as stream:
        stream.messages(end)
        fail_over(primary, standby)
        standby.run("DELETE FROM t")
        assert json_lines(stream.texts(), 3) == ["D public.t new() old(id=1)"]


def acknowledge_all(db):
    end = parse_lsn(flush_wal(db))
    with read(db) as stream:
        texts = stream.texts(end)
        stream.acknowledge(end)
    return json_lines(texts, 3)


@pytest.mark.since(17)
def test_a_failover_slot_resumes_after_the_last_acknowledged_change(primary, standby):
    primary.run("ALTER SYSTEM SET synchronized_standby_slots = 'standby'")
    primary.run("SELECT pg_reload_conf()")
    primary.run("SELECT pg_create_logical_replication_slot('reader', 'wal2json', failover => true)")
    primary.run("INSERT INTO t VALUES (1, 1, 'hidden')")
    assert acknowledge_all(primary) == ["I public.t new(id=1 n=1) old()"]

    def is_synchronized():
        """The copy is temporary until the slot has moved past where the standby first saw it."""
        primary.run("SELECT pg_log_standby_snapshot()")
        acknowledge_all(primary)
        wait_for_replay(primary, standby)
        standby.run("SELECT pg_reload_conf()")  # which also cuts short the worker's sleep
        return standby.run("SELECT FROM pg_replication_slots WHERE synced AND NOT temporary")

    standby.run("ALTER SYSTEM SET sync_replication_slots = on")
    wait_until("the slot to reach the standby", is_synchronized)

    primary.run("INSERT INTO t VALUES (2, 2, 'hidden')")
    primary.run("ALTER TABLE t RENAME n TO m")
    fail_over(primary, standby)
    standby.run("INSERT INTO t VALUES (3, 3, 'hidden')")
    with read(standby) as stream:
        assert json_lines(stream.texts(), 3) == [
            "I public.t new(id=2 n=2) old()",
            "I public.t new(id=3 m=3) old()",
        ]
