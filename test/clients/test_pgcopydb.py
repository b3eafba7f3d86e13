"""Debian's pgcopydb, which copies a database and then replays changes as SQL."""

import os
import subprocess

import story
from programs import uri
from support.cluster import pg_config

ROWS = "SELECT * FROM items ORDER BY id"

# pgcopydb 0.10 writes broken SQL for an apostrophe or a line break, whichever wal2json it reads.
MILD = story.AWKWARD.replace("'", "").replace("\n", "")


def test_pgcopydb_clone_follow(new_db, start, tmp_path, monkeypatch):
    source, target = new_db(), new_db()
    monkeypatch.setenv("PGCOPYDB_SOURCE_PGURI", uri(source))
    monkeypatch.setenv("PGCOPYDB_TARGET_PGURI", uri(target))
    monkeypatch.setenv("PATH", pg_config("--bindir"), prepend=os.pathsep)
    folder = f"--dir={tmp_path / 'work'}"
    source.run(story.TABLE)
    source.run("INSERT INTO items VALUES (0, 'copied', 1)")

    def finish(pgcopydb):
        subprocess.run(["pgcopydb", "stream", "sentinel", "set", "endpos", "--current"], check=True)
        source.run("SELECT txid_current()")
        assert pgcopydb.wait() == 0
        assert target.run(ROWS) == source.run(ROWS)

    clone = start("pgcopydb", "clone", "--follow", folder)
    clone.wait_until("the copy", lambda: target.value("SELECT to_regclass('items_pkey')"))
    for transaction in story.BEFORE_RESTART.transactions:
        source.run(transaction.replace(story.AWKWARD, MILD))
    finish(clone)
    assert target.column("SELECT id FROM items ORDER BY id") == [0, 1, 2]

    story.restart(source)
    story.WHILE_AWAY.write(source)
    subprocess.run(["pgcopydb", "stream", "sentinel", "set", "endpos", "0/0"], check=True)
    target.run(story.ADD_COLUMN)
    follow = start("pgcopydb", "follow", "--resume", "--not-consistent", folder)
    follow.wait_until("streaming", lambda: source.value("SELECT active FROM pg_replication_slots"))
    story.SCHEMA_CHANGE.write(source)
    finish(follow)
    assert target.column("SELECT id FROM items ORDER BY id") == [0, 2, 4, 5]
