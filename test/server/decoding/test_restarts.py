"""A slot outlives its server's processes, and works on a standby."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support.database import Database
from support.wait import wait_until


def inserted(records):
    return [record["new"]["id"] for record in records if record["action"] == "I"]


def test_unread_changes_survive_a_restart_and_a_kill(new_cluster):
    cluster = new_cluster(tcp=True)
    db = Database(cluster)
    db.run("CREATE TABLE t (id int PRIMARY KEY)")
    slot = db.create_slot()
    for number, end in enumerate([cluster.stop, cluster.kill]):
        db.run("INSERT INTO t VALUES (%s)", number)
        end()
        cluster.start()
        db.reconnect()
    assert inserted(slot.get(format_version=3)) == [0, 1]


@pytest.mark.since(16)
def test_a_standby_decodes(new_cluster):
    primary = new_cluster()
    writer = primary.connect()
    writer.run("CREATE TABLE t (id int PRIMARY KEY)")
    reader = new_cluster("hot_standby_feedback = on", standby_of=primary).connect()
    with ThreadPoolExecutor() as pool:
        creation = pool.submit(
            reader.run, "SELECT pg_create_logical_replication_slot('s', 'wal2json')"
        )
        # A standby's slot starts at the primary's next list of running transactions.
        log_them = "SELECT pg_log_standby_snapshot()"
        wait_until("the slot", lambda: writer.run(log_them) and creation.done())
        creation.result()
    writer.run("INSERT INTO t VALUES (1)")
    peek = "SELECT data::json FROM pg_logical_slot_peek_changes('s', NULL, NULL, %s, %s)"
    assert wait_until("the row", lambda: inserted(reader.column(peek, "format-version", "3"))) == [
        1
    ]
