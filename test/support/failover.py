"""Failing over to a standby that has a copy of a failover slot. Needs PostgreSQL 17."""

from support.stream import flush_wal
from support.wait import wait_until


def fail_over(db, twin):
    """`twin` is the same database on the standby. It first gets all that `db` has."""

    def is_synchronized():
        db.run("SELECT pg_log_standby_snapshot()")  # which lets the slot move up to its copy
        twin.run("SELECT pg_sync_replication_slots()")
        return twin.run("SELECT FROM pg_replication_slots WHERE synced AND NOT temporary")

    replayed = f"SELECT pg_last_wal_replay_lsn() >= '{flush_wal(db)}'"
    wait_until("the standby to catch up", lambda: twin.value(replayed))
    wait_until("the slot's copy", is_synchronized)
    db.cluster.stop()
    twin.run("SELECT pg_promote()")
