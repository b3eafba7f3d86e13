"""The library works on minor releases older than the one whose headers it was built with.

A minor release can add a function, and a macro can come to expand to one. The server resolves all
of a library's imports as it loads it, so a single new one makes the whole plugin unusable.
"""

import os
import shutil
from pathlib import Path

import pytest

from support.cluster import Cluster, run, server_major
from support.database import Database
from support.scripts import run_in_scripts

pytestmark = [
    pytest.mark.skipif(not shutil.which("micromamba"), reason="old releases need micromamba"),
    pytest.mark.skipif(
        "WAL2JSON_SERVER_PRELOAD" in os.environ or "WAL2JSON_SERVER_SETTINGS" in os.environ,
        reason="a library for the sanitizers or for assertions needs its own server",
    ),
]


@pytest.fixture(scope="module")
def oldest_pg_config():
    install = f'use_conda_postgres "${{OLDEST_RELEASES[{server_major()}]}}"; echo "$PG_CONFIG"'
    done = run_in_scripts(install)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def test_the_oldest_release_exports_all_that_the_library_imports(oldest_pg_config):
    def symbols(which, file):
        lines = run("nm", "--dynamic", "--portability", which, file).splitlines()
        # Those of the C and C++ libraries have a version, and weak ones may be absent.
        return {name for name, kind, *_ in map(str.split, lines) if "@" not in name and kind != "w"}

    imports = symbols("--undefined-only", Path(os.environ["WAL2JSON_LIBRARY_DIR"], "wal2json.so"))
    assert "OutputPluginWrite" in imports
    assert (
        imports - symbols("--defined-only", Path(oldest_pg_config).with_name("postgres")) == set()
    )


def decode_a_sample(db):
    db.run("""CREATE TYPE mood AS ENUM ('good'); CREATE TYPE pair AS (n numeric, moods mood[]);
        CREATE TABLE t (id int PRIMARY KEY, p pair, at date DEFAULT '2001-02-03', j jsonb)
            PARTITION BY LIST (id);
        CREATE TABLE t1 PARTITION OF t DEFAULT;
        CREATE PUBLICATION p FOR TABLE t WITH (publish_via_partition_root)""")
    slot = db.create_slot()
    db.run("""INSERT INTO t VALUES (1, (1.50, '{good}'), DEFAULT, '{"a": [null]}');
        UPDATE t SET id = 2; DELETE FROM t""")
    records = slot.peek(format_version=3, publication_names="p")
    rows = [record.get("new") or record["key"] for record in records if record["action"] in "IUD"]
    assert len(rows) == 3
    return rows, [slot.messages(format_version=n, include_default=True) for n in (1, 2)]


def test_the_oldest_release_decodes_as_this_one_does(db, oldest_pg_config, monkeypatch):
    monkeypatch.setenv("PG_CONFIG", oldest_pg_config)
    with Cluster() as oldest:
        assert decode_a_sample(Database(oldest)) == decode_a_sample(db)


# Each has a table `other`, which the first row makes the plugin look at, though it is not locked.
LOOKS_AT_OTHER = {
    "row_type": ("CREATE TABLE t (o other)", "NULL"),
    "range": (
        "CREATE TYPE others AS RANGE (subtype = other); CREATE TABLE t (o others)",
        "others(json_populate_record(NULL::other, '{}'), NULL)",
    ),
}


@pytest.mark.parametrize("how", LOOKS_AT_OTHER)
@pytest.mark.parametrize("columns", ["id int", "note text"], ids=["without_toast", "with_toast"])
def test_a_table_that_was_only_looked_at_can_gain_a_column(
    oldest_pg_config, monkeypatch, how, columns
):
    """The server puts a TOAST value together before the plugin hears of its row."""
    definition, value = LOOKS_AT_OTHER[how]
    monkeypatch.setenv("PG_CONFIG", oldest_pg_config)
    with Cluster() as oldest:
        db = Database(oldest)
        db.run(f"CREATE TABLE other ({columns}); {definition}")
        slots = db.create_slot(), db.create_slot()
        writer = db.connect()
        writer.run(f"BEGIN; INSERT INTO t VALUES ({value})")
        db.run("ALTER TABLE other ADD body text, ALTER body SET STORAGE EXTERNAL")
        slots[1].get()  # so that this one resumes past the DDL
        writer.run("INSERT INTO other (body) VALUES (repeat('x', 5000)); COMMIT")
        for slot in slots:
            _, row = (record for record in slot.peek(format_version=3) if record["action"] == "I")
            assert row["new"]["body"] == "x" * 5000
